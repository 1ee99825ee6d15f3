"""Runners that can be told how many operations to time. Both sides then do the same work, and little of it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.measure import runner
from upnotch.measure.runner import Batch, SoloRun
from upnotch.measure.selection import fresh_seed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair

_PAIR_NS, _SHORTEST_NS, _LONGEST_NS = 3e8, 3e7, 1.2e8
_CALIBRATED_NS = 1e7
_MOST_CALLS = 10**9
# Work between the timed parts of a loop may take so many times as long as they do.
_UNTIMED = 4
_STRIKES = 3

# The command that times so many operations of the benchmark with this name and id.
BatchMaker = Callable[[Side, str, str, int], Batch]


def window_ns(benchmarks: int) -> float:
    """How long each is timed in a pair."""
    return min(_LONGEST_NS, max(_SHORTEST_NS, _PAIR_NS / benchmarks))


def calls_in(ns: float, call_ns: float, untimed_ns: float) -> int:
    return min(_MOST_CALLS, max(1, round(ns / (call_ns + untimed_ns))))


def survey(
    side: Side, ids: Mapping[str, str], command: BatchMaker, problems: dict[str, str], none_found: str
) -> Survey:
    """Run each benchmark with more and more operations, until it takes long enough to tell their cost."""
    calls = dict.fromkeys(ids, 1)
    tried: dict[str, SoloRun] = {}
    set_up: dict[str, float] = {}
    untimed: dict[str, float] = {}
    while calls:
        batches = [command(side, name, ids[name], number) for name, number in calls.items()]
        for (name, number), one in zip(list(calls.items()), runner.run_alone(side, batches), strict=True):
            del calls[name]
            if one.problem:
                problems[name] = one.problem
                continue
            tried[name], whole, timed = one, one.ran.seconds * 1e9, one.values[name] * number
            set_up[name] = min(set_up.get(name, whole), max(0, whole - timed))
            # Half as much again for the set-up, which varies.
            untimed[name] = max(0, whole - timed - 1.5 * set_up[name] - _CALIBRATED_NS) / number / _UNTIMED
            if (spent := timed + untimed[name] * number) < _CALIBRATED_NS and number < _MOST_CALLS:
                calls[name] = min(_MOST_CALLS, int(number * min(1000, 2 * _CALIBRATED_NS / spent)))
    found = runner.survey(side, ids, list(tried.values()), problems, none_found)
    return replace(
        found,
        untimed={name: untimed[name] for name in found.values if untimed[name]},
        # Runners make one call of their own ahead of those that they time.
        seconds={name: (set_up[name] + max(_SHORTEST_NS, 2 * ns)) / 1e9 for name, ns in found.values.items()},
    )


class CountedSampler:
    def __init__(self, parent: Side, candidate: Side, command: BatchMaker) -> None:
        self._sides, self._command = (parent, candidate), command
        self._survey = parent.facts.survey
        self._sample = runner.BatchSampler(parent, candidate, self._plan)
        self._calls: dict[tuple[Side, str], int] = {}
        self._stretch = 1
        self._strikes: Counter[str] = Counter()

    def _plan(self, side: Side, names: Sequence[str], seed: int) -> list[Batch]:
        # The number varies, or a collection that one side just avoids would count in every pair.
        window = window_ns(len(names)) * (0.8 + 0.4 * (seed % 1000) / 1000) * self._stretch
        for name in names:
            self._calls[side, name] = calls_in(window, self._call_ns(side, name), self._survey.untimed.get(name, 0))
        return [self._command(side, name, self._survey.ids[name], self._calls[side, name]) for name in names]

    def _call_ns(self, side: Side, name: str) -> float:
        """The same for both sides, unless they are far apart."""
        if name not in self._sample.latest:
            return self._survey.values[name]
        old, new = (value for value, _ in self._sample.latest[name])
        return old if side is self._sides[0] or 1 / 3 < new / old < 3 else new

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        pair = self._sample(names, seed)
        for name in names:
            self._strikes[name] = self._strikes[name] + 1 if self._hides_its_gain(name) else 0
            if self._strikes[name] == _STRIKES and self._hides_more_in_more(name):
                how = f"{name} reports a gain that upnotch's own clock does not see, however long it runs."
                raise self._sides[1].failure("measurement_tampered", how)
        return pair

    def _hides_its_gain(self, name: str) -> bool:
        """Whether a large gain is all made up for by time outside the runner's timing."""
        (old, before), (new, after) = self._sample.latest[name]
        base_calls, calls = (self._calls[side, name] for side in self._sides)
        untimed = self._survey.untimed.get(name, 0) * _UNTIMED * (calls - base_calls)
        hidden = (after.seconds * 1e9 - new * calls) - (before.seconds * 1e9 - old * base_calls) - untimed
        return new < 0.85 * old and hidden > 0.7 * (old - new) * calls

    def _hides_more_in_more(self, name: str) -> bool:
        """A table that is built at start-up costs the same however long the benchmark runs."""
        self._stretch = 10
        try:
            return all(self._sample([name], fresh_seed()) and self._hides_its_gain(name) for _ in range(2))
        finally:
            self._stretch = 1
