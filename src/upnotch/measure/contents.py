"""What a file says, apart from how it is stored: an archive has the time of day in it, and a database its history."""

import array
import contextlib
import hashlib
import importlib
import io
import re
import sqlite3
from collections.abc import Iterator

LARGEST = 32 * 2**20
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_TAR_MARK = slice(257, 262)
_DEEPEST = 3
_NUMPY_FLOATS = re.compile(rb"(?s)\x93NUMPY.{4,6}(\{'descr': '<f([48])'[^\n]*)\n")


def unpacked(name: str, content: bytes, depth: int = 0) -> dict[str, bytes]:
    """By name: the file itself, or if it is an archive, each file in it as NAME/MEMBER."""
    found: dict[str, bytes] = {}
    try:
        if depth < _DEEPEST:
            room = LARGEST
            for member, inside in _members(content, room):
                if (room := room - len(inside)) < 0:
                    return {name: content}
                found |= unpacked(f"{name}/{member}" if member else name, inside, depth + 1)
    except Exception:  # Each format's reader has errors of its own for a damaged file, which is compared as it is.
        return {name: content}
    return found or {name: content}


def _members(content: bytes, most: int) -> Iterator[tuple[str, bytes]]:
    """Each is cut just past `most` bytes. A compressed file has one member, with no name."""
    stream = io.BytesIO(content)
    for mark, module in _COMPRESSED.items():
        if content.startswith(mark):
            yield "", importlib.import_module(module).open(stream).read(most + 1)
            return
    if content.startswith(b"PK\3\4"):
        import zipfile

        with zipfile.ZipFile(stream) as archive:
            for name in archive.namelist():
                if not name.endswith("/"):
                    yield name, archive.open(name).read(most + 1)
    elif content[_TAR_MARK] == b"ustar":
        import tarfile

        with tarfile.open(fileobj=stream) as tar:
            for entry in tar:
                if entry.isfile() and (file := tar.extractfile(entry)):
                    yield entry.name.removeprefix("./"), file.read(most + 1)


def text(content: bytes) -> str:
    """The content as lines to compare. Numbers become text where the format is known, so that a tolerance applies."""
    if content.startswith(b"SQLite format 3\0"):
        with contextlib.suppress(sqlite3.Error):
            return "\n".join(_rows(content))
    if header := _NUMPY_FLOATS.match(content):
        with contextlib.suppress(ValueError):
            numbers = array.array("d" if header[2] == b"8" else "f", content[header.end() :])
            return "\n".join([header[1].decode().strip(), *(f"{number:.17e}" for number in numbers)])
    if b"\0" not in content:
        return content.decode(errors="backslashreplace")
    return summary(len(content), hashlib.sha256(content).hexdigest())


def summary(size: int, digest: str) -> str:
    return f"({size} bytes, with the checksum {digest[:16]})"


def _rows(database: bytes) -> Iterator[str]:
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        # Bytes 18 and 19 ask for a write-ahead log, which a database in memory cannot have.
        connection.deserialize(database[:18] + b"\1\1" + database[20:])
        connection.execute("PRAGMA trusted_schema = OFF")
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%' ORDER BY name"
        for (table,) in connection.execute(tables).fetchall():
            rows = connection.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            yield f"{table}({', '.join(column[0] for column in rows.description)})"
            yield from sorted(f"{table} {row!r}" for row in rows)
