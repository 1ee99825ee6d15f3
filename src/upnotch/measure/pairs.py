"""Takes pairs until the rules are satisfied."""

import contextlib
import fcntl
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from upnotch.config import Config
from upnotch.home import measure_lock
from upnotch.job import Facts
from upnotch.measure import budget, kinds, live
from upnotch.measure.kinds import kernel
from upnotch.measure.selection import fresh_seed, matching
from upnotch.rig import Rig, Side
from upnotch.text import figure
from upnotch.verdict.plan import FEWEST_PAIRS
from upnotch.verdict.rules import Decision, More, Terms
from upnotch.verdict.series import Pair


def terms(rig: Rig, tie_pct: float | None = None, history: Sequence[Sequence[float]] = ()) -> Terms:
    return terms_of(rig.config, rig.facts, tie_pct, history)


def terms_of(
    config: Config, facts: Facts, tie_pct: float | None = None, history: Sequence[Sequence[float]] = ()
) -> Terms:
    survey = facts.survey
    focus = matching(survey.ids, config.measure.focus) if survey.ids else list(survey.values)
    found = Terms(
        config.decide,
        focus,
        others=[name for name in survey.values if name not in focus],
        guards=kernel.guards(config, survey) | config.guard_limits,
        higher=config.measure.higher,
        exact=survey.exact,
        tie_pct=tie_pct,
        plan=budget.plan(config, facts, history),
    )
    if found.plan:
        _hold_to(found, found.plan.pairs)
    return found


def _hold_to(terms: Terms, pairs: int) -> None:
    if pairs < terms.decide.max_pairs:
        terms.decide, terms.limit = msgspec.structs.replace(terms.decide, max_pairs=pairs), "`max_time`"


@contextlib.contextmanager
def machine_lock(rig: Rig) -> Iterator[None]:
    """One measurement at a time, whichever repository it is for."""
    with measure_lock().open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            rig.transcript.step("waiting for another measurement on this machine")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def head_start(rig: Rig) -> Iterator[live.Sampler | None]:
    """A Python runner is slow to load, and can do so beside the gates, unless the two could meet at a service."""
    if not rig.config.measure.is_live or rig.config.reaches_outside:
        yield None
        return
    with live.Sampler(rig.base, rig.candidate) as sampler:
        sampler.start()
        yield sampler


def measure(
    base: Side,
    candidate: Side,
    terms: Terms,
    decide: Callable[[Sequence[Pair], Terms], Decision | More],
    sampler: live.Sampler | None = None,
) -> tuple[Decision, list[Pair]]:
    rig = base.rig
    pairs: list[Pair] = []
    with machine_lock(rig), sampler or kinds.named(rig.config.measure.kind).sampler(base, candidate) as sample:
        started = time.monotonic()
        while isinstance(step := decide(pairs, terms), More):
            rig.transcript.step(f"pair {len(pairs) + 1}")
            pairs.append(sample(step.benchmarks, fresh_seed()))
            for name, (old, new) in (pairs[-1].benchmarks | pairs[-1].metrics).items():
                rig.transcript.write(f"{name}: {figure(old)} -> {figure(new)}")
            # The plan went by the baseline's speed, and a candidate may be slower.
            if terms.plan and (time.monotonic() - started) * (1 + 1 / len(pairs)) > terms.plan.seconds:
                _hold_to(terms, max(len(pairs), FEWEST_PAIRS))
    return step, pairs


def slow_warning(rig: Rig) -> list[str]:
    return of_slow_measure(rig.seconds.get("measure", 0))


def of_slow_measure(seconds: float) -> list[str]:
    slow = f"One measurement takes {seconds:.0f} s. A smaller workload would allow more experiments in a night."
    return [slow] if seconds > budget.LONG_SECONDS else []
