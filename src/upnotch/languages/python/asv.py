"""The kind `asv`, which measures the `time_` benchmarks of an asv suite. asv itself need not be installed.

A kind is a way to measure, which `measure.kind` in the config names. `MEASURING` hands its functions to upnotch. A side
is the checkout in which they run, and the survey is the list of benchmarks that is made at the baseline.
"""

import posixpath
import re

from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.languages.python import live
from upnotch.measure.sampled import Profiled
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey

_CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_DEFAULT_FOLDER = "benchmarks"
# The config is JSON with comments, so a pattern reads it. It matches `"benchmark_dir": "bench"`, but not after `//`.
_BENCHMARK_DIR = re.compile(r'^(?:(?!//).)*?"benchmark_dir"\s*:\s*"([^"]*)"', re.MULTILINE)
# It matches `time_parse` or `TimeParse`, and a class with a base, which may inherit its benchmarks.
_MAY_HAVE_BENCHMARKS = re.compile(rb"\b(?:time_\w|Time[A-Z_])|^class \w+\(\w", re.MULTILINE)
_NO_BENCHMARKS = (
    "No asv benchmarks were found: no tracked file has a `time_` function in `benchmarks/`, or in the "
    "`benchmark_dir` of an asv.conf.json. Commit them, or choose another `kind` in upnotch.toml."
)


def folders(git: Git) -> list[str]:
    """Return the benchmark folder that each tracked asv config names, as a path from the repository's root."""
    configs = [path for path in git.paths("ls-files") if posixpath.basename(path) in _CONFIG_NAMES]
    return [_folder_named_in(git, config) for config in configs if (git.root / config).is_file()]


def _folder_named_in(git: Git, config: str) -> str:
    text = (git.root / config).read_text(encoding="utf-8-sig", errors="replace")
    setting = _BENCHMARK_DIR.search(text)
    folder = setting[1] if setting else _DEFAULT_FOLDER
    return posixpath.normpath(posixpath.join(posixpath.dirname(config), folder))


def benchmark_files(git: Git) -> list[str]:
    """Return the tracked Python files in the benchmark folders that look as if they hold a timed benchmark."""
    in_repository = [folder for folder in folders(git) if not folder.startswith(("..", "/"))]
    files = []
    for path in git.paths("ls-files", "--", *(in_repository or [_DEFAULT_FOLDER])):
        file = git.root / path
        if path.endswith(".py") and file.is_file() and _MAY_HAVE_BENCHMARKS.search(file.read_bytes()):
            files.append(path)
    return files


def survey(side: Side) -> Survey:
    """Find the benchmarks at the baseline, and time each once."""
    return live.survey(side, benchmark_files(Git(side.path)), _NO_BENCHMARKS)


def profile(side: Side, pattern: str | None) -> Profiled:
    """Profile the benchmarks in the score, or those that match `pattern`. Without a survey, look for their files."""
    # A verdict loads this module, and has no use for the profiler.
    from upnotch.languages.python import profiling

    files = side.facts.survey.files or benchmark_files(Git(side.path))
    return profiling.benchmarks(side, files, pattern)


# `sampler` times the old and the new code against each other. `started_early` gives its processes a head start.
MEASURING = Measuring(survey, live.sampler, profile, live.started_early, unmeasured=live.unmeasured)
