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

# It matches the marker `mark.benchmark`.
# A `unittest.TestCase` takes no fixtures, so one that is used automatically gives its tests a `self.benchmark`.
# The file of `init --from-tests` may hold nothing but its table of tests to time.
_MARKER_OR_THE_LIKE = re.compile(
    rb"mark\.(?:codspeed_)?benchmark\b"
    rb"|def test\w*\(self\).*\n(?:[ \t].*\n|\r?\n)*?[ \t].*\bself\._?benchmark(?:\.pedantic)?\("
    rb"|\nIN_TESTS = \{"
)
# It matches a test up to the end of its parameters, and then those of them that may be the fixture or wrap it.
_TEST = re.compile(rb"def (?:test|bench|time)\w*\s*(\([^)]*\))")
_PARAMETER = re.compile(rb"\b(\w*benchmark)\s*[:,)]")
_FIXTURES = (b"benchmark", b"codspeed_benchmark")


def benchmark_files(git: Git) -> list[str]:
    """Return the tracked files that hold benchmarks.

    They are told by their content, since benchmarks often stand outside `testpaths` or in files with other names.
    """
    texts = {Path(path): (git.root / path).read_bytes() for path in _python_files_that_mention(git, "benchmark")}
    files = []
    for path, text in texts.items():
        if path.name == "conftest.py":
            continue
        conftests = [texts.get(folder / "conftest.py", b"") for folder in path.parents]
        names = {name for parameters in _TEST.findall(text) for name in _PARAMETER.findall(parameters)}
        if _MARKER_OR_THE_LIKE.search(text) or any(_is_timer(name, text, conftests) for name in names):
            files.append(path.as_posix())
    return files


def _is_timer(name: bytes, text: bytes, conftests: list[bytes]) -> bool:
    """Whether the parameter `name` of the tests in `text` times something. In finance, a benchmark is mere data."""
    if re.search(rb"(?<!def )(?<![\w.])%b(?:\.pedantic|\.weave)?\(|@%b\b" % (name, name), text):
        return True
    # The tests only hand it on, so what counts is where it comes from.
    definitions = b"\n".join([text, *conftests])
    if own := re.search(rb"def %b\s*(\([^)]*\))" % name, definitions):
        return any(wrapped in _FIXTURES for wrapped in _PARAMETER.findall(own[1]))
    is_data = re.search(rb"(?m)^%b\s*=|parametrize\(\s*[\"'][\w, ]*\b%b\b" % (name, name), definitions)
    return name in _FIXTURES and not is_data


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
