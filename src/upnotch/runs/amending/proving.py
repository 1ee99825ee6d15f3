"""Proves a run's keeps again, one after the other, on a new start. Nothing here changes the ledger or the branch.

A keep has been proved once, so it stays unless it is now refused or worse. Only where an earlier keep was dropped does
it have to show its gain again, since it may have owed that to the dropped one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.errors import UsageError
from upnotch.judge import control
from upnotch.judge.job import Evidence
from upnotch.ledger.records import Attempt
from upnotch.measure.lock import verdict_lock
from upnotch.repo.revision import Revision
from upnotch.runs import experiment, jobs, promotion, reviews
from upnotch.runs.amending import steps
from upnotch.runs.amending.steps import Step
from upnotch.runs.session import RunSession
from upnotch.verdict.findings import NO_GAIN
from upnotch.verdict.result import Verdict, headline


class Retrial(NamedTuple):
    """A new attempt at an experiment that was a keep."""

    earlier: Attempt
    # The attempt's number in its experiment.
    number: int
    parent: str
    revision: Revision
    evidence: Evidence
    machine: str

    @property
    def stays(self) -> bool:
        return self.evidence.verdict.status == "KEEP"


class Proved(NamedTuple):
    retrials: list[Retrial]
    # These are the last commit of the new branch so far, and its last keep or else its baseline.
    head: str
    measure_commit: str


def prove(
    session: RunSession,
    keeps: Sequence[Step],
    start: Proved,
    before: Sequence[Verdict],
    advice: Callable[[Step], str],
    must_gain: bool,
) -> Proved:
    """Lay each keep onto `start.head` and judge it. `before` has the verdicts of the keeps that `start` has already."""
    git = session.git
    retrials, head, measure_commit = list(start.retrials), start.head, start.measure_commit
    for step in keeps:
        assert step.keep
        subject = experiment.subject_of(step.keep.iteration, step.keep.description)
        tree = steps.applied(git, step, head, advice)
        candidate = session.revision(git.commit(tree, subject, head))
        kept = [*before, *(retrial.evidence.verdict for retrial in retrials if retrial.stays)]
        retrial = _judge(session, step.keep, session.revision(measure_commit), candidate, kept)
        verdict = _outcome(session, step.keep, retrial.evidence.verdict, must_gain)
        if verdict.status == "CRASH":
            raise UsageError(
                f"{steps.name_of(git, step)} cannot be measured any more. Nothing was changed. {advice(step)}\n"
                f"{verdict.message}"
            )
        if verdict.status == "KEEP":
            head = measure_commit = git.commit(tree, promotion.keep_message(subject, verdict), head)
            candidate = Revision(head, candidate.tree)
        retrials.append(retrial._replace(revision=candidate, evidence=replace(retrial.evidence, verdict=verdict)))
    return Proved(retrials, head, measure_commit)


def _judge(
    session: RunSession, keep: Attempt, parent: Revision, candidate: Revision, kept: Sequence[Verdict]
) -> Retrial:
    repo = session.repo
    number = experiment.free_attempt_number(session, keep.iteration)
    repo.announce(f"proving keep {keep.iteration} again", iteration=keep.iteration, description=keep.description)
    sides = session.sides(repo.log_path(session.run, keep._replace(attempt=number)))
    machine = sides.context.machine
    if candidate.tree == parent.tree:
        evidence = Evidence(Verdict("DISCARD", "repeat_experiment", 1.0, "The code has this change already."))
    else:
        sides.verify()
        job = jobs.make(session, parent, candidate, machine, kept)
        # The ledger still has the dropped keeps and the later ones. Their hold-out figures are no bar for this keep.
        earlier = [scores for scores in job.holdout if session.git.is_ancestor(scores.commit, parent.commit)]
        with verdict_lock(repo.state, sides.context.transcript, is_verdict=True):
            # No agent is here to repair a keep for the linters, and `export` says what they find.
            evidence = control.judge(replace(job, holdout=earlier, faces_linters=False), sides, thorough=True)
    return Retrial(keep, number, parent.commit, candidate, evidence, machine)


def _outcome(session: RunSession, keep: Attempt, verdict: Verdict, must_gain: bool) -> Verdict:
    """Return the new verdict on a keep, with the outcome of its first review. Noise alone takes no keep away."""
    earlier = session.verdict(keep)
    verdict = replace(
        verdict, checks=[*verdict.checks, *(each for each in earlier.checks if each.name == reviews.CHECK)]
    )
    if verdict.reason not in (*NO_GAIN, "not_measured"):
        return verdict
    # An exact score has no interval.
    best = verdict.score if verdict.interval[0] is None else verdict.interval[0]
    has_gone = best >= 1 or best > (1 + earlier.score) / 2
    if best > 1 or (must_gain and has_gone):
        return verdict
    message = f"{headline(verdict)}: it was proved earlier and passes every check, but shows no clear gain this time"
    return replace(verdict, status="KEEP", reason="carried_over", message=message)
