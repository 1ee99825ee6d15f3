"""Keeps an editable install's import hook from serving the project's modules out of the user's working tree.

Python runs this at start-up, after the .pth files that put such hooks in place.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location
from typing import Any

# The user's working tree, the checkout, and the names, a line each. A child process may not have been given them.
_THEIRS, _OURS, *_PACKAGES = os.environ.get("UPNOTCH_PACKAGES", "\0\n").split("\n")


class _Muted:
    """An import hook that knows nothing of the project's packages, and finds in the checkout what it has renamed."""

    def __init__(self, hook: Any) -> None:
        self._hook = hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hook, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = None if name.partition(".")[0] in _PACKAGES else self._hook.find_spec(name, path, target)
        if not spec or not str(spec.origin).startswith(_THEIRS) or "/site-packages/" in spec.origin:
            return spec
        ours = os.path.join(_OURS, os.path.relpath(spec.origin, _THEIRS))
        return spec_from_file_location(name, ours) if os.path.exists(ours) else None


def _is_foreign(hook: Any) -> bool:
    # setuptools takes its own hook off the list again, and has to find it there.
    return hasattr(hook, "find_spec") and not hook.__module__.startswith(("_frozen_importlib", "_distutils_hack"))


sys.meta_path[:] = [_Muted(hook) if _is_foreign(hook) else hook for hook in sys.meta_path]
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if (_theirs := PathFinder.find_spec("sitecustomize")) and _theirs.loader:
    _theirs.loader.exec_module(sys.modules[__name__])
