"""Gets the watching probe into every Python process of a command.

Python imports `encodings` first of all, even under `-S`, and looks for it on PYTHONPATH. So a module of that name, in
`probes/watch_start/`, starts the probe. A side is the checkout in which the command runs.
"""

import marshal
import os
from collections.abc import Mapping
from pathlib import Path

from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import PROBES
from upnotch.measure import watching
from upnotch.repo import manifest

Parts = Mapping[str, Mapping[str, object]]

# Every Python reads this version of the format, and needs no import for it.
_MARSHAL_VERSION = 2


def variables(side: Side, folder: Path, seed: int, parts: Parts) -> dict[str, str]:
    """Write the probe's settings to `folder`, and return the variables under which it loads with these parts."""
    settings = {
        "checkout": os.path.realpath(side.path),
        "tmp": os.path.realpath(side.tmp),
        "frozen": _frozen_sources(side),
        "seed": seed,
        "events": str(folder / watching.EVENTS_FILE),
        "parts": {name: dict(own) for name, own in parts.items()},
    }
    file = folder / "settings"
    file.write_bytes(marshal.dumps(settings, _MARSHAL_VERSION))
    entries = [str(PROBES / "watch_start"), side.environment().get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, entries)), "UPNOTCH_WATCH": str(file)}


def run_with(side: Side, step: str, command: str, parts: Parts, seed: int = 0) -> Finished:
    """Run any shell command with just these parts, each with its settings. The result has their events."""
    with watching.recording(side) as (recorded, folder):
        return watching.with_events(recorded.shell(step, command, variables(side, folder, seed, parts)), folder)


def _frozen_sources(side: Side) -> list[str]:
    """Return the checkout's Python files that no candidate may edit."""
    paths = side.context.paths()
    sources = (path for path, _ in manifest.walk(side.path) if path.endswith(".py") and "site-packages/" not in path)
    return [path for path in sources if not paths.editable(path)]
