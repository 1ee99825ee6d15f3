"""Keeps a replayed call, whose arguments may be anything, from harming files or reaching out. Works with no sandbox."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.truncate", "os.utime"), 1),
    **dict.fromkeys(("shutil.rmtree", "sqlite3.connect"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink", "shutil.move"), 2),
}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_OUTSIDE = {"socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "os.kill", "os.killpg"}
_WATCHED = {"open", *_CHANGES, *_PROGRAMS, *_OUTSIDE}


class Fence:
    def __init__(self, checkout: str, tmp: str, sandboxed: bool) -> None:
        self._checkout, self._tmp = (os.path.join(os.path.realpath(folder), "") for folder in (checkout, tmp))
        self._created: set[str] = set()
        self._sandboxed = sandboxed
        self.armed = False
        # What the calls did since this was last cleared.
        self.effect = ""
        self._listens = False
        # Every `id()` is an audit event, and a hook in Python would make `deepcopy` several times slower. This one is
        # `getattr`, which runs Python only for an event that is a property of the tripwire.
        tripwire = type("Tripwire", (), dict.fromkeys(_WATCHED, property(lambda _: self._listen())))()
        sys.addaudithook(functools.partial(getattr, tripwire))

    def _listen(self) -> None:
        """A hook that is added during an event hears that event too."""
        if self.armed and not self._listens:
            self._listens = True
            sys.addaudithook(self._hear)

    def _may_change(self, path: str) -> bool:
        if path.startswith(self._checkout) and not os.path.lexists(path):
            self._created.add(path)
        return path in self._created or path.startswith(self._tmp)

    def _hear(self, event: str, args: Any) -> None:
        if event not in _WATCHED or not self.armed:
            return
        if event in _PROGRAMS or event in _OUTSIDE:
            self.effect = "it starts programs or uses the network"
            allowed = self._sandboxed and event in _PROGRAMS
        else:
            paths = args[: _CHANGES[event]] if event != "open" else args[:1] * bool(args[2] & _WRITING)
            names = [os.fsdecode(path) for path in paths if not isinstance(path, int)]
            names = [name for name in names if name not in (":memory:", os.devnull) and "__pycache__" not in name]
            self.effect = "it writes files" if names else self.effect
            allowed = all(self._may_change(os.path.realpath(name)) for name in names)
        if not allowed:
            raise PermissionError(f"a replayed call may not do this: {event}")
