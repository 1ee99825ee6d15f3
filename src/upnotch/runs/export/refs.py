"""Names and makes the branches of `upnotch export`, which hold the changes that a run has accepted (its keeps).

A branch that exists is never moved or deleted, since the user may have added to it. The branches are named like
`upnotch-export/TAG/12-cache-the-parsed-pattern`, where the tag is the run's name and 12 is a keep's iteration.
"""

import re
from collections.abc import Mapping

from upnotch.core.errors import UsageError
from upnotch.ledger.records import Run
from upnotch.repo.git import Git
from upnotch.runs.export.history import Keep

_PREFIX = "upnotch-export"
_WORDS_IN_SLUG = 4
_LONGEST_SLUG = 50


def check_room(git: Git, run: Run) -> None:
    """Refuse to export where a branch has the name of the folder that the new ones go in, which git forbids."""
    for name in (_PREFIX, f"{_PREFIX}/{run.tag}"):
        if git.resolve(f"refs/heads/{name}"):
            raise UsageError(
                f"A branch named `{name}` blocks the exported ones. Rename it: `git branch -m {name} NEW`."
            )


def slug(keep: Keep) -> str:
    """Return a short name for the keep's branch, such as "12-cache-the-parsed-pattern"."""
    words = re.findall(r"[a-z0-9]+", keep.words.lower())[:_WORDS_IN_SLUG]
    return "-".join([str(keep.iteration), *words])[:_LONGEST_SLUG].rstrip("-")


def free_name(git: Git, run: Run, short_name: str, commit: str) -> str:
    """Return a branch name that is not in use, or that an earlier export has given to this very commit."""
    plain_name = f"{_PREFIX}/{run.tag}/{short_name}"
    name, number = plain_name, 1
    while git("for-each-ref", "--format=%(objectname)", f"refs/heads/{name}") not in ("", commit):
        number += 1
        name = f"{plain_name}-{number}"
    return name


def create(git: Git, commits: Mapping[str, str]) -> None:
    """Make a branch of each name at its commit, unless it is there already. Either all are made, or none."""
    refs = {f"refs/heads/{name}": commit for name, commit in commits.items()}
    commands = "".join(f"create {ref} {commit}\n" for ref, commit in refs.items() if git.resolve(ref) != commit)
    git("update-ref", "-m", "upnotch export", "--stdin", stdin=commands)
