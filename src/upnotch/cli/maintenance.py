"""`repair`, which restores upnotch's own state after tampering, and `clean`, which frees a run's disk space.

That state lies outside the user's working tree. It has the ledger, which is the database of verdicts, and for each run
the checkouts in which agents edit and code is measured.
"""

from argparse import Namespace

from upnotch.cli.console import Output, progress
from upnotch.judge.build_cache import SEED
from upnotch.loop.cluster import node
from upnotch.loop.workspace import Workspace
from upnotch.repo import manifest
from upnotch.runs import branch, publishing, session
from upnotch.runs.repair import repair_run
from upnotch.runs.repository import Repository


def repair(args: Namespace) -> Output:
    """Repair a run, write its results file afresh, and list what was done."""
    repo = Repository(args.folder, progress)
    with repo.locked("repair"):
        repairs = repair_run(repo, args.tag, args.target)
        publishing.rebuild(repo, repo.run(args.tag, args.target))
        repairs += repo.notices.take()
    return Output({"repaired": repairs}, "\n".join(repairs) or "Nothing needed repair.")


def clean(args: Namespace) -> Output:
    """Delete a run's checkouts, and with `--logs` its logs, once an agent's unfinished edits are saved."""
    repo = Repository(args.folder, progress)
    with repo.locked("clean"):
        # This finishes whatever a killed command has left undone.
        notices = branch.recover(repo)
        run = repo.run(args.tag, args.target)
        checkouts = repo.folder(run) / "checkouts"
        size_before = manifest.size_of(repo.folder(run))
        # A run on a cluster leaves git repositories for the nodes on this machine.
        node.clean(run.folder)
        if checkouts.exists():
            # Edits can be saved only while git still has `measure_commit`, the run's latest kept commit.
            if repo.git.resolve(run.measure_commit):
                notices += Workspace.save_all_unfinished(session.RunSession(repo, run))
            manifest.remove_folder(checkouts)
        if args.logs:
            manifest.remove_folder(repo.folder(run) / "logs")
        freed_bytes = max(0, size_before - manifest.size_of(repo.folder(run)))
        # `SEED` is the folder with the build cache of a baseline commit.
        manifest.remove_folder(repo.state / SEED)
    kept = "branch, refs, ledger and notes" if args.logs else "branch, refs, ledger and logs"
    text = f"Freed {freed_bytes / 1e6:.1f} MB of run {run.tag}. Its {kept} are kept."
    return Output({"run": repo.describe(run), "freed_bytes": freed_bytes}, "\n".join([*notices, text]))
