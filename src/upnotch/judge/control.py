"""Tells a broken candidate from a broken environment, by running unchanged code after a failure.

The referee gives a candidate a CRASH if its build or its measure fails. The control then does the same work on code
that is known to be good: the parent, which is the commit to beat, and the run's baseline commit. If that fails too, the
candidate is not to blame.

A side is the checkout of one of those three commits, and `holding` has a commit checked out and built in a side.
"""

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

# A control that is cut short counts as working if it has run twice as long as the failed verdict, plus this margin.
_MARGIN_SECONDS = 10


def judge(job: Job, sides: Sides, thorough: bool = False) -> Evidence:
    """Give the referee's verdict, unless that is a CRASH which unchanged code shares.

    If unchanged code fails once and then works, the same brief fault may have hit the candidate, which is then judged
    once more. If it fails twice, `EnvironmentChangedError` is raised.
    """
    started = time.monotonic()
    sides.context.transcript.repeats.clear()
    try:
        evidence = referee.judge(job, sides, thorough=thorough)
    except SideError:
        # A side other than the candidate's has failed.
        seconds = time.monotonic() - started
        # This raises if the environment has changed. Otherwise the fault was a brief one, and is over.
        _has_faltered(lambda: _measure(job, sides, seconds))
        return referee.judge(job, sides, thorough=thorough)
    if evidence.verdict.status != "CRASH":
        return evidence
    seconds = time.monotonic() - started
    # A checkout is sealed with a tree only after that tree was built. Otherwise it was the build that crashed.
    was_built = sides.candidate.checkout.sealed_tree == job.candidate.tree
    if _has_faltered(lambda: _measure(job, sides, seconds) if was_built else _build(job, sides)):
        return referee.judge(job, sides, thorough=thorough)
    return evidence


def _has_faltered(control: Callable[[], str | None]) -> bool:
    """Whether `control` failed once and then worked. A call of `control` returns what went wrong, or None.

    Two failures in a row mean that the environment has changed, and raise `EnvironmentChangedError`.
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
    """Build the parent, and return what went wrong, or None.

    That is done in the candidate's checkout, since the parent's own is built already and would do nothing.
    """
    sides.context.transcript.step("control: building unchanged code")
    try:
        with holding(sides.candidate, job.parent):
            return None
    except (Refusal, SideError) as error:
        return error.message


def _measure(job: Job, sides: Sides, failed_after: float) -> str | None:
    """Measure the baseline commit and the parent once each, and return what went wrong, or None.

    `failed_after` is how many seconds the failed verdict took.
    """
    sides.context.transcript.step("control: measuring unchanged code")
    baseline, parent = sides.baseline, sides.parent
    # A dear measurement is ended early, so that a typo does not cost two whole training runs.
    patience = 2 * failed_after + _MARGIN_SECONDS
    # `facts.seconds` has how long each step took at the baseline.
    is_cut_short = job.facts.seconds.get("measure", 0) > patience
    if is_cut_short:
        baseline, parent = baseline.with_timeout("measure", patience), parent.with_timeout("measure", patience)
    started = math.inf
    try:
        with holding(baseline, job.baseline), holding(parent, job.parent), machine_lock(sides.context.transcript):
            started = time.monotonic()
            # The sampler yields a function that measures the named benchmarks once on each of the two sides.
            with languages.kind_of(job.config).measuring.sampler(baseline, parent) as take_pair:
                # The keys of `survey.values` are the names of all benchmarks.
                take_pair(list(job.facts.survey.values), fresh_seed())
    except SideError as error:
        # A run that was still going when its time was up counts as working.
        has_outlasted = is_cut_short and time.monotonic() - started >= patience
        return None if has_outlasted else error.message
    return None
