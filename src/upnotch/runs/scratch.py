"""Checkouts for one command that belongs to no run."""

import contextlib
from collections.abc import Callable, Iterator

from upnotch.config import Config
from upnotch.job import Facts, Revision
from upnotch.project import drafts
from upnotch.repo import manifest, trees
from upnotch.rig import Rig, Transcript
from upnotch.runs.repository import Repository


def revision(repo: Repository, commit: str, config: Config) -> Revision:
    """With the benchmarks and kernels that `init` has written, as `baseline` would commit them."""
    written = [*drafts.present(repo.root), *drafts.kernels(repo.git, config)]
    loose = [name for name in written if name not in repo.git.files(commit)]
    return Revision(commit, trees.with_files(repo.git, commit, loose))


@contextlib.contextmanager
def rig(repo: Repository, config: Config, command: str, announce: Callable[[str], None] | None = None) -> Iterator[Rig]:
    """The caller holds the lock. The transcript stays."""
    folder, log = repo.state / command, repo.state / f"{command}.log"
    manifest.remove_folder(folder)
    try:
        yield Rig(folder, repo.git, config, Facts(), Transcript(log, announce or repo.announce))
    finally:
        manifest.remove_folder(folder)
