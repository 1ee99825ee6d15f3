"""Finds the functions whose results are left to chance, such as those that make ids.

A right change may draw its random numbers in another way, so no seed would make such results comparable. Their type and
their length still are, where those stay the same. Of a benchmark's random texts, so is what many draws have in common.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from upnotch.languages.javascript.calls.replayer import Wired
from upnotch.oracle.portable.outcomes import Answer, View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls

# This many cases of each function are played, each so many times.
_CASES_PER_FUNCTION = 4
_PLAYS = 4
_LIMIT_SECONDS = 1
_DRAWING_SECONDS = 0.2
_FEWEST_DRAWS = 50
_MOST_DRAWS = 4000
_RANDOM = "its answer is left to chance, so only its type and length are compared"

_Ask = Callable[[Sequence[Wired]], list[Answer]]


def with_random_marked(calls: CapturedCalls, ask: _Ask) -> CapturedCalls:
    """Return the calls with "random" in each step of a function that answers the same case in different ways."""
    cases = [steps for each in calls.tests.values() for steps in each[:: 1 + len(each) // _CASES_PER_FUNCTION]]
    cases += calls.benchmarks.values()
    unsteady = {place: shown for place, shown in _shown(cases, ask).items() if len(set(map(repr, shown))) > 1}
    # A function that only counts its calls gives the same in another process.
    elsewhere = _shown(cases, ask) if unsteady else {}
    gives_texts: dict[str, bool] = {}
    for (number, index), shown in unsteady.items():
        name = cases[number][index]["name"]
        is_drawn = shown != elsewhere.get((number, index)) and all(type(value) is str for value, _ in shown)
        gives_texts[name] = gives_texts.get(name, True) and is_drawn

    def marked(steps: list[Step]) -> list[Step]:
        return [{**step, "random": True} if step["name"] in gives_texts else step for step in steps]

    benchmarks, by_chance = {}, {}
    for name, steps in calls.benchmarks.items():
        benchmarks[name] = _with_draws(marked(steps), gives_texts)
        drawn = {step["name"] for step in benchmarks[name] if "draws" in step}
        if any(step["name"] in gives_texts.keys() - drawn for step in steps):
            by_chance[name] = _RANDOM
    tests = {name: list(map(marked, each)) for name, each in calls.tests.items()}
    return replace(calls, benchmarks=benchmarks, tests=tests, unrecorded=calls.unrecorded | by_chance)


def _shown(cases: Sequence[list[Step]], ask: _Ask) -> dict[tuple[int, int], list[tuple[View, View]]]:
    """Play the cases a few times in one process. Return the results and arguments, by a case's and a step's index."""
    answers = ask([{"steps": steps, "limit": _LIMIT_SECONDS} for steps in cases for _ in range(_PLAYS)])
    shown: dict[tuple[int, int], list[tuple[View, View]]] = {}
    for place, answer in enumerate(answers):
        for outcome in answer.get("outcomes", []):
            views = (outcome.get("value"), outcome.get("arguments"))
            shown.setdefault((place // _PLAYS, outcome["step"]), []).append(views)
    return shown


def _with_draws(steps: list[Step], gives_texts: Mapping[str, bool]) -> list[Step]:
    """Have the last call of each function that gives random texts drawn many times, if it is quick enough."""
    drawn = list(steps)
    last_places = {step["name"]: place for place, step in enumerate(steps) if gives_texts.get(step["name"])}
    for place in last_places.values():
        draws = int(_DRAWING_SECONDS / max(steps[place]["seconds"], _DRAWING_SECONDS / _MOST_DRAWS))
        if draws >= _FEWEST_DRAWS:
            drawn[place] = {**steps[place], "draws": draws}
    return drawn
