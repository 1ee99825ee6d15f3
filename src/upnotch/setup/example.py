"""Makes a repository of the bundled example."""

import shutil
import sys
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.repo.git import Git
from upnotch.setup.detect import Wishes
from upnotch.setup.init import init

_EXAMPLE = Path(__file__).parent.parent / "example"


def create(parent: Path, name: str | None) -> Path:
    free = (path for n in range(1, 10_000) if not (path := parent / f"upnotch-demo{f'-{n}' * (n > 1)}").exists())
    folder = (parent / name if name else next(free)).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new folder.")
    shutil.copytree(
        _EXAMPLE,
        folder,
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    (folder / ".gitignore").write_text("__pycache__/\n")
    git = Git(folder)
    git("init", "--quiet", "--initial-branch=main")

    def commit(message: str, *parents: str) -> None:
        git("add", "--all")
        git("update-ref", "HEAD", git.commit(git("write-tree"), message, *parents))

    commit("Add weblog")
    init(git, Wishes(python=sys.executable), force=False, announce=None)
    commit("Set up upnotch", git.head())
    return folder
