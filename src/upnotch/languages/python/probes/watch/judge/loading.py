"""Reports the time in which libraries load, which a time budget leaves out."""

from __future__ import annotations

import sys
from time import monotonic

from ..host import LIBRARY
from .witness import Witness

_LEAST_REPORTED_SECONDS = 0.02


class LoadingClock:
    """Python tells when an import starts, and not when it ends. So this counts up to the last import inside another."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        # These are the module of the outermost import, and the packages above it.
        self._outermost: list[str] = []
        self._counted_until = monotonic()

    def on_import(self, _frame: object, name: str, *_: object) -> None:
        now = monotonic()
        if not any(map(self._is_loading_library, self._outermost)):
            parts = name.split(".")
            self._outermost = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
            self._counted_until = now
        elif now - self._counted_until > _LEAST_REPORTED_SECONDS:
            self._witness.report("loading", time=now, seconds=now - self._counted_until)
            self._counted_until = now

    def _is_loading_library(self, name: str) -> bool:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if not (spec and getattr(spec, "_initializing", False)):
            return False
        return self._witness.host.role(spec.origin or "<none>") == LIBRARY
