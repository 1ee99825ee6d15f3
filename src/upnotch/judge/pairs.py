"""Takes pairs of measurements until a rule is satisfied."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import figure
from upnotch.execution.side import Side, Sides
from upnotch.measure import budget
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed, in_focus
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Measured
from upnotch.verdict.plan import FEWEST_PAIRS
from upnotch.verdict.series import Pair, TakePair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# A rule decides from the pairs so far, or says which benchmarks need another.
Rule = Callable[[Sequence[Pair], Terms], Decision | MorePairs]


def terms_of(
    config: Config, facts: Facts, tie_pct: float | None = None, history: Sequence[Sequence[float]] = ()
) -> Terms:
    """Return what a verdict in this run is decided by."""
    kind, survey = languages.kind_of(config), facts.survey
    focus = in_focus(config, survey)
    own_guards = kind.measuring.guards(config, survey) if kind.measuring.guards else {}
    terms = Terms(
        config.decide,
        focus,
        others=[name for name in survey.values if name not in focus],
        guards=own_guards | config.guard_limits,
        higher=languages.higher_is_better(config.measure),
        exact=survey.exact,
        tie_pct=tie_pct,
        plan=budget.plan(config, facts, history) if kind.is_command else None,
    )
    return _held_to(terms, terms.plan.pairs) if terms.plan else terms


def _held_to(terms: Terms, most_pairs: int) -> Terms:
    """Return the terms with no more pairs than the time allows."""
    if most_pairs >= terms.decide.max_pairs:
        return terms
    decide = msgspec.structs.replace(terms.decide, max_pairs=most_pairs)
    return dataclasses.replace(terms, decide=decide, limit="`max_time`")


@contextlib.contextmanager
def head_start(sides: Sides) -> Iterator[contextlib.AbstractContextManager[TakePair] | None]:
    """Let a slow runner load beside the gates, unless the two could meet at a service."""
    config = sides.context.config
    start_early = languages.kind_of(config).measuring.early_sampler
    if not start_early or config.reaches_outside:
        yield None
        return
    sampler = start_early(sides.parent, sides.candidate)
    with sampler:
        yield sampler


def measure(
    parent: Side,
    candidate: Side,
    terms: Terms,
    rule: Rule,
    sampler: contextlib.AbstractContextManager[TakePair] | None = None,
) -> tuple[Measured, list[Pair]]:
    """Return what the rule has made of the pairs, and the pairs. `sampler` is one that has had a head start."""
    transcript, kind = parent.transcript, languages.kind_of(parent.config)
    pairs: list[Pair] = []
    with machine_lock(transcript), sampler or kind.measuring.sampler(parent, candidate) as take_pair:
        started = time.monotonic()
        while isinstance(step := rule(pairs, terms), MorePairs):
            transcript.step(f"pair {len(pairs) + 1}")
            pairs.append(take_pair(step.benchmarks, fresh_seed()))
            for name, (old, new) in (pairs[-1].benchmarks | pairs[-1].metrics).items():
                transcript.write(f"{name}: {figure(old)} -> {figure(new)}")
            # The plan went by the baseline's speed, and a candidate may be slower.
            seconds_with_one_more = (time.monotonic() - started) * (1 + 1 / len(pairs))
            if terms.plan and seconds_with_one_more > terms.plan.seconds:
                terms = _held_to(terms, max(len(pairs), FEWEST_PAIRS))
    return Measured(step, Tally(pairs, terms), len(pairs), parent.facts.survey.unit), pairs


def slow_warning(facts: Facts) -> list[str]:
    seconds = facts.seconds.get("measure", 0)
    if seconds <= budget.LONG_SECONDS:
        return []
    return [f"One measurement takes {seconds:.0f} s. A smaller workload would allow more experiments in a night."]
