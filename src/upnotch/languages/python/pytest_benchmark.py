"""The kind `pytest`, which measures benchmarks written for pytest-benchmark or pytest-codspeed.

A kind is a way to measure, which `measure.kind` in the config names. `MEASURING` hands its functions to upnotch. A side
is the checkout in which they run, and the survey is the list of benchmarks that is made at the baseline.
"""

import os
import re
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.detection import no_benchmarks
from upnotch.languages.kind import Measuring
from upnotch.languages.python import live
from upnotch.measure.sampled import Profiled
from upnotch.repo.git import Git
from upnotch.verdict.facts import Survey

# It matches a test that takes the fixture, as in `def test_parse(data, benchmark)`, or the marker `mark.benchmark`.
# A `unittest.TestCase` takes no fixtures, so one that is used automatically gives its tests a `self.benchmark`.
# The file of `init --from-tests` may hold nothing but its table of tests to time.
_FIXTURE_OR_MARKER = re.compile(
    rb"def (?:test|bench|time)\w*\s*\([^)]*benchmark\s*[:,)]|mark\.(?:codspeed_)?benchmark\b"
    rb"|def test\w*\(self\).*\n(?:[ \t].*\n|\r?\n)*?[ \t].*\bself\._?benchmark(?:\.pedantic)?\("
    rb"|\nIN_TESTS = \{"
)


def benchmark_files(git: Git) -> list[str]:
    """Return the tracked files that hold benchmarks.

    They are told by their content, since benchmarks often stand outside `testpaths` or in files with other names.
    """
    files = []
    for path in _python_files_that_mention(git, "benchmark"):
        if Path(path).name != "conftest.py" and _FIXTURE_OR_MARKER.search((git.root / path).read_bytes()):
            files.append(path)
    return files


def _python_files_that_mention(git: Git, word: str) -> list[str]:
    # The variable makes git read `*.py` as a pattern.
    listing = git.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-lz", word, "--", "*.py").stdout
    paths = (os.fsdecode(path) for path in listing.split(b"\0") if path)
    # This drops any repeats and keeps the order.
    return list(dict.fromkeys(paths))


def survey(side: Side) -> Survey:
    """Find the benchmarks at the baseline, and time each once."""
    # `no_benchmarks()` is the message of the error for a project that has none.
    return live.survey(side, benchmark_files(Git(side.path)), no_benchmarks())


def profile(side: Side, pattern: str | None) -> Profiled:
    """Profile the benchmarks in the score, or those that match `pattern`. Without a survey, look for their files."""
    # A verdict loads this module, and has no use for the profiler.
    from upnotch.languages.python import profiling

    files = side.facts.survey.files or benchmark_files(Git(side.path))
    return profiling.benchmarks(side, files, pattern)


# `sampler` times the old and the new code against each other. `started_early` gives its processes a head start.
MEASURING = Measuring(survey, live.sampler, profile, live.started_early, unmeasured=live.unmeasured)
