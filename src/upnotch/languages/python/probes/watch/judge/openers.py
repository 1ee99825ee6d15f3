"""Follows the libraries that open files in native code, which raises no audit event."""

from __future__ import annotations

import os
import sys

from ..host import TYPE_CHECKING, Host

if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any, Callable

# These are the functions and methods of each module that are given paths.
_OPENERS = {
    "pyarrow": ("memory_map", "input_stream"),
    "pyarrow.parquet": ("ParquetFile.__init__", "ParquetDataset.__init__", "read_table"),
    "pyarrow.dataset": ("dataset",),
    "pyarrow.csv": ("read_csv", "open_csv"),
    "pyarrow.json": ("read_json",),
    "pyarrow.feather": ("read_table", "read_feather"),
    "pyarrow.ipc": ("open_file", "open_stream"),
    "h5py": ("File.__init__",),
    "safetensors.torch": ("load_file",),
    "safetensors.numpy": ("load_file",),
    "polars": tuple(f"{verb}_{sort}" for verb in ("read", "scan") for sort in ("csv", "parquet", "ndjson", "ipc")),
}
# An opener takes its paths first, or under one of these names. Its other texts, such as a column's name, are none.
_PATH_KEYWORDS = ("source", "path", "path_or_paths", "input_file", "name", "filename")


def follow(host: Host, on_open: Callable[[FrameType, str], None]) -> None:
    """Have `on_open` called with the caller's frame, for each file that one of the libraries is asked to read."""

    def wrap_module(module: ModuleType) -> None:
        for dotted in _OPENERS[module.__name__]:
            owner_name, _, name = dotted.rpartition(".")
            owner = getattr(module, owner_name, None) if owner_name else module
            if opener := getattr(owner, name, None):
                setattr(owner, name, _wrapped(opener, 1 if owner_name else 0, on_open))

    for name in _OPENERS:
        host.after_import(name, wrap_module)


def _wrapped(opener: Any, position: int, on_open: Callable[[FrameType, str], None]) -> Any:
    import functools

    @functools.wraps(opener)
    def open_file(*arguments: Any, **named: Any) -> Any:
        for given in (*arguments[position : position + 1], *map(named.get, _PATH_KEYWORDS)):
            for file in _files(given):
                on_open(sys._getframe(1), file)
        return opener(*arguments, **named)

    return open_file


def _files(given: object) -> list[str]:
    """Return the files that a path, a pattern or a list of those stands for."""
    if isinstance(given, (list, tuple)):
        return [file for item in given for file in _files(item)]
    if not isinstance(given, (str, os.PathLike)):
        return []
    from glob import escape, glob

    path = os.fsdecode(given)
    if os.path.isfile(path):
        return [path]
    # A folder's subfolders are left out, since a filter may pass over a partition such as `split=val`.
    pattern = os.path.join(escape(path), "*") if os.path.isdir(path) else path
    return [file for file in glob(pattern, recursive=True) if os.path.isfile(file)]
