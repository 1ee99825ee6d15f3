"""Proposes a `quick_test` gate for a slow pytest suite: the quick tests that are closest to the measured code.

A gate is a command that every candidate has to pass. `init` proposes this short one, so that most broken candidates are
found without the whole suite. A side is the checkout in which the tests are timed.
"""

import math
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from upnotch.execution.side import Side
from upnotch.languages.python.project_layout import TEST_FILES
from upnotch.languages.python.toolchain import probe
from upnotch.languages.timing import QUICK_TEST_SECONDS, file_of, is_compiled_function
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Worker, layout_variables

# A test function that takes this long is left out.
_SLOW_TEST_SECONDS = 0.5
# The script that times the tests gives up on a function, on a file, and on the whole job after these seconds.
_TIMING_LIMITS = {"function": _SLOW_TEST_SECONDS, "file": 1.5 * QUICK_TEST_SECONDS, "all": 4 * QUICK_TEST_SECONDS}
_MOST_TIMED_FILES = 30
# The command names at most this many files.
_MOST_FILES = 12
# It leaves at most this many tests out of those files.
_MOST_DESELECTED = 15
# Longer times than this go into the log.
_LOGGED_SECONDS = 0.2


class QuickSelection(NamedTuple):
    """The files of a quick test, and the slow tests to leave out of them."""

    files: list[str]
    deselected: list[str]


def propose(pytest: str, folder: str, benchmark_files: Sequence[str], side: Side, reach: Collection[str]) -> list[str]:
    """Return the one command to try, or none if no tests fit.

    `pytest` is the test gate without any paths, and runs in `folder`. `reach` has the functions that the benchmarks
    run, each as `file:line:name`, or as `module::name` if it is compiled.
    """
    # `in TEST_FILES` matches the path against the patterns of test files' names.
    files = [path for path in side.checkout.tracked() if path in TEST_FILES and path not in benchmark_files]
    texts = {file: (side.path / file).read_text(errors="replace") for file in files if file.startswith(folder)}
    relevant = by_relevance(texts, reach)[:_MOST_TIMED_FILES]
    collected, seconds = _time_tests(side, relevant or list(benchmark_files))
    selection = select(collected, seconds)
    if not selection.files:
        return []
    words = [os.path.relpath(file, folder or ".") for file in selection.files]
    words += [f"--deselect={test}" for test in selection.deselected]
    # Coverage of a part would only cost time, or fall short of `fail_under`. And workers take a while to start.
    return [f"{pytest} --no-cov -n0 {shlex.join(words)}"]


def by_relevance(texts: Mapping[str, str], reach: Collection[str]) -> list[str]:
    """Order test files, given with their texts, by how close they are to the functions in `reach`.

    Files that are named after a measured module come first. Then a file ranks by the measured functions that it
    mentions, and a function that few files mention counts for more.
    """
    modules = set()
    function_names = set()
    for function in reach:
        if not is_compiled_function(function):
            modules.add(PurePosixPath(function.partition(":")[0]).stem.strip("_"))
            function_names.add(function.rpartition(":")[2])
    function_names = {name for name in function_names if not name.startswith(("__", "<"))}
    mentioned = {file: function_names.intersection(re.findall(r"\w+", text)) for file, text in texts.items()}
    files_mentioning = Counter(name for names in mentioned.values() for name in names)

    def relevance(file: str) -> tuple[bool, float]:
        subject = PurePosixPath(file).stem.removeprefix("test_").removesuffix("_test")
        return subject in modules, sum(1 / files_mentioning[name] for name in mentioned[file])

    return sorted(texts, key=relevance, reverse=True)


def select(collected: Sequence[str], seconds: Mapping[str, float]) -> QuickSelection:
    """Go through the files in the order of `collected`, and take each that still fits in the time, less its slow tests.

    `collected` has the ids of the test functions. `seconds` has the time to run each of them, and to collect each file.
    A file with a test that was not timed never fits.
    """
    tests_by_file: defaultdict[str, list[str]] = defaultdict(list)
    for test in collected:
        tests_by_file[file_of(test)].append(test)
    files: list[str] = []
    deselected: list[str] = []
    spent = 0.0
    for file, tests in tests_by_file.items():
        slow = [test for test in tests if seconds.get(test, 0) >= _SLOW_TEST_SECONDS]
        others = [test for test in tests if test not in slow]
        cost = sum(seconds.get(test, math.inf) for test in others)
        # The first file to be collected is charged with importing the project, which any choice has to do.
        if files:
            cost += seconds.get(file, 0)
        fits = spent + cost <= QUICK_TEST_SECONDS and len(deselected) + len(slow) <= _MOST_DESELECTED
        if others and fits and len(files) < _MOST_FILES:
            files.append(file)
            deselected += slow
            spent += cost
    return QuickSelection(files, deselected)


def _time_tests(side: Side, files: list[str]) -> tuple[list[str], dict[str, float]]:
    """Return the test functions in these files, and the seconds to collect each file and to run each function."""
    side.transcript.step("timing the tests")
    collected = []
    seconds = {}
    seed = fresh_seed()
    # The worker is upnotch's script `pytest_timer`, running in the project's interpreter. It reports the "collected"
    # ids, and then one time after another. `layout_variables` has the environment variables that fix the process's hash
    # seed and memory layout.
    with Worker(side, probe(side, "pytest_timer"), layout_variables(seed), "timing") as worker:
        worker.expect("ready")
        worker.send(args=[], files=files, seed=seed, env={}, **_TIMING_LIMITS)
        while (message := worker.receive()).event != "exit":
            if message.event == "collected":
                collected = message.ids
            else:
                seconds[message.id] = message.ns / 1e9
        noticeable = (f"{name} {time:.1f} s" for name, time in seconds.items() if time > _LOGGED_SECONDS)
        side.transcript.write(", ".join(noticeable))
    return collected, seconds
