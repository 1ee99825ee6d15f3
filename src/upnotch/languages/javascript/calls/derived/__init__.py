"""Derives the inputs on which a change to JavaScript goes wrong. The shared oracle adds its edges and mutations.

A call takes microseconds, so there is room for thousands of inputs. Each is an *original*, a recorded case, with one
change. `sites` finds the values that may change, and `texts`, `numbers`, `values` and `arguments` each yield *streams*
of changed cases. A function's streams take turns until its share of the budget is spent.

An input is *doubtful* if the function may not be meant for it. It then counts only if the baseline commit deals with
it, by an error or a branch of its own.
"""

import random
from collections.abc import Iterator, Mapping
from statistics import median

from upnotch.core.round_robin import round_robin
from upnotch.languages.javascript.calls.clues import Clues
from upnotch.languages.javascript.calls.derived import arguments, numbers, texts, values
from upnotch.languages.javascript.calls.derived.sites import Inputs
from upnotch.oracle import changed_code, derivation, shares
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording
from upnotch.oracle.trimming import trimmed

# Costs are counted in the characters of a case's arguments. The budget comes to about 10,000 cases.
_BUDGET = 6_000_000
_MOST_PER_FUNCTION = 3_000_000
_OVERHEAD_PER_CASE = 250
_CHARACTERS_PER_SECOND = 2_000_000
_MOST_FROM_BENCHMARKS = 40
_MOST_FROM_TESTS = 80
_MOST_NODES = 2000
_LIMIT_FACTOR = 5


def choose(recording: Recording, clues: Clues, diff: str, distances: Mapping[str, int], seed: int) -> list[Case]:
    """Return the cases. `distances` is from `changed_code`, and says which functions get most of them."""
    rng = random.Random(seed)
    measured = dict.fromkeys(step["name"] for each in recording.benchmarks.values() for step in each.steps)
    functions = [name for name in {**measured, **recording.tests} if name not in recording.made]
    weights = shares.weights(functions, measured, diff, changed_code.of_recorded(functions, distances))
    budgets = {name: min(_MOST_PER_FUNCTION, _BUDGET * weights[name] / sum(weights.values())) for name in functions}
    return shares.in_turns(list(_cases(name, recording, clues, budgets[name], rng)) for name in functions)


def _cases(function: str, recording: Recording, clues: Clues, budget: float, rng: random.Random) -> Iterator[Case]:
    originals = derivation.originals_of(recording, function)
    if not originals:
        return
    inputs = _inputs(originals, len(recording.tests.get(function, [])), clues, rng)
    domain = Domain(originals, set(recording.vocabulary))
    # A function that takes any data has no structure to keep, whatever its recorded inputs happen to share.
    is_structured = domain.is_structured and not inputs.takes_any_data
    overhead = _OVERHEAD_PER_CASE + _CHARACTERS_PER_SECOND * median(map(schema.recorded_seconds, originals))
    # A stream that is listed twice gets twice as many turns.
    streams = [*arguments.streams(inputs), *values.streams(inputs)] * (2 if inputs.takes_any_data else 1)
    streams += [*numbers.streams(inputs), *texts.streams(inputs)]
    seen = set()
    for steps, is_doubtful, is_risky in round_robin(streams):
        key = repr([schema.call_of(step)[:2] for step in steps])
        budget -= overhead + len(key)
        if key not in seen:
            seen.add(key)
            limit = SHORTEST_LIMIT_SECONDS + _LIMIT_FACTOR * schema.recorded_seconds(steps)
            # The domain knows single calls of a function, so the last of two in a row is put to it alone.
            is_outside = is_structured and not domain.admits(steps[-1:] if all(schema.standing_alone(steps)) else steps)
            yield Case(function, steps, limit, risky=is_risky, is_doubtful=is_doubtful or is_outside)
        if budget < 0:
            return


def _inputs(originals: list[list[Step]], from_tests: int, clues: Clues, rng: random.Random) -> Inputs:
    """Choose the originals to change. The last `from_tests` of them are the tests', and the others the benchmarks'."""

    def usable(cases: list[list[Step]], most: int) -> list[list[Step]]:
        valid = [steps for steps in cases if not any("raised" in step for step in steps)]
        cut = (trimmed(steps, rng) for steps in rng.sample(valid, min(len(valid), most)))
        return [[{**step, "timed": False} for step in steps] for steps in cut if schema.size(steps) < _MOST_NODES]

    count = len(originals) - from_tests
    measured = usable(originals[:count], _MOST_FROM_BENCHMARKS)
    return Inputs(measured, usable(originals[count:], _MOST_FROM_TESTS), clues, rng)
