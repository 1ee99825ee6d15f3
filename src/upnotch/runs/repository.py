"""A user's repository with its state: its runs, the lock, and the request to stop. Quick to import, for `status`."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.home import make_private, replace_file, state_folder
from upnotch.ledger.records import Attempt, Run
from upnotch.ledger.store import Ledger
from upnotch.repo import notices
from upnotch.repo.git import Git

if TYPE_CHECKING:
    from upnotch.execution.executor import Executor

_HONOURED = b"honoured"


class Repository:
    def __init__(self, folder: Path, progress: Callable[[str], None], executor: "Executor | None" = None) -> None:
        """`executor` starts the project's code. By default, that runs on this machine."""
        self.executor = executor
        self.git = Git.find(folder)
        self.root = self.git.root
        secrets.learn_repository(str(self.root))
        self.state = state_folder(self.root)
        self.ledger = Ledger(self.state)
        self.notices = notices.of(self.root)
        self._progress = progress
        self._stop = self.state / "stop"
        self._activity: dict[str, Any] = {}
        # Set by `run`. It is given the step that is announced, and says what each lane is doing.
        self.lanes: Callable[[str], list[dict[str, Any]]] = lambda _: []

    def find_run(self, tag: str | None = None, target: str | None = None) -> Run | None:
        """The run with this tag, else the one whose branch is checked out, else the latest."""
        runs = [run for run in self.ledger.runs() if tag in (None, run.tag) and target in (None, run.target)]
        branch = self.git.branch() if len(runs) > 1 else None
        return next((run for run in runs if run.branch == branch), runs[-1] if runs else None)

    def current_target(self) -> str:
        """That of the run whose branch is checked out."""
        run = self.find_run()
        return run.target if run and run.branch == self.git.branch() else ""

    def run(self, tag: str | None = None, target: str | None = None) -> Run:
        if run := self.find_run(tag, target):
            return run
        if runs := self.ledger.runs():
            how = f" `upnotch baseline --target {target}` starts one." if target and not tag else ""
            known = ", ".join(run.tag + (f" (target {run.target})" if run.target else "") for run in runs[-10:])
            raise UsageError(f"There is no such run here. The runs are: {known}.{how}")
        first = "" if (self.root / "upnotch.toml").exists() else "`upnotch init`, then "
        flag = f"--target {target}" if target else "--tag NAME"
        raise UsageError(f"There is no run here yet. Start one with {first}`upnotch baseline {flag}`.")

    def folder(self, run: Run) -> Path:
        return self.state / run.folder

    def log_path(self, run: Run, attempt: Attempt) -> Path:
        return self.folder(run) / "logs" / f"{attempt.name}.log"

    def pairs_path(self, run: Run, attempt: Attempt) -> Path:
        return self.log_path(run, attempt).with_suffix(".pairs.json")

    def describe(self, run: Run) -> dict[str, Any]:
        """The `run` object of the JSON."""
        return {
            "tag": run.tag,
            "branch": run.branch,
            "baseline_commit": run.baseline_commit[:7],
            "measure_commit": run.measure_commit[:7],
            "worktree": str(self.folder(run) / "checkouts" / "a"),
            "experiment": self.ledger.last_iteration(run),
            "target": run.target or None,
        }

    @contextlib.contextmanager
    def locked(self, command: str) -> Iterator[None]:
        """Only one command at a time may change a repository's runs. The lock ends with its process."""
        make_private(self.state)
        with (self.state / "lock").open("w") as lock:
            for _ in range(10):  # `status` takes the lock for an instant, to see whether it is free
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
            else:
                other = self.running() or {}
                raise UsageError(
                    f"`upnotch {other.get('command')}` is running here as process {other.get('pid')}. "
                    "Wait for it, or end it with `upnotch stop --force`."
                )
            self._activity = {"command": command, "pid": os.getpid(), "started": time.time()}
            self.announce("starting")
            try:
                yield
            finally:
                (self.state / "activity").unlink(missing_ok=True)

    def announce(self, step: str, **about: Any) -> None:
        self._activity |= {"step": step, "lanes": self.lanes(step), **about}
        replace_file(self.state / "activity", json.dumps(self._activity).encode())
        self._progress(step)

    def running(self) -> dict[str, Any] | None:
        with contextlib.suppress(FileNotFoundError), (self.state / "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return dict(json.loads((self.state / "activity").read_bytes()))
        return None

    @property
    def stop_requested(self) -> bool:
        return self._stop.exists()

    @property
    def stop_is_honoured(self) -> bool:
        """A request that has ended one `run` does not hold up the next."""
        return self.stop_requested and self._stop.read_bytes() == _HONOURED

    def request_stop(self, honoured: bool = False) -> None:
        replace_file(self._stop, _HONOURED if honoured else b"")

    def clear_stop(self, only_honoured: bool = False) -> None:
        if not only_honoured or self.stop_is_honoured:
            self._stop.unlink(missing_ok=True)
