"""Passes the standard input of `upnotch exec` on to its command, piece by piece as it comes.

It is never read to its end first, since an agent's shell may hand down a pipe that nobody writes to or closes.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from upnotch.runs.exec.mailbox import POLL_SECONDS, is_locked

Chunks = Iterable[bytes]

_CHUNK_BYTES = 2**16
# The input ends here, since a command such as `yes` would fill the disk.
_MOST_BYTES = 2**28


def of_this_process() -> Iterator[bytes]:
    """Yield what is piped or redirected to this process. A terminal gives nothing."""
    if os.isatty(0):
        return
    if not stat.S_ISREG(os.fstat(0).st_mode):
        yield from iter(lambda: os.read(0, _CHUNK_BYTES), b"")
        return
    # The file's position stays as it is, since the caller may go on to read it, as an agent does with its brief.
    position = os.lseek(0, 0, os.SEEK_CUR)
    while chunk := os.pread(0, _CHUNK_BYTES, position):
        position += len(chunk)
        yield chunk


def of_growing_file(file: BinaryIO | None) -> Iterator[bytes]:
    """Yield a file's content, and wait for more as long as its writer holds the lock."""
    if not file:
        return
    with file:
        while True:
            may_grow = is_locked(file)
            if chunk := file.read(_CHUNK_BYTES):
                yield chunk
            elif may_grow:
                time.sleep(POLL_SECONDS)
            else:
                return


def pour(chunks: Chunks, sink: BinaryIO) -> None:
    """Write the chunks, and close the sink. A command need not read its input, so a broken pipe is no error."""
    written = 0
    with contextlib.suppress(OSError), sink:
        for chunk in chunks:
            sink.write(chunk)
            sink.flush()
            written += len(chunk)
            if written >= _MOST_BYTES:
                return
