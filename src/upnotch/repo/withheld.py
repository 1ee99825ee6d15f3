"""Keeps the hold-out's files out of upnotch's checkouts, history included.

The hold-out is data on which no experiment is tuned. The files that `holdout.files` matches are *withheld*: only the
hold-out's own command gets them. They stay in every commit of the user's repository.
"""

import glob
import os
from pathlib import Path

from upnotch.core.config import Config
from upnotch.repo import packages, trees
from upnotch.repo.artifacts import environments
from upnotch.repo.git import ABSENT, Entry, Git
from upnotch.repo.patterns import CACHES, Patterns

# With these, the same files always give the same stand-in commit.
_FIXED_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "upnotch"), ("EMAIL", "upnotch@localhost"), ("DATE", "2000-01-01T00:00:00Z"))
}


def patterns(config: Config) -> Patterns | None:
    """Return the patterns of the withheld files, or None where the config withholds nothing."""
    return Patterns(config.holdout.files) if config.holdout.files else None


def without(git: Git, tree: str, withheld: Patterns) -> str:
    """Return the tree without its withheld files."""
    removals = {path: Entry(ABSENT, entry.oid) for path, entry in git.files(tree).items() if path in withheld}
    return trees.with_entries(git, tree, removals)


def copy_stand_in(source: Git, clone: Git, commit: str, withheld: Patterns) -> str:
    """Give the clone a commit that stands in for this one of `source`, and return it.

    It has no withheld file and no parent, since an older commit may have the same data under another name. It gets the
    nearest tag, from which builds read their version.
    """
    tree = without(source, commit, withheld)
    copy_objects(source, clone, tree)
    message = f"The files of {commit}, without those of the hold-out"
    stand_in = clone.using(**_FIXED_IDENTITY)("commit-tree", "-m", message, tree)
    if tag := os.fsdecode(source.run("describe", "--tags", "--abbrev=0", commit).stdout).strip():
        clone.using(**_FIXED_IDENTITY)("-c", "tag.gpgSign=false", "tag", "-f", "-a", "-m", tag, "--", tag, stand_in)
    return stand_in


def copy_objects(source: Git, clone: Git, tree: str) -> None:
    """Copy those objects of a tree that the clone lacks."""
    wanted = source("rev-list", "--objects", "--no-object-names", "--missing=allow-any", tree)
    answers = clone("cat-file", "--batch-check", stdin=f"{wanted}\n").splitlines()
    if missing := [answer.split()[0] for answer in answers if answer.endswith(" missing")]:
        # `--window=0` spares the search for deltas, which is slow.
        pack = str(clone.root / ".git/objects/pack/pack")
        source("pack-objects", "--quiet", "--window=0", pack, stdin="".join(f"{oid}\n" for oid in missing))


def untracked(git: Git, config: Config) -> list[str]:
    """Return the withheld files of the user's working tree that git does not track."""
    return _matching(git, config, "--others")


def _matching(git: Git, config: Config, *which: str) -> list[str]:
    """Return what `git ls-files` lists with the options `which`, and the config withholds."""
    if not config.holdout.files:
        return []
    excludes = [f"--exclude={pattern}" for pattern in config.holdout.files]
    # A pattern such as "test.csv" also matches the sample data of installed packages.
    installed = tuple(f"{environment.name}/" for environment in environments(git.root))
    paths = git.paths("ls-files", "--ignored", *which, *excludes)
    return [path for path in paths if not (path.startswith(installed) or packages.top(path) or path in CACHES)]


def outside(root: Path, config: Config) -> list[Path]:
    """Return the withheld files and folders that lie outside the repository.

    The config names them by a path that starts at the home folder or at the root, or that leads through a link.
    """
    found = set()
    for pattern in config.holdout.files:
        in_tree = glob.glob(os.path.join(glob.escape(str(root)), pattern.lstrip("/")))
        elsewhere = glob.glob(os.path.expanduser(pattern)) if pattern.startswith(("~", "/")) else []
        found |= {Path(path).resolve() for path in in_tree or elsewhere}
    return sorted(path for path in found if path.exists() and not path.is_relative_to(root.resolve()))


def places(git: Git, config: Config) -> list[Path]:
    """Return where the withheld files are on this machine: in each of the user's working trees, and outside them."""
    listed = git("worktree", "list", "--porcelain").splitlines()
    roots = {git.root, *(Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree "))}
    withheld = Patterns(config.holdout.files)
    has_exceptions = any(pattern.startswith("!") for pattern in config.holdout.files)
    paths = _matching(git, config, "--cached", "--others")
    tops = set(paths) if has_exceptions else {_topmost(path, withheld) for path in paths}
    return [*(root / path for root in sorted(roots) for path in sorted(tops)), *outside(git.root, config)]


def _topmost(path: str, withheld: Patterns) -> str:
    """Return the highest folder above the path that is withheld as a whole, or else the path."""
    folders = (f"{folder}/" for folder in reversed(Path(path).parents[:-1]))
    return next((folder for folder in folders if folder in withheld), path)
