"""A run that release 0.1.0 made with `try` and `run`. Never change the files in `release-*`: add a folder."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import agent, brief

from upnotch.core.home import state_folder

STORED = Path(__file__).with_name("release-0.1.0")
FILES = ("results.tsv", "run.log", "autoresearch-lessons.md")


@pytest.fixture
def upgraded(project, monkeypatch):
    history = (STORED / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, input=history, check=True)
    project.git("switch", "--force", "upnotch/first")
    project.write(".git/info/exclude", "".join(f"/{name}\n" for name in FILES))
    monkeypatch.setenv("UPNOTCH_HOME", str(project.home))
    shutil.copytree(STORED / "state", state_folder(project.root))
    for name in FILES:
        shutil.copy(STORED / name, project.root)
    return project


def test_all_that_it_stored_opens_whole(upgraded):
    with closing(sqlite3.connect(state_folder(upgraded.root) / "ledger.sqlite")) as ledger:
        verdicts = ledger.execute("SELECT iteration, verdict FROM attempts WHERE verdict IS NOT NULL").fetchall()
    report = upgraded.run("report").ok()
    assert [row["status"] for row in report["experiments"]] == ["KEEP", "DISCARD", "CRASH", "FAIL", "KEEP"]
    assert (report["total_score"], report["usage"]["turns"], report["warnings"]) == (pytest.approx(0.8), 1, [])
    for iteration, text in verdicts:
        stored, shown = json.loads(text), upgraded.run("show", iteration).ok()
        for name in ("status", "reason", "score", "message", "warnings", "pairs", "interval"):
            assert shown["verdict"][name] == stored[name]
        assert "src/main.sh" in shown["diff"] and f"autoresearch iter {iteration}" in shown["log"]
    for name in FILES:
        assert upgraded.read(name) == (STORED / name).read_text()


@pytest.mark.slow
def test_its_run_goes_on_and_its_files_are_known_as_upnotchs(upgraded):
    upgraded.edit("src/main.sh", "80", "70")
    assert upgraded.run("try", "go on").kept()["run"]["experiment"] == 6
    command = agent(upgraded, "sed -i.old s/70/50/ src/main.sh; rm src/*.old; echo half")[-1]
    upgraded.run("run", "--agent-command", command, "--iterations", 1).ok()
    assert "cheaper still" in brief(upgraded, 1)
    assert "cost=100" in upgraded.run("show", 0).ok()["output"]
    report = upgraded.run("report", "--html", upgraded.folder / "page.html").ok()
    assert (report["total_score"], report["verified_score"]) == (pytest.approx(0.5), pytest.approx(0.5))
    upgraded.run("export").ok()
    assert "cost=50" in upgraded.git("show", "upnotch-export/first/all:src/main.sh")
    for name in ("results.tsv", "autoresearch-lessons.md"):
        assert upgraded.read(name).startswith((STORED / name).read_text())
    assert upgraded.column("iteration") == list("01234567") and not list(upgraded.root.glob("*.1"))
