"""The gates after the build, in their order."""

from collections.abc import Iterator, Sequence

from upnotch.core.config import Config
from upnotch.core.text import count, some
from upnotch.execution.side import Side, Sides
from upnotch.judge.gates import suite
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.facts import Facts

_STATIC = {"typecheck": "typecheck_failed", "lint": "lint_failed"}
_LEFT_OUT = {
    "failing": "Failing at the baseline",
    "flaky": "Flaky",
    "outside": "Passing only outside the sandbox",
    "skipped": "Skipped",
}


def _static(side: Side, parent: Side) -> Iterator[Check]:
    for step, reason in _STATIC.items():
        if getattr(side.config.gates, step):
            suite.check_command(side, parent, step, reason)
            yield passed(step)
        else:
            yield unchecked(step, f"There is no {step} gate.")


def prove(sides: Sequence[Side]) -> dict[str, suite.Recorded]:
    """Pass the gates at the baseline, and record the tests. Each further side repeats them, to find flaky ones."""
    list(_static(sides[0], sides[0]))
    gates = sides[0].config.gates
    return {step: suite.record(sides, step) for step in ("quick_test", "test") if getattr(gates, step)}


def left_out(facts: Facts) -> list[Check]:
    """The tests that no verdict of this run is held to."""
    sentences = []
    for how, words in _LEFT_OUT.items():
        if tests := sorted({test for recorded in facts.suites.values() for test in getattr(recorded, how)}):
            sentences.append(f"{words}, and so not in the gate ({count(len(tests), 'test')}): {some(tests)}.")
    return [unchecked("other_tests", " ".join(sentences))] if sentences else []


def built(config: Config) -> Check:
    """For a candidate that is checked out, since that has built it."""
    return passed("build") if config.gates.build else unchecked("build", "There is no build gate.")


def before_measuring(sides: Sides) -> Iterator[Check]:
    """Yield each check as it ends, so that a refusal by a later one does not lose it."""
    yield from _static(sides.candidate, sides.parent)
    yield from suite.check(sides, "quick_test" if sides.context.config.gates.quick_test else "test")
    yield from left_out(sides.context.facts)


def after_measuring(sides: Sides, would_keep: bool) -> list[Check]:
    """The whole suite, where a quick one has stood in for it."""
    if not sides.context.config.gates.quick_test:
        return []
    return (
        suite.check(sides, "test") if would_keep or not sides.context.config.gates.test else [only_before_keep("test")]
    )
