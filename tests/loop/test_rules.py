"""The built-in agent."""

import json
import os
import subprocess

import pytest
from support import FAST_START

pytestmark = pytest.mark.slow


def test_it_tries_each_fix_once_and_then_ends(project):
    project.write("src/a  copy.py", "def f(rows):\n    return sum(rows, [])\n")
    project.write("src/b.py", "def g():\n    return dict()\n")
    project.write("tests/test_a.py", "x = dict()\n")
    project.metric(measure={"command": "cat src/b.py | wc -c"}).commit()
    night = project.run("run", "--agent", "rules", "--iterations", 3).ok()
    judged = [(row["description"].partition("(")[2], row["status"]) for row in night["experiments"]]
    assert judged == [("RUF017) in src/a copy.py", "DISCARD"), ("C408) in src/b.py", "KEEP")]
    assert night["ended"] == "exhausted"
    assert project.run("run", "--agent", "rules").ok()["experiments"] == night["experiments"]


def test_the_demo_leaves_a_branch_that_passes_its_tests(project):
    project.env |= FAST_START
    project.write("taken/file", "")
    project.run("demo", "taken").refused("not empty")
    printed = project.run("demo", "a demo", "--iterations", 1, as_json=False).ok().stdout
    # Its commands work as they are printed, in another folder and with no upnotch on the PATH.
    show, report = printed.splitlines()[-3::2]
    shell = ["/bin/sh", "-c", f"{show} && {report} --no-verify --json >&2"]
    ran = subprocess.run(shell, cwd="/", env=project.env | {"PATH": os.defpath}, capture_output=True, text=True)
    assert ran.returncode == 0 and ran.stdout.startswith("Experiment 1: "), ran
    (first,) = json.loads(ran.stderr)["experiments"]
    assert first["score"] > 0 and first["status"] in ("KEEP", "DISCARD")
    project.root = project.root / "a demo"
    assert project.exists("report.html")
    project.git("switch", "upnotch/demo")
    tests = ["python", "-m", "pytest", "-q", "--benchmark-disable"]
    assert subprocess.run(tests, cwd=project.root, env=project.env, capture_output=True).returncode == 0
