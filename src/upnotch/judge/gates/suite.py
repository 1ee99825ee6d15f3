"""The test gate: the tests that passed at the baseline still pass."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.errors import EnvironmentChangedError
from upnotch.core.text import count, quote, some, trouble
from upnotch.execution.side import Side, Sides
from upnotch.judge.gates import outside
from upnotch.languages.outcome import CaseStatus, Outcome, OutcomeBuilder, Request
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.facts import Facts, Suite

_REPEAT_UNDER_SECONDS = 60
_FAILURES_TO_SHOW = 5


def run(side: Side, step: str, request: Request | None = None) -> Outcome:
    """Run the `test` or `quick_test` gate, and learn from its runners what became of each test."""
    side.transcript.step(f"{step} of the {side.label}")
    command = getattr(side.config.gates, step)
    runners = languages.test_runners(command)
    env: dict[str, str] = {}
    for runner in runners:
        command = runner.ask(side, command)
        if runner.variables:
            env |= runner.variables(side, request or Request())
    outcome = OutcomeBuilder(side.shell(step, command, env))
    for runner in runners:
        runner.read(side, outcome)
    return outcome.build()


def _run(side: Side, step: str, request: Request) -> Outcome:
    if (outcome := run(side, step, request)).done.killed:
        raise side.failed("tests_failed", f"The {step} gate", outcome.done)
    return outcome


class Recorded(NamedTuple):
    suite: Suite
    # What the gate has printed. It may show why some tests fail.
    output: str


def record(sides: Sequence[Side], step: str) -> Recorded:
    """Find which tests pass at the baseline. Each side after the first runs them again, to find flaky ones."""
    runners = languages.test_runners(getattr(sides[0].config.gates, step))
    seeds = [option for runner in runners if runner.seeds for option in runner.seeds(sides[0])]
    first = _run(sides[0], step, Request(seeds))
    # The command may switch a plugin off, or use another interpreter.
    if any(option in first.unknown_options for option in seeds):
        seeds = [option for option in seeds if option not in first.unknown_options]
        first = _run(sides[0], step, Request(seeds))
    only_failing = Request(seeds, only=first.not_passed, without=first.passed)
    needing_more = outside.find(sides[0], first, lambda side: run(side, step, only_failing))
    if first.is_red:
        raise sides[0].failed("tests_failed", f"The {step} gate is red: it", first.done)
    again = sides[1:] if first.done.seconds < _REPEAT_UNDER_SECONDS else []
    outcomes = [first, *(_run(side, step, Request(seeds)) for side in again)]
    for outcome in outcomes:
        # An option in the command beats upnotch's request, and the tests after a red one would go unrecorded.
        if outcome.failed and outcome.was_cut_short:
            raise sides[0].failure(
                "tests_failed",
                f"The {step} gate stops at {some(sorted(outcome.failed))}, so later tests would never run. "
                "Take `-x` or `--maxfail` out of its command.",
                outcome.done.output,
            )
        if not first.passed and not outcome.done.ok:
            raise sides[0].failed("tests_failed", f"The {step} gate is flaky: it passed, then", outcome.done)
    passing = set.intersection(*(outcome.passed for outcome in outcomes))
    failing = set.intersection(*(outcome.failed for outcome in outcomes))
    flaky = set.union(*(outcome.passed | outcome.failed for outcome in outcomes)) - passing - failing
    skipped = first.not_passed.keys() - first.failed - flaky
    # A module that is skipped as a whole has one name inside, and outside a name for each of its tests.
    explained = {*needing_more, *(name.partition("::")[0] for name in needing_more)}
    only_outside = sorted(set(needing_more) - flaky)
    suite = Suite(
        sorted(passing), sorted(failing - explained), sorted(flaky), seeds, only_outside, sorted(skipped - explained)
    )
    return Recorded(suite, first.done.output)


def check(sides: Sides, step: str, is_repeat: bool = False) -> list[Check]:
    """Refuse the candidate, or say which tests it has passed and which could not tell."""
    if step not in sides.context.facts.suites:
        return [unchecked(step, "There is no test gate.")]
    suite = sides.context.facts.suites[step]
    recorded = set(map(secrets.hide, suite.passing))
    excused = set(map(secrets.hide, (*suite.failing, *suite.flaky, *suite.outside)))
    # A broken function may fail thousands of tests, each with a traceback to format.
    outcome = _run(sides.candidate, step, Request(suite.seeds, len(excused) + _FAILURES_TO_SHOW))
    # Some tests may not have compiled at the baseline either.
    if outcome.did_not_build and not (recorded and outcome.passed >= recorded):
        raise sides.candidate.failed(
            "typecheck_failed", "Building the tests", outcome.done, trouble(outcome.done.output)
        )
    broken = sorted(outcome.failed & recorded)
    if broken and broken[0] in _run(sides.parent, step, Request(suite.seeds, only=broken[:1])).passed:
        raise sides.candidate.failure("tests_failed", _explain(broken, outcome))
    if recorded and outcome.was_cut_short:
        outcome = _run(sides.candidate, step, Request(suite.seeds))
    # A failing test that the candidate added counts too.
    added = outcome.failed - excused if sides.context.config.allow_new_tests or outcome.may_grow else set()
    lost = (recorded - outcome.passed) | added
    is_red = not outcome.done.ok and not (recorded and outcome.failed)
    if not (lost or is_red):
        return [passed(step, count(len(recorded), "test") if recorded else "")]
    control = run(sides.parent, step, Request(suite.seeds))
    if _fault(step, control, recorded, excused):
        control = run(sides.parent, step, Request(suite.seeds))
        if fault := _fault(step, control, recorded, excused):
            raise _environment_changed(fault)
        # The fault has passed, and it may have hit the candidate too.
        if not is_repeat:
            return check(sides, step, is_repeat=True)
    # A test whose name holds the date, say, stops existing on both sides.
    renamed = {name for name in lost if not control.mentions(name) and not outcome.mentions(name)}
    if lost - renamed:
        raise sides.candidate.failure("tests_failed", _explain(sorted(lost - renamed), outcome))
    if is_red:
        raise sides.candidate.failed("tests_failed", f"The {step} gate", outcome.done)
    if len(outcome.passed - excused) < len(control.passed - excused):
        raise sides.candidate.failure(
            "tests_failed", _explain(sorted(control.passed - excused - outcome.passed), outcome)
        )
    return [
        unchecked(step, f"The others pass, but these tests no longer exist on either side: {some(sorted(renamed))}.")
    ]


def _fault(step: str, control: Outcome, recorded: set[str], excused: set[str]) -> str:
    """Say how a run of the gate on the measure commit falls short of the baseline's, if it does."""
    lost = sorted(recorded - control.passed)
    # Tests that have vanished may only have new names, if as many others have come and pass.
    is_renamed = not control.not_passed.keys() & lost and len(control.passed - excused) >= len(recorded)
    if lost and not is_renamed:
        return _explain(lost, control)
    return f"The {step} gate {control.done.ending}.{trouble(control.done.output)}" if control.is_red else ""


def _environment_changed(what: str) -> EnvironmentChangedError:
    return EnvironmentChangedError(
        f"The environment has changed: unchanged code no longer passes what it passed at the baseline. {what}\n"
        "Look for an upgraded dependency, or a service that is down. Mend that and run the command again, or start a "
        "new run with `upnotch baseline`."
    )


def check_command(side: Side, parent: Side, step: str, reason: str) -> None:
    """Run the `typecheck` or `lint` gate, which is judged by its exit code."""
    side.transcript.step(step)
    command = getattr(side.config.gates, step)
    if not (done := side.shell(step, command)).ok:
        if side.is_on_trial and not (control := parent.shell(step, command)).ok:
            raise _environment_changed(f"The {step} gate {control.ending}.{trouble(control.output)}")
        signs = filter(None, (language.compile_error for language in languages.every()))
        is_broken = any(re.search(sign, done.output) for sign in signs)
        raise side.failed("typecheck_failed" if is_broken else reason, f"The {step} gate", done, trouble(done.output))


def warnings(facts: Facts) -> list[str]:
    """What `baseline` says of the tests that are not in the gate."""
    found = []
    suites = facts.suites.values()
    failing, flaky = (sorted({test for s in suites for test in getattr(s, how)}) for how in ("failing", "flaky"))
    for tests, how in ((failing, "Failing already"), (flaky, "Flaky")):
        if tests:
            found.append(f"{how}, and not held against candidates ({count(len(tests), 'test')}): {some(tests, 20)}.")
    if tests := sorted({test for suite in suites for test in suite.outside}):
        found.append(
            f"Unchecked, as they pass only outside the sandbox ({count(len(tests), 'test')}): {some(tests, 20)}."
        )
    if tests := sorted({test for suite in suites for test in suite.skipped}):
        found.append(f"Unchecked, as they are skipped ({count(len(tests), 'test')}): {some(tests)}.")
    return found


def _explain(lost: list[str], outcome: Outcome) -> str:
    first = next((name for name in lost if name in outcome.not_passed), lost[0])
    errors = (result.output for result in outcome.not_passed.values() if result.status is CaseStatus.FAILED)
    if result := outcome.not_passed.get(first):
        how, text = result.status.value, result.output
    else:
        how, text = "no longer runs", next(errors, outcome.done.output)
    marked = "\n".join([line for line in text.splitlines() if line.startswith(("E ", "> "))][:8])
    more = f" (and at least {count(len(lost) - 1, 'other test')})" if len(lost) > 1 else ""
    return f"{some([first])} {how}{more}.{quote(marked) if marked else trouble(text, 8)}"
