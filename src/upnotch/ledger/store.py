"""The ledger: one SQLite file for each repository. It is the truth, and all else is a view of it."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.errors import Refusal, UsageError

VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, tag TEXT NOT NULL UNIQUE, target TEXT NOT NULL, folder TEXT NOT NULL,
    results TEXT NOT NULL, series INTEGER NOT NULL, baseline_commit TEXT NOT NULL, measure_commit TEXT NOT NULL,
    started REAL NOT NULL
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
CREATE TABLE seal (digest TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""
BASELINE = "BASELINE"


class Run(NamedTuple):
    id: int
    tag: str
    target: str
    folder: str
    results: str
    # Runs of one series share a results file and count their iterations together.
    series: int
    baseline_commit: str
    measure_commit: str
    started: float

    @property
    def branch(self) -> str:
        return f"upnotch/{self.tag}"


class Attempt(NamedTuple):
    id: int
    run: int
    iteration: int
    attempt: int
    lane: int
    base_commit: str
    candidate_commit: str
    tree: str
    machine: str
    description: str
    started: float
    # None until the verdict is in.
    status: str | None
    reason: str
    score: float
    metric: float
    delta: float
    metrics: str
    kept_commit: str | None
    verdict: str
    # What is still to be done to the branch, so that the next command can finish it after a crash.
    move: str | None

    @property
    def name(self) -> str:
        return f"{self.iteration}.{self.attempt}"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "ledger.sqlite"
        self._copy = folder / "ledger.copy"
        self._connection: sqlite3.Connection | None = None

    @property
    def exists(self) -> bool:
        return self._path.exists() or self._copy.exists()

    def _query(self, sql: str, *values: Any) -> list[Any]:
        try:
            if not self._connection:
                self._connection = self._open()
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_READONLY")):
                raise UsageError(f"{self._path} cannot be used: {error}. Check the disk, then try again.") from None
            raise _tampered(str(error)) from None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, timeout=30)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise UsageError(f"{self._path} has format {version}, from a newer release. Upgrade upnotch.")
        if not version:
            if self._copy.exists():
                raise _tampered("it is empty")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(f"{_SCHEMA} INSERT INTO seal VALUES ('{_digest([])}'); COMMIT;")
        return connection

    def runs(self) -> list[Run]:
        return [Run(*row) for row in self._query("SELECT * FROM runs ORDER BY id")] if self.exists else []

    def facts(self, run: Run) -> str:
        return str(self._query("SELECT json FROM facts WHERE run = ?", run.id)[0][0])

    def attempts(self, condition: str, *values: Any) -> list[Attempt]:
        return [Attempt(*row) for row in self._query(f"SELECT * FROM attempts WHERE {condition} ORDER BY id", *values)]

    def rows(self, run: Run, whole_series: bool = False) -> list[Attempt]:
        """The baseline, and each experiment's last verdict."""
        return list({row.iteration: row for row in self.attempts(*_decided(run, whole_series))}.values())

    def last_iteration(self, run: Run, whole_series: bool = False) -> int:
        condition, key = _decided(run, whole_series)
        return int(self._query(f"SELECT max(iteration) FROM attempts WHERE {condition}", key)[0][0])

    def insert(self, table: str, **columns: Any) -> int:
        marks = ", ".join("?" * len(columns))
        self._query(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values())
        return int(self._query("SELECT last_insert_rowid()")[0][0])

    def add_attempt(self, **columns: Any) -> Attempt:
        return self.attempts("id = ?", self.insert("attempts", lane=0, started=time.time(), **columns))[0]

    def update(self, table: str, row: int, **columns: Any) -> None:
        self._query(
            f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?", *columns.values(), row
        )

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. It checks the seal first, or a write would make an earlier forgery look right."""
        self._query("BEGIN IMMEDIATE")
        try:
            self.verify()
            yield
            self._query("UPDATE seal SET digest = ?", self._digest())
        except BaseException:
            with contextlib.suppress(Refusal):
                self._query("ROLLBACK")
            raise
        self._query("COMMIT")
        draft = self._copy.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        self._query("VACUUM INTO ?", str(draft))
        draft.replace(self._copy)

    def _digest(self) -> str:
        tables = ("runs", "facts", "attempts")
        return _digest([row for table in tables for row in self._query(f"SELECT * FROM {table} ORDER BY 1")])

    def verify(self) -> None:
        if self._query("SELECT digest FROM seal") != [(self._digest(),)]:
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
        self._connection = None


def _decided(run: Run, whole_series: bool) -> tuple[str, int]:
    runs, key = ("run IN (SELECT id FROM runs WHERE series = ?)", run.series) if whole_series else ("run = ?", run.id)
    return f"{runs} AND status != 'ABORTED'", key


def _digest(rows: list[Any]) -> str:
    import hashlib  # `status` never needs it

    digest = hashlib.sha256()
    for row in rows:
        digest.update(ascii(row).encode())
    return digest.hexdigest()


def _tampered(how: str) -> Refusal:
    return Refusal("frozen_store_tampered", f"The ledger was changed or damaged: {how}. Run `upnotch repair`.")
