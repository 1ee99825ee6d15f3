"""Derives test inputs by giving one recorded call an option of another.

Tests try each option, but seldom each pair of them, and a fast path for the usual case tends to forget one. An *option*
is an argument that is None, a flag, an integer or a short word. A *case* is a list of steps, and a step is one call.
"""

import itertools
from collections.abc import Iterator

from upnotch.oracle.portable.schema import Spec, Step

_LONGEST_WORD = 16
# This many of a function's recorded calls give their options, and take those of the others.
_MOST_ORIGINALS = 40

# This is a keyword, or a position with the number of positional arguments, on which its meaning may depend.
_Slot = str | tuple[int, int]


def combined(originals: list[list[Step]]) -> Iterator[list[Step]]:
    """Yield cases whose last call has a pair of options of sorts that no case before it has.

    So `f(None, None)` and `f(5, 6)` give `f(5, None)` and `f(None, 6)`.
    """
    valid = [steps for steps in originals if not any("raised" in step for step in steps)][:_MOST_ORIGINALS]
    # The plainest calls go first, since those are the ones that a fast path is written for.
    valid.sort(key=lambda steps: sum(map(bool, _options(steps[-1]).values())))
    options = [_options(steps[-1]) for steps in valid]
    offered = {(slot, _sort_of(value)): value for each in options for slot, value in each.items()}
    seen = {pair for each in options for pair in _pairs(each)}
    for steps, own in zip(valid, options, strict=True):
        for (slot, _sort), value in offered.items():
            # A keyword may be added. But it takes only the place of an option, and not that of data.
            fits = slot in own or (isinstance(slot, str) and slot not in steps[-1]["kwargs"])
            if fits and (new := _pairs({**own, slot: value}) - seen):
                seen |= new
                yield [*steps[:-1], _with_option(steps[-1], slot, value)]


def _options(step: Step) -> dict[_Slot, Spec]:
    positional = {(position, len(step["args"])): spec for position, spec in enumerate(step["args"])}
    return {slot: spec for slot, spec in (positional | step["kwargs"]).items() if _is_option(spec)}


def _is_option(spec: Spec) -> bool:
    is_word = type(spec) is str and spec.isidentifier() and len(spec) <= _LONGEST_WORD
    return is_word or spec is None or type(spec) in (bool, int)


def _sort_of(option: Spec) -> str:
    """Name what code is likely to tell apart. Of the integers, that is 0, 1, the greater and the negative ones."""
    return repr(max(-1, min(option, 2)) if type(option) is int else option)


def _pairs(options: dict[_Slot, Spec]) -> set[frozenset[tuple[_Slot, str]]]:
    sorts = [(slot, _sort_of(value)) for slot, value in options.items()]
    return set(map(frozenset, itertools.combinations(sorts, 2)))


def _with_option(step: Step, slot: _Slot, value: Spec) -> Step:
    if isinstance(slot, str):
        return {**step, "kwargs": {**step["kwargs"], slot: value}}
    position, _count = slot
    return {**step, "args": [*step["args"][:position], value, *step["args"][position + 1 :]]}
