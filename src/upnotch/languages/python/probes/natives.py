"""Says of each named module which compiled file it loads from, or why it does not."""

from __future__ import annotations

import importlib
import json
import os
import sys


def _origin(name: str) -> str:
    try:
        return os.path.relpath(os.path.realpath(importlib.import_module(name).__file__ or name))
    except BaseException as error:
        return f"{type(error).__name__}: {error}"


def main() -> None:
    print("\n" + json.dumps({name: _origin(name) for name in sys.argv[1:]}), flush=True)
    os._exit(0)
