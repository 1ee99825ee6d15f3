"""Derives cases that put every character in turn into one place of a text.

Compiled code is often made faster with a lookup table or a trick on bits. Such a change may be wrong for one character
alone, which no random change is likely to hit.
"""

import itertools
import random
from collections.abc import Iterator

from upnotch.oracle import derivation, typed
from upnotch.oracle.cases import Case
from upnotch.oracle.editing import with_argument
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording

_MOST_CASES = 1500
_MOST_NODES = 100
# An original of about this size is preferred, since it is short and still fills a few machine words.
_BEST_NODES = 8
_ASCII = [chr(code) for code in range(128)]
_STRAY_BYTES = [chr(code) for code in range(0xDC80, 0xDD00)]
# Some characters are drawn from each of these ranges: Latin-1, combining marks, alphabets, spaces and symbols, East
# Asian scripts, their compatibility forms, and emoji.
_RANGES = (
    *((0x80, 0x100), (0x300, 0x370), (0x100, 0x2000), (0x2000, 0x2070)),
    *((0x3000, 0xD800), (0xFE00, 0x10000), (0x1F300, 0x1FA00)),
)
_DRAWN_PER_RANGE = 10


def cases(recording: Recording, diff: str, seed: int) -> list[Case]:
    """Return the sweeps of the functions that the benchmarks call. Those that the diff names come first."""
    rng = random.Random(seed)
    checked = (each for name, each in recording.benchmarks.items() if name not in recording.unchecked)
    names = sorted({step["name"] for benchmark in checked for step in benchmark.steps})
    names.sort(key=lambda name: (not derivation.is_named_in(name, diff), rng.random()))
    return list(itertools.islice((case for name in names for case in _sweep(recording, name, rng)), _MOST_CASES))


def _sweep(recording: Recording, function: str, rng: random.Random) -> Iterator[Case]:
    originals = derivation.originals_of(recording, function)
    usable = [steps for steps in originals if _places(steps) and schema.size(steps) <= _MOST_NODES]
    if not usable:
        return
    steps = min(usable, key=lambda steps: abs(schema.size(steps) - _BEST_NODES) * rng.uniform(1, 2))
    domain = Domain(originals, set(recording.vocabulary))
    position = rng.choice(_places(steps))
    text, type_name = steps[-1]["args"][position], steps[-1]["types"][position][0]
    drawn = [chr(rng.randrange(*codes)) for codes in _RANGES for _ in range(_DRAWN_PER_RANGE)]
    for character in (*_ASCII, *(_STRAY_BYTES if type_name == "bytes" else drawn)):
        place = rng.randrange(len(text))
        changed = text[:place] + character + text[place + 1 :]
        derived = typed.fitted(with_argument(steps, len(steps) - 1, position, changed))
        yield Case(function, derived, is_doubtful=not domain.admits(derived))


def _places(steps: list[Step]) -> list[int]:
    """Return the positions of the last call's arguments that are texts with something in them."""
    arguments = enumerate(zip(steps[-1]["args"], steps[-1].get("types", ()), strict=False))
    return [
        at for at, (spec, type_) in arguments if type_[0] in ("text", "bytes", "char") and type(spec) is str and spec
    ]
