"""Recognises a project's test files, a measured command that runs them, and the durations that it prints.

With a goal such as a faster test suite, the measure is the tests themselves. What their runner prints is then a report
on the tests, and no answer of the project's.
"""

import re
from collections.abc import Callable

import msgspec

from upnotch.core.config import Gates, Oracle
from upnotch.execution import toolchains
from upnotch.execution.context import Context
from upnotch.repo.patterns import Patterns

_RUNS_TESTS = re.compile(
    r"\b(?:py\.?test|unittest|tox|nox|nose2|jest|vitest|mocha|rspec|ctest|nextest|phpunit|bats)\b"
    r"|\b(?:npm|yarn|pnpm|bun|deno|node|go|cargo|make|just|mvnw?|gradlew?|rake|rails|dotnet|manage\.py)"
    r"(?: +-\S+| +run)* +(?:--)?tests?\b"
)
# The patterns of tests also match benchmarks, whose paths have neither word.
_ABOUT_TESTS = re.compile(r"(?i)test|spec")
# This matches "0.52s", "(12 ms)", "1.2 seconds", "(0:01:02)" and "duration_ms 41.7".
_DURATION = re.compile(
    r" ?\(?(?:\b\d+(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds?)\b|\b\d+:\d\d:\d\d\b|duration_ms:? [\d.]+)\)?"
)
# pytest's `--durations` lists the slowest tests in their order, and its rulers stretch with the text in them.
_SLOWEST = re.compile(r"(?m)^(?:[\d.]+s (?:call|setup|teardown) .*|\(\d+ durations < .*)\n|={2,}")


def file_test(context: Context) -> Callable[[str], bool]:
    """Return a function that tells whether a path is a part of the tests, or sets their runner up."""
    rules = context.path_rules
    patterns = Patterns([*rules.tests, *rules.test_settings])
    return lambda path: path in patterns and bool(_ABOUT_TESTS.search(path))


def are_measured(context: Context) -> bool:
    """Whether the measured command runs the tests: it is the test gate, or it or its script starts a test runner."""
    config = context.config
    if config.measure.command and config.measure.command == config.gates.test:
        return True
    only_measure = msgspec.structs.replace(config, gates=Gates(), oracle=Oracle())
    return bool(_RUNS_TESTS.search(toolchains.with_scripts(only_measure, context.source.root)))


def are_editable(context: Context) -> bool:
    """Whether an experiment may change or add tests."""
    config = context.config
    return config.allow_new_tests or any(map(_ABOUT_TESTS.search, [*config.unfreeze, *config.scope]))


def without_durations(report: str) -> str:
    """Return a test runner's output without the times, which are meant to change."""
    return _DURATION.sub("", _SLOWEST.sub("", report))
