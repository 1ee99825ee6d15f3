"""Finds the functions whose results are left to chance, such as those that make ids.

A right change may draw its random numbers in another way, so no seed would make such results comparable. Their type and
their length still are, where those stay the same.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from upnotch.languages.javascript.calls.replayer import Wired
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls

# This many cases of each function are played, each so many times.
_CASES_PER_FUNCTION = 4
_PLAYS = 4
_LIMIT_SECONDS = 1
_RANDOM = "its answer is left to chance, so only its type and length are compared"


def with_random_marked(calls: CapturedCalls, ask: Callable[[Sequence[Wired]], list[Answer]]) -> CapturedCalls:
    """Return the calls with "random" in each step of a function that answers the same case in different ways."""
    cases = [steps for each in calls.tests.values() for steps in each[:: 1 + len(each) // _CASES_PER_FUNCTION]]
    cases += calls.benchmarks.values()
    answers = ask([{"steps": steps, "limit": _LIMIT_SECONDS} for steps in cases for _ in range(_PLAYS)])
    random = set()
    for number, steps in enumerate(cases):
        plays = [answer.get("outcomes", []) for answer in answers[number * _PLAYS : (number + 1) * _PLAYS]]
        for outcomes in zip(*plays, strict=False):
            shown = {repr([outcome.get("value"), outcome.get("arguments")]) for outcome in outcomes}
            if len(shown) > 1:
                random.add(steps[outcomes[0]["step"]]["name"])

    def marked(steps: list[Step]) -> list[Step]:
        return [{**step, "random": True} if step["name"] in random else step for step in steps]

    benchmarks = {name: marked(steps) for name, steps in calls.benchmarks.items()}
    by_chance = {name: _RANDOM for name, steps in benchmarks.items() if any("random" in step for step in steps)}
    tests = {name: list(map(marked, each)) for name, each in calls.tests.items()}
    return replace(calls, benchmarks=benchmarks, tests=tests, unrecorded=calls.unrecorded | by_chance)
