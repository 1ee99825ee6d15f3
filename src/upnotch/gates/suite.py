"""The test gate: the tests that passed at the baseline still pass."""

import re
import shlex

from upnotch.gates import runners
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
    return Suite(sorted(passing), sorted(failing), sorted(flaky), seeds)


def check(rig: Rig, step: str) -> list[Check]:
    """Refuse the candidate, or say which tests it has passed and which could not tell."""
    if step not in rig.facts.suites:
        return [unchecked(step, "There is no test gate.")]
    suite = rig.facts.suites[step]
    # A broken function may fail thousands of tests, each with a traceback to format.
    patience = len(suite.failing) + len(suite.flaky) + _FAILURES_TO_SHOW
    outcome = _run(rig.candidate, step, *suite.seeds, f"--maxfail={patience}")
    # Some tests may not have compiled at the baseline either.
    if outcome.did_not_build and not (suite.passing and outcome.passed.issuperset(suite.passing)):
        raise rig.candidate.failed("typecheck_failed", "Building the tests", outcome.done, trouble(outcome.done.output))
    broken = sorted(outcome.failed.intersection(suite.passing))
    if broken and broken[0] in _run(rig.base, step, *suite.seeds, *_only(broken[0])).passed:
        raise rig.candidate.failure("tests_failed", _explain(broken, outcome))
    if suite.passing and _CUT_SHORT.search(outcome.done.output):
        outcome = _run(rig.candidate, step, *suite.seeds)
    if not suite.passing:
        if not outcome.done.ok:
            raise rig.candidate.failed("tests_failed", f"The {step} gate", outcome.done)
        return [passed(step)]
    # A failing test that the candidate added counts too.
    added = outcome.failed - {*suite.failing, *suite.flaky} if rig.config.allow_new_tests or outcome.may_grow else set()
    lost = sorted(set(suite.passing) - outcome.passed | added)
    found = [passed(step)]
    if lost:
        control = _run(rig.base, step, *suite.seeds)
        if excused := [
            name for name in lost if name in control.others or (control.passed and _gone(name, control, outcome))
        ]:
            found = [unchecked(step, f"These tests fail on the measure commit too: {some(excused)}.")]
        if lost := sorted(set(lost) - set(excused)):
            raise rig.candidate.failure("tests_failed", _explain(lost, outcome))
    if not outcome.done.ok and not outcome.failed:
        raise rig.candidate.failed("tests_failed", f"The {step} gate", outcome.done)
    return found


def check_command(side: Side, step: str, reason: str) -> None:
    """Run the `typecheck` or `lint` gate, which is judged by its exit code."""
    side.rig.transcript.step(step)
    if not (done := side.shell(step, getattr(side.rig.config.gates, step))).ok:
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
    return found


def _only(test: str) -> list[str]:
    """Options that run this test and few others."""
    words = re.findall(r"\w+", test.partition("[")[0].rpartition("/")[2].replace(".py::", "::"))
    return ["-k", " and ".join(word for word in words if word not in ("and", "or", "not"))]


def _gone(name: str, *outcomes: Outcome) -> bool:
    """A test whose name holds the date, say, stops existing on both sides."""
    return not any(name in outcome.passed or name in outcome.others for outcome in outcomes)


def _explain(lost: list[str], outcome: Outcome) -> str:
    first = next((name for name in lost if name in outcome.others), lost[0])
    errors = (text for how, text in outcome.others.values() if how == FAILED)
    how, text = outcome.others.get(first) or ("no longer runs", next(errors, outcome.done.output))
    marked = "\n".join([line for line in text.splitlines() if line.startswith(("E ", "> "))][:8])
    more = f" (and at least {count(len(lost) - 1, 'other test')})" if len(lost) > 1 else ""
    return f"{some([first])} {how}{more}.{quote(marked) if marked else trouble(text, 8)}"
