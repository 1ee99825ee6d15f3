"""Gathers what the referee has to know of a run's past."""

import math
from collections import defaultdict

from upnotch import languages
from upnotch.judge.job import Job
from upnotch.languages import size
from upnotch.ledger.records import Attempt
from upnotch.repo.revision import Revision
from upnotch.runs import noise_history
from upnotch.runs.session import RunSession


def make(session: RunSession, base: Revision, candidate: Revision, machine: str) -> Job:
    """The job for a candidate that has passed the policy."""
    config, survey = session.config, session.facts.survey
    # A lone number has gained with every keep but a tie, so its losses cannot add up.
    can_drift = len(survey.values) > 1 or survey.metrics or config.decide.tie_pct
    keeps = session.repo.ledger.keeps(session.run) if can_drift else []
    drift: defaultdict[str, float] = defaultdict(lambda: 1.0)
    for verdict in map(session.verdict, keeps):
        for row in (*verdict.benchmarks, *verdict.metrics):
            # The score of a number that is not positive is no ratio.
            if row.base > 0 and row.candidate > 0:
                drift[row.name] *= row.score
    baseline = session.revision(session.run.baseline_commit)
    tie_pct, earlier = _tie_pct(session, base, candidate, keeps), noise_history.unchanged_values(session, machine)
    return Job(config, session.facts, baseline, base, candidate, tie_pct, dict(drift), earlier, is_in_policy=True)


def _tie_pct(session: RunSession, base: Revision, candidate: Revision, keeps: list[Attempt]) -> float | None:
    """What earlier ties have left of the allowance, for a candidate with less code."""
    allowed = session.config.decide.tie_pct
    if not allowed or not size.is_simpler(session.git, base.tree, candidate.tree):
        return None
    spent = max(1.0, math.prod(keep.score for keep in keeps if keep.reason == "simpler"))
    if languages.higher_is_better(session.config.measure):
        return (1 - (1 - allowed / 100) * spent) * 100
    return ((1 + allowed / 100) / spent - 1) * 100
