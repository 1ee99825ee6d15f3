"""The gates after the build, in their order."""

from upnotch.gates import suite
from upnotch.job import Suite
from upnotch.rig import Rig, Side
from upnotch.verdict.checks import Check


def _static(side: Side) -> None:
    for step, reason in (("typecheck", "typecheck_failed"), ("lint", "lint_failed")):
        if getattr(side.rig.config.gates, step):
            suite.check_command(side, step, reason)


def prove(sides: list[Side]) -> dict[str, Suite]:
    """Pass the gates at the baseline, and record the tests. Each further side repeats them, to find flaky ones."""
    _static(sides[0])
    gates = sides[0].rig.config.gates
    return {step: suite.record(sides, step) for step in ("quick_test", "test") if getattr(gates, step)}


def before_measuring(rig: Rig) -> list[Check]:
    _static(rig.candidate)
    return suite.check(rig, "quick_test" if rig.config.gates.quick_test else "test")


def before_keep(rig: Rig) -> list[Check]:
    return suite.check(rig, "test") if rig.config.gates.quick_test else []
