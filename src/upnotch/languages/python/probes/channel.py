"""Lines of JSON to and from upnotch, over the socket that arrived as standard input."""

from __future__ import annotations

import os
from json import dumps, loads
from os import read, write
from typing import Any


class Channel:
    def __init__(self) -> None:
        self._socket = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, event: str, **fields: Any) -> None:
        data = dumps({"event": event, **fields}).encode() + b"\n"
        while data:
            data = data[write(self._socket, data) :]

    def receive(self) -> Any:
        """upnotch sends one command and waits, so nothing ever follows the line."""
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):
            chunks.append(read(self._socket, 65536))
            if not chunks[-1]:
                os._exit(0)
        return loads(b"".join(chunks))
