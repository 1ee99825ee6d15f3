"""The gates after the build, in their order."""

from collections.abc import Iterator

from upnotch.gates import suite
from upnotch.job import Facts, Suite
from upnotch.rig import Rig, Side
from upnotch.text import count, some
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked

_STATIC = {"typecheck": "typecheck_failed", "lint": "lint_failed"}
_LEFT_OUT = {
    "failing": "Failing at the baseline",
    "flaky": "Flaky",
    "outside": "Passing only outside the sandbox",
    "skipped": "Skipped",
}


def _static(side: Side) -> Iterator[Check]:
    for step, reason in _STATIC.items():
        if getattr(side.rig.config.gates, step):
            suite.check_command(side, step, reason)
            yield passed(step)
        else:
            yield unchecked(step, f"There is no {step} gate.")


def prove(sides: list[Side]) -> dict[str, Suite]:
    """Pass the gates at the baseline, and record the tests. Each further side repeats them, to find flaky ones."""
    list(_static(sides[0]))
    gates = sides[0].rig.config.gates
    return {step: suite.record(sides, step) for step in ("quick_test", "test") if getattr(gates, step)}


def left_out(facts: Facts) -> list[Check]:
    """The tests that no verdict of this run is held to."""
    sentences = []
    for how, words in _LEFT_OUT.items():
        if tests := sorted({test for recorded in facts.suites.values() for test in getattr(recorded, how)}):
            sentences.append(f"{words}, and so not in the gate ({count(len(tests), 'test')}): {some(tests)}.")
    return [unchecked("other_tests", " ".join(sentences))] if sentences else []


def built(rig: Rig) -> Check:
    """For a candidate that is checked out, since that has built it."""
    return passed("build") if rig.config.gates.build else unchecked("build", "There is no build gate.")


def before_measuring(rig: Rig) -> Iterator[Check]:
    """Yield each check as it ends, so that a refusal by a later one does not lose it."""
    yield from _static(rig.candidate)
    yield from suite.check(rig, "quick_test" if rig.config.gates.quick_test else "test")
    yield from left_out(rig.facts)


def after_measuring(rig: Rig, would_keep: bool) -> list[Check]:
    """The whole suite, where a quick one has stood in for it."""
    if not rig.config.gates.quick_test:
        return []
    return suite.check(rig, "test") if would_keep or not rig.config.gates.test else [only_before_keep("test")]
