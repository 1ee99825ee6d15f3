"""Chooses the inputs on which both sides are asked, within a budget of time."""

import itertools
import random
from collections.abc import Iterator

from upnotch.oracle import edges, editing
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording

# In units of one number to build: about 4 microseconds, over deriving, building, viewing and comparing.
_BUDGET = 70_000
_PER_CASE = 25
_MOST_PER_FUNCTION = 700


def _limit(steps: list[Step]) -> float:
    return SHORTEST_LIMIT_SECONDS + 5 * sum(float(step.get("seconds", 0)) for step in steps) + schema.size(steps) * 2e-5


def _calls(steps: list[Step]) -> list[list[Step]]:
    """A benchmark's calls that share no object, each as a case of its own, and then the rest."""
    needed = {reference[2][0] for step in steps for reference in schema.references(step)}
    lone = [n for n, step in enumerate(steps) if n not in needed and not schema.references(step)]
    shared = editing.only_steps(steps, set(range(len(steps))) - set(lone))
    return [[steps[n]] for n in lone] + [shared] * bool(shared)


def _derived(seeds: list[list[Step]], deriver: edges.Edges, dice: random.Random) -> Iterator[list[Step]]:
    """By turns: the next edge of one of the first few seeds, and a random change to any."""
    edged = itertools.chain.from_iterable(deriver.systematic(deriver.cut(seed)) for seed in seeds[:4])
    while True:
        yield from itertools.islice(edged, 2)
        yield deriver.at_random(deriver.cut(dice.choice(seeds)))


def choose(recording: Recording, diff: str, seed: int) -> list[Case]:
    dice = random.Random(seed)
    deriver = edges.Edges(edges.Constants(diff), dice)
    checked = {name: found for name, found in recording.benchmarks.items() if name not in recording.unchecked}
    recorded = [Case(name, found.steps, _limit(found.steps)) for name, found in checked.items()]
    seeds: dict[str, list[list[Step]]] = {}
    for found in checked.values():
        for steps in _calls(found.steps):
            seeds.setdefault(steps[-1]["name"], []).append([{**step, "timed": False} for step in steps])
    # What is measured is what gets changed, and so is whatever the diff names.
    weights = dict.fromkeys(seeds, 3)
    for name, cases in recording.tests.items():
        own = seeds.get(name, [])
        seeds[name] = [*own[:2], *dice.sample(cases, len(cases)), *own[2:]]
    for name in seeds:
        weights[name] = weights.get(name, 1) * (8 if f"{name.rpartition('.')[2]}(" in diff else 1)
    columns = []
    for name, cases in seeds.items():
        left, column, seen = _BUDGET * weights[name] / sum(weights.values()), [], set()
        for steps in itertools.islice(_derived(cases, deriver, dice), _MOST_PER_FUNCTION):
            if (key := repr(steps)) not in seen:
                seen.add(key)
                column.append(Case(name, steps, min(_limit(steps), 1.0), edges.is_risky(steps)))
                left -= _PER_CASE + min(schema.size(steps), _BUDGET / 100)
            if left < 0:
                break
        columns.append(sorted(column, key=lambda case: case.risky))
    # In turns, so that where time runs out every function has had its share.
    return recorded + [case for row in itertools.zip_longest(*columns) for case in row if case]
