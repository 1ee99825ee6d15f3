"""Prepares the cases that the tests have recorded for screening, which tries whether they would make benchmarks.

This is a stage of `init --from-tests`. A case is a list of recorded calls, its steps, and a step may use the results of
earlier steps. A step notes the error that it "raised", whether it made an "object" of the project's, and under "take"
how many items were read from its result.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.core import secrets
from upnotch.execution.side import Side
from upnotch.languages.python.from_tests.expressions import CallWriter
from upnotch.languages.python.from_tests.names import FileNamespace, UnwritableError
from upnotch.languages.python.from_tests.usable_call import steps_key
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step

# Tests turn on flags with these names to explain a failure, and users leave them off.
_TALKATIVE_FLAGS = ("verbose", "verbosity", "debug")
_MOST_CASES = 1500
# A benchmark copies how many items a test has read from an iterator only up to this number.
_MOST_ITEMS_TAKEN = 1000
_SLOW_CALL_SECONDS = 0.3
# A path with fewer parts, such as `/tmp`, says nothing about this machine.
_LEAST_PRIVATE_PATH_PARTS = 3


def prepare(side: Side, recorded: Mapping[str, list[list[Step]]], test_counts: Mapping[str, int]) -> list[list[Step]]:
    """Return the cases to screen, cut down to the steps that can be written.

    `recorded` has each function's cases, and `test_counts` how many tests call it. The functions take turns, so that
    where time runs out each function has had a share, and the popular functions more.
    """
    private = private_texts(side)
    scheduled: list[tuple[float, list[Step]]] = []
    for name in sorted(recorded, key=lambda name: (-test_counts.get(name, 0), name)):
        cases = [_writable_steps(_without_iteration([*map(_quiet, steps)]), private) for steps in recorded[name]]
        # With the square root, a function that four times as many tests call gets only about twice the turns.
        turns_per_round = (1 + test_counts.get(name, 0)) ** 0.5
        for turn, case in enumerate(_large_and_small_in_turn([case for case in cases if case])):
            scheduled.append((turn / turns_per_round, case))
    scheduled.sort(key=lambda entry: entry[0])
    # Of the cases that make the same calls, one stays, in the earliest place.
    unique = {steps_key(case): case for _, case in scheduled}
    return list(unique.values())[:_MOST_CASES]


def why_left_out(step: Step) -> str:
    """Say why `prepare` has dropped a call."""
    if _is_slow(step):
        return "it is too slow"
    if "raised" in step:
        return "it raises in the tests"
    return "its arguments cannot be written as literals"


def private_texts(side: Side) -> list[str]:
    """Return what no argument may hold. The file is going to be committed, and local paths would not work elsewhere."""
    # These are the folder of the checkouts, a temporary folder, the user's repository and their home.
    places = (side.path.parent, side.tmp, side.context.source.root, Path.home())
    return [*(str(path) for path in places if len(path.parts) >= _LEAST_PRIVATE_PATH_PARTS), *secrets.values()]


def _large_and_small_in_turn(cases: list[list[Step]]) -> list[list[Step]]:
    """Take in turn from the larger half, which does more work, and from the smaller, which is sure to fit the file."""
    by_size = sorted(cases, key=schema.size)
    middle = len(by_size) // 2
    pairs = itertools.zip_longest(reversed(by_size[middle:]), reversed(by_size[:middle]))
    return [case for pair in pairs for case in pair if case is not None]


def _quiet(step: Step) -> Step:
    """Turn `verbose=True` and the like off, or the benchmark would mostly time the making of a log."""
    flags = {name: False for name in _TALKATIVE_FLAGS if step["kwargs"].get(name) is True}
    return step | {"kwargs": step["kwargs"] | flags}


def _without_iteration(steps: list[Step]) -> list[Step]:
    """Drop the steps that only read an iterator of the project's.

    The step that made the iterator is then treated like one that returns a generator: the benchmark reads its items.

    So `it = rows(); next(it); next(it)` becomes the one step `rows()`, with a "take" of 2.
    """
    steps = list(steps)
    dropped: set[int] = set()
    for index, step in enumerate(steps):
        # `needed_steps` has the indexes of the steps whose results a step uses.
        users = {number: other for number, other in enumerate(steps) if index in schema.needed_steps(other)}
        reads = [user for user in users.values() if user["name"].endswith(".__next__")]
        if reads and all(_iterates_over(user, index) for user in users.values()):
            steps[index] = step | {"object": False}
            # The last `__next__` has raised StopIteration if the test read everything.
            was_read_to_end = "raised" in reads[-1]
            if not was_read_to_end:
                steps[index]["take"] = len(reads)
            dropped.update(users)
        elif schema.needed_steps(step) & dropped:
            dropped.add(index)
    return only_steps(steps, set(range(len(steps))) - dropped)


def _iterates_over(step: Step, index: int) -> bool:
    """Whether the step calls `__iter__` or `__next__` on the result of the step with this index."""
    # A step's "f" describes the function that it calls. Here that is an attribute of the other step's whole result.
    iterator = schema.reference(index, [])
    return any(step["f"] == ["attribute", [iterator], method] for method in ("__iter__", "__next__"))


def _writable_steps(steps: list[Step], private: Sequence[str]) -> list[Step]:
    """Drop the calls that raised, were slow or cannot be written, and those that build on them."""
    kept: set[int] = set()
    for index, step in enumerate(steps):
        if "raised" in step or _is_slow(step) or not schema.needed_steps(step) <= kept:
            continue
        if not _has_text(step, private) and _can_be_written(step):
            kept.add(index)
    return [_with_sensible_take(step) for step in only_steps(steps, kept)]


def _is_slow(step: Step) -> bool:
    return bool(step.get("seconds", 0) > _SLOW_CALL_SECONDS)


def _has_text(step: Step, texts: Sequence[str]) -> bool:
    """Whether a string anywhere in the step's arguments contains one of the texts."""
    strings = (node for spec in schema.arguments(step) for node in schema.nodes(spec) if type(node) is str)
    return any(text in string for string in strings for text in texts)


def _can_be_written(step: Step) -> bool:
    """Whether the call can be written as source, assuming that its pickled arguments and lambdas can be."""
    try:
        CallWriter(FileNamespace(), blobs=None).call(step)
    except UnwritableError:
        return False
    return True


def _with_sensible_take(step: Step) -> Step:
    """Drop the step's "take" if the test read no items or a great many, so that the iterator is read to its end."""
    if "take" in step and (step["take"] <= 0 or step["take"] > _MOST_ITEMS_TAKEN):
        return {key: value for key, value in step.items() if key != "take"}
    return step
