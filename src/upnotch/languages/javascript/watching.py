"""Gets a probe into the Node processes of a measured command, for `judge/audit.py`. Measured runs have none.

A side is the checkout in which the command runs.
"""

import json
import os
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.measure.watching import EVENTS_FILE, Auditing, Watching
from upnotch.repo import manifest

_PROBE = Path(__file__).parent / "probes" / "audit.cjs"
_PLAIN_SUFFIXES = (".js", ".cjs", ".mjs")
_SUFFIXES = (*_PLAIN_SUFFIXES, ".ts", ".cts", ".mts")


def _variables(side: Side, folder: Path, seed: int) -> dict[str, str]:
    paths = side.context.paths()
    sources = [path for path, _ in manifest.walk(side.path) if path.endswith(_SUFFIXES) and "node_modules/" not in path]
    if not sources:
        return {}
    root = os.path.realpath(side.path)
    settings = {
        "events": str(folder / EVENTS_FILE),
        "work": [f"{root}/{path}" for path in sources if paths.editable(path)],
        "frozen": [f"{root}/{path}" for path in sources if not paths.editable(path)],
    }
    file = folder / "node.json"
    file.write_text(json.dumps(settings))
    options = f'{side.environment().get("NODE_OPTIONS", "")} --require "{_PROBE}"'
    return {"NODE_OPTIONS": options.strip(), "UPNOTCH_AUDIT": str(file)}


def _parser(side: Side, path: str) -> list[str]:
    return ["node", "--check", f"./{path}"] if path.endswith(_PLAIN_SUFFIXES) else []


WATCHING = Watching(install=lambda side, folder, seed, parts: {}, watchers=(), auditing=Auditing(_variables, _parser))
