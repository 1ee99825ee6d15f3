"""`try`, `eval` and `compare`."""

from argparse import Namespace
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from upnotch.cli.console import Output, progress
from upnotch.core.errors import EXIT_CODE, UsageError
from upnotch.report import markdown, terminal
from upnotch.runs import candidate, promotion
from upnotch.runs import compare as revisions
from upnotch.runs.experiment import Experiment
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession, on_run_branch


def _conduct(args: Namespace, command: str, make: Callable[[RunSession], candidate.Candidate]) -> Output:
    repo = Repository(args.folder, progress)
    with on_run_branch(repo, command, args.target) as (session, notices):
        made = make(session)
        experiment = Experiment.save(session, made)
        verdict = promotion.judge_and_conclude(experiment)
    verdict = replace(verdict.with_warnings(notices), stop_requested=repo.stop_requested)
    lines = [terminal.verdict(verdict)]
    if verdict.status not in ("KEEP", "ABORTED"):
        if made.moves_branch and made.tree != repo.git.tree(made.head):
            state = "The rollback is not finished" if experiment.row.move else "Rolled back"
            lines.append(f"{state}. `upnotch show {experiment.iteration}` has the change, kept at {experiment.ref}.")
        elif not made.moves_branch and made.tree != repo.git.tree(session.run.measure_commit):
            lines.append(f"The branch has not moved. `git reset --keep {session.run.measure_commit[:7]}` goes back.")
    if verdict.stop_requested:
        lines.append("A stop is requested: start no further experiment.")
    data = msgspec.to_builtins(verdict) | {"run": repo.describe(session.run)}
    return Output(data, "\n".join(lines), EXIT_CODE[verdict.status])


def evaluate(args: Namespace) -> Output:
    return _conduct(args, "eval", lambda session: candidate.of_head(session, args.desc, args.again))


def try_edits(args: Namespace) -> Output:
    if args.text is None and args.desc is None:
        raise UsageError('Say what the change is: `upnotch try "what you changed"`.')
    return _conduct(args, "try", lambda session: candidate.of_edits(session, args.text or args.desc or ""))


def compare(args: Namespace) -> Output:
    verdict = revisions.compare(Repository(args.folder, progress), args.old, args.new, args.target)
    tripped = args.fail_on_regression and verdict.reason == "guard_regression"
    code = int(tripped) if verdict.status == "DISCARD" else EXIT_CODE[verdict.status]
    if args.markdown:
        text = markdown.comparison(verdict, args.old, args.new)
        return Output(msgspec.to_builtins(verdict) | {"markdown": text}, text, code)
    return Output(msgspec.to_builtins(verdict), terminal.verdict(verdict), code)
