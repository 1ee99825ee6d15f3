"""The SQLite file under the ledger, guarded against crashes and against changes by anything but upnotch.

The ledger is the record of all runs and their experiments.

Two things guard it. The seal is the XOR of the digests of all rows, so a change from outside shows, while a write
costs the digest of only one row. The copy is a second file that follows every write, and `repair` puts it back.
"""

import contextlib
import functools
import operator
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from upnotch.core.errors import Refusal, UsageError
from upnotch.ledger import schema

_OWNER_ONLY = 0o600
_LOCK_TIMEOUT_SECONDS = 30
# SQLite's own cache is kept small, since the system keeps the file's pages in memory anyway.
_CACHE_KIB = 256
# These errors are the machine's fault. Any other means that the file is damaged.
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_READONLY")


class SealedDatabase:
    """The ledger's file. The connection opens at the first query. Call `insert` and `update` only inside `writing`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "ledger.sqlite"
        self._copy = folder / "ledger.copy"
        self._connection: sqlite3.Connection | None = None
        self._fingerprint_after_write: object = None
        # The statements of the transaction under way, with their values. They are repeated in the copy.
        self._statements: list[tuple[str, tuple[Any, ...]]] = []

    @property
    def exists(self) -> bool:
        return self._path.exists() or self._copy.exists()

    @property
    def stamp(self) -> int | None:
        """A number that changes with every write, and costs no query. It is None until the first write is over."""
        try:
            return self._copy.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def query(self, sql: str, *values: Any, convert: Callable[[Any], Any] = tuple) -> list[Any]:
        """Return the statement's rows. Each is converted as it is read, so a long run's are never all held whole."""
        try:
            if not self._connection:
                self._connection = self._open()
            return [convert(row) for row in self._connection.execute(sql, values)]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(_DISK_ERRORS):
                raise UsageError(f"{self._path} cannot be used: {error}. Check the disk, then try again.") from None
            raise _tampered(str(error)) from None

    def value(self, sql: str, *values: Any) -> Any:
        """Return the first column of the query's first row."""
        return self.query(sql, *values)[0][0]

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.touch(mode=_OWNER_ONLY)
        connection = sqlite3.connect(self._path, isolation_level=None, timeout=_LOCK_TIMEOUT_SECONDS)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        # SQLite reads a negative size as KiB.
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        if version > schema.VERSION:
            raise UsageError(f"{self._path} has format {version}, from a newer release. Upgrade upnotch.")
        if version == 0:
            if self._copy.exists():
                raise _tampered("it is empty")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(schema.CREATE)
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._fingerprint_after_write = None

    def insert(self, table: str, columns: Mapping[str, Any]) -> int:
        """Add a row, and return its id."""
        placeholders = ", ".join("?" for _ in columns)
        self._write(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders})", *columns.values())
        row_id = int(self.value("SELECT last_insert_rowid()"))
        self._toggle_in_seal(table, row_id)
        return row_id

    def update(self, table: str, row_id: int, columns: Mapping[str, Any]) -> None:
        """Change a row. Its old digest is taken out of the seal, and its new digest is put in."""
        self._toggle_in_seal(table, row_id)
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._write(f"UPDATE {table} SET {assignments} WHERE rowid = ?", *columns.values(), row_id)
        self._toggle_in_seal(table, row_id)

    def _write(self, sql: str, *values: Any) -> None:
        self.query(sql, *values)
        self._statements.append((sql, values))

    def _toggle_in_seal(self, table: str, row_id: int) -> None:
        """XOR the row's digest into the seal. That puts a row in, or takes it out again if it is in already."""
        seal = self._seal() ^ self._digest(table, "rowid = ?", row_id)
        self._write("UPDATE seal SET digest = ?", f"{seal:x}")

    def _digest(self, table: str, condition: str = "1", *values: Any) -> int:
        """Return the XOR of the digests of the rows that meet the condition, by default of all."""
        import hashlib  # `status` never needs it.

        def digest_of(row: Any) -> int:
            return int.from_bytes(hashlib.sha256(ascii((table, row)).encode()).digest())

        digests = self.query(f"SELECT * FROM {table} WHERE {condition}", *values, convert=digest_of)
        return int(functools.reduce(operator.xor, digests, 0))

    def _seal(self) -> int:
        try:
            return int(self.value("SELECT digest FROM seal"), 16)
        except (IndexError, ValueError, TypeError):
            raise _tampered("its seal is broken") from None

    def verify(self) -> None:
        """Refuse a ledger whose rows do not match its seal."""
        if functools.reduce(operator.xor, map(self._digest, schema.SEALED_TABLES)) != self._seal():
            raise _tampered("its rows do not match their seal")

    def _fingerprint(self) -> object:
        """Return a value that changes whenever anything else touches the ledger or its copy."""
        files = (self._path, Path(f"{self._path}-wal"), self._copy)
        # SQLite changes this number when another connection commits. The files' times show any other write.
        data_version = self.query("PRAGMA data_version")
        return data_version, [file.stat().st_ctime_ns if file.exists() else None for file in files]

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Hold one verified state of the ledger, whatever another process writes meanwhile."""
        self.query("BEGIN")
        try:
            self.verify()
            yield
        finally:
            self.query("ROLLBACK")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Make the block one transaction, and bring the copy up to date after it.

        All rows are verified and copied only if another process may have touched the files since the last write here.
        """
        self.query("BEGIN IMMEDIATE")
        self._statements = []
        try:
            is_untouched = self._fingerprint_after_write == self._fingerprint()
            self._fingerprint_after_write = None
            if not is_untouched:
                self.verify()
            yield
        except BaseException:
            with contextlib.suppress(Refusal):
                self.query("ROLLBACK")
            raise
        self.query("COMMIT")
        if not (is_untouched and self._repeat_in_copy()):
            self._copy_afresh()
        self._fingerprint_after_write = self._fingerprint()

    def _repeat_in_copy(self) -> bool:
        """Run the last transaction's statements in the copy, and return whether that has worked."""
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self._copy)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            with copy:
                for sql, values in self._statements:
                    copy.execute(sql, values)
            return True
        return False

    def _copy_afresh(self) -> None:
        """Write the whole database to a new file, and put that in the copy's place in one step."""
        draft = self._copy.with_suffix(".draft")
        for leftover in (draft, Path(f"{self._copy}-journal")):
            leftover.unlink(missing_ok=True)
        self.query("VACUUM INTO ?", str(draft))
        draft.chmod(_OWNER_ONLY)
        draft.replace(self._copy)

    def repair(self) -> Path | None:
        """Replace a damaged ledger with its copy, and return where the damaged one is kept. None means it is sound."""
        with contextlib.suppress(Refusal):
            self.verify()
            return None
        if not self._copy.exists():
            raise UsageError(f"{self._path} is damaged and has no copy. Move it away and start a new run.")
        self.close()
        damaged = self._path.with_name(f"ledger-damaged-{time.time_ns()}.sqlite")
        for ending in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self._path}{ending}").replace(f"{damaged}{ending}")
        self._path.write_bytes(self._copy.read_bytes())
        self.query("PRAGMA journal_mode = WAL")
        self.verify()
        return damaged


def _tampered(symptom: str) -> Refusal:
    return Refusal("frozen_store_tampered", f"The ledger was changed or damaged: {symptom}. Run `upnotch repair`.")
