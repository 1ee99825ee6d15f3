"""Tries a step's own edit without the changes beneath it, so that a good idea does not share the fate of a bad start.

A step of a detour is an earlier experiment, its start, together with a new edit. A row is an experiment's record in the
ledger. Its score is its cost divided by that of its `base_commit`, so lower is better.
"""

from collections.abc import Sequence

from upnotch import languages
from upnotch.ledger.records import Attempt
from upnotch.loop.detours import starts
from upnotch.repo import merge
from upnotch.runs import detour_steps
from upnotch.runs.candidate import Candidate
from upnotch.runs.session import RunSession
from upnotch.verdict.tally import DEFAULT_MIN_EFFECT_PCT

# Only a change that would otherwise be kept is checked for these. So the start may have had the fault all along.
_LATE_REFUSALS = ("output_mismatch", "overfit_to_benchmark")


def candidate(session: RunSession, rows: Sequence[Attempt], row: Attempt) -> Candidate | None:
    """Return this experiment without a start beneath it, if it is a step that may do better so.

    The rows include the baseline.
    """
    step = detour_steps.step_of(row)
    if not step:
        return None
    for start, ideas in _layers(session, rows, row):
        tree = _without_start(session, start, row) if _is_worth_trying(session, start, row) else None
        if not tree:
            continue
        idea = f"take back what the keep may not need: {start.description}" if row.kept_commit else ideas
        description = detour_steps.Step(step.number, row.iteration, idea, is_alone=True).description
        # A candidate names the folder that it was made in. This one was made in none, so it names upnotch's own
        # checkout of the measure commit, whose folder is called "a".
        return Candidate(description, row.kept_commit or row.base_commit, tree, session.checkouts / "a", lane=row.lane)
    return None


def _layers(session: RunSession, rows: Sequence[Attempt], row: Attempt) -> list[tuple[starts.Start, str]]:
    """Return each start beneath the step, the lowest first, with a description of the edits on top of it."""
    # The starts are taken as they were before this step, which may itself be a keep.
    earlier = [other for other in rows if other.id < row.id]
    layers: list[tuple[starts.Start, str]] = []
    ideas: list[str] = []
    step = detour_steps.step_of(row)
    while step and step.beneath and (start := starts.start_at(session, earlier, step.start)):
        ideas.insert(0, step.idea)
        if start.is_keep:
            return [(start._replace(old=row.base_commit), "; ".join(ideas)), *layers]
        layers.insert(0, (start, "; ".join(ideas)))
        step = detour_steps.step_of(start.row)
    return layers


def _is_worth_trying(session: RunSession, start: starts.Start, row: Attempt) -> bool:
    if row.kept_commit:
        return start.score > 1
    if row.reason in _LATE_REFUSALS:
        return True
    least_pct = session.config.decide.min_effect_pct
    if least_pct is None:
        is_time = languages.nature_of(session.config, session.facts.survey) == "time"
        least_pct = DEFAULT_MIN_EFFECT_PCT if is_time else 0
    return starts.is_working_loser(row) and row.score < start.score * (1 - least_pct / 100)


def _without_start(session: RunSession, start: starts.Start, row: Attempt) -> str | None:
    """Return the tree of the row's base with only the edits since the start, or None if those touch its lines."""
    git = session.git
    before = start.laid_over(session, row.base_commit)
    if not before:
        return None
    judged = session.policy.judged
    try:
        tree = merge.merge(git, judged(before), row.base_commit, judged(row.candidate_commit))
    except merge.ConflictError:
        return None
    return None if judged(tree) in (judged(row.base_commit), row.tree) else tree
