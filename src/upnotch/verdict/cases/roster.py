"""Checks that a candidate is scored on the same cases as the baseline was. A mean over the easy ones is no gain.

The *roster* is the set of cases that a run reports, each with its number of trials.
"""

from collections.abc import Sequence

from upnotch.core.text import count, some
from upnotch.verdict.cases.scale import Run, Scale, numbers
from upnotch.verdict.observation import CaseResults

# Where the number of results varies at the baseline, a candidate may stray from its range by this many times its width.
_RANGES_OF_LEEWAY = 2


class Roster:
    """The cases that the baseline's runs have reported."""

    def __init__(self, baseline: Sequence[Run], scale: Scale) -> None:
        trials = [{name: len(values) for name, values in run.cases.items()} for run in baseline]
        self._totals = [sum(of_run.values()) for of_run in trials]
        # Every line is a failure, and yet the metric counts more than those lines. So a case that passes is silent.
        merits = {scale.merit(value) for run in baseline for values in run.cases.values() for value in values}
        is_explained = bool(scale.formulas) or not any(run.metric for run in baseline)
        self.has_only_failures = scale.can_fail and merits == {0} and not is_explained
        # It is not fixed where a command draws a sample of its cases.
        self.is_fixed = all(of_run.keys() == trials[0].keys() for of_run in trials) and not self.has_only_failures
        # How many trials each case has, where that is the same in every run.
        self._trials = {name: n for name, n in trials[0].items() if all(of_run.get(name) == n for of_run in trials)}
        if _retries_failures(baseline, scale):
            self._trials = {}
        self._names = list(trials[0])

    def missing(self, cases: CaseResults) -> list[str]:
        """Return the baseline's cases that this run lacks, or has fewer trials of."""
        if not self.is_fixed:
            return []
        return [name for name in self._names if len(cases.get(name, ())) < self._trials.get(name, 1)]

    def problem(self, cases: CaseResults) -> str:
        """Say how a candidate's run has lost or repeated cases. It is empty if it has not."""
        if missing := self.missing(cases):
            return (
                f"Results are missing for {len(missing)} of the baseline's {count(len(self._names), 'case')}: "
                f"{some(missing)}. Every case has to print its CASE line, whether it passes or fails."
            )
        if self.is_fixed:
            repeated = [name for name, trials in self._trials.items() if len(cases[name]) > trials]
            return f"These cases were printed more often than at the baseline: {some(repeated)}." if repeated else ""
        total, fewest, most = sum(map(len, cases.values())), min(self._totals), max(self._totals)
        leeway = _RANGES_OF_LEEWAY * (most - fewest)
        if self.has_only_failures or fewest - leeway <= total <= most + leeway:
            return ""
        usual = str(most) if fewest == most else f"{fewest} to {most}"
        return f"The command printed {count(total, 'CASE line')}, and {usual} at the baseline."


def _retries_failures(baseline: Sequence[Run], scale: Scale) -> bool:
    """Whether a case is tried until it passes, so that its number of trials is part of its result."""
    cases = [values for run in baseline for values in run.cases.values()]
    goes_on_after_pass = any(scale.passing in values[:-1] for values in cases)
    return scale.can_fail and len(set(map(len, cases))) > 1 and not goes_on_after_pass


def flattery(parent: Run, candidate: Run, scale: Scale, metric_is_higher: bool) -> str:
    """Say how the metric gains by counting new cases, or by skipping those with no number. It is empty if it does not.

    A new case is no fault in itself, since a script may print one for each file that it finds.
    """
    old, new = ({name: numbers([values]) for name, values in run.cases.items()} for run in (parent, candidate))
    added = [name for name in new if name not in old]
    skipped = [name for name in old if len(new.get(name, ())) < len(old[name])]
    if not added and not skipped:
        return ""
    counted = numbers(new.values())
    # These are the results on the parent's cases, as if the skipped ones had stayed as they were.
    fair = {name: found for name, found in new.items() if name in old} | {name: old[name] for name in skipped}
    for formula in scale.formulas:
        if any(fair.values()) and formula.explains(candidate):
            excess = formula.of(counted) - formula.of(numbers(fair.values()))
            if excess > 0 if metric_is_higher else excess < 0:
                how = "leaving out cases that have no number" if skipped else "counting new cases"
                return f"The metric gains by {how}: {some(skipped or added)}."
    return ""
