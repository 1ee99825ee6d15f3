"""Benchmarks written for pytest-benchmark or pytest-codspeed."""

import os
import re
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.python import live, profiling
from upnotch.measure.sampled import Profiled
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey

_USES = re.compile(rb"def (?:test|bench|time)\w*\s*\([^)]*benchmark\s*[:,)]|mark\.(?:codspeed_)?benchmark\b")
NO_BENCHMARKS = (
    "No benchmarks were found: no tracked test uses the `benchmark` fixture or marker of pytest-benchmark or "
    "pytest-codspeed, and there are none for asv, Go, vitest, criterion, Google Benchmark or JMH. "
    "Build them from the calls that your Python tests make with "
    "`upnotch init --from-tests`, have an agent write some with `upnotch init --draft --agent NAME`, "
    "time a command with `upnotch init --time CMD`, or improve any number with "
    "`upnotch init --verify CMD`."
)


def benchmark_files(git: Git) -> list[str]:
    """By their content, since benchmarks often stand outside `testpaths` or in files with other names."""
    found = git.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-lz", "benchmark", "--", "*.py").stdout.split(b"\0")[:-1]
    sources = {path: (git.root / path).read_bytes() for path in map(os.fsdecode, found)}
    return [path for path, source in sources.items() if Path(path).name != "conftest.py" and _USES.search(source)]


def survey(side: Side) -> Survey:
    return live.survey(side, benchmark_files(Git(side.path)), NO_BENCHMARKS)


def profile(side: Side, pattern: str | None) -> Profiled:
    return profiling.benchmarks(side, side.facts.survey.files or benchmark_files(Git(side.path)), pattern)
