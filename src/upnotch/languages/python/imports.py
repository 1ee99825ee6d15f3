"""Proves that each package in scope is imported from the checkout, whatever is installed.

The scope is the code that experiments may edit, and a side is the checkout in which a commit is measured. If an
installed copy were imported in its place, no change would show in the measurement.
"""

from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.execution.side import Side
from upnotch.languages.python.interpreter import Interpreter

# This script prints, as JSON on its last line, the file from which each named package would be imported.
_LOCATE_SCRIPT = """
import sys
from importlib.util import find_spec
import json
specs = [find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
print(); print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


def check(side: Side, python: Interpreter) -> None:
    """Raise `UsageError` if the interpreter finds one of the project's packages outside this side's checkout."""
    # A lone script may well have the name of a library that it has nothing to do with, so only packages count.
    packages = sorted(name for name in side.facts.packages if _is_package(side, name))
    if not packages:
        return
    finished = side.run("imports", [python.executable, "-c", _LOCATE_SCRIPT, *packages])
    if not finished.ok:
        raise side.failed("measurement_failed", "The interpreter", finished)
    origins = msgspec.json.decode(finished.stdout.splitlines()[-1], type=dict[str, str])
    for name, origin in origins.items():
        if not Path(origin).resolve().is_relative_to(side.path):
            raise UsageError(
                f"`import {name}` loads {origin}, not the checkout under test, so no change would be measured. "
                "Something changes the import path at start-up: uninstall the package, or remove that."
            )


def _is_package(side: Side, name: str) -> bool:
    """Whether a folder of this name has an `__init__.py` in one of the folders that the project is imported from."""
    return any((side.path / root / name / "__init__.py").exists() for root in side.facts.import_roots)
