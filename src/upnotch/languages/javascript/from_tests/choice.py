"""Picks the cases that go into the benchmark file: together they should run as much of the code as they can.

A *case* is a list of calls into the project. A *block* is a stretch of code without a branch, as V8 counts them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from upnotch.oracle.portable.schema import Step

_MOST_BENCHMARKS = 12
_MOST_CASES_PER_BENCHMARK = 24
# A function whose busiest case enters no more blocks than this does next to nothing, as a getter does.
_TRIVIAL_WORK = 2

_Item = TypeVar("_Item")


class TriedCase(NamedTuple):
    """A case that works outside its test."""

    steps: list[Step]
    blocks: frozenset[str]
    # This is how often it enters a block.
    work: int
    # These are the places of the steps that return an iterator, which does its work only when it is read.
    lazy_steps: frozenset[int] = frozenset()


def cases_of(cases: Sequence[TriedCase]) -> list[TriedCase]:
    """Return a function's cases that reach further blocks, and then the busiest of the rest, in the tests' order."""
    chosen = _covering(cases, lambda case: case.blocks, _MOST_CASES_PER_BENCHMARK)
    others = sorted((case for case in cases if case not in chosen), key=lambda case: case.work, reverse=True)
    chosen += others[: _MOST_CASES_PER_BENCHMARK - len(chosen)]
    return [case for case in cases if case in chosen]


def functions_of(cases: Mapping[str, Sequence[TriedCase]]) -> list[str]:
    """Return the functions to benchmark: each reaches blocks that those before it do not."""
    names = [name for name in cases if cases[name]]
    busy = [name for name in names if max(case.work for case in cases[name]) > _TRIVIAL_WORK]
    blocks = {name: frozenset().union(*(case.blocks for case in cases[name])) for name in names}
    # A function that only calls others is still what users call, so it counts as a block of its own.
    return _covering(busy or names, lambda name: blocks[name] | {name}, _MOST_BENCHMARKS)


def _covering(items: Sequence[_Item], blocks_of: Callable[[_Item], frozenset[str]], most: int) -> list[_Item]:
    """Take the item that reaches the most new blocks, again and again, until none reaches any."""
    chosen: list[_Item] = []
    reached: set[str] = set()
    while items and len(chosen) < most:
        best = max(items, key=lambda item: len(blocks_of(item) - reached))
        if blocks_of(best) <= reached:
            break
        chosen.append(best)
        reached |= blocks_of(best)
    return chosen
