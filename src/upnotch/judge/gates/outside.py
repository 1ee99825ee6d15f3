"""Finds the tests that the sandbox keeps from passing, so that none drops out of the gate unseen.

Only the tests that pass at the baseline are held against candidates, so a test that the sandbox breaks would silently
stop counting. At the baseline, which is the user's own code, such tests are therefore run again with more access. A
side is the checkout that they run in, and a service is a port or a socket of this machine.
"""

import re
from collections.abc import Callable

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution import services
from upnotch.execution.executor import Access
from upnotch.execution.side import Side
from upnotch.languages.outcome import Outcome

# This runs the test gate on a side. If the runner can select tests, it runs only those that did not pass.
Run = Callable[[Side], Outcome]

# A runner that names no tests may still count those that it has left out, as in "3 skipped" or "skipped=3".
_SKIPS = re.compile(r"(?i)[1-9]\d* (?:skipped|pending|ignored)|skip(?:ped|s)?[=: ]+[1-9]\d*|# SKIP\b")


def find(side: Side, inside: Outcome, run: Run) -> list[str]:
    """Return the tests that pass only outside the sandbox. `inside` is the outcome of the gate in the sandbox.

    Raise `UsageError` if some tests need a service of this machine, since the user can let that in.
    """
    # With `sandbox = "required"`, nothing may run with more access than the config gives.
    if not side.context.is_sandboxed or side.config.sandbox == "required":
        return []
    # A gate is red if its command failed as a whole, and not merely in some of its tests.
    if not (inside.not_passed or inside.is_red or _skips(inside)):
        return []
    gained: list[str] = []
    # The tests that pass inside must not run unconfined, so this needs a runner that can leave them out.
    if inside.can_select and inside.not_passed:
        gained = sorted(run(side.with_access(Access.EVERYTHING)).passed - inside.passed)
        if not gained:
            return []
    if services.running():
        _stop_for_services(side, inside, run(side.with_access(Access.SERVICES)))
    return gained


def _stop_for_services(side: Side, inside: Outcome, served: Outcome) -> None:
    """Stop the baseline if the gate did better in `served`, a run that could reach this machine's services."""
    gained = sorted(served.passed - inside.passed)
    does_better = served.done.ok and (inside.is_red or _skips(served) != _skips(inside))
    # Where the runner names no tests, its exit code and its count of skips are all that can be compared.
    needs_them = gained or (does_better and not inside.passed)
    # `served.done` is the finished command, and its `services` are those that it has connected to.
    if served.done.services and needs_them:
        raise UsageError(
            f"Some tests need {services.describe(served.done.services)} of this machine, which the sandbox keeps from "
            f"them, so no candidate would have to pass {some(gained) or 'them'}.\n"
            f"{services.advice([*side.config.sandbox_connect, *served.done.services])} "
            "Or leave those tests out of the gate's command."
        )


def _skips(outcome: Outcome) -> list[str]:
    """Return the phrases in which the gate's output counts skipped tests."""
    return _SKIPS.findall(outcome.done.output)
