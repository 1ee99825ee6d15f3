"""`repair`, which restores upnotch's own state after tampering, and `clean`, which frees a run's disk space."""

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
    """Delete a run's checkouts, once any edits that an agent has left in them are saved."""
    repo = Repository(args.folder, progress)
    with repo.locked("clean"):
        notices = branch.recover(repo)
        run = repo.run(args.tag, args.target)
        checkouts = repo.folder(run) / "checkouts"
        freed_bytes = 0
        node.clean(run.folder)
        if checkouts.exists():
            if repo.git.resolve(run.measure_commit):
                notices += Workspace.save_all_unfinished(session.RunSession(repo, run))
            freed_bytes = sum(entry.stat(follow_symlinks=False).st_size for _, entry in manifest.walk(checkouts))
            manifest.remove_folder(checkouts)
        manifest.remove_folder(repo.state / SEED)
    text = f"Freed {freed_bytes / 1e6:.1f} MB of run {run.tag}. Its branch, refs, ledger and logs are kept."
    return Output({"run": repo.describe(run), "freed_bytes": freed_bytes}, "\n".join([*notices, text]))
