"""Says in a few words what came of an experiment, and claims no more than its verdict shows.

A row is the ledger's record of one verdict. A change that was not kept is not thereby a bad idea: it may have been too
small to see, or its code may have had a bug.
"""

from upnotch.ledger.records import Attempt
from upnotch.runs import trajectory
from upnotch.runs.session import RunSession

# These reasons say that a change was measured, and has made something worse than its limit allows.
HARMFUL = ("guard_regression", "overfit_to_benchmark")


def figure(session: RunSession, row: Attempt) -> str:
    """Return the measured change, such as "-4.20%, interval -5.10% to -3.30%". It is empty where there is none."""
    if not trajectory.is_measured(row) and row.status != "KEEP":
        return ""
    change = trajectory.change_of(session.config.measure, row)
    scored = session.verdict(row).scored()
    if scored.is_exact:
        return str(change)
    return f"{change}, interval {scored.interval}" if scored.interval else f"{change}, with no interval"


def reason_and_figure(session: RunSession, row: Attempt) -> str:
    """Return a text such as "tests_failed" or "guard_regression, +20.00%"."""
    return ", ".join(filter(None, [row.reason, figure(session, row)]))


def was_shown_worse(session: RunSession, row: Attempt) -> bool:
    """Whether the verdict shows that the change did harm."""
    if row.reason in HARMFUL:
        return True
    if row.reason == "not_measured":
        return False
    return row.status == "DISCARD" and row.score > 1 and session.verdict(row).scored().is_proven
