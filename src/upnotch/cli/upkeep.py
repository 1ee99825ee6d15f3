"""`repair` and `clean`."""

from argparse import Namespace

from upnotch.cli.console import Output, progress
from upnotch.judge.build import SEED
from upnotch.loop.cluster import node
from upnotch.loop.workspace import Workspace
from upnotch.repo import manifest
from upnotch.runs import branch, publishing, session
from upnotch.runs.repair import repair_run
from upnotch.runs.repository import Repository


def repair(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    with repo.locked("repair"):
        done = repair_run(repo, args.tag, args.target)
        publishing.rebuild(repo, repo.run(args.tag, args.target))
        done += repo.notices.take()
    return Output({"repaired": done}, "\n".join(done) or "Nothing needed repair.")


def clean(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    with repo.locked("clean"):
        notices = branch.recover(repo)
        run = repo.run(args.tag, args.target)
        checkouts = repo.folder(run) / "checkouts"
        freed = 0
        node.clean(run.folder)
        if checkouts.exists():
            if repo.git.resolve(run.measure_commit):
                notices += Workspace.save_all_unfinished(session.RunSession(repo, run))
            freed = sum(entry.stat(follow_symlinks=False).st_size for _, entry in manifest.walk(checkouts))
            manifest.remove_folder(checkouts)
        manifest.remove_folder(repo.state / SEED)
    text = f"Freed {freed / 1e6:.1f} MB of run {run.tag}. Its branch, refs, ledger and logs are kept."
    return Output({"run": repo.describe(run), "freed_bytes": freed}, "\n".join([*notices, text]))
