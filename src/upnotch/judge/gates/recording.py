"""Finds which tests of a gate pass at the baseline, and says which are left out and why.

A test gate is the config's `test` or `quick_test` command, and `step` is one of those two names. The result is a
`Suite`, which is stored with the run: its passing tests have to pass for every candidate, and the others are excused. A
side is one of upnotch's checkouts. Here they all hold the baseline commit.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.text import count, some
from upnotch.execution.side import Side
from upnotch.judge.gates import outside
from upnotch.judge.gates.suite import run, run_to_end
from upnotch.languages.outcome import Outcome, Request
from upnotch.verdict.checks import Check, unchecked
from upnotch.verdict.facts import Facts, Suite

# A longer suite is not run a second time to find its flaky tests.
_REPEAT_UNDER_SECONDS = 60
# `baseline` names this many of the failing tests, of the flaky ones, and of those that the sandbox breaks.
_NAMED_TESTS = 20
# It names fewer of the skipped tests, which matter least.
_NAMED_SKIPS = 5


class RecordedGate(NamedTuple):
    suite: Suite
    # This is what the gate has printed. It may show why some tests fail.
    output: str


def record(sides: Sequence[Side], step: str) -> RecordedGate:
    """Record the gate on the first side. Each further side runs it again, to find flaky tests."""
    first_side, *other_sides = sides
    first, seeds = _run_seeded(first_side, step)
    # This asks the test runner for only the tests that did not pass. `outside.find` runs them without the sandbox.
    only_failing = Request(seeds, only=first.not_passed, without=first.passed)
    passing_outside = outside.find(first_side, first, lambda side: run(side, step, only_failing))
    # A gate is red if its command failed as a whole, and not merely in some of its tests.
    if first.is_red:
        raise first_side.failed("tests_failed", f"The {step} gate is red: it", first.done)
    outcomes = [first]
    if first.done.seconds < _REPEAT_UNDER_SECONDS:
        outcomes += [run_to_end(side, step, Request(seeds)) for side in other_sides]
    for outcome in outcomes:
        _check_usable(first_side, step, outcome, names_tests=bool(first.passed))
    return RecordedGate(_sort_tests(outcomes, passing_outside, seeds), first.done.output)


def _run_seeded(side: Side, step: str) -> tuple[Outcome, list[str]]:
    """Run the gate with the options that fix its random numbers. Return the outcome and the accepted options."""
    # A runner is upnotch's adapter for a test tool that the command uses, such as pytest.
    runners = languages.test_runners(getattr(side.config.gates, step))
    seeds = [option for runner in runners if runner.seeds for option in runner.seeds(side)]
    outcome = run_to_end(side, step, Request(seeds))
    # An option may be refused, as the command may switch its plugin off, or use another interpreter.
    accepted = [option for option in seeds if option not in outcome.unknown_options]
    if accepted != seeds:
        outcome = run_to_end(side, step, Request(accepted))
    return outcome, accepted


def _check_usable(side: Side, step: str, outcome: Outcome, names_tests: bool) -> None:
    """Refuse a gate that stops at its first failure, or one that names no tests and passes only some of the time."""
    # An option in the command overrides upnotch's request, and the tests after a failed one would go unrecorded.
    if outcome.failed and outcome.was_cut_short:
        raise side.failure(
            "tests_failed",
            f"The {step} gate stops at {some(sorted(outcome.failed))}, so later tests would never run. "
            "Take `-x` or `--maxfail` out of its command.",
            outcome.done.output,
        )
    if not names_tests and not outcome.done.ok:
        raise side.failed("tests_failed", f"The {step} gate is flaky: it passed, then", outcome.done)


def _sort_tests(outcomes: Sequence[Outcome], passing_outside: Sequence[str], seeds: list[str]) -> Suite:
    """Sort the tests by how they did in all these runs. A test that did not do the same in each is flaky.

    `passing_outside` has the tests that pass only outside the sandbox. They count as neither failing nor skipped.
    """
    passing = set.intersection(*(outcome.passed for outcome in outcomes))
    failing = set.intersection(*(outcome.failed for outcome in outcomes))
    flaky = set.union(*(outcome.passed | outcome.failed for outcome in outcomes)) - passing - failing
    skipped = outcomes[0].not_passed.keys() - outcomes[0].failed - flaky
    # A module that is skipped as a whole has one name inside the sandbox, and outside a name for each of its tests.
    explained = {*passing_outside, *(name.partition("::")[0] for name in passing_outside)}
    return Suite(
        passing=sorted(passing),
        failing=sorted(failing - explained),
        flaky=sorted(flaky),
        seeds=seeds,
        outside=sorted(set(passing_outside) - flaky),
        skipped=sorted(skipped - explained),
    )


def _merged(facts: Facts) -> Suite:
    """Return the tests that are left out of any gate, as one suite."""
    suites = facts.suites.values()
    return Suite(
        failing=sorted({test for suite in suites for test in suite.failing}),
        flaky=sorted({test for suite in suites for test in suite.flaky}),
        outside=sorted({test for suite in suites for test in suite.outside}),
        skipped=sorted({test for suite in suites for test in suite.skipped}),
    )


def warnings(facts: Facts) -> list[str]:
    """Return what `baseline` says of the tests that are not in the gate."""
    suite = _merged(facts)
    groups = [
        ("Failing already, and not held against candidates", suite.failing, _NAMED_TESTS),
        ("Flaky, and not held against candidates", suite.flaky, _NAMED_TESTS),
        ("Unchecked, as they pass only outside the sandbox", suite.outside, _NAMED_TESTS),
        ("Unchecked, as they are skipped", suite.skipped, _NAMED_SKIPS),
    ]
    return [f"{why} ({count(len(tests), 'test')}): {some(tests, most)}." for why, tests, most in groups if tests]


def left_out(facts: Facts) -> list[Check]:
    """Return the check by which a verdict names the tests that it was not held to, if there are any."""
    suite = _merged(facts)
    groups = {
        "Failing at the baseline": suite.failing,
        "Flaky": suite.flaky,
        "Passing only outside the sandbox": suite.outside,
        "Skipped": suite.skipped,
    }
    sentences = [
        f"{why}, and so not in the gate ({count(len(tests), 'test')}): {some(tests)}."
        for why, tests in groups.items()
        if tests
    ]
    return [unchecked("other_tests", " ".join(sentences))] if sentences else []
