"""The benchmark files that `init` writes, for the user to read before `baseline` commits them."""

from pathlib import Path

from upnotch.config import DRAFT, FROM_TESTS
from upnotch.errors import UsageError

FLAGS = {FROM_TESTS: "--from-tests", DRAFT: "--draft"}


def _is_linked(file: Path) -> bool:
    return file.is_symlink() or file.parent.is_symlink()


def present(root: Path) -> list[str]:
    return [name for name in FLAGS if (root / name).is_file() and not _is_linked(root / name)]


def check_place(root: Path, name: str, force: bool) -> None:
    file = root / name
    if _is_linked(file) or file.is_dir() or file.parent.is_file():
        raise UsageError(f"A link or another file is in the way of {name}. Move that aside first.")
    if file.exists() and not force:
        raise UsageError(
            f"{name} exists already. Leave out {FLAGS[name]} to use it, or pass --force to write it again."
        )
