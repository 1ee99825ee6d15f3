"""Recognises what the user's own tools have left in a working tree: environments, compiled files and the like.

These files are untracked, and upnotch has to decide for each whether its own checkouts get it.
"""

import os
from pathlib import Path

from upnotch.core.config import Config
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns

# These are built from the user's source, so in a checkout they would hide a candidate's edits to that source.
COMPILED = Patterns(["*.so", "*.pyd", "*.dylib", "*.o"])
# An ELF program, a 64-bit Mach-O one and a universal Mach-O one start with these bytes.
_PROGRAM_MAGICS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_MAGIC_BYTES = 4


def environments(root: Path) -> list[Path]:
    """Return the virtual and conda environments at the top of a repository."""
    return sorted({marker.parent for name in ("pyvenv.cfg", "conda-meta") for marker in root.glob(f"*/{name}")})


def compiled_in_place(git: Git, config: Config) -> list[str]:
    """Return the compiled modules in scope that the user's own build has left in the working tree."""
    with_globs = git.using(GIT_LITERAL_PATHSPECS="0")
    modules = with_globs.paths("ls-files", "--others", "--", "*.so", ":!*/site-packages/*")
    # The scope has the paths that experiments may edit. `in` asks whether its gitignore patterns match.
    scope = Patterns(config.scope)
    return [path for path in modules if path in scope]


def stamp(path: Path) -> tuple[int, int]:
    """Return the file's size and mtime, by which a later edit shows."""
    info = path.lstat()
    return info.st_size, info.st_mtime_ns


def is_program(path: Path) -> bool:
    """Whether the file is a compiled program, as opposed to a script."""
    if not path.is_file() or not os.access(path, os.X_OK | os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(_MAGIC_BYTES) in _PROGRAM_MAGICS
