"""Chooses the benchmarks for the score where a language's own tool runs them, as in JavaScript, Go and Rust.

Such suites mix whole operations with their parts, with reference versions, and with copies that run in parallel. The
score should have the work that the library's users care for, spread over its code. A benchmark's *reach* is the set of
functions that it runs, and is empty where that is not known. The *words* of its name then say what it is about.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from upnotch.languages.benchmark_ids import name_in_file
from upnotch.languages.timing import BenchmarkTiming
from upnotch.setup.focus import FOCUS_PAIR_SECONDS

# The more benchmarks a score has, the less a gain in one of them moves it.
_USUAL_IN_FOCUS = 12
# Up to this number, a benchmark still gets in for a subject that no chosen one has.
_MOST_IN_FOCUS = 20
# A call that takes less than this has been optimised away.
_EMPTIED_NS = 0.8
# A call does next to nothing, as on an empty input, if it takes less than this and is far quicker than its neighbours.
_IDLE_NS = 10
_IDLE_FACTOR = 200
# A shorter call than this times more and more overhead.
_SOLID_NS = 1000
# The top folder has a library's public functions, and those below have their parts. Each level divides a worth by this.
_DEEPER_DIVISOR = 8
# So does a name that marks a version which is kept only for comparison.
_REFERENCE_DIVISOR = 4
_REFERENCE_WORDS = {"naive", "trivial", "slow", "reference", "legacy", "old", "std", "stdlib", "baseline"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PARALLEL = re.compile(r"[_/ -]?parallel", re.IGNORECASE)


def emptied(timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return the benchmarks whose work the compiler has taken out, unless all are such. They cannot even guard."""
    names = [name for name, timing in timings.items() if timing.call_ns < _EMPTIED_NS]
    return names if len(names) < len(timings) else []


def minor(timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return the benchmarks that should only guard: those that do next to nothing, and the parallel twins of others."""
    slowest: dict[str, float] = {}
    for timing in timings.values():
        slowest[timing.file] = max(slowest.get(timing.file, 0), timing.call_ns)
    serial = [timing for timing in timings.values() if not _PARALLEL.search(name_in_file(timing.id))]

    def is_twin(timing: BenchmarkTiming) -> bool:
        plain_name = _PARALLEL.sub("", name_in_file(timing.id))
        return timing not in serial and any(
            name_in_file(other.id) == plain_name or (timing.reach and timing.reach == other.reach) for other in serial
        )

    names = [
        name
        for name, timing in timings.items()
        if timing.call_ns < min(_IDLE_NS, slowest[timing.file] / _IDLE_FACTOR) or is_twin(timing)
    ]
    return names if len(names) < len(timings) else []


def choose(timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return the benchmarks for the score. Each in turn is the one that adds the most for its cost."""
    top = min(timing.file.count("/") for timing in timings.values())
    words = {name: _words(timing) for name, timing in timings.items()}
    # This counts the chosen benchmarks that have each word and each function.
    uses: Counter[str] = Counter()
    chosen: list[str] = []
    seconds_left = FOCUS_PAIR_SECONDS

    def worth(name: str) -> float:
        timing = timings[name]
        code = math.sqrt(sum(1 / (1 + uses[function]) ** 2 for function in timing.reach))
        novelty = (1 + code) * fmean(1 / (1 + uses[word]) for word in words[name])
        solidity = math.log(1 + min(timing.call_ns, _SOLID_NS))
        divisor = _DEEPER_DIVISOR ** (timing.file.count("/") - top)
        divisor *= _REFERENCE_DIVISOR if words[name] & _REFERENCE_WORDS else 1
        # Even a very quick benchmark uses up one of the places, so it is charged a place's share of the time too.
        return float(novelty * solidity / divisor / (timing.pair_seconds + FOCUS_PAIR_SECONDS / _USUAL_IN_FOCUS))

    def is_welcome(name: str) -> bool:
        timing = timings[name]
        is_new = timing.file.count("/") == top and any(not uses[each] for each in timing.reach or words[name])
        fits = not chosen or timing.pair_seconds < seconds_left
        return fits and name not in chosen and (len(chosen) < _USUAL_IN_FOCUS or is_new)

    while len(chosen) < _MOST_IN_FOCUS and (candidates := list(filter(is_welcome, timings))):
        best = max(candidates, key=worth)
        chosen.append(best)
        uses.update([*words[best], *timings[best].reach])
        seconds_left -= timings[best].pair_seconds
    return [name for name in timings if name in chosen]


def _words(timing: BenchmarkTiming) -> set[str]:
    """Return the words of a benchmark's name, and its file as one more. Numbers are mostly sizes, and are left out."""
    return {timing.file, *map(str.lower, _WORD.findall(name_in_file(timing.id)))}
