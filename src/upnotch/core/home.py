"""Where upnotch keeps its state, outside every repository."""

import os
import sys
import zlib
from pathlib import Path

# Ends the name of a file that upnotch is still writing. A kill may leave one behind.
DRAFT_SUFFIX = ".upnotch-new"
_FREE_BYTES, _FREE_SHARE = 200 * 2**20, 0.1


def home() -> Path:
    # Not platformdirs: importing it takes a quarter of the time that `status` may take.
    if chosen := os.environ.get("UPNOTCH_HOME"):
        return Path(chosen).expanduser().resolve()
    default = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    return Path(os.environ.get("XDG_STATE_HOME") or default).expanduser().resolve() / "upnotch"


def measure_lock() -> Path:
    return home() / "measure.lock"


def state_folder(repository: Path) -> Path:
    path = os.fsencode(repository)
    name = "".join(c if c.isascii() and c.isalnum() else "_" for c in repository.name[:16])
    return home() / f"{name}-{zlib.crc32(path):08x}{zlib.crc32(path[::-1]):08x}"


def make_private(folder: Path) -> None:
    """Make a folder of state that only its user can enter. Logs and carried files may hold what others must not see."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def fullness(folder: Path) -> str | None:
    """Says so if its disk is all but full. Every candidate would then seem to fail."""
    disk = os.statvfs(folder)
    free, total = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
    is_full = free < min(_FREE_BYTES, total * _FREE_SHARE)
    return f"the disk that holds {folder} is full, with {free / 2**20:.0f} MB left" if is_full else None


def replace_file(path: Path, content: bytes) -> None:
    """Write all or nothing. A link in the file's place is replaced, never followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        file.write(content)
    draft.replace(path)
