"""Names and makes the branches. One that exists is never moved or deleted: the user may have added to it."""

import itertools
import re
from collections.abc import Mapping

from upnotch.core.errors import UsageError
from upnotch.ledger.records import Run
from upnotch.repo.git import Git
from upnotch.runs.export.history import Keep

_FOLDER = "upnotch-export"


def check_room(git: Git, run: Run) -> None:
    for name in (_FOLDER, f"{_FOLDER}/{run.tag}"):
        if git.resolve(f"refs/heads/{name}"):
            raise UsageError(
                f"A branch named `{name}` blocks the exported ones. Rename it: `git branch -m {name} NEW`."
            )


def slug(keep: Keep) -> str:
    return "-".join([str(keep.iteration), *re.findall(r"[a-z0-9]+", keep.subject.lower())[:4]])[:50].rstrip("-")


def free_name(git: Git, run: Run, wish: str, commit: str) -> str:
    """One that is not in use, or that an earlier export has given to this very commit."""
    names = (f"{_FOLDER}/{run.tag}/{wish}{f'-{n}' * (n > 1)}" for n in itertools.count(1))
    return next(
        name for name in names if git("for-each-ref", "--format=%(objectname)", f"refs/heads/{name}") in ("", commit)
    )


def create(git: Git, commits: Mapping[str, str]) -> None:
    """All or none."""
    new = {f"refs/heads/{name}": commit for name, commit in commits.items()}
    lines = "".join(f"create {ref} {commit}\n" for ref, commit in new.items() if git.resolve(ref) != commit)
    git("update-ref", "-m", "upnotch export", "--stdin", stdin=lines)
