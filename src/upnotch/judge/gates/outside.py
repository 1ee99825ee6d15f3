"""Finds the tests that the sandbox keeps from passing, so that none drops out of the gate unseen."""

import re
from collections.abc import Callable

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution import services
from upnotch.execution.executor import Access
from upnotch.execution.side import Side
from upnotch.languages.outcome import Outcome

# This runs the gate on a side: only the tests that did not pass, if its runner can be told so.
Run = Callable[[Side], Outcome]

# A runner that names no tests may still count those that it has left out, as in "3 skipped" or "skipped=3".
_SKIPS = re.compile(r"(?i)[1-9]\d* (?:skipped|pending|ignored)|skip(?:ped|s)?[=: ]+[1-9]\d*|# SKIP\b")


def find(side: Side, inside: Outcome, run: Run) -> list[str]:
    """Return the tests that pass only outside the sandbox. Stop if some need a service of this machine."""
    if not side.context.is_sandboxed or side.config.sandbox == "required":
        return []
    if not (inside.not_passed or inside.is_red or _skips(inside)):
        return []
    gained: list[str] = []
    # The tests that pass inside have no business outside, so the runner has to be able to leave them out.
    if inside.can_select and inside.not_passed:
        gained = sorted(run(side.with_access(Access.EVERYTHING)).passed - inside.passed)
        if not gained:
            return []
    if services.running():
        _stop_for_services(side, inside, run(side.with_access(Access.SERVICES)))
    return gained


def _stop_for_services(side: Side, inside: Outcome, served: Outcome) -> None:
    """Stop the baseline if the gate did better once it could reach this machine's services."""
    gained = sorted(served.passed - inside.passed)
    does_better = served.done.ok and (inside.is_red or _skips(served) != _skips(inside))
    # Where the runner names no tests, its exit code and its count of skips are all that can be compared.
    needs_them = gained or (does_better and not inside.passed)
    if served.done.services and needs_them:
        raise UsageError(
            f"Some tests need {services.describe(served.done.services)} of this machine, which the sandbox keeps from "
            f"them, so no candidate would have to pass {some(gained) or 'them'}.\n"
            f"{services.advice([*side.config.sandbox_connect, *served.done.services])} "
            "Or leave those tests out of the gate's command."
        )


def _skips(outcome: Outcome) -> list[str]:
    return _SKIPS.findall(outcome.done.output)
