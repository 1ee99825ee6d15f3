"""Carries a change over to another commit, away from every index and working tree."""

import tempfile
from pathlib import Path

from upnotch.repo import trees
from upnotch.repo.git import Entry, Git


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


def carry(git: Git, old: str, new: str, onto: str) -> str:
    """The tree of `onto`, with the change from `old` to `new`. What is there already stays as it is."""
    # By hand, as `git merge-tree --write-tree` needs git 2.38, and its `--merge-base` 2.40.
    since, entries, conflicts = git.changes(old, onto), {}, []
    for path, (before, after) in git.changes(old, new).items():
        now = since[path][1] if path in since else before
        if merged := after if now in (before, after) else _merge_file(git, before, after, now):
            entries[path] = merged
        else:
            conflicts.append(path)
    tree = trees.with_entries(git, onto, entries)
    # A file that takes the place of a folder, or the reverse, pushes out what was there.
    if conflicts := conflicts or sorted(git.changes(onto, tree).keys() - entries.keys()):
        raise ConflictError(conflicts)
    return tree


def _merge_file(git: Git, before: Entry, after: Entry, now: Entry) -> Entry | None:
    if not all(entry.mode.startswith("100") for entry in (before, after, now)):
        return None
    with tempfile.TemporaryDirectory(prefix="upnotch-") as folder:
        files = [str(Path(folder, name)) for name in ("now", "before", "after")]
        for file, entry in zip(files, (now, before, after), strict=True):
            Path(file).write_bytes(git.read("cat-file", "blob", entry.oid))
        if not git.ok("merge-file", "--quiet", *files):
            return None
        mode = now.mode if after.mode == before.mode else after.mode
        return Entry(mode, git("hash-object", "-w", "--no-filters", files[0]))
