"""Gets the watching probe into every Python process of a command.

Python imports `encodings` first of all, even under `-S`, and looks for it on PYTHONPATH. So a module of that name, in
`probes/watch_start/`, starts the probe. A side is the checkout in which the command runs.
"""

import marshal
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.execution import toolchains
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import PROBES
from upnotch.measure import watching
from upnotch.repo import manifest

Parts = Mapping[str, Mapping[str, object]]

# Every Python reads this version of the format, and needs no import for it.
_MARSHAL_VERSION = 2
_START = PROBES / "watch_start"
# The probe takes every entry of its own off the import path, so one too many does no harm.
_STAND_IN = """\
#!/bin/sh
export PYTHONPATH={start}"${{PYTHONPATH:+:$PYTHONPATH}}"
exec {real} "$@"
"""


def variables(side: Side, folder: Path, seed: int, parts: Parts) -> dict[str, str]:
    """Write the probe's settings to `folder`, and return the variables under which it loads with these parts."""
    files = [
        path for path, _ in manifest.walk(side.path) if "site-packages/" not in path and "node_modules/" not in path
    ]
    paths = side.context.paths()
    settings = {
        "checkout": os.path.realpath(side.path),
        "tmp": os.path.realpath(side.tmp),
        "frozen": [path for path in files if path.endswith(".py") and not paths.editable(path)],
        "seed": seed,
        "events": str(folder / watching.EVENTS_FILE),
        "parts": {name: dict(own) for name, own in parts.items()},
    }
    file = folder / "settings"
    file.write_bytes(marshal.dumps(settings, _MARSHAL_VERSION))
    env = side.environment()
    entries = [str(_START), env.get("PYTHONPATH")]
    found = {"PYTHONPATH": os.pathsep.join(filter(None, entries)), "UPNOTCH_WATCH": str(file)}
    if _sets_import_path(side, files):
        found["PATH"] = _path_with_stand_ins(folder / "bin", env.get("PATH", os.defpath))
    return found


def _path_with_stand_ins(folder: Path, path: str) -> str:
    """Return a PATH on which `python` gets the probe back, after a line such as `PYTHONPATH=src python score.py`."""
    folder.mkdir()
    for name in ("python", "python3"):
        if real := shutil.which(name, path=path):
            (folder / name).write_text(_STAND_IN.format(start=shlex.quote(str(_START)), real=shlex.quote(real)))
            (folder / name).chmod(0o700)
    return os.pathsep.join([str(folder), path])


def run_with(side: Side, step: str, command: str, parts: Parts, seed: int = 0) -> Finished:
    """Run any shell command with just these parts, each with its settings. The result has their events."""
    with watching.recording(side) as (recorded, folder):
        return watching.with_events(recorded.shell(step, command, variables(side, folder, seed, parts)), folder)


def _sets_import_path(side: Side, files: Sequence[str]) -> bool:
    """Whether a command of the config, or a shell script among the checkout's files, gives PYTHONPATH a value."""
    scripts = (side.path / path for path in files if path.endswith((".sh", "Makefile")))
    texts = (script.read_text(errors="replace") for script in scripts if script.is_file())
    return "PYTHONPATH=" in toolchains.commands(side.config) or any("PYTHONPATH=" in text for text in texts)
