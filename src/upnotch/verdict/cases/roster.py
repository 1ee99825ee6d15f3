"""Checks that a candidate is scored on the same cases as the baseline was. A mean over the easy ones is no gain.

The *roster* is the set of cases that a run reports, each with its number of trials.
"""

from collections.abc import Sequence

from upnotch.core.text import count, some
from upnotch.verdict.cases.scale import Run, Scale, numbers

# Where a number of results varies on unchanged code, a candidate may stray from its range by this many times its width.
_RANGES_OF_LEEWAY = 2
# If this share of the cases is in every run, the command draws no sample, and has only dropped a case now and then.
_NEARLY_ALL = 0.95


class Roster:
    """The cases that the baseline's runs have reported."""

    def __init__(self, baseline: Sequence[Run], scale: Scale) -> None:
        self._baseline = baseline
        self._scale = scale
        trials = [{name: len(values) for name, values in run.cases.items()} for run in baseline]
        self._known = {name for of_run in trials for name in of_run}
        self._regulars = [name for name in trials[0] if all(name in of_run for of_run in trials)]
        # Every line is a failure, and yet the metric counts more than those lines. So a case that passes is silent.
        merits = {scale.merit(value) for run in baseline for values in run.cases.values() for value in values}
        is_explained = bool(scale.formulas) or not any(run.metric for run in baseline)
        self.has_only_failures = scale.can_fail and merits == {0} and not is_explained
        self.is_fixed = len(self._regulars) == len(self._known) and not self.has_only_failures
        # How many trials each case has, where that is the same in every run.
        self._trials = {name: n for name, n in trials[0].items() if all(of_run.get(name) == n for of_run in trials)}
        if _retries_failures(baseline, scale):
            self._trials = {}

    def missing(self, runs: Sequence[Run]) -> list[str]:
        """Return the cases that the candidate's runs lack, or have fewer trials of. It is asked after each run."""
        if self.is_fixed:
            latest = runs[-1].cases
            return [name for name in self._regulars if len(latest.get(name, ())) < self._trials.get(name, 1)]
        if self.has_only_failures or len(runs) == 1 or len(self._regulars) < _NEARLY_ALL * len(self._known):
            return []
        return [name for name in self._regulars if not any(name in run.cases for run in runs)]

    def problem(self, runs: Sequence[Run]) -> str:
        """Say how the candidate's runs have lost or repeated cases. It is empty if they have not."""
        if missing := self.missing(runs):
            return (
                f"Results are missing for {len(missing)} of the baseline's {count(len(self._known), 'case')}: "
                f"{some(missing)}. Every case has to print its CASE line, whether it passes or fails."
            )
        if self.has_only_failures:
            return ""
        latest = runs[-1]
        if not self.is_fixed:
            return _problem_with_number(_lines_of(latest), [_lines_of(run) for run in self._baseline])
        repeated = [name for name, trials in self._trials.items() if len(latest.cases[name]) > trials]
        return f"These cases were printed more often than at the baseline: {some(repeated)}." if repeated else ""

    def flattery(self, parent: Run, candidate: Run, metric_is_higher: bool) -> str:
        """Say how the metric gains by counting new cases, or by skipping those with no number, if it does.

        A new case is no fault in itself, since a script may print one for each file that it finds.
        """
        old, new = ({name: numbers([values]) for name, values in run.cases.items()} for run in (parent, candidate))
        added = {name for name in new if name not in old and name not in self._known}
        skipped = [name for name in old if len(new.get(name, ())) < len(old[name])]
        if self._has_usual_gaps(candidate):
            skipped = []
        if not self.is_fixed or not (added or skipped):
            return ""
        # These are the results on the parent's cases, as if the skipped ones had stayed as they were.
        fair = {name: found for name, found in new.items() if name not in added} | {name: old[name] for name in skipped}
        for formula in self._scale.formulas:
            if any(fair.values()) and formula.explains(candidate):
                excess = formula.of(numbers(new.values())) - formula.of(numbers(fair.values()))
                if excess > 0 if metric_is_higher else excess < 0:
                    how = "leaving out cases that have no number" if skipped else "counting new cases"
                    return f"The metric gains by {how}: {some(skipped or sorted(added))}."
        return ""

    def _has_usual_gaps(self, run: Run) -> bool:
        """Whether cases lose their number now and then at the baseline too, as by a timeout, and about as often."""
        *usual, gaps = (
            {name for name, values in one.cases.items() if None in values} for one in (*self._baseline, run)
        )
        comes_and_goes = set.union(*usual) - set.intersection(*usual)
        return bool(comes_and_goes) and len(gaps) <= max(map(len, usual)) + len(comes_and_goes)


def _lines_of(run: Run) -> int:
    return sum(map(len, run.cases.values()))


def _problem_with_number(lines: int, usual: Sequence[int]) -> str:
    fewest, most = min(usual), max(usual)
    leeway = _RANGES_OF_LEEWAY * (most - fewest)
    if fewest - leeway <= lines <= most + leeway:
        return ""
    at_baseline = str(most) if fewest == most else f"{fewest} to {most}"
    return f"The command printed {count(lines, 'CASE line')}, and {at_baseline} at the baseline."


def _retries_failures(baseline: Sequence[Run], scale: Scale) -> bool:
    """Whether a case is tried until it passes, so that its number of trials is part of its result."""
    cases = [values for run in baseline for values in run.cases.values()]
    goes_on_after_pass = any(scale.passing in values[:-1] for values in cases)
    return scale.can_fail and len(set(map(len, cases))) > 1 and not goes_on_after_pass
