"""A user's repository together with upnotch's state for it: its runs, its lock, and the request to stop.

A run is a sequence of experiments on one branch. Its tag is its name, and its target is the part of the config that it
uses. The ledger is the database of all runs. The lock lets only one command at a time change them.

`status` imports this module, so it has to stay quick to import.
"""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.home import ROOT_FILE, make_private, replace_file, state_folder
from upnotch.core.text import some
from upnotch.ledger.records import Attempt, Run
from upnotch.ledger.store import Ledger
from upnotch.repo import notices
from upnotch.repo.git import Git

# The stop file holds this where the request is not meant for a later `run`. Otherwise it is empty.
_NOT_FOR_LATER = b"honoured"
# `status` takes the lock for an instant, to see whether it is free, so one refusal proves nothing.
_LOCK_TRIES = 10
_LOCK_RETRY_SECONDS = 0.05
_RUNS_LISTED = 10
_KEEPS_LISTED = 40


class Repository:
    """The repository that a command works on. Making one takes no lock, and writes only after a move."""

    def __init__(self, folder: Path, progress: Callable[[str], None]) -> None:
        """`progress` hears of each step."""
        self.git = Git.find(folder)
        self.root = self.git.root
        # From here on, the values in the repository's `.env` files are hidden in upnotch's output.
        secrets.learn_repository(str(self.root))
        self.state = state_folder(self.root)
        self.ledger = Ledger(self.state)
        if not self.ledger.exists and self.git("for-each-ref", "--count=1", "refs/upnotch/"):
            from upnotch.runs import moved

            if earlier := moved.follow(self.git, self.state):
                notices.of(self.root).post(f"The repository has moved from {earlier}, and its runs have followed it.")
        # Notices are messages for the user, which stay on disk until a command has printed them.
        self.notices = notices.of(self.root)
        self._progress = progress
        self._lock_file = self.state / "lock"
        self._stop_file = self.state / "stop"
        # The command that holds the lock says here what it is doing, for other processes to read.
        self._activity_file = self.state / "activity"
        self._activity: dict[str, Any] = {}
        # A lane is one of the agents that `upnotch run` has working side by side. That command sets this function,
        # which is given the step that is announced, and returns what each agent is doing.
        self.lanes: Callable[[str], list[dict[str, Any]]] = lambda _: []

    def find_run(self, tag: str | None = None, target: str | None = None) -> Run | None:
        """Return a run with this tag and target: the one whose branch is checked out, or else the latest."""
        runs = [run for run in self.ledger.runs() if tag in (None, run.tag) and target in (None, run.target)]
        if not runs:
            return None
        if len(runs) == 1:
            return runs[0]
        current_branch = self.git.branch()
        return next((run for run in runs if run.branch == current_branch), runs[-1])

    def run(self, tag: str | None = None, target: str | None = None) -> Run:
        """Return what `find_run` finds, or tell the user which runs there are and how to start one."""
        if run := self.find_run(tag, target):
            return run
        if runs := self.ledger.runs():
            known = ", ".join(map(_label, runs[-_RUNS_LISTED:]))
            advice = f" `upnotch baseline --target {target}` starts one." if target and not tag else ""
            raise UsageError(f"There is no such run here. The runs are: {known}.{advice}")
        init_first = "" if (self.root / "upnotch.toml").exists() else "`upnotch init`, then "
        flag = f"--target {target}" if target else "--tag NAME"
        raise UsageError(f"There is no run here yet. Start one with {init_first}`upnotch baseline {flag}`.")

    def check_are_keeps(self, run: Run, iterations: Collection[int]) -> None:
        """Refuse numbers that are not those of the run's keeps, and list the ones that are."""
        known = [keep.iteration for keep in self.ledger.keeps(run)]
        if unknown := sorted(set(iterations) - set(known)):
            listed = f"Its keeps are {some(map(str, known), _KEEPS_LISTED)}." if known else "It has none."
            raise UsageError(f"Run {run.tag} has no keep {some(map(str, unknown))}. {listed}")

    def current_target(self) -> str:
        """Return the target of the run whose branch is checked out. It is empty on any other branch."""
        run = self.find_run()
        return run.target if run and run.branch == self.git.branch() else ""

    def folder(self, run: Run) -> Path:
        """Return the folder that holds the run's checkouts and logs."""
        return self.state / run.folder

    def log_path(self, run: Run, attempt: Attempt) -> Path:
        return self.folder(run) / "logs" / f"{attempt.name}.log"

    def pairs_path(self, run: Run, attempt: Attempt) -> Path:
        """Return the file that holds the attempt's measurements, pair by pair."""
        return self.log_path(run, attempt).with_suffix(".pairs.json")

    def describe(self, run: Run) -> dict[str, Any]:
        """Return the `run` object of the commands' JSON output."""
        return {
            "tag": run.tag,
            "branch": run.branch,
            "baseline_commit": run.baseline_commit[:7],
            "measure_commit": run.measure_commit[:7],
            # Checkout "a" is that of the measure commit, the last that was kept.
            "worktree": str(self.folder(run) / "checkouts" / "a"),
            "experiment": self.ledger.last_iteration(run),
            "target": run.target or None,
        }

    @contextlib.contextmanager
    def locked(self, command: str) -> Iterator[None]:
        """Hold the lock that a command needs to change the repository's runs. The lock ends with its process."""
        make_private(self.state)
        with self._lock_file.open("w") as lock:
            if not _acquire(lock):
                other = self.running() or {}
                raise UsageError(
                    f"`upnotch {other.get('command')}` is running here as process {other.get('pid')}. "
                    "Wait for it, or end it with `upnotch stop --force`."
                )
            (self.state / ROOT_FILE).write_bytes(os.fsencode(self.root))
            self._activity = {"command": command, "pid": os.getpid(), "started": time.time()}
            self.announce("starting")
            try:
                yield
            finally:
                self._activity_file.unlink(missing_ok=True)

    def announce(self, step: str, **details: Any) -> None:
        """Say what this command is doing, to its user and to other processes. A detail stays until it is replaced."""
        self._activity |= {"step": step, "lanes": self.lanes(step), **details}
        replace_file(self._activity_file, json.dumps(self._activity).encode())
        self._progress(step)

    def running(self) -> dict[str, Any] | None:
        """Return what the command that holds the lock has last announced, or None if the lock is free."""
        with contextlib.suppress(FileNotFoundError), self._lock_file.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return dict(json.loads(self._activity_file.read_bytes()))
        return None

    def running_tag(self) -> str | None:
        """Return the tag of the run that a command is working on, or is starting."""
        return (self.running() or {}).get("tag")

    @property
    def stop_requested(self) -> bool:
        return self._stop_file.exists()

    @property
    def stop_holds_up_run(self) -> bool:
        """Whether a stop is requested that no `upnotch run` may start under. Any other ends with the next `run`."""
        return self.stop_requested and self._stop_file.read_bytes() != _NOT_FOR_LATER

    def request_stop(self, holds_up_run: bool = False) -> None:
        """Ask for no further experiment to be started."""
        replace_file(self._stop_file, b"" if holds_up_run else _NOT_FOR_LATER)

    def clear_stop(self) -> None:
        """Withdraw the request to stop."""
        self._stop_file.unlink(missing_ok=True)


def _label(run: Run) -> str:
    return f"{run.tag} (target {run.target})" if run.target else run.tag


def _acquire(lock: IO[str]) -> bool:
    """Try for a short while to lock the file, and return whether that has worked."""
    for _ in range(_LOCK_TRIES):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_RETRY_SECONDS)
        else:
            return True
    return False
