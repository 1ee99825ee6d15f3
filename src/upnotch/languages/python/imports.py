"""Proves that each package in scope is imported from the checkout, whatever is installed."""

from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.execution.side import Side
from upnotch.languages.python.interpreter import Interpreter

_LOCATE = """
import sys
from importlib.util import find_spec
import json
specs = [find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
print(); print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


def check(side: Side, python: Interpreter) -> None:
    roots = [side.path / root for root in side.facts.import_roots]
    # A lone script may well have the name of a library that it has nothing to do with.
    packages = [name for name in side.facts.packages if any((root / name / "__init__.py").exists() for root in roots)]
    if not packages:
        return
    done = side.run("imports", [python.executable, "-c", _LOCATE, *sorted(packages)])
    if not done.ok:
        raise side.failed("measurement_failed", "The interpreter", done)
    for name, origin in msgspec.json.decode(done.stdout.splitlines()[-1], type=dict[str, str]).items():
        if not Path(origin).resolve().is_relative_to(side.path):
            raise UsageError(
                f"`import {name}` loads {origin}, not the checkout under test, so no change would be measured. "
                "Something changes the import path at start-up: uninstall the package, or remove that."
            )
