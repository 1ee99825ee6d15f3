"""`drop`: takes keeps out of a run's branch for good, and proves the later ones again without them."""

from collections.abc import Collection

from upnotch.core.text import some
from upnotch.judge.job import Evidence
from upnotch.ledger.records import Attempt
from upnotch.repo import merge
from upnotch.repo.revision import Revision
from upnotch.runs import branch, experiment
from upnotch.runs.amending import proving, record, steps
from upnotch.runs.amending.proving import Proved, Retrial
from upnotch.runs.amending.record import Changed
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict

_DROPPED = Verdict(
    "DISCARD", "dropped", 0.0, "The user has taken this keep out for good. Do not make the change again."
)


def drop(session: RunSession, iterations: Collection[int]) -> Changed:
    """Drop these keeps, and bring `session.run` up to date. The caller holds the lock."""
    git, run = session.git, session.run
    keeps = session.repo.ledger.keeps(run)
    session.repo.check_are_keeps(run, iterations)
    first = next(place for place, keep in enumerate(keeps) if keep.iteration in iterations)
    start = (keeps[first - 1].kept_commit if first else None) or run.baseline_commit
    old = steps.read(session, after=start)
    rest = old._replace(keeps=[step for step in old.keeps if step.keep and step.keep.iteration not in iterations])

    def advice(step: steps.Step) -> str:
        if not step.keep:
            return "Take that commit off the branch first."
        both = " ".join(map(str, sorted({*iterations, step.keep.iteration})))
        ref = branch.ref_name(run, step.keep.name)
        return f"`upnotch drop {both}` takes it out too. Its change stays at {ref}, to be made anew and tried."

    head = steps.copied(git, rest.users_own, start, advice)
    files = git.tree(old.tip)
    steps.check_fits(session, rest, head, files, advice)
    dropped = [_dropped(session, keep) for keep in keeps if keep.iteration in iterations]
    before = [session.verdict(keep) for keep in keeps[:first]]
    proved = proving.prove(session, rest.keeps, Proved(dropped, head, start), before, advice, must_gain=True)
    tip = steps.copied(git, rest.unjudged, proved.head, advice)
    session.run = run._replace(measure_commit=proved.measure_commit)
    own_files = files if git.branch() == run.branch else ""
    return record.store(session, proved.retrials, branch.Move(old.tip, tip, own_files, own_files))


def _dropped(session: RunSession, keep: Attempt) -> Retrial:
    """Return the attempt that says that a keep is dropped. It has the keep's own change, by which a repeat is known."""
    assert keep.kept_commit
    number = experiment.free_attempt_number(session, keep.iteration)
    revision = Revision(keep.kept_commit, keep.tree)
    return Retrial(keep, number, keep.base_commit, revision, Evidence(_DROPPED), keep.machine)


def drop_reverted(session: RunSession) -> list[str]:
    """Drop the keeps that the user has undone on the branch with `git revert`, and return notices.

    Left alone, the revert would be judged like any change, lose, and be reverted in its turn.
    """
    git, run = session.git, session.run
    tip = git.resolve(f"refs/heads/{run.branch}")
    if not tip or tip == run.measure_commit:
        return []
    messages = git("log", "--no-show-signature", "--format=%B", f"{run.measure_commit}..{tip}")
    reverted = [
        keep.iteration
        for keep in session.repo.ledger.keeps(run)
        # The revert may have been reverted since.
        if f"This reverts commit {keep.kept_commit}" in messages
        and not merge.has_change(git, tip, keep.base_commit, keep.tree)
    ]
    if not reverted:
        return []
    changed = drop(session, reverted)
    lost = [row.iteration for row in changed.rows if row.status != "KEEP" and row.iteration not in reverted]
    also = f" Keep {some(map(str, lost))} did not hold without it." if lost else ""
    return [f"You have reverted keep {some(map(str, reverted))}, so it is dropped for good.{also}", *changed.warnings]
