"""What an agent has written so far, and which of its files a command of `upnotch exec` gets.

The edits that a verdict would run are checked out as a git tree. *Scratch files* are new files that are not in that
tree, such as a script under `.upnotch/`. They are copied in for one command, and never reach git.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from upnotch.core import secrets
from upnotch.core.errors import Refusal
from upnotch.core.home import AGENT_FOLDER
from upnotch.core.text import some
from upnotch.repo import manifest, trees
from upnotch.repo.git import ABSENT
from upnotch.repo.patterns import CACHES
from upnotch.runs.exec import mailbox
from upnotch.runs.session import RunSession

# Scratch files are copied for every command, so they may have only this many bytes together.
_MOST_SCRATCH_BYTES = 64 * 2**20
# These folders are upnotch's own. The history is large, and a command gets the parts that it names.
_MAILBOX = f"{AGENT_FOLDER}/{mailbox.FOLDER}/"
_HISTORY = f"{AGENT_FOLDER}/history/"
# This matches whatever may be a path in a command.
_PATH = re.compile(r"""[^\s'"=:;,|&<>()*?]{1,200}""")


class Edits(NamedTuple):
    # The working tree in which they were made, and the commit that they were made on.
    folder: Path
    head: str
    # The git tree has the files that a candidate would have. The other new files are `left_out`.
    tree: str
    left_out: list[str]


def of_user(session: RunSession) -> Edits:
    """Return the edits in the user's own checkout, as `upnotch try` would take them."""
    git = session.git
    head = git.head()
    unread = [path for path in git.paths("ls-files") if secrets.is_secret_file(path)]
    tree, left_out = trees.snapshot(git, session.takes_from_user, unread=unread)
    # What lay around before the run began is the user's, and no scratch file of an agent's.
    new_files = [path for path in left_out if (git.root / path).lstat().st_ctime >= session.run.started]
    return Edits(git.root, head, tree, [path for path in new_files if path not in session.config.own_files])


def remarks(session: RunSession, edits: Edits) -> list[str]:
    """Say which edits a verdict would ignore or refuse, while the agent can still mend that."""
    policy = session.policy

    def is_dropped(path: str) -> bool:
        return policy.paths.is_personal(path) or policy.paths.withheld(path)

    tree = trees.without_changes(session.git, edits.head, edits.tree, is_dropped)
    found = []
    if ignored := policy.ignored_edits(edits.head, tree):
        found.append(f"These are frozen, and ran without your edits: {some(ignored)}.")
    carried = session.store.files()
    if strays := [path for path in edits.left_out if not (path in CACHES or path in carried or is_dropped(path))]:
        found.append(f"These new files are outside the scope, and no verdict will have them: {some(strays)}.")
    try:
        policy.check(edits.head, tree, edits.folder, session.facts.hard_links)
    except Refusal as refusal:
        found.append(f"A verdict would refuse your edits. {refusal.message} Scratch files belong in {AGENT_FOLDER}/.")
    return found


def scratch_files(session: RunSession, edits: Edits, words: Sequence[str], working_folder: str) -> list[str]:
    """Return the files that the command may need besides those of a commit. Those that it names come first.

    A file that it names is taken even if git ignores it, or if it is new in the scope and the command runs on old code.
    """
    names = dict.fromkeys([*words, *_PATH.findall(" ".join(words))])
    named = [path for name in names for path in _named_files(edits.folder, working_folder, name)]
    own = [path for path in _files_below(edits.folder, f"{AGENT_FOLDER}/") if not path.startswith(_HISTORY)]
    changes = session.git.changes(edits.head, edits.tree)
    # A new test is in the edits' tree, and not in the one that runs.
    new_tests = [path for path, (old, _) in changes.items() if old.mode == ABSENT and session.policy.paths.frozen(path)]
    others = [path for path in (*new_tests, *edits.left_out) if path not in CACHES]

    def may_be_seen(path: str) -> bool:
        is_private = session.policy.paths.withheld(path) or secrets.is_secret_file(path)
        return not (is_private or path in session.config.own_files or path.startswith((_MAILBOX, ".git/")))

    return list(filter(may_be_seen, dict.fromkeys([*named, *own, *others])))


def _named_files(top: Path, working_folder: str, name: str) -> list[str]:
    """Return the file that a word of a command names, or the files of a folder under `.upnotch/` that it names."""
    try:
        place = (top / working_folder / name).resolve(strict=True)
    except (OSError, RuntimeError):
        return []
    if not place.is_relative_to(top):
        return []
    path = place.relative_to(top).as_posix()
    if place.is_dir():
        return list(_files_below(top, f"{path}/")) if place.is_relative_to(top / AGENT_FOLDER) else []
    return [path]


def _files_below(top: Path, folder: str) -> Iterator[str]:
    if (top / folder).is_dir() and not (top / folder).is_symlink():
        yield from (path for path, entry in manifest.walk(top, folder) if entry.is_file(follow_symlinks=False))


def copy_scratch(paths: Sequence[str], source: Path, checkout: Path) -> list[str]:
    """Copy those of the files that the checkout lacks. Return a remark if some were too large."""
    room = _MOST_SCRATCH_BYTES
    too_large = []
    for path in paths:
        file, copy = source / path, checkout / path
        # A link could lead to a file that the sandbox hides, and the copy could be written through one.
        has_link = (
            file.is_symlink() or copy.is_symlink() or any(trees.is_blocked(top, path) for top in (source, checkout))
        )
        if has_link or copy.exists() or not file.is_file() or file.stat().st_nlink > 1:
            continue
        if file.stat().st_size > room:
            too_large.append(path)
            continue
        room -= file.stat().st_size
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy, follow_symlinks=False)
    return [f"These files are too large to be copied for the command: {some(too_large)}."] if too_large else []
