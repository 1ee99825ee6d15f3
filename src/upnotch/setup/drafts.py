"""The benchmark files that `init` writes, for the user to read before `baseline` commits them."""

from pathlib import Path, PurePosixPath

from upnotch.core.config import DRAFT, FROM_TESTS, Config
from upnotch.core.errors import UsageError
from upnotch.repo.git import Git

FLAGS = {FROM_TESTS: "--from-tests", DRAFT: "--draft"}
# In a kernel's folder, beside its program.
RUNNER = "harness/runner.rs"
# A kernel needs these, though the project may well tell git to ignore them.
_OFTEN_IGNORED = ("Cargo.lock", ".cargo/config.toml")


def _is_linked(file: Path) -> bool:
    return file.is_symlink() or file.parent.is_symlink()


def present(root: Path) -> list[str]:
    return [name for name in FLAGS if (root / name).is_file() and not _is_linked(root / name)]


def kernels(git: Git, config: Config) -> list[str]:
    """The files of the kernels that `init --kernel` has written and nobody has committed, less their programs."""
    folders = {PurePosixPath(target.program).parent for target in config.targets.values()}
    found: set[str] = set()
    for folder in (folder for folder in folders if folder.name and (git.root / folder / RUNNER).is_file()):
        if str(folder / RUNNER) not in git.files("HEAD"):
            found.update(git.paths("ls-files", "--cached", "--others", "--exclude-standard", "--", str(folder)))
            found.update(str(folder / name) for name in _OFTEN_IGNORED)
    return sorted(
        name for name in found.difference(config.all_instructions, config.own_files) if (git.root / name).is_file()
    )


def check_place(root: Path, name: str, force: bool) -> None:
    file = root / name
    if _is_linked(file) or file.is_dir() or file.parent.is_file():
        raise UsageError(f"A link or another file is in the way of {name}. Move that aside first.")
    if file.exists() and not force:
        raise UsageError(
            f"{name} exists already. Leave out {FLAGS[name]} to use it, or pass --force to write it again."
        )
