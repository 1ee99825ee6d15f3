"""Runs the gates that come after the build, in their order, and turns each into a check.

A gate is a command from the config that a candidate has to pass: the typecheck, the lint or the tests. A check is the
line of the verdict which says that it passed, or why it was not run. A gate that fails raises `Refusal`. Where there is
a `quick_test`, that runs before the measuring, and the whole `test` gate runs only for a winner.

`sides` has the checkouts of the candidate and of its parent, which is the commit to beat. A winner is a candidate that
has measured better, and so would be kept.
"""

from collections.abc import Iterator

from upnotch.core.config import Config
from upnotch.execution.side import Side, Sides
from upnotch.judge.gates import recording, suite
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked

# These gates are judged by their exit codes. The values are the reasons for which each refuses.
STATIC_GATES = {"typecheck": "typecheck_failed", "lint": "lint_failed"}


def static_checks(candidate: Side, control: Side, has_passed_lint: bool = False) -> Iterator[Check]:
    """Run the typecheck and the lint on the candidate."""
    for step, reason in STATIC_GATES.items():
        if step == "lint" and has_passed_lint:
            yield passed(step)
        elif getattr(candidate.config.gates, step):
            # If the candidate fails, unchanged code is tried too, to tell whether the environment is to blame.
            suite.check_command(candidate, control, step, reason)
            yield passed(step)
        else:
            yield unchecked(step, f"There is no {step} gate.")


def built(config: Config) -> Check:
    """Return the check on the build, for a candidate that is checked out and so has been built."""
    return passed("build") if config.gates.build else unchecked("build", "There is no build gate.")


def before_measuring(sides: Sides, has_passed_lint: bool = False) -> Iterator[Check]:
    """Run the gates that every candidate faces. Each check is yielded at once, so a later refusal does not lose it."""
    yield from static_checks(sides.candidate, sides.parent, has_passed_lint)
    yield from suite.check(sides, "quick_test" if sides.context.config.gates.quick_test else "test")
    # This check names the tests that are not required, such as those that failed before any change.
    yield from recording.left_out(sides.context.facts)


def after_measuring(sides: Sides, would_keep: bool) -> list[Check]:
    """Run the whole suite if the candidate would be kept, and only `quick_test` has run so far."""
    gates = sides.context.config.gates
    if not gates.quick_test:
        return []
    if gates.test and not would_keep:
        return [only_before_keep("test")]
    return suite.check(sides, "test")
