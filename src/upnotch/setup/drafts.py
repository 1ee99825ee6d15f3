"""Finds the benchmarks and kernels that `init` has written, for the user to read before `baseline` commits them.

`init --from-tests` and `init --draft` each write one benchmark file, and `init --from-script` one with a data file.
`init --kernel` writes a kernel: one hot function with its harness, in a folder of its own. A kernel is a target,
which is a named config in upnotch.toml.
"""

from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.core.config import DRAFT, FROM_NODE_TESTS, FROM_SCRIPT, FROM_TESTS, SCRIPT_DATA, Config
from upnotch.core.errors import UsageError
from upnotch.repo.git import Git

_FLAG_BY_FILE = {
    FROM_TESTS: "--from-tests",
    FROM_NODE_TESTS: "--from-tests",
    DRAFT: "--draft",
    FROM_SCRIPT: "--from-script",
    SCRIPT_DATA: "--from-script",
}


def _is_linked(file: Path) -> bool:
    return file.is_symlink() or file.parent.is_symlink()


def present(root: Path) -> list[str]:
    """Return the benchmark files of `init` that are in the working tree, with their data."""
    return [name for name in _FLAG_BY_FILE if (root / name).is_file() and not _is_linked(root / name)]


def kernels(git: Git, config: Config) -> list[str]:
    """Return the files of the kernels that `init --kernel` has written and nobody has committed.

    A kernel is in the same folder as its target's `program`, the file of instructions for the agent, and is known by a
    marker file. The instructions and upnotch's own files, such as the results, are not counted among its files.
    """
    # The scaffolding describes a kernel's files. `often_ignored` names those that git may ignore, such as Cargo.lock.
    scaffolding = languages.kernel_scaffolding()
    names: set[str] = set()
    for folder in {PurePosixPath(target.program).parent for target in config.targets.values()}:
        marker = str(folder / scaffolding.marker_file)
        if folder.name and (git.root / marker).is_file() and marker not in git.files("HEAD"):
            names.update(git.paths("ls-files", "--cached", "--others", "--exclude-standard", "--", str(folder)))
            names.update(str(folder / name) for name in scaffolding.often_ignored)
    names.difference_update(config.all_instructions, config.own_files)
    return sorted(name for name in names if (git.root / name).is_file())


def check_place(root: Path, name: str, force: bool) -> None:
    """Refuse to write a benchmark file where something is in the way. `force` allows overwriting a plain file."""
    file = root / name
    if _is_linked(file) or file.is_dir() or file.parent.is_file():
        raise UsageError(f"A link or another file is in the way of {name}. Move that aside first.")
    if file.exists() and not force:
        raise UsageError(
            f"{name} exists already. Leave out {_FLAG_BY_FILE[name]} to use it, or pass --force to write it again."
        )
