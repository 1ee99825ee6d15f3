"""Where upnotch keeps its state, outside every repository, and how it writes files safely."""

import os
import sys
import zlib
from pathlib import Path

# This ends the name of a file that upnotch is still writing. A kill may leave one behind.
DRAFT_SUFFIX = ".upnotch-new"
# This folder at the top of an agent's workspace has its notes and the history of the run. It is never in a candidate.
AGENT_FOLDER = ".upnotch"
# An agent puts a test for the pull request below this folder, at the path that it is to have in the project.
PROPOSED_TESTS = f"{AGENT_FOLDER}/proposed"
# This file in a repository's state has the repository's path, by which the state is found again after a move.
ROOT_FILE = "repository"

_MEGABYTE = 2**20
# A disk counts as full once it has less free space than both of these.
_LEAST_FREE_BYTES = 200 * _MEGABYTE
_LEAST_FREE_SHARE = 0.1
# The name of a repository's state folder starts with this many characters of the repository's own name.
_NAME_LENGTH = 16
_OWNER_ONLY = 0o700


def home() -> Path:
    """Return the folder that holds the state of all repositories."""
    # platformdirs would know the place, but importing it takes a quarter of the time that `status` may take.
    if chosen := os.environ.get("UPNOTCH_HOME"):
        return Path(chosen).expanduser().resolve()
    default = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    return Path(os.environ.get("XDG_STATE_HOME") or default).expanduser().resolve() / "upnotch"


def measure_lock() -> Path:
    """Return the lock file by which the measurements of all repositories take turns."""
    return home() / "measure.lock"


def state_folder(repository: Path) -> Path:
    """Return the folder for one repository's state. Two checksums of its path set it apart from others of its name."""
    path = os.fsencode(repository)
    name = "".join(char if char.isascii() and char.isalnum() else "_" for char in repository.name[:_NAME_LENGTH])
    return home() / f"{name}-{zlib.crc32(path):08x}{zlib.crc32(path[::-1]):08x}"


def make_private(folder: Path) -> None:
    """Make a folder of state that only its user can enter. Logs and copies of untracked files may hold secrets."""
    home().mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
    folder.mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
    folder.chmod(_OWNER_ONLY)


def fullness(folder: Path) -> str | None:
    """Return a message if the folder's disk is all but full, else None. On a full disk, every candidate would fail."""
    disk = os.statvfs(folder)
    free_bytes = disk.f_bavail * disk.f_frsize
    total_bytes = disk.f_blocks * disk.f_frsize
    if free_bytes >= min(_LEAST_FREE_BYTES, total_bytes * _LEAST_FREE_SHARE):
        return None
    return f"the disk that holds {folder} is full, with {free_bytes / _MEGABYTE:.0f} MB left"


def replace_file(path: Path, content: bytes) -> None:
    """Write all or nothing. A link in the file's place is replaced, never followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        file.write(content)
    draft.replace(path)
