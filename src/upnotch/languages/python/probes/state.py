"""Notices when a call changes the objects that it is given, or the project's global state."""

from __future__ import annotations

import _thread
import array
import collections
import gc
import io
import locale
import operator
import os
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any, Callable

_MOST_OBJECTS = 20_000
_PLAIN = {str, int, float, bool, bytes, type(None)}
_HOLDERS = (dict, list, set, collections.deque, types.SimpleNamespace, _thread._local)
# What changes inside these does not show in the objects that they refer to.
_OPAQUE = (Iterator, io.IOBase, bytearray, array.array)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, (type, types.ModuleType)):
        # Python keeps caches of its own under such names, and adds a module to its package on import.
        named = (part for name, part in vars(value).items() if not name.startswith("__"))
        return [part for part in named if type(part) is not types.ModuleType]
    if type(value) is types.FunctionType:
        return [*(value.__defaults__ or ()), *gc.get_referents(*(value.__closure__ or ()))]
    if type(value).__dictoffset__:
        vars(value)  # made on first use, which would look like a change
    return gc.get_referents(value)


class Snapshot:
    """The containers, and the project's objects, that can be reached from `roots`, each with what it holds."""

    def __init__(self, roots: Iterable[Any], enters: Callable[[Any], bool]) -> None:
        self._held: list[tuple[Any, list[Any]]] = []
        self.is_whole = True
        found = [root for root in roots if type(root) is types.ModuleType or self._opens(root, enters)]
        seen = set(map(id, found))
        for value in found:
            self._held.append((value, parts := _parts(value)))
            if len(found) + len(parts) > _MOST_OBJECTS:
                self.is_whole = False
                continue
            for part in parts:
                if type(part) not in _PLAIN and id(part) not in seen and self._opens(part, enters):
                    seen.add(id(part))
                    found.append(part)

    def _opens(self, value: Any, enters: Callable[[Any], bool]) -> bool:
        kind = type(value)
        self.is_whole &= not issubclass(kind, _OPAQUE) and kind.__name__ != "ndarray"
        return issubclass(kind, _HOLDERS) or (kind is tuple and len(value) < 100) or enters(value)

    def changes(self) -> list[int]:
        """For each object that has changed: how many more things it holds."""
        now = ((before, _parts(value)) for value, before in self._held)
        return [len(b) - len(a) for a, b in now if len(a) != len(b) or not all(map(operator.is_, a, b))]


def of_process() -> list[Any]:
    settings = [os.getcwd(), dict(os.environ), locale.setlocale(locale.LC_ALL), sys.getrecursionlimit()]
    return [*settings, list(sys.path), _thread._count(), random.getstate()]
