"""Chooses sequences of calls on state, which show a candidate that remembers an answer for too long.

A case is a list of steps, each of which is one recorded call. The recording gives some steps a "role": one that "sets"
changes what the project's modules hold, one that "resets" empties a cache there, and one that "reads" leaves the
objects that it is given as they were. A *question* is a recorded case whose last call is worth asking twice.

Every call in a sequence has the arguments with which it was recorded. Only the order is new.
"""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence

from upnotch.oracle.cases import Case
from upnotch.oracle.editing import renumbered_step
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording

# A process of its own costs as much as a hundred derived cases, so there are few such sequences, and they are long.
_MOST_AROUND_SETTERS = 6
_CHANGES_PER_SETTER = 3
_QUESTIONS = 16
_MOST_FROM_TESTS = 2
_MOST_RESETS = 3
_CASES_PER_FUNCTION = 5
_MOST_ON_OBJECTS = 20
_READERS_PER_OBJECT = 3
_MOST_STEPS = 40
# A case is too dear to repeat if it took longer than this, or if its arguments hold more values.
_MOST_SECONDS = 0.05
_MOST_NODES = 3_000
# A sequence may take this long, and this many times as long as its recorded calls took.
_LIMIT_SECONDS = 0.5
_LIMIT_FACTOR = 20
_NODES_PER_STEP = 15
_NODES_PER_PROCESS = 5_000

_Steps = list[Step]


def choose(
    recording: Recording, originals: Mapping[str, list[_Steps]], weights: Mapping[str, float], rng: random.Random
) -> list[Case]:
    """Return the sequences for one candidate. `originals` has recorded cases by function, and `weights` its share."""
    cheap = {name: some for name, cases in originals.items() if (some := _some_cheap(cases, rng))}
    setters = _with_role(cheap, "sets", "resets")
    answering = {name: [steps for steps in cases if "raised" not in steps[-1]] for name, cases in cheap.items()}
    questions = {name: cases for name, cases in answering.items() if cases and name not in setters}

    def ask() -> list[_Steps]:
        """Return a question for each function. Where there are too many, those with more weight are the likelier."""
        names = sorted(questions, key=lambda name: rng.expovariate(weights[name]))
        return [rng.choice(questions[name]) for name in itertools.islice(itertools.cycle(names), _QUESTIONS)]

    cases = []
    resets = list(_with_role(cheap, "resets").items())
    for name, (reset, *_) in rng.sample(resets, min(len(resets), _MOST_RESETS)):
        cases += [_on_modules(name, _around_reset(ask()[: len(questions)], reset))] if questions else []
    for name in rng.sample(list(setters), min(len(setters), _MOST_AROUND_SETTERS)) if questions else ():
        changes = [*setters[name][:_CHANGES_PER_SETTER], rng.choice(setters[rng.choice(list(setters))])]
        cases.append(_on_modules(name, _around_setters(ask(), changes)))
    from_tests = [steps for steps in recording.sequences if _is_cheap(steps)]
    for steps in rng.sample(from_tests, min(len(from_tests), _MOST_FROM_TESTS)):
        cases.append(_on_modules(steps[-1]["name"], _asked_ahead(steps)))
    return cases + list(itertools.islice(_on_objects(cheap, rng), _MOST_ON_OBJECTS))


def nodes(cases: Sequence[Case]) -> int:
    """Return the cost of these sequences in the units of `schema.size`, which the derived cases have to give up."""
    return sum(
        schema.size(case.steps) + _NODES_PER_STEP * len(case.steps) + (_NODES_PER_PROCESS if case.is_isolated else 0)
        for case in cases
    )


def _is_cheap(steps: _Steps) -> bool:
    is_quick = len(steps) <= _MOST_STEPS and schema.recorded_seconds(steps) < _MOST_SECONDS
    return is_quick and schema.size(steps) < _MOST_NODES and not any(map(_has_packed_argument, steps))


def _has_packed_argument(step: Step) -> bool:
    return any(schema.tag(node) == "packed" for spec in schema.arguments(step) for node in schema.nodes(spec))


def _some_cheap(cases: list[_Steps], rng: random.Random) -> list[_Steps]:
    return [steps for steps in rng.sample(cases, min(len(cases), _CASES_PER_FUNCTION)) if _is_cheap(steps)]


def _with_role(cases: Mapping[str, list[_Steps]], *roles: str) -> dict[str, list[_Steps]]:
    return {name: alike for name, alike in cases.items() if alike[0][-1].get("role") in roles}


def _on_modules(function: str, steps: _Steps) -> Case:
    return _case(function, steps, is_isolated=True)


def _case(function: str, steps: _Steps, is_isolated: bool) -> Case:
    limit = _LIMIT_SECONDS + _LIMIT_FACTOR * schema.recorded_seconds(steps)
    return Case(f"the calls around {function}", steps, limit, is_sequence=True, is_isolated=is_isolated)


def _append(sequence: _Steps, case: _Steps) -> Step:
    """Add a case to the end of a sequence, and return its last step as it now stands there."""
    new_indexes = {index: len(sequence) + index for index in range(len(case))}
    sequence += [renumbered_step(step, new_indexes) for step in case]
    return sequence[-1]


def _around_setters(questions: Sequence[_Steps], changes: Sequence[_Steps]) -> _Steps:
    """Ask the questions, and again after each change of state."""
    sequence: _Steps = []
    asked = [_append(sequence, question) for question in questions]
    for change in changes:
        _append(sequence, change)
        sequence += asked
    return sequence


def _around_reset(questions: Sequence[_Steps], reset: _Steps) -> _Steps:
    """Ask the questions twice, and once more after the reset. `stale_caches` reads what those calls have entered."""
    sequence: _Steps = []
    asked = [_append(sequence, [*question[:-1], {**question[-1], "watched": "cold"}]) for question in questions]
    sequence += [{**step, "watched": "warm"} for step in asked]
    _append(sequence, reset)
    return sequence + [{**step, "watched": "reset"} for step in asked]


def _asked_ahead(steps: _Steps) -> _Steps:
    """Return a test's calls in their order, with a question just before each change of state.

    The question is the test's next call that stands alone. A cache then holds its answer from before the change.
    """
    alone = schema.standing_alone(steps)
    order: list[int] = []
    for index, step in enumerate(steps):
        if step.get("role") in ("sets", "resets"):
            later = (other for other in range(index, len(steps)) if alone[other] and "role" not in steps[other])
            order += itertools.islice(later, 1)
        order.append(index)
    return _arranged(steps, order)


def _on_objects(cases: Mapping[str, list[_Steps]], rng: random.Random) -> Iterator[Case]:
    """Yield the calls on objects, with what only reads them asked after every step."""
    linked = [(name, steps) for name, alike in cases.items() for steps in alike if len(steps) > 1]
    for name, steps in rng.sample(linked, len(linked)):
        readers = [index for index, step in enumerate(steps) if step.get("role") == "reads" and "raised" not in step]
        chosen = rng.sample(readers, min(len(readers), _READERS_PER_OBJECT))
        order = []
        for index, step in enumerate(steps):
            order.append(index)
            if step.get("role") != "reads":
                order += [reader for reader in chosen if max(schema.needed_steps(steps[reader]), default=0) <= index]
        if chosen and len(readers) < len(steps) - 1:
            yield _case(name, _arranged(steps, order), is_isolated=False)


def _arranged(steps: _Steps, order: Sequence[int]) -> _Steps:
    """Return the steps with these indexes, which may repeat. A reference goes to the latest result of its step."""
    new_indexes: dict[int, int] = {}
    arranged: _Steps = []
    for index in order:
        arranged.append(renumbered_step(steps[index], new_indexes))
        new_indexes[index] = len(arranged) - 1
    return arranged
