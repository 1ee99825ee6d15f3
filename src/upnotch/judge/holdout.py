"""Tries a would-be keep on the hold-out, which is data that no experiment is tuned on.

The candidate is compared with its parent. It is also compared with the commit that has done best there so far, so that
losses which are too small to show cannot add up. Those commits' stored runs are used again, so most keeps cost one run.

The agent learns whether the candidate was refused, and nothing else. No error from here quotes the command's output.
"""

import contextlib
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean, variance

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.execution.side import Role, Side, Sides
from upnotch.judge.holdout_sides import holding_out, observe
from upnotch.judge.job import Job
from upnotch.measure import budget
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import SEEDS, fresh_seed
from upnotch.repo.revision import Revision
from upnotch.verdict import holdout
from upnotch.verdict.checks import only_before_keep, passed, unchecked
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Findings, Refused
from upnotch.verdict.holdout import Bar, HoldoutResult, Noise, Outcome, Scores

# What the agent is told of a run that gave no score, by the verdict's reason. Any other reason is a failure.
_FAULTS = {"timeout": "ran out of time", "measurement_tampered": "was tampered with"}
_ENVIRONMENT_CHANGED = (
    "The environment has changed: the hold-out's command now fails on code that has passed it. Its output is not "
    "logged, so run `command` under [holdout] by hand to see why. Mend that, and run the command again."
)
_BEGAN_WITHOUT = "The run began before its hold-out could be checked. Start a new one with `upnotch baseline`."
_IN_DOUBT = "The change is no worse on the hold-out, but a check on how it got that number could not tell."
_SAME_AS_MEASURE = "The hold-out has so far given the measure's own values, so it may score the tuning data."
# A training may diverge under one seed. More such failures mean that the command is broken.
_MOST_BAD_SEEDS = 2

# Gives a commit's value under a seed.
_ValueOf = Callable[[int], float]


def baseline_scores(facts: Facts, baseline: Revision) -> Scores:
    """Return the runs that the proof has made of the baseline."""
    assert facts.holdout
    survey = facts.holdout.survey
    (name,) = survey.values
    values = {run.seed: run.values[name] for run in survey.observations}
    return Scores(baseline.commit, baseline.tree, facts.holdout.machine, values, survey.observations[0].cases)


def examine(job: Job, sides: Sides, findings: Findings) -> list[Scores]:
    """Add the hold-out's check or its refusal to the findings, and return all its runs so far, if it has run."""
    if not job.config.holdout.command or job.skips_holdout:
        return []
    if not job.facts.holdout:
        findings.add(unchecked(holdout.CHECK, _BEGAN_WITHOUT))
        return []
    if not (findings.measured and findings.would_keep):
        findings.add(only_before_keep(holdout.CHECK))
        return []
    runs = Holdout(sides, job.baseline, job.holdout)
    doubts = runs.try_candidate(job.parent, job.candidate)
    if doubts is None:
        findings.refused = Refused("overfit_to_benchmark", holdout.REFUSAL)
    elif runs.equals(job.candidate, findings.measured.tally.score.candidate):
        findings.add(unchecked(holdout.CHECK, _SAME_AS_MEASURE))
    elif any(check.has_passed and check.name in doubts for check in findings.checks.values()):
        findings.add(unchecked(holdout.CHECK, _IN_DOUBT))
    else:
        findings.add(passed(holdout.CHECK))
    return runs.scores


class Holdout:
    """Runs the hold-out of a proved baseline. It remembers its runs, and `scores` hands them back to be stored."""

    def __init__(self, sides: Sides, baseline: Revision, stored: Iterable[Scores] = ()) -> None:
        """`stored` has the earlier runs of the baseline and of the run's keeps."""
        assert sides.context.facts.holdout
        self._sides = sides
        self._context = context = sides.context
        self._facts = sides.context.facts.holdout
        self._higher = languages.higher_is_better(context.config.measure)
        self._machine = context.machine
        first = baseline_scores(context.facts, baseline)
        self._first_seeds = list(first.values)
        self._known = {(scores.tree, scores.machine): scores for scores in (first, *stored)}
        self._is_dear = budget.is_dear(context.config, replace(context.facts, seconds={"measure": self._facts.seconds}))
        main = context.facts.survey
        self._effort = holdout.effort(self._is_dear, is_measure_exact=all(name in main.exact for name in main.values))
        # The machine's speed drifts, so a short timing is only ever compared with one that was taken beside it.
        self._is_short_timing = not self._is_dear and languages.nature_of(context.config, main) == "time"

    @property
    def scores(self) -> list[Scores]:
        return list(self._known.values())

    def try_candidate(self, parent: Revision, candidate: Revision) -> set[str] | None:
        """Return None if the candidate is shown to be worse, and else the checks on its runs that could not tell.

        A candidate for which the hold-out gives no score is refused with the reason for that.
        """
        self._context.transcript.step("measuring the hold-out")
        best = holdout.best(self.scores, self._higher)
        rivals = [(parent, holdout.AGAINST_PARENT)]
        # A node of a cluster may lack the files of an earlier keep.
        if best.tree not in (parent.tree, candidate.tree) and self._context.source.ok("cat-file", "-e", best.tree):
            rivals.append((Revision(best.commit, best.tree), holdout.AGAINST_BEST))
        try:
            with self._runner(Role.CANDIDATE, candidate) as new:
                if any(self._is_worse(new, rival, bar) for rival, bar in rivals):
                    return None
        except Refusal as refusal:
            # This raises if unchanged code fails too.
            with self._runner(Role.BASELINE, parent) as control:
                control.run(self._first_seeds[0])
            fault = _FAULTS.get(refusal.reason, "failed")
            raise Refusal(refusal.reason, f"The hold-out's command {fault}. Its output is not shown.") from None
        return new.doubts

    def equals(self, candidate: Revision, measured: float) -> bool:
        """Whether the hold-out has given the measure's value at the baseline, and again for this candidate."""
        return self._facts.equals_measure and not holdout.loss(self._scores_of(candidate).mean, measured, self._higher)

    def measure_afresh(self, old: Revision, new: Revision) -> HoldoutResult:
        """Measure two commits that are not on trial, under new seeds and a fixed number of times."""
        self._context.transcript.step("measuring the hold-out")
        noisy_before = [scores for scores in self.scores if holdout.noise_of([scores]).variance]
        self._known = {}
        runs = self._effort.most if noisy_before else self._effort.to_confirm
        with self._runner(Role.BASELINE, old) as before, self._runner(Role.PARENT, new) as after:
            # The runners note each value themselves.
            list(itertools.islice(self._pairs(before.run, after.run, iter(fresh_seed, None)), runs))
        (name,) = self._facts.survey.values
        noise = holdout.noise_of([*noisy_before, *self.scores])
        alpha = self._context.config.decide.alpha
        unit = self._facts.survey.unit
        return holdout.result(name, unit, self._scores_of(old), self._scores_of(new), noise, self._higher, alpha)

    def _is_worse(self, new: "_Runner", rival: Revision, bar: Bar) -> bool:
        """Whether the candidate is shown to be worse than another commit."""
        with self._runner(Role.BASELINE, rival) as old:
            if self._is_short_timing:
                return self._loses(old.run, new.run, bar)
            if not self._loses(old.value, new.value, bar):
                return False
            # The machine may have changed since the stored runs, so they alone refuse nothing that can vary.
            is_settled = self._effort.to_confirm == 1 and not self._noise().variance
            return is_settled or self._loses(old.fresh_value, new.value, bar)

    def _loses(self, old: _ValueOf, new: _ValueOf, bar: Bar) -> bool:
        """Compare two commits' values under one seed after another, until the rule has decided."""
        losses = []
        for old_value, new_value in self._pairs(old, new, self._seeds()):
            losses.append(holdout.loss(old_value, new_value, self._higher))
            outcome = holdout.decide(losses, self._noise(), self._effort, self._context.config.decide.alpha, bar)
            if outcome is not Outcome.OPEN:
                break
        return outcome is Outcome.WORSE

    def _pairs(self, old: _ValueOf, new: _ValueOf, seeds: Iterable[int]) -> Iterator[tuple[float, float]]:
        """Yield both values under each seed. A few seeds under which accepted code fails are passed over."""
        failures = 0
        for seed in seeds:
            # For a timing the order is drawn by lot, so that going first favours neither.
            order = random.sample([old, new], 2) if self._is_short_timing else [old, new]
            try:
                values = {value_of: value_of(seed) for value_of in order}
            except EnvironmentChangedError:
                failures += 1
                if failures > _MOST_BAD_SEEDS:
                    raise
            else:
                yield values[old], values[new]

    def _seeds(self) -> Iterator[int]:
        """Return the seeds under which every commit of the run meets the hold-out."""
        further = random.Random(self._first_seeds[0])
        return itertools.chain(self._first_seeds, iter(lambda: further.choice(SEEDS), None))

    def _noise(self) -> Noise:
        """Return the noise of a run. A dear hold-out has had few, so the main measure's noise counts too."""
        main = self._context.facts.survey.runs
        prior = 0.0
        if self._is_dear and len(main) > 1 and fmean(main):
            (level,) = self._facts.survey.values.values()
            prior = variance(main) * (level / fmean(main)) ** 2
        return holdout.noise_of(self.scores, prior)

    def _scores_of(self, revision: Revision) -> Scores:
        return self._known[revision.tree, self._machine]

    @contextlib.contextmanager
    def _runner(self, role: Role, revision: Revision) -> Iterator["_Runner"]:
        with contextlib.ExitStack() as stack:
            yield _Runner(stack, self._sides.parent, role, revision, self._known)


class _Runner:
    """Gives the hold-out's values for one commit. It checks the commit out only once a run is needed."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        beside: Side,
        role: Role,
        revision: Revision,
        known: dict[tuple[str, str], Scores],
    ) -> None:
        self._stack = stack
        self._beside = beside
        self._role = role
        self._revision = revision
        # Each run is entered here, by its tree and its machine.
        self._known = known
        self._key = (revision.tree, beside.context.machine)
        self._side: Side | None = None
        self._fresh: dict[int, float] = {}
        # The names of the checks that could not tell in one of these runs.
        self.doubts: set[str] = set()

    @property
    def _scores(self) -> Scores:
        return self._known.get(self._key) or Scores(self._revision.commit, *self._key)

    def value(self, seed: int) -> float:
        """Return the stored value under this seed, or else that of a new run."""
        values = self._scores.values
        return values[seed] if seed in values else self.run(seed)

    def fresh_value(self, seed: int) -> float:
        """Return the value of a run that this runner has made itself."""
        return self._fresh[seed] if seed in self._fresh else self.run(seed)

    def run(self, seed: int) -> float:
        """Run the hold-out, and return its value."""
        try:
            return self._run(seed)
        except Refusal:
            raise
        except ReasonError:
            # The error may quote the command's output.
            raise EnvironmentChangedError(_ENVIRONMENT_CHANGED) from None

    def _run(self, seed: int) -> float:
        facts = self._beside.facts.holdout
        assert facts
        if not self._side:
            self._side, _ = self._stack.enter_context(holding_out(self._beside, self._role, self._revision, facts))
        with machine_lock(self._beside.transcript):
            observation = observe(self._side, seed)
        if self._side.checkout.tampered(facts.rewritten, new_files=False):
            raise self._side.failure("measurement_tampered", "Files have changed while the hold-out ran.")
        (name,) = facts.survey.values
        value, scores = observation.values[name], self._scores
        self._known[self._key] = replace(
            scores, values=scores.values | {seed: value}, cases=scores.cases or observation.cases
        )
        self._fresh[seed] = value
        self.doubts |= {check.name for check in observation.checks if not check.has_passed}
        return value
