"""Sets the cases of a candidate's runs beside its parent's, and lists those that have changed.

The *baseline* is the commit that the run began with. Its stored runs show which cases are *flaky*, that is which vary
on unchanged code. A case's *merits* are the results of its trials, turned so that higher is better.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

from upnotch.core.config import Measure
from upnotch.core.text import clip
from upnotch.verdict.cases import scale, shift
from upnotch.verdict.cases.changes import LONGEST_NAME, MOST_LISTED, Case, CaseChanges, Listed
from upnotch.verdict.cases.roster import Roster
from upnotch.verdict.cases.scale import Run
from upnotch.verdict.cases.shift import Merits, Shift
from upnotch.verdict.facts import Survey
from upnotch.verdict.observation import CaseLine
from upnotch.verdict.series import Pair


def has_cases(survey: Survey) -> bool:
    """Whether the baseline has reported a number for any case. Lines without one may be about something else."""
    return any(scale.numbers(observation.cases.values()) for observation in survey.observations)


class Comparison:
    """The cases of the baseline's runs, and of both sides of some pairs. With no pairs, it describes the baseline."""

    def __init__(self, measure: Measure, metric_is_higher: bool, survey: Survey, pairs: Sequence[Pair] = ()) -> None:
        main = next(iter(survey.values))
        self.baseline = [Run(seen.values[main], seen.cases) for seen in survey.observations]
        self.parent, self.candidate = (
            [Run(pair.benchmarks[main][side], pair.cases[side] if pair.cases else {}) for pair in pairs]
            for side in (0, 1)
        )
        # A stored run of the parent may be one of the baseline's, and must not count twice.
        seeds = {pair.seed for pair in pairs if pair.is_stored}
        self._earlier = [
            run for run, seen in zip(self.baseline, survey.observations, strict=True) if seen.seed not in seeds
        ]
        self.scale = scale.infer(self.baseline, self.parent + self.candidate, metric_is_higher, measure.case_direction)
        self.roster = Roster(self.baseline, self.scale)
        runs = (*self.baseline, *self.parent, *self.candidate)
        self.names = list(dict.fromkeys(name for run in runs for name in run.cases))
        # The runs and the quoted lines of the newest code that there is.
        self._newest = self.candidate or self.baseline
        self._lines = [line for source in (pairs or survey.observations) for line in source.case_lines]

    def merits(self, runs: Iterable[Run], name: str) -> Merits:
        return [self.scale.merit(value) for value in self._trials(runs, name)]

    def shift(self, name: str) -> Shift:
        """Return how the case has moved from the parent to the candidate."""
        return shift.between(*(self.merits(runs, name) for runs in (self.parent, self.candidate, self._earlier)))

    @cached_property
    def flaky(self) -> set[str]:
        """The cases whose result has varied on the baseline or on the parent."""
        sides = (self.baseline, self.parent)
        return {name for name in self.names if any(shift.varies(self.merits(runs, name)) for runs in sides)}

    def listed(self, names: Sequence[str]) -> Listed:
        """Count these cases, and describe the first few."""
        return Listed(len(names), [self._case(name) for name in names[:MOST_LISTED]])

    def failing(self) -> list[str]:
        """Return the cases that fail in half of their trials or more, the worst first. Without passes, that is all."""
        merits = {name: self.merits(self._newest, name) for name in self.names}
        means = {name: scale.mean(values) for name, values in merits.items() if values}
        ranks = {name: -math.inf if mean is None else mean for name, mean in means.items()}
        names = [name for name in ranks if 2 * merits[name].count(1) <= len(merits[name]) or not self.scale.can_fail]
        return sorted(names, key=lambda name: ranks[name])

    def changes(self, alpha: float, refused: Sequence[str] = ()) -> CaseChanges:
        """List the cases that are shown to have moved, the furthest first. The `refused` ones lead those that broke."""
        shifts = {name: moved for name in self.names if (moved := self.shift(name)).size and name not in refused}
        shown = [name for name, moved in shifts.items() if moved.is_shown(len(self.flaky), alpha)]
        shown.sort(key=lambda name: -abs(shifts[name].size))
        return CaseChanges(
            total=len(self.names),
            can_fail=self.scale.can_fail,
            fixed=self.listed([name for name in shown if shifts[name].size > 0]),
            broke=self.listed([*refused, *(name for name in shown if shifts[name].size < 0)]),
            failing=self.listed(self.failing()),
            unproven=len(shifts) - len(shown),
        )

    def _trials(self, runs: Iterable[Run], name: str) -> list[float | None]:
        silence = [self.scale.passing] if self.roster.has_only_failures else []
        return [value for run in runs for value in run.cases.get(name, silence)]

    def _case(self, name: str) -> Case:
        """Describe a case, with the text of its worst trial."""

        def rank(line: CaseLine) -> float:
            merit = self.scale.merit(line.value)
            return -math.inf if merit is None else merit

        worst = min((line for line in self._lines if line.name == name), key=rank, default=None)
        base, newest = (scale.mean(self._trials(runs, name)) for runs in (self.parent or self.baseline, self._newest))
        return Case(clip(name, LONGEST_NAME), base, newest, worst.text if worst else "")
