"""What each released format stored has to open whole. Never change the files in `format-*`: add a folder."""

import shutil
import subprocess
from pathlib import Path

import pytest

from upnotch.core.home import state_folder
from upnotch.ledger.schema import VERSION

FORMATS = [Path(__file__).with_name(f"format-{number}") for number in range(1, VERSION + 1)]


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_a_run_of_an_earlier_release_is_read_and_continued(project, stored, monkeypatch):
    history = (stored / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, input=history, check=True)
    project.git("switch", "--force", "upnotch/first")
    monkeypatch.setenv("UPNOTCH_HOME", str(project.home))
    state_folder(project.root).mkdir(parents=True)
    shutil.copy(stored / "ledger.sqlite", state_folder(project.root))
    for name in ("results.tsv", "autoresearch-lessons.md"):
        shutil.copy(stored / name, project.root)

    report = project.run("report").ok()
    assert [row["status"] for row in report["experiments"]] == ["KEEP", "DISCARD", "CRASH", "FAIL", "KEEP"]
    assert (report["total_score"], report["usage"]["turns"]) == (pytest.approx(0.8), 1)
    assert "cost=95" in project.run("show", 2).ok()["diff"]

    project.edit("src/main.sh", "80", "70")
    assert project.run("try", "go on").kept()["run"]["experiment"] == 6
    for name in ("results.tsv", "autoresearch-lessons.md"):
        assert project.read(name).startswith((stored / name).read_text())
