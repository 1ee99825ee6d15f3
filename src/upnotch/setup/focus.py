"""Chooses which benchmarks go into the score and which are dropped, where measuring them all would take too long.

The focus is the benchmarks in the score, which every verdict measures. The others only guard against harm before a
change is kept. A pair is one measurement of both the old and the new code. A benchmark's `reach` is the set of
functions that it runs, and its `family` is its name without parameters. `choose` serves Python, and
`tool_focus` the other languages.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from upnotch.languages.timing import BenchmarkTiming, file_of, is_compiled_function
from upnotch.measure.selection import family

# In a score of more benchmarks than this, a real gain in one or two would stay under the least gain that is kept.
_MOST_IN_FOCUS = 30
# Past this number, a benchmark gets in only for code that no chosen benchmark runs.
_USUAL_IN_FOCUS = 20
# One pair of all the benchmarks in the score may take this long.
FOCUS_PAIR_SECONDS = 3.0
# One pair of all the benchmarks that only guard may take this long.
_GUARD_PAIR_SECONDS = 8.0
# A newly reached function is worth 1. A compiled function is worth more, since it stands for all the functions that it
# calls, which the trace does not show.
_COMPILED_FUNCTION_WORTH = 6.0
# A new family is worth this much, and less with each benchmark that is chosen from its file already.
_NEW_FAMILY_WORTH = 0.5
# Of a family's sizes, the largest is chosen whose call takes no longer than this.
_LARGEST_CALL_NS = 30e6
# A size counts as larger if it takes this many times as long.
_LARGER_FACTOR = 2


class _Focus:
    """The benchmarks that are chosen so far, and what they cover."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.seconds_left = FOCUS_PAIR_SECONDS
        self._functions: set[str] = set()
        self._families: set[str] = set()
        self._count_by_file: Counter[str] = Counter()

    def add(self, name: str, timing: BenchmarkTiming) -> None:
        self.names.append(name)
        self.seconds_left -= timing.pair_seconds
        self._functions |= timing.reach
        self._families.add(timing.family)
        self._count_by_file[timing.file] += 1

    def enlarge(self, name: str, timings: Mapping[str, BenchmarkTiming]) -> None:
        """Put a larger size of a chosen benchmark in its place, if there is time. A tiny one times overhead."""
        small = timings[name]
        most_seconds = small.pair_seconds + self.seconds_left
        larger = [
            other
            for other, timing in timings.items()
            if other not in self.names and timing.family == small.family and timing.reach >= small.reach
            if _LARGER_FACTOR * small.call_ns < timing.call_ns <= _LARGEST_CALL_NS
            if timing.pair_seconds < most_seconds
        ]
        if larger:
            largest = max(larger, key=lambda other: timings[other].call_ns)
            self.names[self.names.index(name)] = largest
            self.seconds_left = most_seconds - timings[largest].pair_seconds

    def lacks_code_of(self, timing: BenchmarkTiming) -> bool:
        return bool(timing.reach - self._functions)

    def lacks_file_of(self, timing: BenchmarkTiming) -> bool:
        return not self._count_by_file[timing.file]

    def worth(self, timing: BenchmarkTiming) -> float:
        """Return how much the benchmark would add, for each second that it costs."""
        new_functions = timing.reach - self._functions
        novelty = sum(_COMPILED_FUNCTION_WORTH if is_compiled_function(name) else 1.0 for name in new_functions)
        if timing.family not in self._families:
            novelty += _NEW_FAMILY_WORTH / (1 + self._count_by_file[timing.file])
        # Even a very quick benchmark uses up one of the places, so it is charged a place's share of the time too.
        return novelty / (timing.pair_seconds + FOCUS_PAIR_SECONDS / _MOST_IN_FOCUS)


def choose(timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return cheap benchmarks that together run as much of the code as they can, and one of each further family."""
    focus = _Focus()
    while len(focus.names) < _MOST_IN_FOCUS and (candidates := _candidates(focus, timings)):
        best = max(candidates, key=lambda name: focus.worth(timings[name]))
        focus.add(best, timings[best])
    for name in list(focus.names):
        focus.enlarge(name, timings)
    return [name for name in timings if name in focus.names]


def _candidates(focus: _Focus, timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return the benchmarks that may be chosen next. While none is chosen, no benchmark is too slow."""
    has_room = len(focus.names) < _USUAL_IN_FOCUS
    useful = []
    from_new_files = []
    for name, timing in timings.items():
        is_too_slow = focus.names and timing.pair_seconds >= focus.seconds_left
        if is_too_slow or name in focus.names:
            continue
        if focus.lacks_code_of(timing) or (has_room and focus.worth(timing) > 0):
            useful.append(name)
        if focus.lacks_code_of(timing) and focus.lacks_file_of(timing):
            from_new_files.append(name)
    # A file is a subject of its own, and gets its turn before cheap benchmarks have taken every place.
    return from_new_files or useful


def too_slow_to_guard(timings: Mapping[str, BenchmarkTiming]) -> list[str]:
    """Return the benchmarks to drop so that guarding stays quick. The cheapest of each family is the last to go."""
    # The nth cheapest benchmark of a family counts as n times as slow, so that the time is spread over the families.
    count_by_family: Counter[str] = Counter()
    weighted_seconds = {}
    for name in sorted(timings, key=lambda name: timings[name].pair_seconds):
        count_by_family[timings[name].family] += 1
        weighted_seconds[name] = timings[name].pair_seconds * count_by_family[timings[name].family]
    spent = 0.0
    dropped = []
    for name in sorted(weighted_seconds, key=weighted_seconds.__getitem__):
        if spent + timings[name].pair_seconds > _GUARD_PAIR_SECONDS:
            dropped.append(name)
        else:
            spent += timings[name].pair_seconds
    return dropped


def patterns(names: Collection[str], ids: Mapping[str, str]) -> list[str]:
    """Write the names as few patterns: a whole file, a function with all its parameters, or one name.

    `ids` has the id of every benchmark, by name. The patterns match no benchmark outside `names`.
    """
    # An id is `file::name`. Each benchmark has three patterns that match it: its file, its family, and its own name.
    widest_first = {name: (file_of(test), family(name), name) for name, test in ids.items()}
    matches: defaultdict[str, set[str]] = defaultdict(set)
    for name, forms in widest_first.items():
        for form in forms:
            matches[form].add(name)
    wanted = set(names)
    chosen = []
    for name, forms in widest_first.items():
        if name in wanted:
            chosen.append(next((form for form in forms if matches[form] <= wanted), name))
    # Several names may have chosen the same pattern, so duplicates are dropped.
    return list(dict.fromkeys(chosen))
