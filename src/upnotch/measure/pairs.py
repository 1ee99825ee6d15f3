"""Takes pairs until the rules are satisfied."""

import contextlib
import fcntl
from collections.abc import Callable, Iterator, Sequence

from upnotch.home import home
from upnotch.measure import command, kinds
from upnotch.measure.selection import fresh_seed, matching
from upnotch.rig import Rig, Side
from upnotch.text import figure
from upnotch.verdict.rules import Decision, More, Terms
from upnotch.verdict.series import Pair

_SLOW_SECONDS = 30


def terms(rig: Rig, tie_pct: float | None = None) -> Terms:
    config, survey = rig.config, rig.facts.survey
    focus = matching(survey.ids, config.measure.focus) if survey.ids else list(survey.values)
    return Terms(
        config.decide,
        focus,
        others=[name for name in survey.values if name not in focus],
        guards=config.guard_limits,
        higher=config.measure.higher,
        exact=survey.exact,
        tie_pct=tie_pct,
    )


@contextlib.contextmanager
def machine_lock(rig: Rig) -> Iterator[None]:
    """One measurement at a time, whichever repository it is for."""
    with (home() / "measure.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            rig.transcript.step("waiting for another measurement on this machine")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def measure(
    base: Side, candidate: Side, terms: Terms, decide: Callable[[Sequence[Pair], Terms], Decision | More]
) -> tuple[Decision, list[Pair]]:
    rig = base.rig
    pairs: list[Pair] = []
    with machine_lock(rig), kinds.named(rig.config.measure.kind).sampler(base, candidate) as sample:
        while isinstance(step := decide(pairs, terms), More):
            rig.transcript.step(f"pair {len(pairs) + 1}")
            pairs.append(sample(step.benchmarks, fresh_seed()))
            for name, (old, new) in (pairs[-1].benchmarks | pairs[-1].metrics).items():
                rig.transcript.write(f"{name}: {figure(old)} -> {figure(new)}")
    if not rig.facts.survey.ids:
        step.warnings += command.spread_warning([pair.benchmarks[terms.focus[0]][0] for pair in pairs])
    step.warnings += slow_warning(rig)
    return step, pairs


def slow_warning(rig: Rig) -> list[str]:
    seconds = rig.seconds.get("measure", 0)
    slow = f"One measurement takes {seconds:.0f} s. A smaller workload would allow more experiments in a night."
    return [slow] if seconds > _SLOW_SECONDS else []
