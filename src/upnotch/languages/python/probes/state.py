"""Notices when a call changes the objects that it is given, or the project's global state.

A call that does so cannot simply be repeated, as a benchmark or a replay has to. A snapshot notes which objects each
container holds, and later compares them by identity.
"""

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

# A snapshot looks into about this many objects at most.
_MOST_OBJECTS = 20_000
# A tuple cannot change, but may hold objects that can. A snapshot looks into a tuple with at most this many items.
_LONGEST_ENTERED_TUPLE = 99
# Values of these types cannot change, and hold no other objects.
_ATOMS = {str, int, float, bool, bytes, type(None)}
_CONTAINERS = (dict, list, set, collections.deque, types.SimpleNamespace, _thread._local)
# An object of these types can change while it still refers to the same objects, so a snapshot would miss the change.
_OPAQUE = (Iterator, io.IOBase, bytearray, array.array)


class ObjectSnapshot:
    """The containers, and the project's objects, that can be reached from some roots, each with what it holds."""

    def __init__(self, roots: Iterable[Any], enters: Callable[[Any], bool]) -> None:
        """`enters` says whether to look into an object that is not one of the standard containers."""
        # Whether every change would be noticed. That is not so if something is opaque, or if there is too much.
        self.is_whole = True
        self._enters = enters
        # This pairs each object that was reached with the objects that it held at the time of the snapshot.
        self._parts_then: list[tuple[Any, list[Any]]] = []
        reached = [root for root in roots if type(root) is types.ModuleType or self._admit(root)]
        reached_ids = set(map(id, reached))
        # The list grows while it is walked, so the search is breadth first.
        for value in reached:
            parts = _parts(value)
            self._parts_then.append((value, parts))
            if len(reached) + len(parts) > _MOST_OBJECTS:
                self.is_whole = False
                continue
            for part in parts:
                if type(part) not in _ATOMS and id(part) not in reached_ids and self._admit(part):
                    reached_ids.add(id(part))
                    reached.append(part)

    def _admit(self, value: Any) -> bool:
        """Return whether to look into `value`. If its changes would not show, also set `is_whole` to False."""
        value_type = type(value)
        if issubclass(value_type, _OPAQUE) or value_type.__name__ == "ndarray":
            self.is_whole = False
        is_short_tuple = value_type is tuple and len(value) <= _LONGEST_ENTERED_TUPLE
        return issubclass(value_type, _CONTAINERS) or is_short_tuple or self._enters(value)

    def changes(self) -> list[int]:
        """Return a number for each object that has changed since the snapshot, so an empty list means no change.

        The number is how many parts the object has gained. It is 0 if parts were only replaced, and negative for a
        loss.
        """
        growths = []
        for value, before in self._parts_then:
            after = _parts(value)
            if len(before) != len(after) or not all(map(operator.is_, before, after)):
                growths.append(len(after) - len(before))
        return growths


def _parts(value: Any) -> list[Any]:
    """Return the objects that a value holds directly."""
    if isinstance(value, (type, types.ModuleType)):
        # Two sorts of member change without the project's doing, and are left out. Python keeps caches of its own under
        # names that start with `__`, and adds a module to its package on import.
        members = (member for name, member in vars(value).items() if not name.startswith("__"))
        return [member for member in members if type(member) is not types.ModuleType]
    if type(value) is types.FunctionType:
        # A function can keep state in its default arguments and in the variables of its closure.
        return [*(value.__defaults__ or ()), *gc.get_referents(*(value.__closure__ or ()))]
    has_dict = type(value).__dictoffset__ != 0
    if has_dict:
        # An object's dict is made on first use, which would look like a change. So this has it made now.
        vars(value)
    return gc.get_referents(value)


def of_process() -> list[Any]:
    """Return the settings of the whole process that a call could change, in a form that can be compared."""
    return [
        os.getcwd(),
        dict(os.environ),
        locale.setlocale(locale.LC_ALL),
        sys.getrecursionlimit(),
        list(sys.path),
        _thread._count(),
        random.getstate(),
    ]
