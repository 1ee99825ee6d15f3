"""Makes a repository of the bundled example, for `upnotch demo`."""

import itertools
import shutil
import sys
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup.init import init

_EXAMPLE = Path(__file__).parent.parent / "example"
_USUAL_NAME = "upnotch-demo"


def create(parent: Path, name: str | None) -> Path:
    """Copy the example into a folder below `parent`, commit it with a config, and return that folder."""
    folder = (parent / (name or _free_name(parent))).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new folder.")
    shutil.copytree(
        _EXAMPLE,
        folder,
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
        # This copies no permissions of the installed files.
        copy_function=shutil.copyfile,
    )
    (folder / ".gitignore").write_text("__pycache__/\n")
    git = Git(folder)
    git("init", "--quiet", "--initial-branch=main")
    _commit_all(git, "Add weblog")
    # With no `announce`, `init` only writes the config and does not try it out.
    init(git, InitOptions(python=sys.executable), force=False, announce=None)
    _commit_all(git, "Set up upnotch", git.head())
    return folder


def _free_name(parent: Path) -> str:
    """Return the first of upnotch-demo, upnotch-demo-2 and so on that `parent` does not hold yet."""
    numbered = (f"{_USUAL_NAME}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([_USUAL_NAME], numbered) if not (parent / name).exists())


def _commit_all(git: Git, message: str, *parents: str) -> None:
    """Commit the whole working tree on top of `parents`, and move HEAD to that commit."""
    git("add", "--all")
    git("update-ref", "HEAD", git.commit(git("write-tree"), message, *parents))
