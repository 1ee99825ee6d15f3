"""Handles large carried data: chooses the files that checkouts share, and copies a sparse file without filling it.

Carried files are untracked files that the config's `carry` names, such as a data set. As a rule each of upnotch's
checkouts gets a copy. A shared file is a hard link to one stored copy instead, which the sandbox mounts read-only.
"""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from upnotch.repo import packages

# A file of this size is shared. So are the smaller files of a top folder, where together they are as large.
_LARGE_BYTES = 16 * 2**20
# Each mount costs every command a little.
_MOST_MOUNTS = 64
# This is the unit of `st_blocks`.
_BLOCK_BYTES = 512
_CHUNK_BYTES = 2**16


def choose(root: Path, paths: Iterable[str]) -> list[str]:
    """Return the `paths` below `root` that are worth sharing. Files in node_modules are shared in another way."""
    stats = {path: (root / path).lstat() for path in paths if not packages.top(path)}
    sizes = {path: info.st_size for path, info in stats.items() if stat.S_ISREG(info.st_mode)}
    large = [path for path, size in sizes.items() if size >= _LARGE_BYTES]
    small = sizes.keys() - large
    bytes_by_folder = Counter[str]()
    for path in small:
        bytes_by_folder[_top_folder(path)] += sizes[path]
    return [*large, *(path for path in small if bytes_by_folder[_top_folder(path)] >= _LARGE_BYTES)]


def _top_folder(path: str) -> str:
    return path.partition("/")[0]


def places(files: Iterable[str]) -> list[str]:
    """Return the paths to mount for these files.

    If the files are too many, their paths are cut short, one level at a time, until few enough folders are left.
    """
    paths = {PurePosixPath(file).parts for file in files}
    depth = max(map(len, paths), default=0)
    while len(paths) > _MOST_MOUNTS and depth > 1:
        depth -= 1
        paths = {parts[:depth] for parts in paths}
    return sorted("/".join(parts) for parts in paths)


def copy(source: Path, destination: Path) -> None:
    """Copy a file or a link with its mode and times. A sparse file keeps its holes."""
    info = source.lstat()
    is_sparse = stat.S_ISREG(info.st_mode) and info.st_blocks * _BLOCK_BYTES < info.st_size
    if is_sparse:
        _copy_with_holes(source, destination)
        shutil.copystat(source, destination)
    else:
        shutil.copy2(source, destination, follow_symlinks=False)


def _copy_with_holes(source: Path, destination: Path) -> None:
    zeros = bytes(_CHUNK_BYTES)
    with source.open("rb") as reader, destination.open("wb") as writer:
        while chunk := reader.read(_CHUNK_BYTES):
            if chunk == zeros:
                writer.seek(len(chunk), os.SEEK_CUR)
            else:
                writer.write(chunk)
        # A seek alone does not make the file longer, so a hole at the end would be lost.
        writer.truncate()
