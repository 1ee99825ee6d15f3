"""The kind `pytest`, which measures benchmarks written for pytest-benchmark or pytest-codspeed.

A kind is a way to measure, which `measure.kind` in the config names. `MEASURING` hands its functions to upnotch. A side
is the checkout in which they run, and the survey is the list of benchmarks that is made at the baseline.
"""

import os
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.languages.detection import no_benchmarks
from upnotch.languages.kind import Measuring
from upnotch.languages.python import live
from upnotch.languages.python.toolchain import python_of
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
# This script runs pytest with a small `benchmark` fixture, for people and agents whose project has no plugin with one.
PLAIN_TIMER = """
import asyncio, inspect, sys, time, pytest
class Timer:
    @pytest.fixture
    def benchmark(self, request):
        self.name = request.node.name
        return self
    def __call__(self, function, *args, **kwargs):
        return self.pedantic(function, args, kwargs)
    def pedantic(self, function, args=(), kwargs={}, setup=lambda: None, **_):
        times, end, loop = [], time.time() + 0.3, asyncio.new_event_loop()
        while not times or time.time() < end:
            args, kwargs = setup() or (args, kwargs)
            start = time.perf_counter()
            result = function(*args, **kwargs)
            result = loop.run_until_complete(result) if inspect.iscoroutine(result) else result
            times.append(time.perf_counter() - start)
        loop.close()
        print(f" {self.name}: {min(times) * 1e6:.2f} us")
        return result
sys.exit(pytest.main(["-q", "-s", *sys.argv[1:]], plugins=[Timer()]))
"""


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
    found = live.survey(side, benchmark_files(Git(side.path)), no_benchmarks())
    python = python_of(side.context)
    if not python or "pytest_benchmark" in python.has:
        return found
    runner = ["-m", "pytest", "-q", "--codspeed"] if "pytest_codspeed" in python.has else ["-c", PLAIN_TIMER]
    return replace(found, by_hand=shlex.join(["python", *runner, *found.files, *side.config.measure.args]))


def profile(side: Side, pattern: str | None) -> Profiled:
    """Profile the benchmarks in the score, or those that match `pattern`. Without a survey, look for their files."""
    # A verdict loads this module, and has no use for the profiler.
    from upnotch.languages.python import profiling

    files = side.facts.survey.files or benchmark_files(Git(side.path))
    return profiling.benchmarks(side, files, pattern)


# `sampler` times the old and the new code against each other. `started_early` gives its processes a head start.
MEASURING = Measuring(survey, live.sampler, profile, live.started_early, unmeasured=live.unmeasured)
