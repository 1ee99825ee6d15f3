"""The ledger: one SQLite file for each repository. It is the truth, and all else is a view of it."""

import contextlib
import functools
import json
import operator
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from upnotch.core import secrets
from upnotch.core.errors import Refusal, UsageError
from upnotch.ledger.records import Attempt, Run, Spent

VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, tag TEXT NOT NULL UNIQUE, target TEXT NOT NULL, folder TEXT NOT NULL,
    results TEXT NOT NULL, series INTEGER NOT NULL, baseline_commit TEXT NOT NULL, measure_commit TEXT NOT NULL,
    started REAL NOT NULL, lessons_upto INTEGER NOT NULL
);
CREATE TABLE facts (run INTEGER PRIMARY KEY REFERENCES runs, json TEXT NOT NULL);
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, iteration INTEGER NOT NULL, attempt INTEGER NOT NULL,
    lane INTEGER NOT NULL, base_commit TEXT NOT NULL, candidate_commit TEXT NOT NULL, tree TEXT NOT NULL,
    machine TEXT NOT NULL, description TEXT NOT NULL, started REAL NOT NULL,
    status TEXT, reason TEXT, score REAL, metric REAL, delta REAL, metrics TEXT, kept_commit TEXT, verdict TEXT,
    move TEXT,
    UNIQUE (run, iteration, attempt)
);
CREATE INDEX undone ON attempts (id) WHERE status IS NULL OR move IS NOT NULL;
CREATE INDEX by_status ON attempts (run, status, tree);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, iteration INTEGER NOT NULL, agent TEXT NOT NULL,
    model TEXT, started REAL NOT NULL, seconds REAL NOT NULL, input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL, cost REAL
);
CREATE TABLE seal (digest TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""
_TABLES = ("runs", "facts", "attempts", "turns")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "ledger.sqlite"
        self._copy = folder / "ledger.copy"
        self._connection: sqlite3.Connection | None = None
        # How things stood after this process's last write, and the statements of the one under way.
        self._known: object = None
        self._written: list[tuple[str, tuple[Any, ...]]] = []

    @property
    def exists(self) -> bool:
        return self._path.exists() or self._copy.exists()

    @property
    def stamp(self) -> int | None:
        """Changes with every write, and costs no query. None until the first write is over."""
        with contextlib.suppress(FileNotFoundError):
            return self._copy.stat().st_mtime_ns
        return None

    def _query(self, sql: str, *values: Any, make: Callable[[Any], Any] = tuple) -> list[Any]:
        """`make` gets one row at a time, so that a long run's rows are never all held whole."""
        try:
            if not self._connection:
                self._connection = self._open()
            return list(map(make, self._connection.execute(sql, values)))
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_READONLY")):
                raise UsageError(f"{self._path} cannot be used: {error}. Check the disk, then try again.") from None
            raise _tampered(str(error)) from None

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.touch(mode=0o600)
        connection = sqlite3.connect(self._path, isolation_level=None, timeout=30)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        # The system keeps the file's pages anyway.
        connection.execute("PRAGMA cache_size = -256")
        if version > VERSION:
            raise UsageError(f"{self._path} has format {version}, from a newer release. Upgrade upnotch.")
        if not version:
            if self._copy.exists():
                raise _tampered("it is empty")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(f"{_SCHEMA} INSERT INTO seal VALUES ('0'); COMMIT;")
        return connection

    def runs(self) -> list[Run]:
        return [Run(*row) for row in self._query("SELECT * FROM runs ORDER BY id")] if self.exists else []

    def facts(self, run: Run) -> str:
        return str(self._query("SELECT json FROM facts WHERE run = ?", run.id)[0][0])

    def attempts(self, condition: str, *values: Any) -> list[Attempt]:
        sql = f"SELECT {', '.join(Attempt._fields)} FROM attempts WHERE {condition} ORDER BY id"
        return self._query(sql, *values, make=_attempt)

    def verdict(self, attempt: Attempt) -> str | None:
        """As JSON. A baseline has none."""
        found: str | None = self._query("SELECT verdict FROM attempts WHERE id = ?", attempt.id)[0][0]
        return found

    def rows(self, run: Run, whole_series: bool = False, after: int = -1) -> list[Attempt]:
        """The baseline, and each experiment's last verdict. The branch has the keeps in the order of their `id`."""
        condition, key = _decided(run, whole_series)
        last = {row.iteration: row for row in self.attempts(f"{condition} AND iteration > ?", key, after)}
        return [last[iteration] for iteration in sorted(last)]

    def spent(self, run: Run) -> Spent:
        sums = "count(*), total(seconds), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), sum(cost)"
        return Spent(*self._query(f"SELECT {sums} FROM turns WHERE run = ?", run.id)[0])

    def agents(self, run: Run) -> list[tuple[str, str | None, float | None]]:
        """Each with its model and its cost."""
        return self._query("SELECT agent, model, sum(cost) FROM turns WHERE run = ? GROUP BY 1, 2", run.id)

    def verdict_seconds(self, run: Run) -> float:
        sql = "SELECT total(json_extract(verdict, '$.seconds')) FROM attempts WHERE run = ?"
        return float(self._query(sql, run.id)[0][0])

    def last_iteration(self, run: Run, whole_series: bool = False) -> int:
        condition, key = _decided(run, whole_series)
        return int(self._query(f"SELECT iteration FROM attempts WHERE {condition} ORDER BY 1 DESC LIMIT 1", key)[0][0])

    def insert(self, table: str, **columns: Any) -> int:
        columns = _without_secrets(columns)
        marks = ", ".join("?" * len(columns))
        self._write(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values())
        row = int(self._query("SELECT last_insert_rowid()")[0][0])
        self._reseal(table, row)
        return row

    def add_attempt(self, **columns: Any) -> Attempt:
        return self.attempts("id = ?", self.insert("attempts", **{"lane": 0, "started": time.time()} | columns))[0]

    def update(self, table: str, row: int, **columns: Any) -> None:
        columns = _without_secrets(columns)
        self._reseal(table, row)
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._write(f"UPDATE {table} SET {settings} WHERE id = ?", *columns.values(), row)
        self._reseal(table, row)

    def _write(self, sql: str, *values: Any) -> None:
        self._query(sql, *values)
        self._written.append((sql, values))

    def _reseal(self, table: str, row: int) -> None:
        """The seal is the XOR of all the rows' digests, so this puts a row in, or takes it out again."""
        seal = self._seal() ^ self._digest(table, "rowid = ?", row)
        self._write("UPDATE seal SET digest = ?", f"{seal:x}")

    def _digest(self, table: str, condition: str = "1", *values: Any) -> int:
        import hashlib  # `status` never needs it

        def of(row: Any) -> int:
            return int.from_bytes(hashlib.sha256(ascii((table, row)).encode()).digest())

        return functools.reduce(
            operator.xor, self._query(f"SELECT * FROM {table} WHERE {condition}", *values, make=of), 0
        )

    def _seal(self) -> int:
        try:
            return int(self._query("SELECT digest FROM seal")[0][0], 16)
        except (IndexError, ValueError, TypeError):
            raise _tampered("its seal is broken") from None

    def _state(self) -> object:
        """Changes when anything else touches the ledger or its copy."""
        files = (self._path, Path(f"{self._path}-wal"), self._copy)
        return self._query("PRAGMA data_version"), [file.exists() and file.stat().st_ctime_ns for file in files]

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """One checked state of the ledger, whatever another process writes meanwhile."""
        self._query("BEGIN")
        try:
            self.verify()
            yield
        finally:
            self._query("ROLLBACK")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. All rows are checked and copied only if another process may have been at them."""
        self._query("BEGIN IMMEDIATE")
        self._written = []
        try:
            is_known, self._known = self._known == self._state(), None
            if not is_known:
                self.verify()
            yield
        except BaseException:
            with contextlib.suppress(Refusal):
                self._query("ROLLBACK")
            raise
        self._query("COMMIT")
        if not (is_known and self._repeat_in_copy()):
            draft = self._copy.with_suffix(".draft")
            for leftover in (draft, Path(f"{self._copy}-journal")):
                leftover.unlink(missing_ok=True)
            self._query("VACUUM INTO ?", str(draft))
            draft.chmod(0o600)
            draft.replace(self._copy)
        self._known = self._state()

    def _repeat_in_copy(self) -> bool:
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self._copy)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            with copy:
                for statement in self._written:
                    copy.execute(*statement)
            return True
        return False

    def verify(self) -> None:
        if functools.reduce(operator.xor, map(self._digest, _TABLES)) != self._seal():
            raise _tampered("its rows do not match their seal")

    def repair(self) -> Path | None:
        """Put back the copy made after the last write. Return where the damaged ledger was kept, if it was damaged."""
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
        self._query("PRAGMA journal_mode = WAL")
        self.verify()
        return damaged

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._known = None


def _without_secrets(columns: dict[str, Any]) -> dict[str, Any]:
    """The columns, with secrets hidden in those that hold prose or a program's output."""
    hidden = dict(columns)
    if columns.get("description"):
        hidden["description"] = secrets.hide(columns["description"])
    if columns.get("verdict"):
        hidden["verdict"] = json.dumps(_hide_texts(json.loads(columns["verdict"])), separators=(",", ":"))
    return hidden


def _hide_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hide_texts(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_hide_texts(item) for item in value]
    return secrets.hide(value) if isinstance(value, str) else value


def _decided(run: Run, whole_series: bool) -> tuple[str, int]:
    runs, key = ("run IN (SELECT id FROM runs WHERE series = ?)", run.series) if whole_series else ("run = ?", run.id)
    return f"{runs} AND status != 'ABORTED'", key


def _attempt(row: Any) -> Attempt:
    """Rows share most of their texts with each other, and with the same rows as read before."""
    return Attempt._make([sys.intern(cell) if type(cell) is str else cell for cell in row])


def _tampered(how: str) -> Refusal:
    return Refusal("frozen_store_tampered", f"The ledger was changed or damaged: {how}. Run `upnotch repair`.")
