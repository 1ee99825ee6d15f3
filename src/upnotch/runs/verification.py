"""The fresh measurement of a run's whole gain. It is stored, and holds until the next keep."""

import contextlib
import os
import platform
import time
from pathlib import Path

import msgspec

from upnotch.core.home import replace_file
from upnotch.core.text import count
from upnotch.judge import referee
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict


class Verification(msgspec.Struct):
    measure_commit: str
    verdict: Verdict
    made: float
    machine: str


def path(repo: Repository, run: Run) -> Path:
    return repo.folder(run) / "verified.json"


def make(repo: Repository, run: Run) -> None:
    """For the command that holds the lock."""
    session = RunSession(repo, run)
    sides = session.sides(repo.folder(run) / "logs" / "verify.log")
    sides.verify()
    verdict = referee.verify(sides, session.revision(run.baseline_commit), session.revision(run.measure_commit))
    machine = f"{platform.system()} {platform.machine()}, {count(os.cpu_count() or 1, 'core')}"
    replace_file(path(repo, run), msgspec.json.encode(Verification(run.measure_commit, verdict, time.time(), machine)))


def stored(repo: Repository, run: Run) -> Verification | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        found = msgspec.json.decode(path(repo, run).read_bytes(), type=Verification)
        return found if found.measure_commit == run.measure_commit else None
    return None
