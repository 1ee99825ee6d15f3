"""Ends an experiment: records its verdict, and keeps the candidate or rolls it back by moving the run's branch.

The measure commit is the last that was kept, and a candidate's parent is the commit that it was judged against.
`candidate.staged` is set only by `upnotch try`, the one command whose verdict also changes the user's working files.
`candidate.moves_branch` is false only for `upnotch eval`, which judges HEAD and leaves the branch alone.
`candidate.is_committed` means that someone has committed the change on the branch by hand.

The ledger is the database of all runs, and an attempt is its row for one judging. The reason "stop_forced" means that
the user has stopped upnotch before the verdict.

This is the only writer of verdicts. The order is what makes a kill harmless. The commits are made first. Then one
transaction stores the verdict together with the planned move. The branch moves last, and if it has not, the next
command finishes the move from the ledger.
"""

import contextlib
import json
from collections.abc import Iterator

import msgspec

from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.home import replace_file
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Evidence
from upnotch.ledger.records import Attempt, Conclusion
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.runs import branch, holdout_scores, lessons, outputs, proposals, publishing
from upnotch.runs.experiment import Experiment
from upnotch.runs.ideas.record import Record
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict

_HAND_MADE_WARNING = (
    "This was committed on the branch by hand. It stays in the history, and a further commit reverts it. "
    "To build on it whatever it measures, start a new run from it with `upnotch baseline`."
)


class StaleKeepError(Exception):
    """A caller has asked to keep a candidate that was not judged against the current measure commit."""


def is_stale(experiment: Experiment) -> bool:
    """Whether the experiment's parent is not the measure commit, as when another candidate has been kept meanwhile."""
    return experiment.parent.commit != experiment.session.run.measure_commit


def judge_and_conclude(experiment: Experiment) -> Verdict:
    """Judge a saved candidate on this machine, and act on the verdict. Ctrl+C before the verdict aborts it."""
    try:
        with abandoned_on_error(experiment):
            evidence = experiment.judge()
    except KeyboardInterrupt:
        return abort(experiment)
    verdict = evidence.verdict
    try:
        with uninterrupted():
            verdict = _record_and_move(experiment, evidence)
        _check_out_next_parent(experiment, verdict)
    except KeyboardInterrupt:
        # The stop has come too late for this verdict. The agent sees the request before its next experiment.
        experiment.session.repo.request_stop()
    return verdict


def conclude(experiment: Experiment, evidence: Evidence) -> Verdict:
    """Record the verdict and move the branch. Return the verdict with its time and all its warnings."""
    with uninterrupted():
        verdict = _record_and_move(experiment, evidence)
    _check_out_next_parent(experiment, verdict)
    return verdict


def abort(experiment: Experiment) -> Verdict:
    """Roll back an experiment that the user has stopped, and return the verdict that says so."""
    message = f"Stopped before a verdict. The candidate is kept at {experiment.ref}."
    notices = abandon(experiment, "stop_forced", roll_back=True)
    return Verdict.of_error(ReasonError("stop_forced", message)).with_warnings(notices)


def abandon(experiment: Experiment, reason: str, roll_back: bool = False) -> list[str]:
    """End the attempt with no verdict and no row in the results, and return notices."""
    ledger = experiment.session.repo.ledger
    with uninterrupted():
        head = _current_head(experiment)
        destination = _rollback_commit(experiment, head, "stop_forced") if roll_back else None
        move = _plan_move(experiment, head, destination)
        with ledger.writing():
            ledger.abort(experiment.attempt, reason, move)
        return _move_and_publish(experiment, move)


@contextlib.contextmanager
def abandoned_on_error(experiment: Experiment) -> Iterator[None]:
    """Abandon the attempt if the block raises an error, and let the error pass."""
    try:
        yield
    except Exception as error:
        abandon(experiment, error.reason if isinstance(error, ReasonError) else "internal_error")
        raise


def _record_and_move(experiment: Experiment, evidence: Evidence) -> Verdict:
    """Do all of `conclude` that no signal may interrupt."""
    is_keep = evidence.verdict.status == "KEEP"
    if is_keep and is_stale(experiment):
        raise StaleKeepError(f"{experiment.ref} was judged against {experiment.parent.commit}, not the measure commit.")
    verdict = evidence.verdict.with_warnings(experiment.warnings())
    # The message of a "repeat_experiment" names the earlier one already.
    if not is_keep and verdict.reason != "repeat_experiment":
        session = experiment.session
        remark = Record(session, session.repo.ledger.rows(session.run)).tried_before(experiment.attempt)
        verdict = verdict.with_warnings([remark] if remark else [])
    if experiment.candidate.is_committed and not is_keep:
        verdict = verdict.with_warnings([_HAND_MADE_WARNING])
    verdict = msgspec.structs.replace(verdict, seconds=round(experiment.seconds, 2))
    headline = f"== {verdict.status} {verdict.reason}: {verdict.message}"
    experiment.transcript.write("\n".join([headline, *verdict.warnings]))

    head = _current_head(experiment)
    kept_commit = _keep(experiment, head, verdict) if is_keep else None
    move = _plan_move(experiment, head, kept_commit or _rollback_commit(experiment, head, verdict.reason))
    _store(experiment, msgspec.structs.replace(evidence, verdict=verdict), kept_commit, move)
    notices = _move_and_publish(experiment, move)
    if is_keep:
        # After every few keeps, this sums them up in the lessons file, which the agents of later runs read.
        lessons.add(experiment.session, at_the_end=False)
    return verdict.with_warnings(notices)


def _store(experiment: Experiment, evidence: Evidence, kept_commit: str | None, move: str | None) -> None:
    """Write the pairs to their file, and then the verdict, the move and the new measure commit in one transaction.

    A pair is one measurement of the parent and the candidate.
    """
    session = experiment.session
    ledger = session.repo.ledger
    store_files(session, experiment.attempt, evidence)
    proposals.store(session.repo, session.run, experiment.iteration, experiment.candidate.proposal)
    if evidence.holdout:
        holdout_scores.add(session.repo, session.run, evidence.holdout)
    conclusion = conclusion_of(evidence, experiment.machine, kept_commit)._replace(move=move)
    with ledger.writing():
        ledger.conclude(experiment.attempt, conclusion)
        if kept_commit:
            ledger.set_measure_commit(session.run, kept_commit)
            session.run = session.run._replace(measure_commit=kept_commit)


def store_files(session: RunSession, attempt: Attempt, evidence: Evidence) -> None:
    """Write an attempt's pairs and its output beside its log."""
    replace_file(session.repo.pairs_path(session.run, attempt), msgspec.json.encode(evidence.pairs))
    outputs.store(session.repo, session.run, attempt, evidence.output)


def conclusion_of(evidence: Evidence, machine: str, kept_commit: str | None) -> Conclusion:
    verdict = evidence.verdict
    return Conclusion(
        machine=machine,
        status=verdict.status,
        reason=verdict.reason,
        score=verdict.score,
        metric=evidence.metric,
        delta=evidence.delta,
        metrics=json.dumps({row.name: row.candidate for row in verdict.metrics}),
        kept_commit=kept_commit,
        verdict=msgspec.json.encode(verdict).decode(),
    )


def keep_message(subject: str, verdict: Verdict) -> str:
    return f"{subject} ({verdict.scored()})\n\n{verdict.reason}: {verdict.message}"


def _move_and_publish(experiment: Experiment, move: str | None) -> list[str]:
    """Carry out the stored move, write the results file and the log, and return notices."""
    repo, run = experiment.session.repo, experiment.session.run
    notices = []
    try:
        notices += branch.finish(repo, run, experiment.attempt._replace(move=move))
        publishing.publish(repo, run, experiment.log, experiment.session.config.log)
    except UsageError as error:
        # The verdict is in the ledger and stands, so `try` only adds a notice. But `upnotch run` cannot start its next
        # experiment from a branch that has not moved, and so gets the error.
        if not experiment.candidate.staged:
            raise
        notices.append(
            f"The next command will finish updating the branch and your files. {error.message.splitlines()[0]}"
        )
    return notices + repo.notices.take()


def _check_out_next_parent(experiment: Experiment, verdict: Verdict) -> None:
    """After a keep on this machine, build it in the parent's checkout. A failure is left to the next verdict."""
    if verdict.status == "KEEP" and experiment.sides:
        kept = Revision(experiment.session.run.measure_commit, experiment.revision.tree)
        # `holding` checks out and builds as it is entered, and nothing more is wanted here.
        with contextlib.suppress(ReasonError), holding(experiment.sides.parent, kept):
            pass


def _current_head(experiment: Experiment) -> str:
    """Return the commit that the branch is to move from.

    That is the commit that the candidate was made on. The exception is where the rollbacks of other agents' changes
    have since moved the branch without changing its files: then it is the branch's tip.
    """
    git, candidate = experiment.session.git, experiment.candidate
    if not candidate.moves_branch or candidate.staged:
        return candidate.head
    tip = git.resolve(f"refs/heads/{experiment.session.run.branch}") or candidate.head
    if tip == candidate.head or git.tree(tip) != git.tree(candidate.head):
        return candidate.head
    return tip if git.is_ancestor(experiment.parent.commit, tip) else candidate.head


def _keep(experiment: Experiment, head: str, verdict: Verdict) -> str:
    """Return the commit that becomes the measure commit."""
    git = experiment.session.git
    kept_commit = _commit_for_branch(experiment, head, keep_message(experiment.subject, verdict))
    # The experiment's ref names the commit that was saved before judging. It is moved to the kept commit only if that
    # loses nothing: no ignored edit to a test, and no staged work, which is the saved commit's second parent.
    has_staged_work = git.resolve(f"{experiment.revision.commit}^2")
    if not has_staged_work and git.tree(kept_commit) == experiment.candidate.tree:
        git("update-ref", experiment.ref, kept_commit)
    return kept_commit


def _rollback_commit(experiment: Experiment, head: str, reason: str) -> str | None:
    """Return where the branch goes when the candidate is not kept, or None where it stays.

    No commit is ever taken off the branch. A change that was committed by hand is undone by a revert.
    """
    session, candidate = experiment.session, experiment.candidate
    git = session.git
    if not candidate.moves_branch or is_stale(experiment):
        return None
    message = f'Revert "{experiment.subject}"\n\n{reason}'
    if candidate.is_committed:
        if reason == "stop_forced":
            return None
        return git.commit(_with_users_changes(experiment, head, git.tree(experiment.parent.commit)), message, head)
    # A loser has not been put on the branch yet, so for a reset the branch stays at `head`.
    if session.config.rollback == "reset":
        return head
    # The user wants the loser in the branch's history, followed by its revert.
    loser = _commit_for_branch(experiment, head, experiment.subject)
    return head if loser == head else git.commit(git.tree(head), message, loser)


def _commit_for_branch(experiment: Experiment, head: str, message: str) -> str:
    """Return the candidate as it goes on the branch, which is without its edits to frozen files such as tests."""
    git = experiment.session.git
    if not experiment.candidate.moves_branch:
        return head
    tree = _with_users_changes(experiment, head, experiment.revision.tree)
    return head if tree == git.tree(head) else git.commit(tree, message, head)


def _with_users_changes(experiment: Experiment, head: str, tree: str) -> str:
    """Return the tree, with every path that no experiment may change as `head` has it."""
    git, policy = experiment.session.git, experiment.session.policy
    return trees.without_changes(git, git.tree(head), tree, lambda path: policy.is_out_of_bounds(path, head))


def _plan_move(experiment: Experiment, head: str, destination: str | None) -> str | None:
    """Return the move of the branch as the ledger stores it, or None where the branch stays."""
    session, candidate = experiment.session, experiment.candidate
    if not destination or not candidate.moves_branch:
        return None
    if not candidate.staged:
        return branch.Move(head, destination).to_json()
    # These are the frozen files, such as tests, that have become hard links since the run began. The move writes them
    # afresh, which undoes the links.
    new_links = set(session.policy.hard_links(candidate.folder)) - set(session.facts.hard_links)
    if session.git.tree(destination) != candidate.tree:
        # The move is about to take edits out of the user's files. This notice is shown only if the command is killed
        # before it prints its own output, and then by the next command.
        session.repo.notices.post_taken(
            f"The edits of `try` ({candidate.description}) are kept at {experiment.ref}. "
            f"`git cherry-pick -n -m 1 {experiment.ref}` brings them back."
        )
    move = branch.Move(head, destination, files=candidate.tree, index=candidate.staged, unlink=sorted(new_links))
    return move.to_json()
