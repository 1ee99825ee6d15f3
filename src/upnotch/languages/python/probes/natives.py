"""Imports each module named in the arguments, and prints as JSON the file that it came from, or why it did not load.

upnotch runs this in the project's interpreter after a build, to check that each compiled module loads from the
checkout.
"""

from __future__ import annotations

import importlib
import json
import os
import sys


def _origin(name: str) -> str:
    """Return the module's file as a path from the checkout, or the error that its import raised."""
    try:
        file = importlib.import_module(name).__file__ or name
        return os.path.relpath(os.path.realpath(file))
    except BaseException as error:
        return f"{type(error).__name__}: {error}"


def main() -> None:
    origins = {name: _origin(name) for name in sys.argv[1:]}
    # The answer has to be the last line, whatever the modules have printed or would print at exit.
    print("\n" + json.dumps(origins), flush=True)
    os._exit(0)
