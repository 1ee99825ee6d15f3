"""Installs the skill file, which teaches a coding agent to use upnotch, where such agents look for it."""

import os
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from upnotch.repo import trees
from upnotch.repo.patterns import SKILL_FILES
from upnotch.repo.user_tree import UserTree
from upnotch.runs.repository import Repository


class Installed(NamedTuple):
    # The skill files that were written. A file that was up to date already is not among them.
    written: list[str]
    warnings: list[str]


def install(repo: Repository, force: bool) -> Installed:
    """Write each skill file, and keep it out of git. One that the user has edited is replaced only by `force`."""
    skill = resources.files("upnotch.setup").joinpath("templates/SKILL.md").read_bytes()
    user_tree = UserTree(repo.git)
    written: list[str] = []
    warnings: list[str] = []
    for name in SKILL_FILES:
        if _leads_to_another_skill_file(repo.root, name):
            continue
        path = repo.root / name
        is_current = path.is_file() and path.read_bytes() == skill
        if obstacle := _obstacle(repo.root, name):
            warnings.append(f"{name} was not written: {obstacle}. Move that, and run `upnotch init --skill` again.")
        # `is_ours` tells whether upnotch itself has written the file's present content.
        elif os.path.lexists(path) and not (is_current or force or user_tree.is_ours(name)):
            warnings.append(f"{name} differs, and was left as it is. `upnotch init --skill --force` replaces it.")
        else:
            user_tree.exclude([name])
            if not is_current:
                user_tree.write(name, skill)
                written.append(name)
    # A skill file that git tracks now has uncommitted changes, with which `upnotch baseline` would refuse to start.
    edited = trees.edited(repo.git)
    warnings += [f"git tracks {name}. Commit it before the next `baseline`." for name in written if name in edited]
    if written:
        # `write` renames a file of the user's that is in its way, and these notices say where it has gone.
        warnings += user_tree.notices.take()
    return Installed(written, warnings)


def _leads_to_another_skill_file(root: Path, name: str) -> bool:
    """Whether the user has made a link, so that their agents share one copy."""
    return (root / name).resolve() in (root / other for other in SKILL_FILES if other != name)


def _obstacle(root: Path, name: str) -> str | None:
    """Say what keeps a file from being written at this path, if anything does."""
    for parent in reversed(Path(name).parents[:-1]):
        if (root / parent).is_symlink():
            return f"{parent} is a link"
        if (root / parent).is_file():
            return f"{parent} is a file"
    if (root / name).is_dir() and not (root / name).is_symlink():
        return "it is a folder"
    return None
