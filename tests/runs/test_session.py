"""Tampering with upnotch's own state, `repair` and `clean`."""

import contextlib
import sqlite3
from pathlib import Path

import pytest


def worktree(project):
    return Path(project.run("status")["run"]["worktree"])


def test_a_changed_checkout_of_the_measure_commit(started):
    (worktree(started) / "src/main.sh").write_text("echo METRIC cost=999\n")
    started.attempt(101).expect("FAIL", "baseline_tampered", "src/main.sh", "upnotch repair")
    assert started.run("repair").ok()["repaired"]
    assert started.run("repair").ok()["repaired"] == []
    started.attempt(101).expect("DISCARD", "no_significant_improvement")


def test_a_candidate_that_writes_to_the_other_checkout(project):
    project.metric(sandbox="off").baseline()
    slow_it = f"echo 'echo METRIC cost=999' > '{worktree(project)}/src/main.sh'"
    project.attempt(100, slow_it).expect("FAIL", "baseline_tampered")
    assert project.attempt(90).kept()["benchmarks"][0]["base"] == 100


def test_a_head_that_lost_a_keep(started):
    started.attempt(90).kept()
    kept = started.head()
    started.git("reset", "--hard", "HEAD~1")
    command = f"git reset --keep {kept[:12]}"
    started.run("eval").expect("FAIL", "baseline_tampered", command)
    started.git(*command.split()[1:])
    started.attempt(80).kept()


@pytest.mark.parametrize("stored", ["o/tests/data.txt", "carried/data.bin"])
def test_a_changed_copy_of_a_frozen_or_carried_file(project, stored):
    project.write(".gitignore", "data.bin\n")
    project.write("data.bin", "carried\n")
    project.metric(carry=["data.bin"]).baseline()
    (worktree(project).parent / stored).write_text("changed\n")
    project.attempt(90).expect("FAIL", "frozen_store_tampered", Path(stored).name, "upnotch repair")
    project.run("repair").ok()
    project.attempt(90).kept()


@pytest.mark.parametrize("how", ["forged", "garbled", "deleted"])
def test_a_changed_ledger(started, how):
    started.attempt(101)
    (ledger,) = started.home.glob("*/ledger.sqlite")
    if how == "forged":
        with contextlib.closing(sqlite3.connect(ledger)) as connection, connection:
            connection.execute("UPDATE attempts SET status = 'KEEP' WHERE iteration = 1")
    else:
        for file in ledger.parent.glob("ledger.sqlite*"):
            file.unlink()
        if how == "garbled":
            ledger.write_bytes(b"not a database" * 100)
    started.attempt(90).expect("FAIL", "frozen_store_tampered", "upnotch repair")
    started.run("repair").ok()
    started.attempt(90).kept()
    assert started.column("status") == ["baseline", "discard", "keep"]


def test_clean_frees_the_checkouts_and_the_run_can_go_on(started):
    started.attempt(90).kept()
    assert started.run("clean").ok()["freed_bytes"] > 0
    assert not worktree(started).exists()
    assert started.run("clean").ok()["freed_bytes"] == 0
    assert '+echo "METRIC cost=90"' in started.run("show", 1).ok()["diff"]
    assert started.attempt(45).kept()["score"] == pytest.approx(0.5)
