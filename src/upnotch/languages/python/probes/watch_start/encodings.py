"""Starts the probe that watches a measured command, as Python imports its first module.

This file stands in for the standard `encodings`, steps aside, and leaves the import path as the user has set it. A
command may start any Python, so it has to be valid in the oldest too.
"""

import sys

_OLDEST = (3, 9)
_PACKAGE = "_upnotch_watch"


def _start():  # type: ignore[no-untyped-def]
    # Python 2 empties a module once nothing refers to it.
    this_module = sys.modules.pop("encodings")
    folder = __file__.rpartition("/")[0]
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.path_importer_cache.pop(folder, None)
    __import__("encodings")
    if sys.version_info >= _OLDEST:
        # The probe is a package of its own, since the project may have an upnotch too.
        package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
        package.__path__ = [folder.rpartition("/")[0] + "/watch"]
        __import__(_PACKAGE + ".host", fromlist=["start"]).start()
    return this_module


_THIS_MODULE = _start()  # type: ignore[no-untyped-call]
