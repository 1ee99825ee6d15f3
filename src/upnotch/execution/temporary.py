"""The temporary folders of project code. They are short, as the path of a Unix socket may have only 104 bytes.

Each checkout gets a folder of its own as TMPDIR. Tests and servers make sockets there, so it cannot lie beside the
checkout, whose path may be long.
"""

import os
import zlib
from pathlib import Path

from upnotch.core.errors import UsageError

# A longer TMPDIR would leave too little of a socket's path to the project.
_LONGEST_TMPDIR = 20


def short_folders() -> Path:
    """Return the folder that holds this user's temporary folders for project code."""
    usual = os.environ.get("TMPDIR", "")
    is_short = usual.startswith("/") and len(usual) <= _LONGEST_TMPDIR and os.path.isdir(usual)
    return Path(usual if is_short else "/tmp").resolve() / f"upnotch-{os.getuid()}"


def folder_for(checkout: Path) -> Path:
    """Return the temporary folder of the programs that work in this checkout."""
    # A checksum stands in for the long path of the folder that holds the checkout.
    return short_folders() / f"{zlib.crc32(os.fsencode(checkout.parent)):08x}{checkout.name}"


def make_short_folders() -> None:
    """Make the folder `short_folders()`. Refuse it if it is another user's, who could read what goes there."""
    folder = short_folders()
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise UsageError(f"{folder} belongs to someone else. Have it removed, or point TMPDIR at a folder of your own.")
