"""Reads what a file says, apart from how it is stored.

The files that a command writes are compared between the original code and a candidate change.
An archive holds the time of day, and a database its history, so two files with the same content may differ in bytes.
"""

import array
import contextlib
import hashlib
import importlib
import io
import re
import sqlite3
from collections.abc import Iterator

# A larger file is known only by its checksum, and an archive that holds more is not unpacked.
LARGEST_BYTES = 32 * 2**20
# Archives inside archives are unpacked to this depth. A .tar.gz counts as two.
_DEEPEST = 3
# The bytes that start each compressed format, and the module that reads it.
_COMPRESSION_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_ZIP_MARK = b"PK\3\4"
_TAR_MARK = b"ustar"
_TAR_MARK_OFFSET = 257
_SQLITE_MARK = b"SQLite format 3\0"
# These two bytes of a database may ask for a write-ahead log, which a database in memory cannot have. Setting both to 1
# turns the log off.
_SQLITE_JOURNAL_MODE = slice(18, 20)
# The header of a .npy file of floats, which reads like `{'descr': '<f8', 'fortran_order': False, 'shape': (3,), }`.
_NUMPY_FLOATS = re.compile(rb"(?s)\x93NUMPY.{4,6}(?P<header>\{'descr': '<f(?P<width>[48])'[^\n]*)\n")
_CHECKSUM_CHARACTERS = 16


def unpacked(name: str, content: bytes, depth: int = 0) -> dict[str, bytes]:
    """Return contents by name: of the file itself, or if it is an archive, of each file in it as NAME/MEMBER."""
    as_it_is = {name: content}
    if depth >= _DEEPEST:
        return as_it_is
    files: dict[str, bytes] = {}
    total_bytes = 0
    try:
        for member, inside in _members(content):
            total_bytes += len(inside)
            if total_bytes > LARGEST_BYTES:
                return as_it_is
            files |= unpacked(f"{name}/{member}" if member else name, inside, depth + 1)
    except Exception:  # Each format's reader has errors of its own for a damaged file, which is compared as it is.
        return as_it_is
    return files or as_it_is


def _members(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file in an archive. A compressed file has one member, with no name."""
    stream = io.BytesIO(content)
    # One byte more is enough to tell that a member is too large.
    most_bytes = LARGEST_BYTES + 1
    # Each format's module is imported only when it is met, which is seldom.
    for mark, module in _COMPRESSION_MODULES.items():
        if content.startswith(mark):
            yield "", importlib.import_module(module).open(stream).read(most_bytes)
            return
    if content.startswith(_ZIP_MARK):
        import zipfile

        with zipfile.ZipFile(stream) as archive:
            for name in archive.namelist():
                if not name.endswith("/"):
                    yield name, archive.open(name).read(most_bytes)
    elif content.startswith(_TAR_MARK, _TAR_MARK_OFFSET):
        import tarfile

        with tarfile.open(fileobj=stream) as tar:
            for entry in tar:
                file = tar.extractfile(entry) if entry.isfile() else None
                if file:
                    yield entry.name.removeprefix("./"), file.read(most_bytes)


def text(content: bytes) -> str:
    """Return the content as lines to compare. Binary data of an unknown format gives only its summary.

    Numbers become text where the format is known, so that a tolerance applies to them.
    """
    if content.startswith(_SQLITE_MARK):
        with contextlib.suppress(sqlite3.Error):
            return "\n".join(_database_lines(content))
    if start := _NUMPY_FLOATS.match(content):
        with contextlib.suppress(ValueError):
            numbers = array.array("d" if start["width"] == b"8" else "f", content[start.end() :])
            return "\n".join([start["header"].decode().strip(), *(f"{number:.17e}" for number in numbers)])
    if b"\0" not in content:
        return content.decode(errors="backslashreplace")
    return summary(len(content), hashlib.sha256(content).hexdigest())


def summary(size: int, digest: str) -> str:
    """Return the line that stands in for a file that cannot be compared as text."""
    return f"({size} bytes, with the checksum {digest[:_CHECKSUM_CHARACTERS]})"


def _database_lines(database: bytes) -> Iterator[str]:
    """Yield each table of an SQLite database as a heading, and then its rows in sorted order."""
    without_log = bytearray(database)
    without_log[_SQLITE_JOURNAL_MODE] = b"\1\1"
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(without_log)
        connection.execute("PRAGMA trusted_schema = OFF")
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%' ORDER BY name"
        for (table,) in connection.execute(tables).fetchall():
            escaped = table.replace('"', '""')
            rows = connection.execute(f'SELECT * FROM "{escaped}"')
            yield f"{table}({', '.join(column[0] for column in rows.description)})"
            yield from sorted(f"{table} {row!r}" for row in rows)
