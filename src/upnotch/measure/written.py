"""The files that a timed command writes, less caches and build products."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from upnotch.execution.side import Side
from upnotch.measure import contents
from upnotch.repo import manifest
from upnotch.repo.patterns import CACHES, Patterns

TMPDIR = "$TMPDIR/"
# Past this many bytes in one run, files are known by their checksums alone.
_ROOM = 4 * contents.LARGEST
_SCRATCH = Patterns(
    (
        *("*cache*/", "*cache", "*cache.*", "*.memo", "node_modules/", ".gradle/", ".git/", ".coverage*", "*.prof"),
        *("*.tmp", "*.temp", "*.lock", "*.pid", "*.swp", "*-journal", "*-wal", "*-shm", "hsperfdata_*/"),
        *("*.pyc", "*.pyo", "*.nbi", "*.nbc", "*.tsbuildinfo", "*.gcda", "*.gcno", "*.profraw", "gmon.out"),
    )
)
_BUILT = Patterns(
    (
        *("*.o", "*.a", "*.so", "*.dylib", "*.d", "!*.d/", "*.gch", "*.pch", "*.rlib", "*.rmeta"),
        *("*.class", "*.jar", "*.whl", "*.egg-info/", "*.dsym/", "*.js.map", "cmakefiles/", "**/target/maven-*/"),
    )
)
# A folder with one of these in it belongs to a build tool or a cache.
_MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja", "pyvenv.cfg")
# ELF, Mach-O, a Java class and WebAssembly.
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")
_CODE = re.compile(r"\.(?:[cm]?[jt]sx?|pyx?|c|cc|cpp|cxx|h|hpp|s|rs|go|java|sh|rb|lua)$")
_BUILD_FOLDERS = {"build", "_build", "dist", "lib", "bin", "obj", "target", ".next"}


class Watcher:
    """Tells what has been written on one side since the last look."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._stamps = {name: info.st_ctime_ns for name, _, info in self._files()}
        # The build products that have been seen, for the record.
        self.built: set[str] = set()

    def _files(self) -> Iterator[tuple[str, str, os.stat_result]]:
        """Each file's name, its path and its status."""
        for prefix, folder in (("", self._side.path), (TMPDIR, self._side.tmp)):
            for name, entry in manifest.walk(folder) if folder.is_dir() else ():
                if not name.endswith("/"):
                    yield prefix + name, entry.path, entry.stat(follow_symlinks=False)

    def collect(self) -> dict[str, bytes]:
        """The content of each file that is new or was written again, even with the same bytes."""
        files = sorted(self._files())
        before, self._stamps = self._stamps, {name: info.st_ctime_ns for name, _, info in files}
        marked = [name.rpartition("/") for name in self._stamps if name.endswith(_MARKERS)]
        tools_folders = tuple(f"{folder}/" for folder, _, _ in marked if folder)
        found: dict[str, bytes] = {}
        room = _ROOM
        for name, path, info in files:
            if before.get(name) == info.st_ctime_ns or name.startswith(tools_folders) or _is_scratch(name):
                continue
            content = self._read(Path(path), info, min(room, contents.LARGEST))
            for part, inside in contents.unpacked(name, content).items():
                if self._is_built(part, inside):
                    self.built.add(part)
                elif not _is_scratch(part):
                    found[part] = self._without_paths(inside)
                    room -= len(inside)
        return found

    def _read(self, path: Path, info: os.stat_result, most: int) -> bytes:
        if stat.S_ISLNK(info.st_mode):
            return b"(a link to %s)" % os.fsencode(os.readlink(path))
        if not (stat.S_ISREG(info.st_mode) and os.access(path, os.R_OK)):
            return b"(not a readable file)"
        with path.open("rb") as file:
            if info.st_size <= most:
                return file.read()
            start = file.read(len(_PROGRAMS[0]))
            if start in _PROGRAMS:
                return start
            file.seek(0)
            return contents.summary(info.st_size, hashlib.file_digest(file, "sha256").hexdigest()).encode()

    def _without_paths(self, content: bytes) -> bytes:
        # In binary data a path has to keep its length. The sides' paths are equally long.
        for folder, word in ((self._side.tmp, b"$TMPDIR"), (self._side.path, b".")):
            path = os.fsencode(folder)
            content = content.replace(path, word.ljust(len(path)) if b"\0" in content else word)
        return content

    def _is_built(self, name: str, content: bytes) -> bool:
        """Whether the file is made from the source that an experiment edits, and so is meant to change."""
        path = PurePosixPath(name.lower())
        if str(path) in _BUILT or content.startswith(_PROGRAMS):
            return True
        if not _CODE.search(path.name):
            return False
        return bool(_BUILD_FOLDERS.intersection(path.parts[:-1])) or path.name.partition(".")[0] in self._source_stems

    @cached_property
    def _source_stems(self) -> set[str]:
        editable = filter(self._side.context.paths().editable, self._side.checkout.tracked())
        return {PurePosixPath(path.lower()).name.partition(".")[0] for path in editable if _CODE.search(path)}


def _is_scratch(name: str) -> bool:
    return name in CACHES or name.lower() in _SCRATCH
