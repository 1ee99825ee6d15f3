"""Collects the files that a timed command writes, so that a candidate change can be held to writing the same.

Each *side*, a checkout of the old or the new code, has a `FileWatcher` of its own. Caches, scratch files and build
products are left out, since an honest change may alter them.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from upnotch.execution.side import Side
from upnotch.measure import contents
from upnotch.repo import manifest
from upnotch.repo.patterns import CACHES, Patterns

# The name of a file in the side's temporary folder starts with this.
TMPDIR = "$TMPDIR/"
# Past this many bytes in one run, files are known by their checksums alone.
_MOST_BYTES_PER_RUN = 4 * contents.LARGEST_BYTES
# Caches and scratch files. `name in` a `Patterns` matches the name as .gitignore would. Names are put in small letters
# first.
_SCRATCH = Patterns(
    (
        *("*cache*/", "*cache", "*cache.*", "*.memo", "node_modules/", ".gradle/", ".git/", ".coverage*", "*.prof"),
        *("*.tmp", "*.temp", "*.lock", "*.pid", "*.swp", "*-journal", "*-wal", "*-shm", "hsperfdata_*/"),
        *("*.pyc", "*.pyo", "*.nbi", "*.nbc", "*.tsbuildinfo", "*.gcda", "*.gcno", "*.profraw", "gmon.out"),
    )
)
# What compilers and packagers write. These patterns too are matched against names in small letters.
_BUILD_PRODUCTS = Patterns(
    (
        *("*.o", "*.a", "*.so", "*.dylib", "*.d", "!*.d/", "*.gch", "*.pch", "*.rlib", "*.rmeta"),
        *("*.class", "*.jar", "*.whl", "*.egg-info/", "*.dsym/", "*.js.map", "cmakefiles/", "**/target/maven-*/"),
    )
)
# A folder with one of these files in it belongs to a build tool or a cache.
_TOOL_FOLDER_MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja", "pyvenv.cfg")
# The first bytes of an ELF program, a Mach-O program, a Java class and a WebAssembly module.
_PROGRAM_MARKS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")
_PROGRAM_MARK_BYTES = 4
# The ending of a source file, such as ".tsx" or ".py".
CODE_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|pyx?|c|cc|cpp|cxx|h|hpp|s|rs|go|java|sh|rb|lua|pl|php|jl|awk|R)$")
_BUILD_FOLDERS = {"build", "_build", "dist", "lib", "bin", "obj", "target", ".next"}


class _ListedFile(NamedTuple):
    # The name is relative to the checkout, or starts with `TMPDIR`.
    name: str
    path: str
    status: os.stat_result


class FileWatcher:
    """Tells what has been written in one side's checkout and temporary folder since `collect` was last called."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._change_times = _change_times(self._list_files())
        # The names of the build products that have been left out, so that a check can say so.
        self.built: set[str] = set()

    def collect(self) -> dict[str, bytes]:
        """Return the content of each file that is new or was written again, even with the same bytes.

        Archives are unpacked, and the side's own folders are taken out of any path in the content.
        """
        files = sorted(self._list_files())
        earlier_times = self._change_times
        self._change_times = _change_times(files)
        tool_folders = _tool_folders(file.name for file in files)
        collected: dict[str, bytes] = {}
        bytes_left = _MOST_BYTES_PER_RUN
        for file in files:
            is_untouched = earlier_times.get(file.name) == file.status.st_ctime_ns
            if is_untouched or file.name.startswith(tool_folders) or _is_scratch(file.name):
                continue
            stored = _read(file, min(bytes_left, contents.LARGEST_BYTES))
            for name, content in contents.unpacked(file.name, stored).items():
                if self._is_built(name, content):
                    self.built.add(name)
                elif not _is_scratch(name):
                    collected[name] = self._without_paths(content)
                    bytes_left -= len(content)
        return collected

    def _list_files(self) -> list[_ListedFile]:
        """List the files in the checkout and the temporary folder. `manifest.walk` ends a folder's name in "/"."""
        files = []
        for prefix, folder in (("", self._side.path), (TMPDIR, self._side.tmp)):
            if not folder.is_dir():
                continue
            for name, entry in manifest.walk(folder):
                if not name.endswith("/"):
                    files.append(_ListedFile(prefix + name, entry.path, entry.stat(follow_symlinks=False)))
        return files

    def _without_paths(self, content: bytes) -> bytes:
        """Replace the side's folders in the content with words that are the same on both sides."""
        for folder, word in ((self._side.tmp, b"$TMPDIR"), (self._side.path, b".")):
            path = os.fsencode(folder)
            # In binary data a path has to keep its length. The sides' paths are equally long.
            is_binary = b"\0" in content
            content = content.replace(path, word.ljust(len(path)) if is_binary else word)
        return content

    def _is_built(self, name: str, content: bytes) -> bool:
        """Whether the file is built from the source that a candidate may edit, and so is meant to change."""
        path = PurePosixPath(name.lower())
        if str(path) in _BUILD_PRODUCTS or content.startswith(_PROGRAM_MARKS):
            return True
        if not CODE_ENDING.search(path.name):
            return False
        # Generated code lies in a build folder, or is named after its source, as app.min.js is after app.ts.
        is_in_build_folder = any(folder in _BUILD_FOLDERS for folder in path.parent.parts)
        return is_in_build_folder or _stem(path) in self._source_stems

    @cached_property
    def _source_stems(self) -> set[str]:
        """The stems, in small letters, of the source files that a candidate may edit."""
        paths = self._side.context.paths()
        sources = [path for path in self._side.checkout.tracked() if paths.editable(path) and CODE_ENDING.search(path)]
        return {_stem(PurePosixPath(path.lower())) for path in sources}


def _stem(path: PurePosixPath) -> str:
    """Return a file's name up to its first dot."""
    return path.name.partition(".")[0]


def _change_times(files: Iterable[_ListedFile]) -> dict[str, int]:
    """Return each file's `ctime` by its name. Every write moves that time, even a write of the same bytes."""
    return {file.name: file.status.st_ctime_ns for file in files}


def _tool_folders(names: Iterable[str]) -> tuple[str, ...]:
    """Return the folders that hold one of `_TOOL_FOLDER_MARKERS`, each with a final slash.

    The checkout's root is never among them.
    """
    folders = (name.rpartition("/")[0] for name in names if name.endswith(_TOOL_FOLDER_MARKERS))
    return tuple(f"{folder}/" for folder in folders if folder)


def _is_scratch(name: str) -> bool:
    """Whether `name` matches a pattern for caches or scratch files."""
    # `CACHES` has the patterns for the caches that all of upnotch overlooks, and `_SCRATCH` has this module's own.
    return name in CACHES or name.lower() in _SCRATCH


def _read(file: _ListedFile, most_bytes: int) -> bytes:
    """Return a file's content, or a line that stands in for it if it is over `most_bytes` or is no plain file."""
    path, status = Path(file.path), file.status
    if stat.S_ISLNK(status.st_mode):
        return b"(a link to %s)" % os.fsencode(os.readlink(path))
    if not (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)):
        return b"(not a readable file)"
    with path.open("rb") as stream:
        if status.st_size <= most_bytes:
            return stream.read()
        # A program's first bytes are enough for it to be left out as a build product.
        start = stream.read(_PROGRAM_MARK_BYTES)
        if start in _PROGRAM_MARKS:
            return start
        stream.seek(0)
        return contents.summary(status.st_size, hashlib.file_digest(stream, "sha256").hexdigest()).encode()
