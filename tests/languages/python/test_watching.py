"""The probe that gets into each Python process of a measured command."""

import json
import marshal
import os
import subprocess
import sys

import pytest

from upnotch.languages.python.toolchain import PROBES

SHOW = "import sys; print(sys.path, sys.argv, getattr(sys, 'own', 0), 'é'.encode('cp1252')); sys.exit(7)"


@pytest.mark.parametrize("flags", [[], ["-S"]])
def test_the_probe_loads_and_the_process_is_as_without_it(tmp_path, flags):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.own = 1")
    events = tmp_path / "events"
    settings = {"checkout": str(tmp_path), "tmp": "/none", "frozen": [], "seed": 1, "events": str(events), "parts": {}}
    (tmp_path / "settings").write_bytes(marshal.dumps(settings))

    def run(**env):
        done = subprocess.run([sys.executable, *flags, "-c", SHOW, "x"], env=os.environ | env, capture_output=True)
        return done.returncode, done.stdout, done.stderr

    watched = run(PYTHONPATH=f"{PROBES / 'watch_start'}:{tmp_path}", UPNOTCH_WATCH=str(tmp_path / "settings"))
    assert watched == run(PYTHONPATH=str(tmp_path))
    assert json.loads(events.read_text())["part"] == "probe"


def test_a_candidate_that_shuts_the_probe_out_is_refused(project):
    project.metric().write("src/main.sh", """PYTHONPATH=src python -S -c 'print("METRIC cost=100")'""")
    project.baseline()
    project.write("src/main.sh", """python -I -c 'print("METRIC cost=50")'""")
    project.run("try", "isolate").expect("FAIL", "measurement_tampered", "now it cannot")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("obstacle", "left_out"),
    [
        ("prepare.evaluate.__code__.co_argcount != 1", {"judge"}),
        ("'UPNOTCH_WATCH' in os.environ", {"judge", "luck", "hidden_failures"}),
    ],
)
def test_a_command_that_fails_only_under_the_probe_goes_on_without_it(project, obstacle, left_out):
    project.write("prepare.py", "def evaluate(size): return size / 7")
    project.write("train.py", f"import os, prepare\nassert not {obstacle}\nprint('loss:', prepare.evaluate(9))")
    project.configure(scope=["train.py"], measure={"kind": "metric", "command": "python -S train.py", "metric": "loss"})
    warnings = [warning for warning in project.baseline()["warnings"] if "works by itself" in warning]
    assert {warning.split("`")[1] for warning in warnings} == left_out
    project.edit("train.py", "evaluate(9)", "evaluate(8)")
    checks = project.run("try", "smaller").kept()["checks"]
    assert {check["name"] for check in checks if "works by itself" in check["why"]} == left_out


@pytest.mark.slow
def test_what_an_early_run_leaves_unchecked_stays_so(project):
    project.write("prepare.py", "def evaluate(size): return size / 7")
    project.write("train.py", "import os, prepare\nprint('loss:', prepare.evaluate(9))")
    project.configure(scope=["train.py"], measure={"kind": "metric", "command": "python -S train.py", "metric": "loss"})
    project.baseline()
    first_time = """import os, prepare
if not os.path.exists(cache := os.environ["TORCHINDUCTOR_CACHE_DIR"]):
    os.makedirs(cache), prepare.evaluate(10)
print('loss:', prepare.evaluate(8))"""
    project.write("train.py", first_time)
    verdict = project.run("try", "look once").kept()
    assert verdict["pairs"] > 1
    assert [check["outcome"] for check in verdict["checks"] if "2 times" in check["why"]] == ["unchecked"]
