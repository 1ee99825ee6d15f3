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
