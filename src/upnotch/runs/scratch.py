"""Checkouts for one command that belongs to no run."""

import contextlib
from collections.abc import Callable, Iterator

from upnotch.core.config import Config
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import open_sides
from upnotch.repo import manifest, trees
from upnotch.repo.revision import Revision
from upnotch.runs.repository import Repository
from upnotch.setup import drafts


def revision(repo: Repository, commit: str, config: Config) -> Revision:
    """With the benchmarks and kernels that `init` has written, as `baseline` would commit them."""
    written = [*drafts.present(repo.root), *drafts.kernels(repo.git, config)]
    loose = [name for name in written if name not in repo.git.files(commit)]
    return Revision(commit, trees.with_files(repo.git, commit, loose))


@contextlib.contextmanager
def sides(
    repo: Repository, config: Config, command: str, announce: Callable[[str], None] | None = None
) -> Iterator[Sides]:
    """The caller holds the lock. The transcript stays."""
    folder, log = repo.state / command, repo.state / f"{command}.log"
    manifest.remove_folder(folder)
    try:
        yield open_sides(folder, repo.git, config, Transcript(log, announce or repo.announce), repo.executor)
    finally:
        manifest.remove_folder(folder)
