"""Measures a run's whole gain afresh, from its baseline to its last keep. The result holds until the next keep.

A keep is a change that was accepted, and the measure commit is the last keep. Each keep was chosen for measuring well,
so their gains together may overstate the whole. This measurement has no such bias.
"""

import os
import platform
import time
from pathlib import Path

import msgspec

from upnotch.core.home import replace_file
from upnotch.core.text import count
from upnotch.judge import referee
from upnotch.judge.holdout import Holdout
from upnotch.ledger.records import Run
from upnotch.runs import holdout_scores
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession
from upnotch.verdict.holdout import HoldoutResult
from upnotch.verdict.result import Verdict

FILE_NAME = "verified.json"


class Verification(msgspec.Struct, frozen=True):
    """The verdict on a measure commit against the baseline commit, as it is stored in the run's folder."""

    measure_commit: str
    verdict: Verdict
    # When it was measured, in Unix time.
    made: float
    # The sort of machine that has measured it, in words.
    machine: str
    # The same comparison on the hold-out, if the run has one.
    holdout: HoldoutResult | None = None


def path(repo: Repository, run: Run) -> Path:
    return repo.folder(run) / FILE_NAME


def make(repo: Repository, run: Run) -> None:
    """Measure the gain, and store the result. The caller holds `repo.locked`."""
    session = RunSession(repo, run)
    sides = session.sides(repo.folder(run) / "logs" / "verify.log")
    # The sides are the run's checkouts. This refuses them if something else has changed them.
    sides.verify()
    # A revision is a commit with the files that run for it. The referee measures the second against the first.
    baseline, kept = session.revision(run.baseline_commit), session.revision(run.measure_commit)
    verdict = referee.verify(sides, baseline, kept)
    on_holdout = None
    if session.facts.holdout:
        on_holdout = Holdout(sides, baseline, holdout_scores.load(repo, run)).measure_afresh(baseline, kept)
    machine = f"{platform.system()} {platform.machine()}, {count(os.cpu_count() or 1, 'core')}"
    verification = Verification(run.measure_commit, verdict, time.time(), machine, on_holdout)
    replace_file(path(repo, run), msgspec.json.encode(verification))


def stored(repo: Repository, run: Run) -> Verification | None:
    """Return the stored result, unless there is none, or there has been a keep since."""
    try:
        verification = msgspec.json.decode(path(repo, run).read_bytes(), type=Verification)
    except (OSError, msgspec.DecodeError):
        return None
    return verification if verification.measure_commit == run.measure_commit else None
