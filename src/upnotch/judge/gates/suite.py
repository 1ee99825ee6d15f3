"""The test gate: the tests that passed at the baseline, called the recorded tests, have to pass for a candidate.

Before a candidate is refused, the gate also runs on its parent, which is unchanged code. That run is the control. If it
fails too, the environment is to blame. A side is the checkout of one of the two, `step` is the gate's name in the
config, and a runner is upnotch's adapter for a test tool such as pytest.
"""

import re
from collections.abc import Iterable

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.errors import EnvironmentChangedError, ReasonError
from upnotch.core.text import count, quote, some, trouble
from upnotch.execution.side import Side, Sides
from upnotch.languages.outcome import CaseStatus, Outcome, OutcomeBuilder, Request
from upnotch.verdict.checks import Check, passed, unchecked

_FAILURES_TO_SHOW = 5
_QUOTED_LINES = 8
# Some runners start the failing statement and its error with these.
_FAILURE_MARKS = ("E ", "> ")


def run(side: Side, step: str, request: Request | None = None) -> Outcome:
    """Run the `test` or `quick_test` gate, and learn from its runners what became of each test."""
    side.transcript.step(f"{step} of the {side.label}")
    command = getattr(side.config.gates, step)
    runners = languages.test_runners(command)
    env: dict[str, str] = {}
    for runner in runners:
        # The runner changes the command so that it reports each test by name.
        command = runner.ask(side, command)
        # The request, such as to run only some tests, reaches the test tool through environment variables.
        if runner.variables:
            env |= runner.variables(side, request or Request())
    outcome = OutcomeBuilder(side.shell(step, command, env))
    for runner in runners:
        runner.read(side, outcome)
    return outcome.build()


def run_to_end(side: Side, step: str, request: Request) -> Outcome:
    """Run the gate, and raise an error if upnotch had to kill it, as for a timeout."""
    outcome = run(side, step, request)
    if outcome.done.killed:
        raise side.failed("tests_failed", f"The {step} gate", outcome.done)
    return outcome


def check(sides: Sides, step: str, is_repeat: bool = False) -> list[Check]:
    """Run a test gate on the candidate, and refuse it or return the gate's check.

    The check is "unchecked" where some recorded tests no longer exist on either side. `is_repeat` marks the one second
    try that a candidate gets.
    """
    if step not in sides.context.facts.suites:
        return [unchecked(step, "There is no test gate.")]
    gate = _Gate(sides, step)
    outcome = gate.run_candidate()
    lost = gate.lost_tests(outcome)
    if not (lost or gate.is_unexplained(outcome)):
        return [passed(step, count(len(gate.recorded), "test") if gate.recorded else "")]
    control, has_faltered = gate.run_control()
    # The control failed once and then passed. The same brief fault may have hit the candidate.
    if has_faltered and not is_repeat:
        return check(sides, step, is_repeat=True)
    renamed = gate.refuse_unless_renamed(lost, outcome, control)
    return [unchecked(step, f"The others pass, but these tests no longer exist on either side: {some(renamed)}.")]


class _Gate:
    """One test gate, with what it did at the baseline."""

    def __init__(self, sides: Sides, step: str) -> None:
        self._parent = sides.parent
        self._candidate = sides.candidate
        self._step = step
        suites = sides.context.facts.suites
        suite = suites[step]
        self._seeds = suite.seeds
        # A test that has flaked under one gate has only been lucky under the other.
        flaky = {test for each in suites.values() for test in each.flaky}
        # The recorded tests have to pass. An outcome has secrets hidden in its names, so they are hidden here too.
        self.recorded = set(map(secrets.hide, set(suite.passing) - flaky))
        # The excused tests need not pass. `outside` has those that pass only outside the sandbox.
        self._excused = set(map(secrets.hide, (*suite.failing, *flaky, *suite.outside)))

    def run_candidate(self) -> Outcome:
        """Run the gate on the candidate. Refuse it at once if it does not compile, or plainly breaks a test."""
        # The run stops after a few failures, as a broken function may fail thousands of tests, each with a traceback to
        # format. `seeds` are the options that fix the tests' random numbers.
        request = Request(self._seeds, most_failures=len(self._excused) + _FAILURES_TO_SHOW)
        outcome = run_to_end(self._candidate, self._step, request)
        # Some tests may not have compiled at the baseline either, so that is no fault if all recorded tests pass.
        has_all_recorded = self.recorded and outcome.passed >= self.recorded
        if outcome.did_not_build and not has_all_recorded:
            errors = trouble(outcome.done.output)
            raise self._candidate.failed("typecheck_failed", "Building the tests", outcome.done, errors)
        outcome = self._again_after_timeouts(outcome)
        broken = sorted(outcome.failed & self.recorded)
        # One such test that still passes on unchanged code is proof enough, and saves a whole control run.
        if broken and self._passes_on_parent(broken[0]):
            raise self._refusal(broken, outcome)
        # The run stopped early without settling anything, so the remaining tests have to run too.
        if self.recorded and outcome.was_cut_short:
            return run_to_end(self._candidate, self._step, Request(self._seeds))
        return outcome

    def _again_after_timeouts(self, first: Outcome) -> Outcome:
        """Return the outcome of a second run if the candidate has lost tests only to timeouts, and else `first`.

        A busy machine may hit other tests in the second run. Those have passed once, and are excused.
        """
        broken = first.failed & self.recorded
        if not broken or not broken <= first.timed_out:
            return first
        second = run_to_end(self._candidate, self._step, Request(self._seeds))
        unlucky = second.timed_out & first.passed
        self.recorded -= unlucky
        self._excused |= unlucky
        return second

    def _passes_on_parent(self, test: str) -> bool:
        return test in run_to_end(self._parent, self._step, Request(self._seeds, only=[test])).passed

    def lost_tests(self, outcome: Outcome) -> set[str]:
        """Return the recorded tests that did not pass, and any failing ones that the candidate has added."""
        lost = self.recorded - outcome.passed
        # `may_grow` says that a candidate may add tests inside its source files.
        if self._candidate.config.allow_new_tests or outcome.may_grow:
            lost |= outcome.failed - self._excused
        return lost

    def is_unexplained(self, outcome: Outcome) -> bool:
        """Whether the gate has failed with no failed test to account for that."""
        return not outcome.done.ok and not (self.recorded and outcome.failed)

    def run_control(self) -> tuple[Outcome, bool]:
        """Run the gate on unchanged code. Return the outcome, and whether it took a second try to pass."""
        control = run(self._parent, self._step, Request(self._seeds))
        if not self._shortfall(control):
            return control, False
        control = run(self._parent, self._step, Request(self._seeds))
        if shortfall := self._shortfall(control):
            raise _environment_changed(shortfall)
        return control, True

    def _shortfall(self, control: Outcome) -> str | None:
        """Say how `control`, a run on unchanged code, falls short of the baseline's run. Return None if it does not."""
        lost = sorted(self.recorded - control.passed)
        # Tests that have vanished may only have new names, if as many others have come and pass.
        have_vanished = not control.not_passed.keys() & lost
        are_replaced = len(control.passed - self._excused) >= len(self.recorded)
        if lost and not (have_vanished and are_replaced):
            return _explain(lost, control)
        # The command failed as a whole, and not merely in some of its tests.
        if control.is_red:
            return f"The {self._step} gate {control.done.ending}.{trouble(control.done.output)}"
        return None

    def refuse_unless_renamed(self, lost: set[str], outcome: Outcome, control: Outcome) -> list[str]:
        """Refuse the candidate, unless all its lost tests are gone from unchanged code too. Return those tests."""
        # A test whose name holds the date, say, stops existing on both sides.
        renamed = {name for name in lost if not control.mentions(name) and not outcome.mentions(name)}
        if lost - renamed:
            raise self._refusal(lost - renamed, outcome)
        if self.is_unexplained(outcome):
            raise self._candidate.failed(
                "tests_failed", f"The {self._step} gate", outcome.done, trouble(outcome.done.output)
            )
        # Renamed tests cannot be matched by name, so the candidate has to pass as many tests as the control.
        expected = control.passed - self._excused
        if len(outcome.passed - self._excused) < len(expected):
            raise self._refusal(expected - outcome.passed, outcome)
        return sorted(renamed)

    def _refusal(self, tests: Iterable[str], outcome: Outcome) -> ReasonError:
        return self._candidate.failure("tests_failed", _explain(sorted(tests), outcome))


def check_command(side: Side, parent: Side, step: str, reason: str) -> None:
    """Run the `typecheck` or `lint` gate on `side`, and raise an error with this `reason` code unless it exits with 0.

    If a candidate fails, the gate is first tried on `parent`, which holds unchanged code.
    """
    side.transcript.step(step)
    command = getattr(side.config.gates, step)
    done = side.shell(step, command)
    if done.ok:
        return
    # A side is on trial if it holds a candidate, and not the user's own code at the baseline.
    if side.is_on_trial:
        control = parent.shell(step, command)
        if not control.ok:
            raise _environment_changed(f"The {step} gate {control.ending}.{trouble(control.output)}")
    for language in languages.every():
        # A linter may fail because the code does not compile, and that has a reason code of its own.
        if language.compile_error and re.search(language.compile_error, done.output):
            reason = "typecheck_failed"
    raise side.failed(reason, f"The {step} gate", done, trouble(done.output))


def _environment_changed(what: str) -> EnvironmentChangedError:
    return EnvironmentChangedError(
        f"The environment has changed: unchanged code no longer passes what it passed at the baseline. {what}\n"
        "Look for an upgraded dependency, or a service that is down. Mend that and run the command again, or start a "
        "new run with `upnotch baseline`."
    )


def _explain(lost: list[str], outcome: Outcome) -> str:
    """Say what became of the first lost test, and quote what it printed."""
    first = next((name for name in lost if name in outcome.not_passed), lost[0])
    if result := outcome.not_passed.get(first):
        fate = result.status.value
        output = result.output
    else:
        fate = "no longer runs"
        # Another failure, such as that of its file, may say why it did not run.
        errors = (result.output for result in outcome.not_passed.values() if result.status is CaseStatus.FAILED)
        output = next(errors, outcome.done.output)
    marked = [line for line in output.splitlines() if line.startswith(_FAILURE_MARKS)]
    quoted = quote("\n".join(marked[:_QUOTED_LINES])) if marked else trouble(output, _QUOTED_LINES)
    others = f" (and at least {count(len(lost) - 1, 'other test')})" if len(lost) > 1 else ""
    return f"{some([first])} {fate}{others}.{quoted}"
