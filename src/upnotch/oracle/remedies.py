"""Says which key of the config would allow a difference between two answers, for the message about it.

The answers are those of the baseline commit and of a candidate change, to a case, which is a list of calls.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from upnotch.core.config import Oracle
from upnotch.oracle import compare
from upnotch.oracle.cases import Case
from upnotch.oracle.compare import Mismatch
from upnotch.oracle.portable.outcomes import VIEWED

# A wider tolerance than these would let plainly wrong numbers through, so none is proposed.
_RELATIVE = [float(f"1e-{digits}") for digits in range(15, 1, -1)]
_ABSOLUTE = [float(f"1e-{digits}") for digits in range(18, 2, -1)]
_MOST_OTHERS = 100
_ALLOWED_BY = {"order": "dict_order", "shares": "sharing"}


def advice(
    settings: Oracle, mismatch: Mismatch, others: Sequence[Mismatch], may_be_outside: bool, has_functions: bool = True
) -> str:
    """Return the sentence that names the keys. `others` are the function's further wrong answers.

    With `may_be_outside`, only derived inputs have shown the difference. `has_functions` says that the user can
    write `accept` and `inputs` in this language.
    """
    case, difference = mismatch
    keys = []
    if difference.aspect in _ALLOWED_BY:
        words = ", ".join(f'"{word}"' for word in (*settings.allow, _ALLOWED_BY[difference.aspect]))
        keys.append(f"`allow = [{words}]`, if no caller minds")
    elif difference.aspect in VIEWED and (tolerance := _tolerance(settings, mismatch, others[:_MOST_OTHERS])):
        keys.append(f"{tolerance}, if that is close enough")
    elif difference.aspect == "value" and has_functions and not _is_whole_benchmark(case):
        keys.append("`accept`, if several answers are right")
    if may_be_outside and has_functions:
        keys.append("`inputs`, if no caller passes such an input")
    if not keys:
        return "No key under [oracle] allows this, short of `enabled = false`, which only the user can set."
    return f"Only the user can allow this, under [oracle]: with {'; or with '.join(keys)}."


def _is_whole_benchmark(case: Case) -> bool:
    """Whether the case runs a benchmark for its result. `accept` needs a call's arguments, and has none there."""
    return "benchmark" in case.steps[-1]


def _tolerance(settings: Oracle, mismatch: Mismatch, others: Sequence[Mismatch]) -> str:
    """Return the least tolerance that allows the mismatch, and those of `others` that any tolerance allows."""
    widest = {"rel_tol": max(_RELATIVE[-1], settings.rel_tol), "abs_tol": max(_ABSOLUTE[-1], settings.abs_tol)}
    if not _allows(replace(settings, **widest), mismatch):
        return ""
    wanted = [mismatch, *(other for other in others if _allows(replace(settings, **widest), other))]
    relative = [{"rel_tol": value} for value in _RELATIVE if value > settings.rel_tol]
    absolute = [{"abs_tol": value} for value in _ABSOLUTE if value > settings.abs_tol]
    # Where two would serve, the one with the smaller number gives away less.
    for keys in [*sorted(relative + absolute, key=lambda keys: max(keys.values())), widest]:
        if all(_allows(replace(settings, **keys), each) for each in wanted):
            return " and ".join(f"`{key} = {value:g}`" for key, value in keys.items())
    return ""


def _allows(settings: Oracle, mismatch: Mismatch) -> bool:
    expected, got = mismatch.difference.answers
    found = compare.difference(mismatch.case.steps, expected, got, settings)
    return not (found and found.aspect in VIEWED)
