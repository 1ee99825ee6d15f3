"""Runs each call as a command of its own, since the commands rely on signals and on a lock that ends with them."""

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

Report = Callable[[float, str], Awaitable[None]]


class Calls:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._aborting: set[asyncio.Future[tuple[bytes, bytes]]] = set()

    async def settled(self) -> None:
        """Wait for cancelled commands, which hold the lock until they have rolled back."""
        if self._aborting:
            await asyncio.wait(self._aborting)

    async def run(self, argv: list[str], report: Report) -> dict[str, Any]:
        """The command's JSON. Meanwhile `report` hears of the seconds gone and the current step."""
        started = time.monotonic()
        theirs, ours = os.pipe()
        with open(ours, "wb"):
            process = self._start(argv, theirs)
            # In a thread: the event loop would kill a process of its own, but it waits for its threads.
            ended = asyncio.get_running_loop().run_in_executor(None, process.communicate)
            try:
                await report(0, "starting")
                repo = None
                while (await asyncio.wait([ended], timeout=_PROGRESS_SECONDS))[1]:
                    repo = repo or self._repository()
                    running = repo and repo.running()
                    step = running["step"] if running and running["pid"] == process.pid else "working"
                    await report(round(time.monotonic() - started, 1), step)
            except BaseException:
                self._aborting.add(ended)
                ended.add_done_callback(self._aborting.discard)
                raise
        return _answer(process.returncode, *ended.result())

    def _start(self, argv: list[str], lifeline: int) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                # -P keeps the project's own modules from standing in for upnotch's.
                [sys.executable, "-P", "-m", "upnotch.cli.mcp.tethered", "-C", self._folder, *argv],
                stdin=lifeline,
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
            os.close(lifeline)

    def _repository(self) -> Repository | None:
        try:
            return Repository(self._folder, progress)
        except UsageError:
            return None  # the command itself says what is wrong


def _answer(code: int, stdout: bytes, stderr: bytes) -> dict[str, Any]:
    try:
        data = json.loads(stdout)
    except ValueError:
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        message = f"The command {ending} before it answered. Call it again; it first finishes what was left undone."
        raise ReasonError("internal_error", f"{message}\n{stderr.decode(errors='replace')[-1000:]}".strip()) from None
    # A file name that is not UTF-8 arrives with lone surrogates, on which the SDK's writer would die.
    return dict(json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")))
