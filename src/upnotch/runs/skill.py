"""Installs the skill file where coding agents look for it."""

import os
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from upnotch.repo import trees
from upnotch.repo.patterns import SKILL_FILES
from upnotch.repo.user_tree import UserTree
from upnotch.runs.repository import Repository


class Installed(NamedTuple):
    written: list[str]
    warnings: list[str]


def install(repo: Repository, force: bool) -> Installed:
    skill = resources.files("upnotch.setup").joinpath("templates/SKILL.md").read_bytes()
    tree = UserTree(repo.git)
    written, warnings = [], []
    for name in SKILL_FILES:
        path = repo.root / name
        if path.resolve() in (repo.root / other for other in SKILL_FILES if other != name):
            continue  # a link by which the agents share one copy
        is_current = path.is_file() and path.read_bytes() == skill
        if obstacle := _obstacle(repo.root, name):
            warnings.append(f"{name} was not written: {obstacle}. Move that, and run `upnotch init --skill` again.")
        elif os.path.lexists(path) and not (is_current or force or tree.is_ours(name)):
            warnings.append(f"{name} differs, and was left as it is. `upnotch init --skill --force` replaces it.")
        else:
            tree.exclude([name])
            if not is_current:
                tree.write(name, skill)
                written.append(name)
    edited = trees.edited(repo.git)
    warnings += [f"git tracks {name}. Commit it before the next `baseline`." for name in written if name in edited]
    return Installed(written, warnings + (tree.notices.take() if written else []))


def _obstacle(root: Path, name: str) -> str | None:
    for parent in reversed(Path(name).parents[:-1]):
        if (root / parent).is_symlink():
            return f"{parent} is a link"
        if (root / parent).is_file():
            return f"{parent} is a file"
    return "it is a folder" if (root / name).is_dir() and not (root / name).is_symlink() else None
