"""Sends lines of JSON to upnotch and receives its commands, over the socket that arrived as standard input.

This is used by the probes, which are upnotch's scripts that run in the project's interpreter.
"""

from __future__ import annotations

import os
from json import dumps, loads
from os import read, write
from typing import Any

# Of a longer error, only the end is sent.
MOST_ERROR_CHARACTERS = 4000
_STDIN = 0
_READ_BYTES = 65536


class Channel:
    """The probe's end of the socket. It takes the socket off standard input, where the project could read from it."""

    def __init__(self) -> None:
        self._socket = os.dup(_STDIN)
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)

    def send(self, event: str, **fields: Any) -> None:
        unsent = dumps({"event": event, **fields}).encode() + b"\n"
        while unsent:
            sent_bytes = write(self._socket, unsent)
            unsent = unsent[sent_bytes:]

    def receive(self) -> Any:
        """Wait for upnotch's next command. If upnotch has closed its end, end this process."""
        chunks = []
        while True:
            chunk = read(self._socket, _READ_BYTES)
            if not chunk:
                os._exit(0)
            chunks.append(chunk)
            # upnotch sends one command and waits, so nothing ever follows the line.
            if chunk.endswith(b"\n"):
                return loads(b"".join(chunks))
