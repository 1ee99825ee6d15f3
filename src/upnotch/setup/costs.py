"""What a verdict will cost, and which benchmarks and tests to spend a minute on. No I/O."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from upnotch.measure import lockstep
from upnotch.measure.races import PAIR_NS
from upnotch.measure.selection import family
from upnotch.measure.worker import PAIRS_PER_WORKER

VERDICT_SECONDS = 60
SLOW_TEST_SECONDS = 20
MANY_BENCHMARKS = 100
_DISCARD_PAIRS, _KEEP_PAIRS, _GUARD_PAIRS = 4, 8, 3
_ORACLE_SECONDS = 5
# In a score of more benchmarks, a real gain in one or two would stay under the minimum.
_MOST_IN_FOCUS, _USUAL_IN_FOCUS = 30, 20
_COMPILED_WEIGHT = 6
# For one pair.
_FOCUS_SECONDS, _GUARD_SECONDS = 3.0, 8.0
QUICK_SECONDS, LONG_TEST_SECONDS = 6, 0.5
_MOST_FILES, _MOST_DESELECTED = 12, 15


@dataclass
class Timing:
    id: str
    call_ns: float
    set_up: float
    # The functions that it runs, as `file:line:name`.
    reach: set[str]
    # For a language's own tool: the seconds of its command, which each side runs.
    command: float = 0.0

    @property
    def seconds(self) -> float:
        """For one pair. The sides set up at the same time, and hinder each other."""
        return 2 * self.command or 1.5 * self.set_up + lockstep.race_seconds(self.call_ns)

    @property
    def family(self) -> str:
        return family(self.id)


@dataclass
class Costs:
    """In seconds."""

    build: float = 0.0
    # The typecheck and the lint.
    static: float = 0.0
    test: float = 0.0
    quick_test: float | None = None
    # Whether the test gate was cut short, so that `test` is only a lower bound.
    test_is_longer: bool = False
    starting: float = 0.0
    # One pair of the benchmarks in focus, and one of the others.
    focus: float = 0.0
    others: float = 0.0
    benchmarks: dict[str, Timing] = field(default_factory=dict)

    def _pairs(self, number: int, each: float) -> float:
        return number * each + math.ceil(number / PAIRS_PER_WORKER) * self.starting if each else 0

    @property
    def discard(self) -> float:
        gate = self.test if self.quick_test is None else self.quick_test
        return self.build + self.static + gate + self._pairs(_DISCARD_PAIRS, self.focus)

    @property
    def keep(self) -> float:
        oracle = _ORACLE_SECONDS * any(not timing.command for timing in self.benchmarks.values())
        gates = 2 * self.build + self.static + self.test + (self.quick_test or 0) + oracle
        return gates + self._pairs(_KEEP_PAIRS, self.focus) + self._pairs(_GUARD_PAIRS, self.others)


def pair_seconds(timings: Collection[Timing], loading: float) -> float:
    return 1.5 * loading + max(PAIR_NS / 1e9, sum(timing.seconds for timing in timings)) if timings else 0


def focus(timings: Mapping[str, Timing]) -> list[str]:
    """Cheap benchmarks that together run as much of the code as they can, and then one of each further sort."""
    chosen: list[str] = []
    reached: set[str] = set()
    families: set[str] = set()
    files: Counter[str] = Counter()
    left = _FOCUS_SECONDS

    def worth(name: str) -> float:
        timing = timings[name]
        # A compiled function stands for all that it calls, which does not show.
        novelty = sum(_COMPILED_WEIGHT if "::" in place else 1.0 for place in timing.reach - reached)
        novelty += 0.5 * (timing.family not in families) / (1 + files[_file(timing.id)])
        return novelty / (timing.seconds + _FOCUS_SECONDS / _MOST_IN_FOCUS)

    while len(chosen) < _MOST_IN_FOCUS:
        fitting = [name for name in timings if name not in chosen and (timings[name].seconds < left or not chosen)]
        has_room = len(chosen) < _USUAL_IN_FOCUS
        useful = [name for name in fitting if timings[name].reach - reached or (has_room and worth(name))]
        # A file is a subject of its own, and gets its turn before cheap benchmarks have taken every place.
        unheard = [name for name in useful if not files[_file(timings[name].id)] and timings[name].reach - reached]
        if not useful:
            break
        best = max(unheard or useful, key=worth)
        chosen.append(best)
        reached |= timings[best].reach
        families.add(timings[best].family)
        files[_file(timings[best].id)] += 1
        left -= timings[best].seconds
    return [name for name in timings if name in chosen]


def too_dear(others: Mapping[str, Timing]) -> list[str]:
    """Those that would make guarding slow. The cheapest of each sort is the last to go."""
    places: Counter[str] = Counter()
    ranks = {}
    for name in sorted(others, key=lambda name: others[name].seconds):
        places[others[name].family] += 1
        ranks[name] = others[name].seconds * places[others[name].family]
    spent, dropped = 0.0, []
    for name in sorted(ranks, key=ranks.__getitem__):
        if spent + others[name].seconds > _GUARD_SECONDS:
            dropped.append(name)
        else:
            spent += others[name].seconds
    return dropped


def patterns(names: Collection[str], every: Mapping[str, str]) -> list[str]:
    """The names as few patterns: a whole file, a function with all its parameters, or one name."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, test in every.items():
        for key in {_file(test), family(name), name}:
            groups[key].append(name)
    wanted = set(names)
    whole = {key for key, members in groups.items() if wanted.issuperset(members)}
    forms = ((_file(test), family(name), name) for name, test in every.items() if name in wanted)
    return list(dict.fromkeys(next((form for form in three if form in whole), three[-1]) for three in forms))


def by_relevance(texts: Mapping[str, str], reach: Collection[str]) -> list[str]:
    """Test files: first those named after a module that is measured, then by the measured functions that they name."""
    places = [place.split(":") for place in reach if "::" not in place]
    modules = Counter(PurePosixPath(place[0]).stem.strip("_") for place in places)
    functions = {place[-1] for place in places if not place[-1].startswith(("__", "<"))}
    named = {file: functions & set(re.findall(r"\w+", text)) for file, text in texts.items()}
    uses = Counter(name for names in named.values() for name in names)

    def relevance(file: str) -> tuple[bool, float]:
        subject = PurePosixPath(file).stem.removeprefix("test_").removesuffix("_test")
        return subject in modules, sum(1 / uses[name] for name in named[file])

    return sorted(texts, key=relevance, reverse=True)


def quick(collected: Sequence[str], seconds: Mapping[str, float]) -> tuple[list[str], list[str]]:
    """The files of a quick test, and the slow tests to leave out of them. `collected` has the most relevant first."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for test in collected:
        files[_file(test)].append(test)
    chosen: list[str] = []
    left_out: list[str] = []
    spent = 0.0
    for file, tests in files.items():
        slow = [test for test in tests if seconds.get(test, 0) >= LONG_TEST_SECONDS]
        rest = [seconds.get(test, math.inf) for test in tests if test not in slow]
        # The first file to be collected is charged with importing the project, which any choice has to do.
        cost = sum(rest) + seconds.get(file, 0) * bool(chosen)
        fits = spent + cost <= QUICK_SECONDS and len(left_out) + len(slow) <= _MOST_DESELECTED
        if rest and fits and len(chosen) < _MOST_FILES:
            chosen.append(file)
            left_out += slow
            spent += cost
    return chosen, left_out


def _file(test: str) -> str:
    return test.partition("::")[0]
