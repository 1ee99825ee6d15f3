"""The ledger's tables. A change to them needs a new `VERSION`.

The ledger is the SQLite record of all runs. `facts` has what each run's baseline proved, `attempts` each judging of a
candidate, and `turns` what each call of an agent used. `records.py` explains the columns. `seal` holds one digest of
all those rows, by which a change from outside shows.
"""

VERSION = 1
# The tables whose rows the seal covers.
SEALED_TABLES = ("runs", "facts", "attempts", "turns")
# This script sets up an empty ledger, in one transaction.
CREATE = f"""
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
INSERT INTO seal VALUES ('0');
COMMIT;
"""
