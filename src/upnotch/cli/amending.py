"""`amend` and `drop`, which change the course of a run. Both prove keeps again, and say what has become of each."""

import os
from argparse import Namespace
from collections.abc import Callable

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.core.text import quote
from upnotch.loop.cluster import node
from upnotch.loop.workspace import Workspace
from upnotch.report import summary
from upnotch.runs import branch, trajectory
from upnotch.runs.amending import amend as amending
from upnotch.runs.amending import drop as dropping
from upnotch.runs.amending.record import Changed
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.runs.session import RunSession

_MESSAGE_LINES = 8


def amend(args: Namespace) -> Output:
    def on_new_baseline(session: RunSession) -> Changed:
        reverted = dropping.drop_reverted(session)
        changed = amending.amend(session, args.onto)
        # The nodes of a cluster have repositories that are named after the run's old folder.
        node.clean(session.run.folder)
        return changed._replace(warnings=[*reverted, *changed.warnings])

    return _change(args, "amend", on_new_baseline)


def drop(args: Namespace) -> Output:
    return _change(args, "drop", lambda session: dropping.drop(session, args.iterations))


def _change(args: Namespace, command: str, change: Callable[[RunSession], Changed]) -> Output:
    # Only an agent under `run` has this variable.
    if "UPNOTCH_NOTES" in os.environ:
        raise UsageError(f"Only the user can {command}. Write what you would change in your notes.")
    repo = Repository(args.folder, progress)
    with repo.locked(command):
        notices = branch.recover(repo)
        session = RunSession(repo, repo.run(args.tag, args.target))
        repo.announce("starting", tag=session.run.tag)
        notices += Workspace.save_all_unfinished(session)
        changed = change(session)
    run, warnings = changed.run, [*notices, *changed.warnings]
    rows = summary.experiments(repo, run)
    data = {
        "run": repo.describe(run),
        "keeps": [summary.describe(run, row) for row in changed.rows],
        "total_score": summary.total_score(rows),
        "old_branch": changed.old_branch,
        "warnings": warnings,
    }
    return Output(data, "\n".join([*_lines(repo, changed), *(f"warning: {warning}" for warning in warnings)]))


def _lines(repo: Repository, changed: Changed) -> list[str]:
    run = changed.run
    measure = config_of(repo, run).measure
    lines = [f"{run.branch} goes on from {run.measure_commit[:7]}, with the baseline {run.baseline_commit[:7]}."]
    for row in changed.rows:
        name = f"Keep {row.iteration} ({row.description})"
        if row.status == "KEEP":
            unclear = ", which is no clear gain" if row.reason == "carried_over" else ""
            lines.append(f"{name} stays: {trajectory.change_of(measure, row)}{unclear}.")
        elif row.reason == "dropped":
            lines.append(f"{name} is dropped.")
        else:
            message = summary.message_of(repo, row)
            lines.append(f"{name} is left out, as {row.status} {row.reason}:{quote(message, _MESSAGE_LINES)}")
    if repo.ledger.keeps(run):
        lines.append(f"The keeps now come to {trajectory.total(measure, repo.ledger.rows(run))}.")
    return [*lines, f"The branch as it was is at {changed.old_branch}."]
