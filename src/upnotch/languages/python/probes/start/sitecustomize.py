"""Keeps an editable install's import hook from serving the project's modules out of the user's working tree.

upnotch measures a commit in a checkout of its own. Code from the working tree would lack the change that is measured.

Python runs this at start-up, after the .pth files that put such hooks in place.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location
from typing import Any

# The variable holds the user's working tree, the checkout, and the names of the project's packages, a line each.
# A child process may not have the variable. Then the working tree is a null character, with which no path starts.
_WORKING_TREE, _CHECKOUT, *_PACKAGES = os.environ.get("UPNOTCH_PACKAGES", "\0\n").split("\n")


class _RedirectedHook:
    """Wraps an import hook, so that it never finds anything in the user's working tree."""

    def __init__(self, hook: Any) -> None:
        self._hook = hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hook, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # The project's packages are left to PYTHONPATH, which leads to the checkout.
        if name.partition(".")[0] in _PACKAGES:
            return None
        spec = self._hook.find_spec(name, path, target)
        if not spec or not str(spec.origin).startswith(_WORKING_TREE) or "/site-packages/" in spec.origin:
            return spec
        # The hook serves a folder of the project under another name, which PYTHONPATH cannot do.
        in_checkout = os.path.join(_CHECKOUT, os.path.relpath(spec.origin, _WORKING_TREE))
        return spec_from_file_location(name, in_checkout) if os.path.exists(in_checkout) else None


def _needs_redirecting(hook: Any) -> bool:
    # Python's own hooks need none. setuptools takes its hook off the list again, and has to find it there.
    return hasattr(hook, "find_spec") and not hook.__module__.startswith(("_frozen_importlib", "_distutils_hack"))


sys.meta_path[:] = [_RedirectedHook(hook) if _needs_redirecting(hook) else hook for hook in sys.meta_path]

# Python runs only the first sitecustomize on its path, so this one steps aside and runs any that it has hidden.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden_spec = PathFinder.find_spec("sitecustomize")
if _hidden_spec and _hidden_spec.loader:
    _hidden_spec.loader.exec_module(sys.modules[__name__])
