"""Temporary checkouts, for a command that runs the project's code outside any run."""

import contextlib
from collections.abc import Iterator

from upnotch.core.config import Config
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import open_sides
from upnotch.repo import manifest, trees
from upnotch.repo.revision import Revision
from upnotch.runs.repository import Repository
from upnotch.setup import drafts


def revision(repo: Repository, commit: str, config: Config) -> Revision:
    """Return the commit with the benchmarks and kernels that `init` has written, as `baseline` would commit them."""
    written_by_init = [*drafts.present(repo.root), *drafts.kernels(repo.git, config)]
    uncommitted = [name for name in written_by_init if name not in repo.git.files(commit)]
    return Revision(commit, trees.with_files(repo.git, commit, uncommitted))


@contextlib.contextmanager
def sides(repo: Repository, config: Config, command: str) -> Iterator[Sides]:
    """Yield checkouts that are removed afterwards. Their transcript stays. The caller holds the lock."""
    folder = repo.state / command
    manifest.remove_folder(folder)
    try:
        transcript = Transcript(repo.state / f"{command}.log", repo.announce)
        yield open_sides(folder, repo.git, config, transcript, repo.executor)
    finally:
        manifest.remove_folder(folder)
