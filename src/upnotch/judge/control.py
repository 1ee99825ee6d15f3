"""Tells a broken candidate from a broken environment, by running unchanged code after a failure."""

import math
import time
from collections.abc import Callable

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, Refusal
from upnotch.execution.errors import SideError
from upnotch.execution.side import Sides
from upnotch.judge import referee
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Evidence, Job
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed

# Unchanged code counts as working once it has outlasted a failed verdict twice over, and by so many seconds more.
_MARGIN_SECONDS = 10


def judge(job: Job, sides: Sides) -> Evidence:
    """Give the referee's verdict, unless that is a CRASH which unchanged code shares.

    A fault that passes may have hit the candidate too, so the candidate is then judged once more.
    """
    started = time.monotonic()
    try:
        evidence = referee.judge(job, sides)
    except SideError:
        seconds = time.monotonic() - started
        # This raises if the environment has changed. Otherwise the parent's failure has passed.
        _has_faltered(lambda: _measure(job, sides, seconds))
        return referee.judge(job, sides)
    if evidence.verdict.status != "CRASH":
        return evidence
    seconds = time.monotonic() - started
    was_built = sides.candidate.checkout.sealed_tree == job.candidate.tree
    if _has_faltered(lambda: _measure(job, sides, seconds) if was_built else _build(job, sides)):
        return referee.judge(job, sides)
    return evidence


def _has_faltered(control: Callable[[], str | None]) -> bool:
    """Whether the control failed once and then worked. It returns what went wrong, or None.

    Two failures in a row mean that the environment has changed, and raise that error.
    """
    if not control():
        return False
    if fault := control():
        raise environment_changed(fault)
    return True


def environment_changed(fault: str) -> EnvironmentChangedError:
    return EnvironmentChangedError(
        f"The environment has changed: unchanged code no longer works as it did at the baseline. {fault}\n"
        "Look for an upgraded or missing dependency, moved data, or a service that is down. Mend that and run the "
        "command again, or start a new run with `upnotch baseline`."
    )


def _build(job: Job, sides: Sides) -> str | None:
    """Build the parent in the candidate's checkout, since in its own there is nothing to do. Return what went wrong."""
    sides.context.transcript.step("control: building unchanged code")
    try:
        with holding(sides.candidate, job.parent):
            return None
    except (Refusal, SideError) as error:
        return error.message


def _measure(job: Job, sides: Sides, failed_after: float) -> str | None:
    """Take one pair of the baseline commit and the parent, and return what went wrong."""
    sides.context.transcript.step("control: measuring unchanged code")
    baseline, parent = sides.baseline, sides.parent
    # A long measurement is ended early, so that a typo does not cost two whole training runs.
    patience = 2 * failed_after + _MARGIN_SECONDS
    is_cut_short = job.facts.seconds.get("measure", 0) > patience
    if is_cut_short:
        baseline, parent = baseline.with_timeout("measure", patience), parent.with_timeout("measure", patience)
    started = math.inf
    try:
        with holding(baseline, job.baseline), holding(parent, job.parent), machine_lock(sides.context.transcript):
            started = time.monotonic()
            with languages.kind_of(job.config).measuring.sampler(baseline, parent) as take_pair:
                take_pair(list(job.facts.survey.values), fresh_seed())
    except SideError as error:
        has_outlasted = is_cut_short and time.monotonic() - started >= patience
        return None if has_outlasted else error.message
    return None
