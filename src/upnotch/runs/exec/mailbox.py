"""The folder in an agent's workspace through which `upnotch exec` talks to `upnotch run`.

It takes files alone, since an agent's own sandbox may forbid sockets and hide other processes. A call with the name N
has three files: the caller writes `N.request` and `N.stdin`, and the night writes `N.answer`.

Each process holds a lock on a file to show that it is alive, as the system drops a lock however its holder ends. The
night locks `open` for the length of a turn. The caller locks `N.request` while it waits, and `N.stdin` while there may
be more input.

The agent can put anything in the folder. So no link is followed, and only plain files of bounded size are read.
"""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from upnotch.core.home import AGENT_FOLDER

FOLDER = "exec"
OPEN = "open"
REQUEST = ".request"
STDIN = ".stdin"
ANSWER = ".answer"
# Under `upnotch run`, this variable names the workspace of the agent that calls.
WORKSPACE_VARIABLE = "UPNOTCH_WORKSPACE"
POLL_SECONDS = 0.02
_DRAFT = ".draft"


class Mailbox:
    """The open folder. It stays the same folder, whatever the agent does to the path that leads there."""

    def __init__(self, workspace: Path) -> None:
        """Make the folder if it is missing. This raises an OSError if a file or a link is in its way."""
        descriptor = os.open(workspace, os.O_RDONLY | os.O_DIRECTORY)
        for name in (AGENT_FOLDER, FOLDER):
            parent = descriptor
            try:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=parent)
                descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            finally:
                os.close(parent)
        self._folder = descriptor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._folder)

    def calls(self) -> list[str]:
        """Return the names of the calls that have a request, the oldest first."""
        return sorted(name.removesuffix(REQUEST) for name in os.listdir(self._folder) if name.endswith(REQUEST))

    def open(self, name: str) -> BinaryIO | None:
        """Open a file for reading. Return None if it is missing, or is anything but a plain file with one name."""
        try:
            # Without O_NONBLOCK, opening a named pipe would wait for a writer.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
        except OSError:
            return None
        info = os.fstat(descriptor)
        if not stat.S_ISREG(info.st_mode) or info.st_nlink > 1:
            os.close(descriptor)
            return None
        return open(descriptor, "rb", buffering=0)

    def create(self, name: str, content: bytes = b"") -> BinaryIO:
        """Make a file, which is whole and locked by the time it has its name. Closing it drops the lock."""
        draft = name + _DRAFT
        self.remove(draft)
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._folder)
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open(descriptor, "wb"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.write(content)
            file.flush()
            os.rename(draft, name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
            stack.pop_all()
        return file

    def is_held(self, name: str) -> bool:
        """Whether the file is there, and its maker still has it open."""
        file = self.open(name)
        if not file:
            return False
        with file:
            return is_locked(file)

    def remove(self, *names: str) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=self._folder)

    @contextlib.contextmanager
    def tidied(self, call: str) -> Iterator[None]:
        """Remove the call's files after the block."""
        try:
            yield
        finally:
            self.remove(call + REQUEST, call + STDIN, call + ANSWER)


def is_locked(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
