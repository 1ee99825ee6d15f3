"""Starts the probe that the first argument names, without putting any of upnotch on the project's import path.

A probe is a module in this folder, which upnotch runs in the project's interpreter.

The project may have an upnotch of its own, and its interpreter may be too old for most of ours. So the probes are
imported under another top-level name, through empty stand-ins for the packages above them.
"""

import gc
import importlib
import os
import sys
import types

_ROOT_NAME = "_upnotch"
_PROBES_FOLDER = os.path.dirname(os.path.abspath(__file__))
_ROOT_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(_PROBES_FOLDER)))
# The packages that hold the probes, and the modules of the oracle that the probes import.
_PACKAGES = ("", ".languages", ".languages.python", ".languages.python.probes", ".oracle", ".oracle.portable")


def import_probe(name: str) -> types.ModuleType:
    """Import a probe, and run the `__init__` of none of the packages above it."""
    for package in _PACKAGES:
        stand_in = types.ModuleType(_ROOT_NAME + package)
        stand_in.__path__ = [_ROOT_FOLDER + package.replace(".", os.sep)]
        sys.modules[stand_in.__name__] = stand_in
    return importlib.import_module(f"{_ROOT_NAME}.languages.python.probes.{name}")


def main() -> None:
    # Python puts a script's folder on the import path, where the probes would hide the project's modules.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_PROBES_FOLDER)]
    # Imports leave next to no garbage, so collecting during them only costs time.
    gc.disable()
    probe = import_probe(sys.argv.pop(1))
    gc.freeze()
    gc.enable()
    probe.main()


if __name__ == "__main__":
    main()
