"""Tells a broken candidate from a broken environment, by running unchanged code after a failure."""

import contextlib
import time
from collections.abc import Callable, Iterator

from upnotch import referee
from upnotch.errors import EnvironmentChangedError, Refusal
from upnotch.job import Evidence, Job
from upnotch.measure import kinds, pairs
from upnotch.measure.selection import fresh_seed
from upnotch.rig import Rig, SideError

# Unchanged code counts as working once it has outlasted a failed verdict twice over, and by so many seconds more.
_MARGIN_SECONDS = 10


def judge(job: Job, rig: Rig) -> Evidence:
    """Give the referee's verdict, unless that is a CRASH which unchanged code shares.

    A fault that passes may have hit the candidate too, so the candidate is then judged once more.
    """
    started = time.monotonic()
    try:
        evidence = referee.judge(job, rig)
    except SideError:
        seconds = time.monotonic() - started
        _has_faltered(lambda: _measure(job, rig, seconds))
        return referee.judge(job, rig)
    if evidence.verdict.status != "CRASH":
        return evidence
    seconds = time.monotonic() - started
    was_built = rig.candidate.checkout.sealed_tree == job.candidate.tree
    if _has_faltered(lambda: _measure(job, rig, seconds) if was_built else _build(job, rig)):
        return referee.judge(job, rig)
    return evidence


def _has_faltered(control: Callable[[], str | None]) -> bool:
    """Whether the control failed once and then worked. Two failures in a row mean that the environment has changed."""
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


def _build(job: Job, rig: Rig) -> str | None:
    """Build the measure commit in the candidate's checkout. In its own, a build would find nothing to do."""
    rig.transcript.step("control: building unchanged code")
    try:
        with rig.candidate.holding(job.base):
            return None
    except (Refusal, SideError) as error:
        return error.message


def _measure(job: Job, rig: Rig, failed_after: float) -> str | None:
    """Take one pair of the baseline commit and the measure commit, and return what went wrong."""
    rig.transcript.step("control: measuring unchanged code")
    kind = kinds.named(rig.config.measure.kind)
    try:
        with (
            rig.baseline.holding(job.baseline),
            rig.base.holding(job.base),
            pairs.machine_lock(rig),
            _cut_short(rig, 2 * failed_after + _MARGIN_SECONDS),
            kind.sampler(rig.baseline, rig.base) as sample,
        ):
            sample(list(job.facts.survey.values), fresh_seed())
    except SideError as error:
        return error.message
    return None


@contextlib.contextmanager
def _cut_short(rig: Rig, seconds: float) -> Iterator[None]:
    """End a long measurement after so many seconds, so that a typo does not cost two whole training runs."""
    if rig.facts.seconds.get("measure", 0) <= seconds:
        yield
        return
    sides, started = (rig.baseline, rig.base), time.monotonic()
    for side in sides:
        side.limits["measure"] = seconds
    try:
        yield
    except SideError:
        if time.monotonic() - started < seconds:
            raise
    finally:
        for side in sides:
            del side.limits["measure"]
