"""Tells which files were opened, by any process, inside a sandbox or not. It needs Linux's inotify.

This is how upnotch learns, without tracing a process, whether a build has read an edited file, and whether a measure
runs the checkout's code.
"""

import contextlib
import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Self

# These flags are from <sys/inotify.h>.
_IN_OPEN = 0x20
_IN_OVERFLOW = 0x4000
_IN_ONESHOT = 0x80000000
_EVENTS_PER_READ = 4096
# An event is the watch's number, the mask, a cookie and the length of a name. A file's event has no name.
_EVENT = struct.Struct("iIII")


class Watch:
    """Watches some files from `start` on. Running a program counts as opening it; asking for a size does not."""

    def __init__(self, files: Iterable[Path]) -> None:
        # Folders, such as a submodule's, are left out. Their events carry names, and so would not fit `_EVENT`.
        self._files = [file for file in files if not file.is_dir()]
        # The keys are inotify's numbers. Hard links to one file share a number.
        self._watched: dict[int, list[Path]] = {}
        self._opened: set[Path] = set()
        self._descriptor = -1
        # This stays false where the system has no inotify, or cannot watch all the files. Some opens are then missed.
        self.is_complete = False

    def start(self) -> None:
        """Begin to watch, unless that has happened."""
        if sys.platform != "linux" or self._descriptor >= 0:
            return
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            return
        # Only the first open of each file matters, so each watch fires once.
        mask = ctypes.c_uint32(_IN_OPEN | _IN_ONESHOT)
        for file in self._files:
            number = libc.inotify_add_watch(self._descriptor, os.fsencode(file), mask)
            if number >= 0:
                self._watched.setdefault(number, []).append(file)
            elif ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
                return
        self.is_complete = True

    def opened(self) -> set[Path]:
        """Return the files that have been opened so far."""
        # The loop reads events until there are none left, which raises this error.
        with contextlib.suppress(BlockingIOError):
            while self._descriptor >= 0:
                for number, mask, _, _ in _EVENT.iter_unpack(os.read(self._descriptor, _EVENTS_PER_READ * _EVENT.size)):
                    if mask & _IN_OPEN:
                        self._opened.update(self._watched[number])
                    if mask & _IN_OVERFLOW:
                        self.is_complete = False
        return self._opened

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.opened()
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
