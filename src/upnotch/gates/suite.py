"""The test gate: the tests that passed at the baseline still pass."""

import functools
import re
import shlex

from upnotch import keys
from upnotch.errors import EnvironmentChangedError
from upnotch.gates import outside, runners
from upnotch.gates.outcome import FAILED, Outcome
from upnotch.job import Suite
from upnotch.rig import Rig, Side
from upnotch.text import count, quote, some, trouble
from upnotch.verdict.checks import Check, passed, unchecked

_REPEAT_UNDER_SECONDS = 60
_FAILURES_TO_SHOW = 5
# By the module of each plugin.
_SEEDS = {
    "hypothesis": "--hypothesis-seed=0",
    "pytest_randomly": "--randomly-seed=0",
    "random_order": "--random-order-seed=0",
}
_CUT_SHORT = re.compile(r"! .*stopping after \d+ failures ?!")


def run(side: Side, step: str, *options: str) -> Outcome:
    """`options` go to pytest, if the command runs that."""
    side.rig.transcript.step(f"{step} of the {side.label}")
    report = side.tmp / "tests.xml"
    report.unlink(missing_ok=True)
    # pytest's own report, asked for through the environment, works however the command wraps pytest.
    ours = [f"--junitxml={report}", "-o", "junit_family=xunit1", "--continue-on-collection-errors", "--maxfail=0"]
    theirs = side.rig.environment(side.path).get("PYTEST_ADDOPTS", "")
    env = {"PYTEST_ADDOPTS": f"{theirs} {shlex.join([*ours, *options])}"}
    command = getattr(side.rig.config.gates, step)
    for runner in (others := runners.of(command)):
        command = runner.ask(side, command)
    outcome = Outcome(side.shell(step, command, env))
    outcome.add_junit(report, lambda case: _test_id(case).replace(str(side.path), "."))
    outcome.is_from_pytest = report.exists()
    for runner in others:
        runner.read(side, outcome)
    return outcome


def _run(side: Side, step: str, *options: str) -> Outcome:
    if (outcome := run(side, step, *options)).done.killed:
        raise side.failed("tests_failed", f"The {step} gate", outcome.done)
    return outcome


def _test_id(case: dict[str, str]) -> str:
    file, dotted, name = case.get("file", ""), case.get("classname", ""), case.get("name", "")
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{dotted}.".startswith(f"{module}."):
        return "::".join(filter(None, [file, *dotted[len(module) :].split("."), name]))
    return f"{dotted}::{name}" if dotted else file or name


def record(sides: list[Side], step: str) -> Suite:
    python = sides[0].rig.python
    seeds = [option for plugin, option in _SEEDS.items() if python and plugin in python.has]
    logged = sides[0].rig.transcript.length
    first = _run(sides[0], step, *seeds)
    # The command may switch a plugin off, or use another interpreter.
    if unknown := re.search(r"unrecognized arguments: .*-seed=.*", first.done.output):
        seeds = [option for option in seeds if option not in unknown[0]]
        sides[0].rig.transcript.cut(logged)
        first = _run(sides[0], step, *seeds)
    needing_more = outside.find(sides[0], first, functools.partial(run, sides[0], step, *seeds))
    if first.is_red:
        raise sides[0].failed("tests_failed", f"The {step} gate is red: it", first.done)
    again = sides[1:] if first.done.seconds < _REPEAT_UNDER_SECONDS else []
    outcomes = [first, *(_run(side, step, *seeds) for side in again)]
    for outcome in outcomes:
        # On the command line `-x` beats our `--maxfail=0`, and the tests after a red one would go unrecorded.
        if outcome.failed and _CUT_SHORT.search(outcome.done.output):
            raise sides[0].failure(
                "tests_failed",
                f"The {step} gate stops at {some(sorted(outcome.failed))}, so later tests would never run. "
                "Take `-x` or `--maxfail` out of its command.",
            )
        if not first.passed and not outcome.done.ok:
            raise sides[0].failed("tests_failed", f"The {step} gate is flaky: it passed, then", outcome.done)
    passing = set.intersection(*(outcome.passed for outcome in outcomes))
    failing = set.intersection(*(outcome.failed for outcome in outcomes))
    flaky = set.union(*(outcome.passed | outcome.failed for outcome in outcomes)) - passing - failing
    skipped = first.others.keys() - first.failed - flaky
    # A module that is skipped as a whole has one name inside, and outside a name for each of its tests.
    explained = {*needing_more, *(name.partition("::")[0] for name in needing_more)}
    only_outside = sorted(set(needing_more) - flaky)
    return Suite(
        sorted(passing), sorted(failing - explained), sorted(flaky), seeds, only_outside, sorted(skipped - explained)
    )


def check(rig: Rig, step: str, is_repeat: bool = False) -> list[Check]:
    """Refuse the candidate, or say which tests it has passed and which could not tell."""
    if step not in rig.facts.suites:
        return [unchecked(step, "There is no test gate.")]
    suite = rig.facts.suites[step]
    recorded = set(map(keys.hide, suite.passing))
    excused = set(map(keys.hide, (*suite.failing, *suite.flaky, *suite.outside)))
    # A broken function may fail thousands of tests, each with a traceback to format.
    outcome = _run(rig.candidate, step, *suite.seeds, f"--maxfail={len(excused) + _FAILURES_TO_SHOW}")
    # Some tests may not have compiled at the baseline either.
    if outcome.did_not_build and not (recorded and outcome.passed >= recorded):
        raise rig.candidate.failed("typecheck_failed", "Building the tests", outcome.done, trouble(outcome.done.output))
    broken = sorted(outcome.failed & recorded)
    if broken and broken[0] in _run(rig.base, step, *suite.seeds, "-k", outside.keyword(broken[0])).passed:
        raise rig.candidate.failure("tests_failed", _explain(broken, outcome))
    if recorded and _CUT_SHORT.search(outcome.done.output):
        outcome = _run(rig.candidate, step, *suite.seeds)
    # A failing test that the candidate added counts too.
    added = outcome.failed - excused if rig.config.allow_new_tests or outcome.may_grow else set()
    lost = (recorded - outcome.passed) | added
    is_red = not outcome.done.ok and not (recorded and outcome.failed)
    if not (lost or is_red):
        return [passed(step, count(len(recorded), "test") if recorded else "")]
    control = run(rig.base, step, *suite.seeds)
    if _fault(step, control, recorded, excused):
        control = run(rig.base, step, *suite.seeds)
        if fault := _fault(step, control, recorded, excused):
            raise _environment_changed(fault)
        # The fault has passed, and it may have hit the candidate too.
        if not is_repeat:
            return check(rig, step, is_repeat=True)
    # A test whose name holds the date, say, stops existing on both sides.
    renamed = {name for name in lost if not control.names(name) and not outcome.names(name)}
    if lost - renamed:
        raise rig.candidate.failure("tests_failed", _explain(sorted(lost - renamed), outcome))
    if is_red:
        raise rig.candidate.failed("tests_failed", f"The {step} gate", outcome.done)
    if len(outcome.passed - excused) < len(control.passed - excused):
        raise rig.candidate.failure(
            "tests_failed", _explain(sorted(control.passed - excused - outcome.passed), outcome)
        )
    return [
        unchecked(step, f"The others pass, but these tests no longer exist on either side: {some(sorted(renamed))}.")
    ]


def _fault(step: str, control: Outcome, recorded: set[str], excused: set[str]) -> str:
    """Say how a run of the gate on the measure commit falls short of the baseline's, if it does."""
    lost = sorted(recorded - control.passed)
    # Tests that have vanished may only have new names, if as many others have come and pass.
    is_renamed = not control.others.keys() & lost and len(control.passed - excused) >= len(recorded)
    if lost and not is_renamed:
        return _explain(lost, control)
    return f"The {step} gate {control.done.ending}.{trouble(control.done.output)}" if control.is_red else ""


def _environment_changed(what: str) -> EnvironmentChangedError:
    return EnvironmentChangedError(
        f"The environment has changed: unchanged code no longer passes what it passed at the baseline. {what}\n"
        "Look for an upgraded dependency, or a service that is down. Mend that and run the command again, or start a "
        "new run with `upnotch baseline`."
    )


def check_command(side: Side, step: str, reason: str) -> None:
    """Run the `typecheck` or `lint` gate, which is judged by its exit code."""
    side.rig.transcript.step(step)
    command = getattr(side.rig.config.gates, step)
    if not (done := side.shell(step, command)).ok:
        if side.is_on_trial and not (control := side.rig.base.shell(step, command)).ok:
            raise _environment_changed(f"The {step} gate {control.ending}.{trouble(control.output)}")
        # `go vet` is the first to compile the tests, and marks a compiler's error so.
        is_broken = re.search(r"^vet: ", done.output, re.MULTILINE)
        raise side.failed("typecheck_failed" if is_broken else reason, f"The {step} gate", done, trouble(done.output))


def warnings(rig: Rig) -> list[str]:
    """What `baseline` says of the tests that are not in the gate."""
    found = []
    suites = rig.facts.suites.values()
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
    first = next((name for name in lost if name in outcome.others), lost[0])
    errors = (text for how, text in outcome.others.values() if how == FAILED)
    how, text = outcome.others.get(first) or ("no longer runs", next(errors, outcome.done.output))
    marked = "\n".join([line for line in text.splitlines() if line.startswith(("E ", "> "))][:8])
    more = f" (and at least {count(len(lost) - 1, 'other test')})" if len(lost) > 1 else ""
    return f"{some([first])} {how}{more}.{quote(marked) if marked else trouble(text, 8)}"
