"""Takes pairs of measurements until a rule is satisfied.

A pair is one measurement of two sides, which are the checkouts of the parent and of the candidate. The measure's kind
knows how to take a pair: its sampler is a context manager that yields a function for that. The rule, from `verdict/`,
knows when there are enough. This module is the loop between the two.

The kind is the config's way to measure, such as by timing a command. A guard limits how much worse a number may get.
`facts` is what was found at the baseline, the unchanged commit that the run began with.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import figure
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side, Sides
from upnotch.measure import budget
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed, in_focus
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Measured
from upnotch.verdict.history import History
from upnotch.verdict.plan import FEWEST_PAIRS
from upnotch.verdict.series import Pair, TakePair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# A pair in which the parent fails under varied seeds is taken again at most this often.
_MOST_REDRAWS = 2

# A rule decides from the pairs so far, or says which benchmarks need another.
Rule = Callable[[Sequence[Pair], Terms], Decision | MorePairs]


def terms_of(config: Config, facts: Facts, tie_pct: float | None = None, history: History | None = None) -> Terms:
    """Return all that a rule needs besides the pairs: the benchmarks in the score, the guards and the limits.

    `tie_pct` is how much worse a candidate with less code may be. `history` has a dear measure's stored runs.
    """
    kind = languages.kind_of(config)
    # The survey is what the measure gave at the baseline, and the focus is its benchmarks that are in the score.
    survey = facts.survey
    focus = in_focus(config, survey)
    # Some kinds guard a metric without being asked. A guard in the config takes the place of the kind's.
    own_guards = kind.measuring.guards(config, survey) if kind.measuring.guards else {}
    nature = languages.nature_of(config, survey)
    terms = Terms(
        config.decide,
        focus,
        others=[name for name in survey.values if name not in focus],
        guards=own_guards | config.guard_limits,
        higher=languages.higher_is_better(config.measure),
        is_time=nature == "time",
        exact=survey.exact,
        tie_pct=tie_pct,
        # There is a plan only if the measure is so dear that time limits the number of pairs.
        plan=budget.plan(config, facts, nature, history) if kind.is_command else None,
    )
    return _held_to(terms, terms.plan.pairs) if terms.plan else terms


def _held_to(terms: Terms, most_pairs: int) -> Terms:
    """Return the terms with at most `most_pairs` pairs. Warnings then name `max_time` as the cause of the limit."""
    if most_pairs >= terms.decide.max_pairs:
        return terms
    decide = replace(terms.decide, max_pairs=most_pairs)
    plan = replace(terms.plan, pairs=most_pairs) if terms.plan else None
    return replace(terms, decide=decide, plan=plan, limit="`max_time`")


@contextlib.contextmanager
def head_start(sides: Sides) -> Iterator[contextlib.AbstractContextManager[TakePair] | None]:
    """Yield a sampler whose slow runner loads while the caller runs the gates, or None.

    There is none if the kind has no such sampler, or if the runner and the tests could meet at a service, in a
    folder or on a GPU.
    """
    config = sides.context.config
    start_early = languages.kind_of(config).measuring.early_sampler
    if not start_early or not sides.context.may_run_beside_gates:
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
    """Take pairs until `rule` decides. Return its decision with the statistics, and the pairs.

    `sampler` is what `head_start` has yielded. Without it, a new one is started.
    """
    transcript = parent.transcript
    kind = languages.kind_of(parent.config)
    pairs: list[Pair] = []
    # The lock keeps any other process of upnotch's from measuring on this machine at the same time.
    with machine_lock(transcript), sampler or kind.measuring.sampler(parent, candidate) as take_pair:
        started = time.monotonic()
        while isinstance(step := rule(pairs, terms), MorePairs):
            transcript.step(f"pair {len(pairs) + 1}")
            stored = terms.plan.stored_run_for(pairs) if terms.plan else None
            if stored and (read := kind.measuring.read_alone):
                # Only a verdict on a command should pay for loading the readers of its output.
                from upnotch.measure import command

                transcript.write("The candidate runs alone, against a stored run of the measure commit.")
                pairs.append(command.against_stored(candidate, read, step.benchmarks[0], stored))
            else:
                pairs.append(_fresh_pair(parent, take_pair, step.benchmarks))
            for name, (old, new) in (pairs[-1].benchmarks | pairs[-1].metrics).items():
                transcript.write(f"{name}: {figure(old)} -> {figure(new)}")
            # The plan went by the baseline's speed, and a candidate may be slower. So the measuring ends where one more
            # pair of the mean length would overrun the plan's time.
            seconds_with_one_more = (time.monotonic() - started) * (1 + 1 / len(pairs))
            if terms.plan and seconds_with_one_more > terms.plan.seconds:
                terms = _held_to(terms, max(len(pairs), FEWEST_PAIRS))
    return Measured(step, Tally(pairs, terms), len(pairs), parent.facts.survey.unit), pairs


def _fresh_pair(parent: Side, take_pair: TakePair, benchmarks: Sequence[str]) -> Pair:
    """Take a pair with a new seed. If seeds are varied and the parent fails, as a training may diverge, draw again."""
    survey = parent.facts.survey
    for _ in range(_MOST_REDRAWS if survey.offsets_seeds and survey.follows_seed else 0):
        try:
            return take_pair(benchmarks, fresh_seed())
        except SideError as error:
            parent.transcript.write(f"{error.message}\nThat may be due to its seeds, so the pair gets others.")
    return take_pair(benchmarks, fresh_seed())


def slow_warning(facts: Facts) -> list[str]:
    """Return a warning if one measurement took long at the baseline."""
    seconds = facts.seconds.get("measure", 0)
    if seconds <= budget.LONG_SECONDS:
        return []
    return [f"One measurement takes {seconds:.0f} s. A smaller workload would allow more experiments in a night."]
