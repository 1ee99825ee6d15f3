"""Keeps a replayed call, whose arguments may be anything, from harming files or reaching out. It needs no sandbox.

upnotch replays recorded calls on inputs that it has derived, which the project never expected. The fence hears of their
effects through Python's audit events.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# These are audit events that change files. Each value says how many leading arguments are paths.
_FILE_EVENTS = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.truncate", "os.utime"), 1),
    **dict.fromkeys(("shutil.rmtree", "sqlite3.connect"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink", "shutil.move"), 2),
}
_PROGRAM_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_OUTSIDE_EVENTS = {"socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "os.kill", "os.killpg"}
_WATCHED_EVENTS = {"open", *_FILE_EVENTS, *_PROGRAM_EVENTS, *_OUTSIDE_EVENTS}


class Fence:
    """While it is armed, this notes a call's effects, and raises `PermissionError` in place of a harmful one.

    A call may change the temporary folder, and files that it has created in the checkout. In a sandbox it may also
    start programs.
    """

    def __init__(self, checkout: str, tmp: str, sandboxed: bool) -> None:
        # The caller sets this while the project's code runs.
        self.armed = False
        # This says what the calls have done since it was last cleared, in words for the user.
        self.effect = ""
        self._checkout = os.path.join(os.path.realpath(checkout), "")
        self._tmp = os.path.join(os.path.realpath(tmp), "")
        self._sandboxed = sandboxed
        self._created: set[str] = set()
        self._is_listening = False
        self._install_tripwire()

    def _install_tripwire(self) -> None:
        """Add an audit hook that runs no Python code, except for a watched event.

        Every `id()` is an audit event, so a hook in Python would make `deepcopy` several times slower. This hook is
        `getattr(tripwire, event, args)`, and the tripwire has a property for each watched event. For any other event
        `getattr` returns its default, `args`, and nothing happens.
        """
        on_watched_event = property(lambda _: self._start_listening())
        tripwire = type("Tripwire", (), dict.fromkeys(_WATCHED_EVENTS, on_watched_event))()
        sys.addaudithook(functools.partial(getattr, tripwire))

    def _start_listening(self) -> None:
        """Add the real hook, once it is needed. A hook that is added during an event hears that event too."""
        if self.armed and not self._is_listening:
            self._is_listening = True
            sys.addaudithook(self._on_event)

    def _on_event(self, event: str, args: Any) -> None:
        if event not in _WATCHED_EVENTS or not self.armed:
            return
        if event in _PROGRAM_EVENTS or event in _OUTSIDE_EVENTS:
            self.effect = "it starts programs or uses the network"
            is_allowed = self._sandboxed and event in _PROGRAM_EVENTS
        else:
            paths = _changed_paths(event, args)
            if paths:
                self.effect = "it writes files"
            is_allowed = all(self._may_change(os.path.realpath(path)) for path in paths)
        if not is_allowed:
            raise PermissionError(f"a replayed call may not do this: {event}")

    def _may_change(self, path: str) -> bool:
        """Whether a call may change `path`. A new path in the checkout is noted as the call's own."""
        if path.startswith(self._checkout) and not os.path.lexists(path):
            self._created.add(path)
        return path in self._created or path.startswith(self._tmp)


def _changed_paths(event: str, args: Any) -> list[str]:
    """Return the files that an event would change. Open descriptors, bytecode and what is no real file do not count."""
    if event == "open":
        path, _mode, flags = args
        targets = [path] if flags & _WRITING_FLAGS else []
    else:
        targets = args[: _FILE_EVENTS[event]]
    paths = [os.fsdecode(target) for target in targets if not isinstance(target, int)]
    return [path for path in paths if path not in (":memory:", os.devnull) and "__pycache__" not in path]
