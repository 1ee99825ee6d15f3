"""Temporary checkouts, for the commands that execute the project's code but record no experiment.

`compare`, `doctor`, `profile` and `export` use them, and so leave alone both the user's working tree and the checkouts
in which experiments are judged.
"""

import contextlib
from collections.abc import Iterator

from upnotch.core.config import ORACLE_FILE, RUNNER_FILE, Config
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import open_sides
from upnotch.repo import manifest, trees
from upnotch.repo.revision import Revision
from upnotch.runs.repository import Repository
from upnotch.setup import drafts


def revision(repo: Repository, commit: str, config: Config) -> Revision:
    """Return `commit` as a `Revision`, which pairs a commit with the tree of files that is checked out for it.

    That tree also has the files that `upnotch init` has written and `commit` lacks, as `upnotch baseline` would commit
    them. They are benchmark files, and the source and harness of each compute kernel from `init --kernel`.
    """
    written_by_init = [*drafts.present(repo.root), *drafts.kernels(repo.git, config)]
    written_by_init += [name for name in (RUNNER_FILE, ORACLE_FILE) if (repo.root / name).is_file()]
    uncommitted = [name for name in written_by_init if name not in repo.git.files(commit)]
    return Revision(commit, trees.with_files(repo.git, commit, uncommitted))


@contextlib.contextmanager
def sides(repo: Repository, config: Config, command: str) -> Iterator[Sides]:
    """Yield the checkouts for the baseline, the parent and the candidate, and remove them afterwards.

    `command` names their folder and their log file. The log stays. The caller has to be inside `repo.locked`, since two
    upnotch processes would otherwise share the folder.
    """
    folder = repo.state / command
    # A command that was killed may have left the folder behind.
    manifest.remove_folder(folder)
    try:
        transcript = Transcript(repo.state / f"{command}.log", repo.announce)
        yield open_sides(folder, repo.git, config, transcript)
    finally:
        manifest.remove_folder(folder)
