"""Records and replays JavaScript's calls with the probes alone, in a folder that is no project."""

import json
import os
import subprocess

from upnotch.languages.javascript import PROBES
from upnotch.languages.javascript.calls import tape


def recorded(root, library, caller, *options):
    settings = {"root": str(root), "folder": str(root), "scope": [library], "tracked": [library, caller]}
    (root / "settings.json").write_text(json.dumps(settings))
    env = os.environ | {"UPNOTCH_RECORD": str(root / "settings.json")}
    argv = ["node", "--require", PROBES / "calls" / "record.cjs", *options, caller]
    subprocess.run(argv, cwd=root, env=env, check=True)
    (calls,) = tape.read([[list(map(json.loads, file.read_text().splitlines())) for file in root.glob("*.tape")]])
    return calls


def replayed(root, library, cases):
    (root / "request").write_text(json.dumps({"task": "answer", "files": [library], "cases": cases, "out": "out"}))
    subprocess.run(["node", PROBES / "calls" / "replay.mjs", "request"], cwd=root, check=True)
    answers = list(map(json.loads, (root / "out").read_text().split("\n")[:-1]))
    (root / "out").unlink()
    return answers
