"""Checkouts for one command that belongs to no run."""

import contextlib
from collections.abc import Callable, Iterator

from upnotch.config import Config
from upnotch.job import Facts
from upnotch.repo import manifest
from upnotch.rig import Rig, Transcript
from upnotch.runs.repository import Repository


@contextlib.contextmanager
def rig(repo: Repository, config: Config, command: str, announce: Callable[[str], None] | None = None) -> Iterator[Rig]:
    """The caller holds the lock. The transcript stays."""
    folder, log = repo.state / command, repo.state / f"{command}.log"
    manifest.remove_folder(folder)
    try:
        yield Rig(folder, repo.git, config, Facts(), Transcript(log, announce or repo.announce))
    finally:
        manifest.remove_folder(folder)
