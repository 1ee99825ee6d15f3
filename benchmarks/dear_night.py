"""Nights of 96 runs of a dear, noisy measure, judged by the real rules with default settings. Prints Markdown tables.

Usage: dear_night.py [NIGHTS]

A fifth of the ideas gain (exponentially distributed, with a mean of 3 standard deviations of a run), three tenths do
nothing, and half lose (with a mean of 4). The plain loop runs each idea once, and keeps the best value so far.
"""

import itertools
import math
import random
import sys
from statistics import fmean
from typing import NamedTuple

from upnotch.core.config import Config, Decide, Measure
from upnotch.judge.pairs import terms_of
from upnotch.verdict import history, rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.facts import Facts, Survey
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair

METRIC, DEVIATION, RUN_SECONDS, RUNS = "val_bpb", 0.001, 300, 96


class Conditions(NamedTuple):
    """How a run's noise comes about. All sizes are in standard deviations of a run."""

    name: str
    # Student's t with 3 degrees of freedom takes the place of the bell, at the same variance.
    has_heavy_tails: bool = False
    # The machine's level takes a random step of this size with each run.
    walk: float = 0
    # It rises by this much with each run, which makes every result look better.
    trend: float = 0
    # About twice a night it jumps by this much, up or down.
    jump: float = 0
    # The noise comes from the seed, and every change reshuffles it.
    follows_seed: bool = False


CONDITIONS = (
    Conditions("bell-shaped noise"),
    Conditions("heavy tails (Student's t, 3 degrees of freedom)", has_heavy_tails=True),
    Conditions("a random walk of 0.3 sd a run", walk=0.3),
    Conditions("a steady drift of 10 sd a night, for the better", trend=10 / RUNS),
    Conditions("the same, for the worse", trend=-10 / RUNS),
    Conditions("two jumps of 6 sd a night", jump=6),
    Conditions("noise from seeds, which every idea reshuffles", follows_seed=True),
)


class Idea(NamedTuple):
    # Below zero, it is a true gain.
    effect: float
    is_kept: bool


class Machine:
    """Runs the measure, and counts the runs."""

    def __init__(self, generator: random.Random, conditions: Conditions) -> None:
        self.runs = 0
        self._random = generator
        self._conditions = conditions
        self._drift = 0.0

    def run(self, level: float, wildness: float = 1) -> Observation:
        conditions, generator = self._conditions, self._random
        self.runs += 1
        self._drift += generator.gauss(-conditions.trend, conditions.walk)
        if generator.random() < 2 / RUNS:
            self._drift += generator.choice([-conditions.jump, conditions.jump])
        noise = generator.gauss(0, wildness)
        if conditions.has_heavy_tails:
            noise /= math.sqrt(generator.gammavariate(3 / 2, 2))
        return Observation(self.runs, {METRIC: math.exp(DEVIATION * (level + self._drift + noise))})


class Judge:
    """The product's rules and its history of the night, on a simulated machine."""

    def __init__(self, machine: Machine, follows_seed: bool = False, max_time: str | None = None) -> None:
        self.level = 0.0
        self._machine = machine
        self._config = Config(measure=Measure("metric", metric=METRIC), decide=Decide(max_time=max_time))
        first_runs = [machine.run(0) for _ in range(3)]
        survey = Survey(values=first_runs[0].values, observations=first_runs, follows_seed=follows_seed)
        self._facts = Facts(survey=survey, seconds={"measure": RUN_SECONDS})
        self._verdicts: list[history.EarlierVerdict] = []
        self._parent = "baseline"

    def keeps(self, effect: float, wildness: float = 1) -> bool:
        first_runs = {"baseline": self._facts.survey.observations}
        known = history.recall(METRIC, False, first_runs, self._verdicts, self._parent)
        terms = terms_of(self._config, self._facts, history=known)
        assert terms.plan
        pairs: list[Pair] = []
        while isinstance(step := rules.decide(pairs, terms), MorePairs):
            new = self._machine.run(self.level + effect, wildness)
            if stored := terms.plan.stored_run_for(pairs):
                pairs.append(Pair.against(METRIC, stored, new))
            else:
                pairs.append(Pair.of(METRIC, self._machine.run(self.level), new))
        number = len(self._verdicts)
        kept = f"keep {number}" if step.reason == "improved" else None
        self._verdicts.append(history.EarlierVerdict(number, self._parent, kept, pairs))
        if kept:
            self._parent = kept
            self.level += effect
        return bool(kept)


def draw_effect(generator: random.Random) -> float:
    lot = generator.random()
    if lot < 0.2:
        return -generator.expovariate(1 / 3)
    return 0.0 if lot < 0.5 else generator.expovariate(1 / 4)


def plain_night(generator: random.Random, conditions: Conditions) -> list[Idea]:
    machine = Machine(generator, conditions)
    level, best, ideas = 0.0, machine.run(0).values[METRIC], []
    while machine.runs < RUNS:
        effect = draw_effect(generator)
        value = machine.run(level + effect).values[METRIC]
        ideas.append(Idea(effect, value < best))
        if value < best:
            level, best = level + effect, value
    return ideas


def judged_night(generator: random.Random, conditions: Conditions) -> list[Idea]:
    machine = Machine(generator, conditions)
    judge = Judge(machine, conditions.follows_seed)
    ideas = []
    while machine.runs < RUNS:
        effect = draw_effect(generator)
        ideas.append(Idea(effect, judge.keeps(effect)))
    return ideas


class Outcome(NamedTuple):
    """The means over many nights."""

    ideas: float
    gain: float
    # The share of the keeps that gain nothing.
    false_share: float

    @classmethod
    def of(cls, nights: list[list[Idea]]) -> "Outcome":
        kept = [idea.effect for night in nights for idea in night if idea.is_kept]
        return cls(fmean(map(len, nights)), -sum(kept) / len(nights), fmean(effect >= 0 for effect in kept))


def print_nights(nights: int) -> None:
    print(
        "| conditions | ideas | true gain, in sd | of the plain loop's | keeps that gain nothing | the plain loop's |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for conditions in CONDITIONS:
        generator = random.Random(1)
        ours = Outcome.of([judged_night(generator, conditions) for _ in range(nights)])
        plain = Outcome.of([plain_night(generator, conditions) for _ in range(nights)])
        gain = f"{ours.gain:.1f} | {ours.gain / plain.gain:.0%}"
        print(f"| {conditions.name} | {ours.ideas:.1f} | {gain} | {ours.false_share:.1%} | {plain.false_share:.0%} |")


def single_idea(generator: random.Random, effect: float, wildness: float, max_time: str) -> tuple[bool, int]:
    """Judge an idea after a few clear wins have told the noise. Return whether it is kept, and its runs."""
    machine = Machine(generator, CONDITIONS[0])
    judge = Judge(machine, max_time=max_time)
    for _ in range(4):
        judge.keeps(-20)
    runs_before = machine.runs
    return judge.keeps(effect, wildness), machine.runs - runs_before


def print_single_ideas(trials: int) -> None:
    print("| true change | 2 pairs fit | 6 | 30 |\n| --- | --- | --- | --- |")
    generator = random.Random(1)
    changes = [(4, 1), *itertools.product([0], [1, 3, 30]), *itertools.product([-1, -2, -3, -5, -10], [1])]
    for effect, wildness in changes:
        cells = [f"{effect:+} sd" if effect else "none"]
        if wildness > 1:
            cells[0] += f", with {wildness} times the noise"
        for max_time in ("20m", "1h", "5h"):
            kept, runs = zip(*(single_idea(generator, effect, wildness, max_time) for _ in range(trials)), strict=True)
            cells.append(f"{fmean(kept):.1%} in {fmean(runs):.1f}")
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    print_nights(count)
    print()
    print_single_ideas(5 * count)
