"""Makes the referee's job for a candidate, with all that the referee has to know of the run's past.

The referee is the code that judges, and it cannot read the ledger. So the job carries what earlier keeps, the changes
that were accepted, have gained or lost. A score is a candidate's cost divided by its parent's. A tie is a change that
was kept for having less code, though it gained nothing. The parent is the commit to beat, and the policy is the
run's rules on which files may change.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from upnotch import languages
from upnotch.judge.job import Job
from upnotch.languages import size
from upnotch.repo.revision import Revision
from upnotch.runs import holdout_scores, stored_runs
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict


def make(
    session: RunSession, parent: Revision, candidate: Revision, machine: str, keeps: Sequence[Verdict] | None = None
) -> Job:
    """Return the job for a candidate that has passed the policy, to be judged on `machine`.

    `keeps` has the verdicts of the keeps up to the parent, where those are not the ledger's.
    """
    if keeps is None:
        keeps = list(map(session.verdict, session.repo.ledger.keeps(session.run))) if _can_drift(session) else []
    return Job(
        config=session.config,
        facts=session.facts,
        baseline=session.revision(session.run.baseline_commit),
        parent=parent,
        candidate=candidate,
        tie_pct=_tie_pct(session, parent, candidate, keeps),
        drift=_drift(keeps),
        history=stored_runs.history_of(session, parent.commit, machine),
        is_in_policy=True,
        holdout=holdout_scores.load(session.repo, session.run),
        is_formatted_later=True,
        faces_linters=True,
    )


def _can_drift(session: RunSession) -> bool:
    """Whether small losses can add up over the keeps.

    They can where several numbers are measured, or where ties are allowed. Otherwise every keep has improved the one
    number that there is.
    """
    # The survey is the baseline's measurement: `values` has the benchmarks, and `metrics` has further numbers such as
    # peak memory. `tie_pct` is how many percent the ties may lose, and without it there are none.
    survey = session.facts.survey
    return len(survey.values) > 1 or bool(survey.metrics) or bool(session.config.decide.tie_pct)


def _drift(keeps: Sequence[Verdict]) -> dict[str, float]:
    """Return the product of each benchmark's and each metric's scores in these keeps."""
    drift: defaultdict[str, float] = defaultdict(lambda: 1.0)
    for verdict in keeps:
        for row in (*verdict.benchmarks, *verdict.metrics):
            # The score of a number that is not positive is no ratio.
            if row.base > 0 and row.candidate > 0:
                drift[row.name] *= row.score
    return dict(drift)


def _tie_pct(session: RunSession, parent: Revision, candidate: Revision, keeps: Sequence[Verdict]) -> float | None:
    """Return how much worse a candidate with less code may be, in percent, and None for any other candidate.

    The config's allowance is for the whole run, so what earlier ties have lost comes off it. If 2% are allowed and
    they have lost 1.5%, about 0.5% are left.
    """
    allowed_pct = session.config.decide.tie_pct
    if not allowed_pct or not size.is_simpler(session.git, parent.tree, candidate.tree):
        return None
    # A tie is recorded with the reason "simpler". A score above 1 is a loss, whichever way the metric points.
    lost_factor = max(1.0, math.prod(keep.score for keep in keeps if keep.reason == "simpler"))
    if languages.higher_is_better(session.config.measure):
        lowest_ratio = (1 - allowed_pct / 100) * lost_factor
        return (1 - lowest_ratio) * 100
    highest_ratio = (1 + allowed_pct / 100) / lost_factor
    return (highest_ratio - 1) * 100
