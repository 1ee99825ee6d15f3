"""Runs each MCP call in a process of its own, since commands rely on signals and on a lock that ends with them.

The server in `server.py` turns a tool call into a command line, and this module runs it, reports its progress and
returns its JSON. The process is `child.py`, which interrupts its command once its stdin closes. An interrupted command
holds the repository's lock until it has rolled back, that is, undone the change that it was judging.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from upnotch.cli.console import progress
from upnotch.core.errors import ReasonError, UsageError
from upnotch.runs.repository import Repository

_PROGRESS_SECONDS = 1
# If a command prints no JSON, this many characters from the end of its stderr are passed on.
_STDERR_TAIL = 1000

# A `ReportProgress` function is given the seconds since the start, and the current step.
ReportProgress = Callable[[float, str], Awaitable[None]]
# This future resolves to a process's stdout and stderr once the process has ended.
_Ended = asyncio.Future[tuple[bytes, bytes]]


class Calls:
    """Starts upnotch's commands in one folder, and keeps track of those that were cancelled and have not yet ended."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._aborting: set[_Ended] = set()

    async def wait_for_cancelled(self) -> None:
        """Wait for cancelled commands, which hold the lock until they have rolled back."""
        if self._aborting:
            await asyncio.wait(self._aborting)

    async def run(self, argv: list[str], report: ReportProgress) -> dict[str, Any]:
        """Run a command and return its JSON. Cancelling this closes the command's stdin, which interrupts it."""
        started = time.monotonic()
        read_end, write_end = os.pipe()
        # Nothing is written to the pipe. Leaving this block closes it, and with it the command's stdin.
        with open(write_end, "wb"):
            process = self._start(argv, stdin=read_end)
            # A thread waits for the process. On closing, the event loop would kill a subprocess of its own in the
            # middle of a rollback, but it waits for its threads.
            ended = asyncio.get_running_loop().run_in_executor(None, process.communicate)
            try:
                await self._report_until(ended, process.pid, started, report)
            except BaseException:
                self._aborting.add(ended)
                ended.add_done_callback(self._aborting.discard)
                raise
        stdout, stderr = ended.result()
        return _answer(process.returncode, stdout, stderr)

    async def _report_until(self, ended: _Ended, pid: int, started: float, report: ReportProgress) -> None:
        """Report the step that the process `pid` has announced, again and again until it has ended."""
        await report(0, "starting")
        repo = None
        while True:
            _, pending = await asyncio.wait([ended], timeout=_PROGRESS_SECONDS)
            if not pending:
                return
            repo = repo or self._repository()
            running = repo.running() if repo else None
            step = running["step"] if running and running["pid"] == pid else "working"
            await report(round(time.monotonic() - started, 1), step)

    def _start(self, argv: list[str], stdin: int) -> subprocess.Popen[bytes]:
        """Start a command, and close this process's copy of the descriptor `stdin`."""
        # -P keeps the project's own modules from standing in for upnotch's. So does -E, with which the server is
        # started for an agent whose PYTHONPATH leads to its workspace.
        flags = ["-P", "-E"] if sys.flags.ignore_environment else ["-P"]
        try:
            return subprocess.Popen(
                [sys.executable, *flags, "-m", "upnotch.cli.mcp.child", "-C", self._folder, *argv],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # Clients end a server by killing its group, which must not cut a rollback short.
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise UsageError(
                f"The command could not start: {error}. Keep each argument short, and free of null characters."
            ) from None
        finally:
            os.close(stdin)

    def _repository(self) -> Repository | None:
        try:
            return Repository(self._folder, progress)
        except UsageError:
            return None  # The command itself says what is wrong.


def _answer(code: int, stdout: bytes, stderr: bytes) -> dict[str, Any]:
    """Return the JSON that a command has printed. If there is none, raise an error that says how it ended."""
    try:
        data = json.loads(stdout)
    except ValueError:
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        message = f"The command {ending} before it answered. Call it again; it first finishes what was left undone."
        last_words = stderr.decode(errors="replace")[-_STDERR_TAIL:]
        raise ReasonError("internal_error", f"{message}\n{last_words}".strip()) from None
    # A file name that is not UTF-8 arrives with lone surrogates, on which the MCP library's writer would die. The round
    # trip through bytes replaces them.
    return dict(json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")))
