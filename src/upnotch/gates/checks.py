"""The gates after the build, in their order."""

import re

from upnotch.gates import suite
from upnotch.job import Suite
from upnotch.rig import Rig, Side
from upnotch.text import trouble


def _static(side: Side) -> None:
    gates = side.rig.config.gates
    for step, command, reason in (
        ("typecheck", gates.typecheck, "typecheck_failed"),
        ("lint", gates.lint, "lint_failed"),
    ):
        if command:
            side.rig.transcript.step(step)
            if not (done := side.shell(step, command)).ok:
                # `go vet` is the first to compile the tests, and marks a compiler's error so.
                is_broken = re.search(r"^vet: ", done.output, re.MULTILINE)
                reason = "typecheck_failed" if is_broken else reason
                raise side.failed(reason, f"The {step} gate", done, trouble(done.output))


def prove(sides: list[Side]) -> dict[str, Suite]:
    """Pass the gates at the baseline, and record the tests. Each further side repeats them, to find flaky ones."""
    _static(sides[0])
    gates = sides[0].rig.config.gates
    return {step: suite.record(sides, step) for step in ("quick_test", "test") if getattr(gates, step)}


def before_measuring(rig: Rig) -> list[str]:
    _static(rig.candidate)
    return suite.check(rig, "quick_test" if rig.config.gates.quick_test else "test")


def before_keep(rig: Rig) -> list[str]:
    return suite.check(rig, "test") if rig.config.gates.quick_test else []
