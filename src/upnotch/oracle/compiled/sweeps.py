"""Derives the inputs that no small change to a recorded one is likely to give.

Compiled code is often made faster with a table, a trick on bits or an unrolled loop, which may be wrong for one
character, one length or one number alone. Its calls are so quick that thousands can be tried. A *sweep* tries one sort
of value throughout, in a *way* of `text_sweeps` or `number_sweeps`. The ways of all functions share one budget.
"""

import heapq
import random
import re
import sys
from collections.abc import Iterator, Mapping

from upnotch.oracle import changed_code, derivation, shares, typed
from upnotch.oracle.cases import Case
from upnotch.oracle.compiled import number_sweeps, slots, text_sweeps
from upnotch.oracle.compiled.slots import Seeds
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording
from upnotch.oracle.trimming import trimmed

# The budget is this many short cases. A case costs one more for each `_NODES_PER_CASE` values in it.
_BUDGET_CASES = 16_000
_NODES_PER_CASE = 100
# No more than this many values are in a case from which others are derived.
_MOST_SEED_NODES = 150
_CUT_TEXT_LENGTH = 120
# A derived case with more values than this may be too slow for its limit.
_MOST_SAFE_NODES = 160
_SURROGATES = range(0xD800, 0xE000)
# This matches a code point that may be a character: 0x300, '\u0300', '\u{300}' or '\U0001F600'.
_CODE_POINT = re.compile(r"(?:\b0x|\\[uU]\{?)([\da-fA-F]{2,8})\b")
_MOST_CHANGED_CHARACTERS = 300


def cases(recording: Recording, diff: str, seed: int, distances: Mapping[str, int]) -> list[Case]:
    """Return the cases, the most telling first. `distances` is from `changed_code`, and says who gets the most."""
    rng = random.Random(seed)
    checked = [each.steps for name, each in recording.benchmarks.items() if name not in recording.unchecked]
    measured = {step["name"] for steps in checked for step in steps}
    names = sorted((measured | recording.tests.keys()) - {""})
    near = changed_code.of_recorded(names, distances)
    # A change that wins is reached by a benchmark, also where no name shows how, as through an iterator.
    if measured.isdisjoint(near):
        near |= dict.fromkeys(measured - {""}, 0)
    weights = shares.weights(names, measured, diff, near)
    characters = _changed_characters(diff)
    streams = [stream for name in names for stream in _streams(recording, name, weights[name], characters, rng)]
    chosen: list[Case] = []
    spent = 0.0
    # The next case always comes from the way that has spent the least for its function's weight.
    for _, cost, case in heapq.merge(*streams, key=lambda entry: entry[0]):
        chosen.append(case)
        spent += cost
        if spent > _BUDGET_CASES:
            break
    return chosen


def _streams(
    recording: Recording, function: str, weight: float, characters: list[str], rng: random.Random
) -> list[Iterator[tuple[float, float, Case]]]:
    """Return each way's cases for one function. A case comes with the way's weighted cost so far, and its own cost."""
    originals = derivation.originals_of(recording, function)
    short = (_with_short_texts(trimmed(steps, rng)) for steps in originals)
    usable = [steps for steps in short if schema.size(steps) <= _MOST_SEED_NODES]
    seeds = Seeds([*usable, *filter(None, map(_with_equal_texts, usable))], recording.vocabulary, characters, rng)
    if not seeds.slots:
        return []
    domain = Domain(originals, set(recording.vocabulary))

    def priced(derived: Iterator[list[Step]]) -> Iterator[tuple[float, float, Case]]:
        spent = 0.0
        for steps in map(typed.fitted, derived):
            nodes = schema.size(steps)
            cost = 1 + nodes / _NODES_PER_CASE
            spent += cost
            is_risky = nodes > _MOST_SAFE_NODES or derivation.has_huge_argument(steps)
            yield spent / weight, cost, Case(function, steps, risky=is_risky, is_doubtful=not domain.admits(steps))

    return [priced(way(seeds)) for way in (*number_sweeps.WAYS, *(text_sweeps.WAYS if seeds.texts else ()))]


def _with_short_texts(steps: list[Step]) -> list[Step]:
    """Cut the texts of a case that is still too large after trimming, as a few lines of prose are."""
    for slot in slots.of_case(steps) if schema.size(steps) > _MOST_SEED_NODES else ():
        if slot.is_text and len(slot.value) > _CUT_TEXT_LENGTH:
            steps = slot._replace(steps=steps).holding(slot.value[:_CUT_TEXT_LENGTH])
    return steps


def _with_equal_texts(steps: list[Step]) -> list[Step] | None:
    """Return a case with its last two texts the same, if it has two. A comparison reads on only while they agree."""
    texts = [slot for slot in slots.of_case(steps) if slot.is_text][:2]
    if len(texts) < 2 or texts[0].type != texts[1].type or texts[0].value == texts[1].value:
        return None
    return texts[0].holding(texts[1].value)


def _changed_characters(diff: str) -> list[str]:
    """Return the characters that a diff names, by themselves or by number, each with its two neighbours."""
    codes = [ord(text) for text in DiffConstants.of(diff).texts if len(text) == 1]
    codes += [int(digits, 16) for digits in _CODE_POINT.findall(diff)]
    near = dict.fromkeys(code + offset for code in codes for offset in (0, -1, 1))
    characters = [chr(code) for code in near if 0 <= code <= sys.maxunicode and code not in _SURROGATES]
    return characters[:_MOST_CHANGED_CHARACTERS]
