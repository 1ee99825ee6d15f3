"""The commands that end in a verdict: `try` and `eval`, which are experiments of a run, and `compare`, which is not.

A candidate is the change to judge, and its parent is the commit that it has to beat. In a run that is the latest kept
change, `measure_commit`. A guard limits how much worse a benchmark or a further number may get.
"""

import dataclasses
from argparse import Namespace
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from upnotch.cli.console import Output, progress
from upnotch.core.errors import EXIT_CODE, UsageError
from upnotch.report import terminal
from upnotch.runs import candidate as candidates
from upnotch.runs import life, promotion, proposals
from upnotch.runs.amending.drop import drop_reverted
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession, on_run_branch


def try_edits(args: Namespace) -> Output:
    """Commit the edits in the working tree, judge them, and roll them back unless they are kept."""
    if args.text is None and args.desc is None:
        raise UsageError('Say what the change is: `upnotch try "what you changed"`.')
    description = args.text or args.desc or ""
    return _run_experiment(args, "try", lambda session: candidates.of_edits(session, description))


def evaluate(args: Namespace) -> Output:
    """Judge the commit at HEAD, and leave the branch where it is."""
    return _run_experiment(args, "eval", lambda session: candidates.of_head(session, args.desc, args.again))


def compare(args: Namespace) -> Output:
    """Judge one revision against another. A DISCARD exits with 0, unless a guard trips under --fail-on-regression."""
    # These are imported here, since `try` and `eval` prove no baseline and write no Markdown.
    from upnotch.report import markdown
    from upnotch.runs import compare as revisions

    verdict = revisions.compare(Repository(args.folder, progress), args.old, args.new, args.target)
    fails_on_guard = args.fail_on_regression and verdict.reason == "guard_regression"
    code = 0 if verdict.status == "DISCARD" and not fails_on_guard else EXIT_CODE[verdict.status]
    data = msgspec.to_builtins(verdict)
    if args.markdown:
        text = markdown.comparison(verdict, args.old, args.new)
        return Output(data | {"markdown": text}, text, code)
    return Output(data, terminal.verdict(verdict), code)


def _run_experiment(args: Namespace, command: str, make_candidate: Callable[[RunSession], Candidate]) -> Output:
    """Judge a candidate in the run whose branch is checked out, and word the verdict."""
    repo = Repository(args.folder, progress)
    with on_run_branch(repo, command, args.target) as (session, notices):
        if command == "try":
            notices += drop_reverted(session)
        proposal = proposals.make(repo.root, why=args.why, safe=args.safe)
        candidate = dataclasses.replace(make_candidate(session), proposal=proposal)
        # This stores the candidate under a git ref, so that no rollback can lose it.
        experiment = Experiment.save(session, candidate)
        life.forget_night(repo, session.run)
        # This judges the candidate, stores the verdict, and moves the branch if the verdict calls for that.
        verdict = promotion.judge_and_conclude(experiment)
        # The proposed tests are stored now. Those of a change that may yet be repaired stay for its next try.
        if verdict.status in ("KEEP", "DISCARD"):
            proposals.clear_tests(repo.root)
    verdict = replace(verdict.with_warnings(notices), stop_requested=repo.stop_requested)
    lines = [terminal.verdict(verdict)]
    if verdict.status not in ("KEEP", "ABORTED"):
        lines += _whereabouts(session, candidate, experiment)
    if verdict.stop_requested:
        lines.append("A stop is requested: start no further experiment.")
    data = msgspec.to_builtins(verdict) | {"run": repo.describe(session.run)}
    return Output(data, "\n".join(lines), EXIT_CODE[verdict.status])


def _whereabouts(session: RunSession, candidate: Candidate, experiment: Experiment) -> list[str]:
    """Say where a change that was not kept has gone, or how to be rid of it. An empty change gets no line."""
    git = session.repo.git
    # `try` commits on the branch and rolls it back, and `eval` leaves it alone. A change is empty if its files,
    # `candidate.tree`, are those of the commit that it started from.
    if candidate.moves_branch:
        if candidate.tree == git.tree(candidate.head):
            return []
        # `row.move` records a move of the branch that is still to be made, for the next command to finish.
        state = "The rollback is not finished" if experiment.row.move else "Rolled back"
        return [f"{state}. `upnotch show {experiment.iteration}` has the change, kept at {experiment.ref}."]
    parent = session.run.measure_commit
    if candidate.tree == git.tree(parent):
        return []
    return [f"The branch has not moved. `git reset --keep {parent[:7]}` goes back."]
