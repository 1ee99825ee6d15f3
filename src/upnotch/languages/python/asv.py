"""The `time_` benchmarks of an asv suite. asv itself need not be installed."""

import posixpath
import re

from upnotch.execution.side import Side
from upnotch.languages.python import live, profiling
from upnotch.measure.sampled import Profiled
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey

_CONFIGS = ("asv.conf.json", "asv.conf.jsonc")
# By pattern, as the file is JSON with comments.
_FOLDER = re.compile(r'^(?:(?!//).)*?"benchmark_dir"\s*:\s*"([^"]*)"', re.MULTILINE)
_TIMES = re.compile(rb"\b(?:time_\w|Time[A-Z_])|^class \w+\(\w", re.MULTILINE)
_NO_BENCHMARKS = (
    "No asv benchmarks were found: no tracked file has a `time_` function in `benchmarks/`, or in the "
    "`benchmark_dir` of an asv.conf.json. Commit them, or choose another `kind` in upnotch.toml."
)


def folders(git: Git) -> list[str]:
    """The benchmark folders that the tracked asv configs name."""
    found = []
    for path in git.paths("ls-files"):
        if posixpath.basename(path) in _CONFIGS and (git.root / path).is_file():
            named = _FOLDER.search((git.root / path).read_text(encoding="utf-8-sig", errors="replace"))
            found.append(
                posixpath.normpath(posixpath.join(posixpath.dirname(path), named[1] if named else "benchmarks"))
            )
    return found


def benchmark_files(git: Git) -> list[str]:
    inside = [folder for folder in folders(git) if not folder.startswith(("..", "/"))] or ["benchmarks"]
    sources = (path for path in git.paths("ls-files", "--", *inside) if path.endswith(".py"))
    return [path for path in sources if (git.root / path).is_file() and _TIMES.search((git.root / path).read_bytes())]


def survey(side: Side) -> Survey:
    return live.survey(side, benchmark_files(Git(side.path)), _NO_BENCHMARKS)


def profile(side: Side, pattern: str | None) -> Profiled:
    return profiling.benchmarks(side, side.facts.survey.files or benchmark_files(Git(side.path)), pattern)
