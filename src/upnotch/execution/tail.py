"""Reads a pipe to its end on a thread of its own, and keeps only the first and the last part of what came.

A child process would block if nobody read its output, and it may print far more than fits in memory.
"""

import hashlib
import os
import threading
from typing import IO

KEPT_BYTES = 8 * 2**20
FIRST_BYTES = 2**16
_CHUNK_BYTES = 2**18
# `text` waits only this long, since a process that has escaped may hold the pipe open for ever.
_PATIENCE_SECONDS = 1


class Tail(threading.Thread):
    """The reader of one pipe. It starts at once. `total` and `digest` cover all bytes that have come, kept or not."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._kept = bytearray()
        self._lock = threading.Lock()
        # This many bytes have been returned by `new_lines`.
        self._handed_out = 0
        self.first = b""
        self.total = 0
        self.digest = hashlib.sha256()
        self.start()

    def run(self) -> None:
        if not self._pipe:
            return
        with self._pipe:
            while chunk := os.read(self._pipe.fileno(), _CHUNK_BYTES):
                self.digest.update(chunk)
                with self._lock:
                    self.first += chunk[: FIRST_BYTES - len(self.first)]
                    self.total += len(chunk)
                    self._kept += chunk
                    del self._kept[:-KEPT_BYTES]

    def new_lines(self) -> list[str]:
        """Return the lines that have come since the last call. A line with no end yet waits until the pipe closes."""
        with self._lock:
            new_bytes = self.total - self._handed_out
            lines = self._kept[max(0, len(self._kept) - new_bytes) :].split(b"\n")
            unfinished = lines.pop() if self.is_alive() else b""
            self._handed_out = self.total - len(unfinished)
        return [line.decode(errors="replace") for line in lines if line]

    def text(self) -> str:
        """Wait for the pipe to close, and return what was kept."""
        self.join(_PATIENCE_SECONDS)
        # This encoding drops a byte order mark.
        return self._kept.decode("utf-8-sig", errors="replace")
