"""Stores what the hold-out has given, apart from the verdicts and the logs, which an agent may read.

The hold-out is data that no experiment is tuned on. Only the runs of the baseline and of the keeps are used again.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from upnotch.core.home import replace_file
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository
from upnotch.verdict.holdout import Scores


def _path(repo: Repository, run: Run) -> Path:
    return repo.folder(run) / "holdout.json"


def load(repo: Repository, run: Run) -> list[Scores]:
    """Return the stored runs of the baseline and of the keeps. Lost ones are only measured again."""
    try:
        stored = msgspec.json.decode(_path(repo, run).read_bytes(), type=list[Scores])
    except (OSError, msgspec.DecodeError):
        return []
    # A candidate's runs are stored before its verdict, which a kill may have cut off.
    commits = {row.tree: row.kept_commit for row in repo.ledger.rows(run) if row.kept_commit}
    return [msgspec.structs.replace(scores, commit=commits[scores.tree]) for scores in stored if scores.tree in commits]


def add(repo: Repository, run: Run, new: Iterable[Scores]) -> None:
    """Store these runs beside the earlier ones."""
    by_key: dict[tuple[str, str], Scores] = {}
    for scores in (*load(repo, run), *new):
        earlier = by_key.get((scores.tree, scores.machine), scores)
        by_key[scores.tree, scores.machine] = msgspec.structs.replace(scores, values=earlier.values | scores.values)
    replace_file(_path(repo, run), msgspec.json.encode(list(by_key.values())))
