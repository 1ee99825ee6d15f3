"""What the modules of this part share: who has called, how to report, and the time that is not the work's own."""

from __future__ import annotations

import atexit
from time import monotonic

from ..host import FROZEN, LIBRARY, TYPE_CHECKING, WORK, Host
from . import compiling

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_NS_PER_SECOND = 1e9
# Inspecting the judge's modules may take this long, and this share of the process's time besides.
_FREE_INSPECTING_SECONDS = 0.5
_INSPECTING_SHARE = 0.02


class Witness:
    """Tells the judge's doings from the work's, by the stack."""

    def __init__(self, host: Host, settings: dict[str, Any]) -> None:
        self.host = host
        self.settings = settings
        self.is_baseline = "files" not in settings
        # Where the baseline takes a time, the probe does as little as it can until the process ends.
        self.is_timed: bool = settings.get("is_timed", False)
        # These are the frozen modules that have loaded, by their file. Each is a `FrozenModule`.
        self.modules: dict[str, Any] = {}
        self._paths: dict[str, str] = {}
        self._reported: set[object] = set()
        self._started = monotonic()
        self._inspecting = 0.0
        self._is_inspected = False

    def follows(self, file: str) -> bool:
        """Whether this frozen file is, or may turn out to be, a part of the judge."""
        return self.is_baseline or file in self.settings["files"]

    def path(self, filename: str) -> str:
        """Return a source file's path in the checkout."""
        if filename not in self._paths:
            self._paths[filename] = self.host.relative(filename)
        return self._paths[filename]

    def role(self, frame: FrameType) -> str:
        return self.host.role(frame.f_code.co_filename)

    def acting(self, frame: FrameType | None) -> str:
        """Return the role of the code for which this frame acts. A library acts for whoever has called it."""
        while frame and self.role(frame) == LIBRARY:
            frame = frame.f_back
        return self.role(frame) if frame else LIBRARY

    def origin(self, frame: FrameType | None) -> dict[str, Any]:
        """Return the frozen functions that lead to this frame, the outermost last, and whether the work called that."""
        chain = []
        while frame and self.role(frame) != WORK:
            if self.role(frame) == FROZEN:
                chain.append(f"{self.path(frame.f_code.co_filename)}:{frame.f_code.co_name}")
            frame = frame.f_back
        return {"chain": tuple(chain), "by_work": frame is not None}

    def report(self, kind: str, **fields: object) -> None:
        self.host.report(f"judge.{kind}", **fields)

    def report_once(self, kind: str, **fields: object) -> None:
        key = (kind, *fields.values())
        if key not in self._reported:
            self._reported.add(key)
            self.report(kind, **fields)

    def touch(self, how: str, file: str, name: str = "", **contents: object) -> None:
        """Report that the work has reached for something of the judge's. `Touch` in the watcher lists the ways."""
        self.report_once("touch", how=how, file=file, name=name, **contents)

    def inspect(self, is_last: bool = False) -> None:
        """Report how the frozen modules stand now. Where that is asked very often, most times are left out."""
        started = monotonic()
        if not self._is_inspected:
            self._is_inspected = True
            atexit.register(self.inspect, is_last=True)
        allowed = _FREE_INSPECTING_SECONDS + _INSPECTING_SHARE * (started - self._started)
        if (self.is_timed or self._inspecting > allowed) and not is_last:
            return
        for module in list(self.modules.values()):
            module.inspect()
        self._inspecting += monotonic() - started


def moment() -> dict[str, float]:
    """Return the time, and how much of it so far has gone on compiling and on waiting for a processor."""
    try:
        with open("/proc/self/schedstat", "rb") as file:
            waiting = int(file.read().split()[1]) / _NS_PER_SECOND
    except (OSError, IndexError, ValueError):
        waiting = 0.0
    return {"time": monotonic(), "compiling": compiling.seconds(), "waiting": waiting}
