"""Starts the probe named by the first argument, without putting this folder on the project's import path."""

import gc
import importlib
import os
import sys
import types

if __name__ == "__main__":
    package = sys.modules["_probes"] = types.ModuleType("_probes")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(package.__path__[0])]
    gc.disable()  # imports leave next to no garbage
    probe = importlib.import_module("_probes." + sys.argv.pop(1))
    gc.freeze()
    gc.enable()
    probe.main()
