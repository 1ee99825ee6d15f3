"""Words a run's figure on the hold-out, which is data that no experiment was tuned on. Reports lead with it.

A keep is a change that was accepted. The figure goes from the baseline to the last keep.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import count, some
from upnotch.judge.holdout import baseline_scores
from upnotch.ledger.records import Attempt, Run
from upnotch.repo.revision import Revision
from upnotch.report.terminal import quantity
from upnotch.runs import holdout_scores, trajectory
from upnotch.runs.candidate import COMBINATION_PREFIX
from upnotch.runs.repository import Repository
from upnotch.verdict import holdout
from upnotch.verdict.change import Change
from upnotch.verdict.facts import Facts
from upnotch.verdict.holdout import HoldoutResult

# These agents read only their clone, or need no model. See "Permissions" in docs/agents.md.
_CONFINED_AGENTS = ("claude", "gemini", "opencode", "rules")
# A quality score has to keep this share of its gain on the hold-out, or what is left may be the hold-out's own luck.
_LEAST_SHARE = 0.1
# Each refusal has let the night pick among the hold-out's values, which makes more of such luck.
_LEAST_SHARE_AFTER_REFUSALS = 0.25


class HoldoutReport(NamedTuple):
    """The hold-out's figure, with what a reader has to know of it."""

    result: HoldoutResult
    # Whether it was measured for this report, and not along with the verdicts.
    is_fresh: bool
    # Each is a clause on a way in which the agent could have read the hold-out.
    exposures: list[str]
    # How many would-be keeps it has refused.
    refused: int = 0
    # Whether it has given the measure's own values all along.
    equals_measure: bool = False
    # For a quality score, this is how the same commits differ on the data that they were tuned on.
    tuned: Change | None = None

    @property
    def is_mostly_gone(self) -> bool:
        """Whether the hold-out has gained, but only a small share of what the tuning data has."""
        if not self.tuned or not self.result.is_better:
            return False
        least = _LEAST_SHARE_AFTER_REFUSALS if self.refused else _LEAST_SHARE
        changes = (self.result.change, self.tuned)
        is_relative = all(change.is_relative for change in changes)
        ours, theirs = (abs(each.after - each.before) / (each.before if is_relative else 1) for each in changes)
        return ours < least * theirs

    @property
    def shows_gain(self) -> bool:
        result = self.result
        is_doubtful = result.is_within_chance or self.equals_measure or self.is_mostly_gone
        return result.is_better and result.change.is_proven and not is_doubtful

    @property
    def is_verified(self) -> bool:
        return self.is_fresh and self.shows_gain

    @property
    def title(self) -> str:
        return "Verified on the hold-out" if self.is_verified else "On the hold-out"

    @property
    def values(self) -> str:
        """The two values, as in "0.71 to 0.78"."""
        change = self.result.change
        return f"{quantity(change.before, change.unit)} to {quantity(change.after, change.unit)}"

    @property
    def precision(self) -> str:
        change = self.result.change
        return "exact" if change.is_exact else f"{change.interval}, {count(self.result.runs, 'run')} of each"

    @property
    def remarks(self) -> list[str]:
        """The sentences that follow the figure."""
        result, remarks = self.result, []
        if self.equals_measure:
            remarks.append("It has given the measure's own values all along, so it may score the tuning data.")
        elif result.is_within_chance:
            changed = f"{result.changed_cases} of its {count(result.cases, 'case')}"
            remarks.append(f"No gain is shown there: {changed} moved, both ways, as they might by chance.")
        elif self.is_mostly_gone:
            remarks.append(f"That is little of the {self.tuned} on the tuning data, and may be luck.")
        elif result.change.is_proven and not result.is_better:
            remarks.append("That is worse than at the start.")
        elif not self.shows_gain:
            remarks.append("No gain is shown there.")
        if self.refused and self.shows_gain:
            remarks.append(
                f"It has refused {count(self.refused, 'change')}, and so had a say in what was kept. The more it "
                "refuses, the more even its own figure may flatter."
            )
        if self.exposures:
            remarks.append(f"The agent could have read the hold-out's files: {'; '.join(self.exposures)}.")
        return remarks

    def text(self) -> str:
        figure = f"{self.result.name} from {self.values} ({self.result.change}; {self.precision})"
        return "\n".join([f"{self.title}: {figure}.", *self.remarks])

    def data(self) -> dict[str, Any]:
        change = self.result.change
        return {
            "name": self.result.name,
            "unit": change.unit,
            "base": change.before,
            "candidate": change.after,
            "interval": change.bounds,
            "runs": self.result.runs,
            "fresh": self.is_fresh,
            "verified": self.is_verified,
            "exposures": self.exposures,
        }


def of_run(
    repo: Repository,
    run: Run,
    config: Config,
    facts: Facts,
    fresh: HoldoutResult | None = None,
    tuned: Change | None = None,
) -> HoldoutReport | None:
    """Return the run's figure: `fresh`, or else the one in the stored runs. It is None with no hold-out, or no runs.

    `tuned` is the change in the measure that goes with `fresh`, if that is not the whole run's.
    """
    if not facts.holdout:
        return None
    baseline, *rows = repo.ledger.rows(run)
    keeps = repo.ledger.keeps(run)
    result = fresh or _stored_result(repo, run, config, facts, baseline, keeps[-1] if keeps else baseline)
    if not result:
        return None
    overfit = (repo.ledger.verdict(row) or "" for row in rows if row.reason == "overfit_to_benchmark")
    is_estimate = languages.nature_of(config, facts.survey) == "estimate"
    last_value = (keeps[-1] if keeps else baseline).metric
    return HoldoutReport(
        result,
        is_fresh=bool(fresh),
        exposures=[*facts.holdout.exposures(config), *_agents_exposures(repo, run, rows)],
        refused=sum(holdout.REFUSAL in verdict for verdict in overfit),
        equals_measure=facts.holdout.equals_measure and not holdout.loss(result.change.after, last_value, False),
        tuned=(tuned or trajectory.total(config.measure, [baseline, *rows])) if is_estimate else None,
    )


def _stored_result(
    repo: Repository, run: Run, config: Config, facts: Facts, baseline: Attempt, last: Attempt
) -> HoldoutResult | None:
    assert facts.holdout
    known = [baseline_scores(facts, Revision(run.baseline_commit, baseline.tree)), *holdout_scores.load(repo, run)]
    known = list({(scores.tree, scores.machine): scores for scores in known}.values())
    # The runs from the machine that judged the last keep come last, and so win.
    by_tree = {scores.tree: scores for scores in sorted(known, key=lambda scores: scores.machine == last.machine)}
    if last.tree not in by_tree:
        return None
    survey = facts.holdout.survey
    (name,) = survey.values
    old, new, higher = by_tree[baseline.tree], by_tree[last.tree], languages.higher_is_better(config.measure)
    return holdout.result(name, survey.unit, old, new, holdout.noise_of(known), higher, config.decide.alpha)


def _agents_exposures(repo: Repository, run: Run, rows: Sequence[Attempt]) -> list[str]:
    """Say which of those who made the run's experiments had the hold-out's files in reach."""
    ways = []
    # An agent's experiment under `upnotch run` has a lane, numbered from 1.
    if any(not row.lane and not row.description.startswith(COMBINATION_PREFIX) for row in rows):
        ways.append("experiments were made in your own working tree, as under `try`")
    if agents := sorted({row.agent for row in repo.ledger.agents(run)} - set(_CONFINED_AGENTS)):
        names = ("--agent-command" if name == "command" else name for name in agents)
        ways.append(f"nothing keeps {some(names)} from reading outside its clone")
    return ways
