"""Prepares a side for its build: a build cache of its own, and the dependencies that a sandbox cannot download."""

import os
import re
import shutil
from pathlib import Path, PurePosixPath

from upnotch.core.home import state_folder
from upnotch.execution import toolchains
from upnotch.execution.context import Phase
from upnotch.execution.side import Role, Side
from upnotch.repo import manifest

# This folder of the repository's state holds the build cache of a baseline commit.
SEED = "build-cache"


def share_if_first(side: Side) -> None:
    """Make this side's cache the seed, unless there is one."""
    if not _seed(side).exists():
        share(side)


def share(side: Side) -> None:
    """Make this side's cache the seed for the others, if it was built from the user's own code."""
    if _is_first(side) and side.cache.exists():
        _copy_cache(side.cache, _seed(side))


def _seed(side: Side) -> Path:
    """Return the folder that each side's cache starts as a copy of, so that libraries are compiled only once."""
    return state_folder(side.context.source.root) / SEED


def _copy_cache(source: Path, destination: Path) -> None:
    draft = destination.with_suffix(".new")
    manifest.remove_folder(draft)
    shutil.copytree(source, draft, symlinks=True)
    manifest.remove_folder(destination)
    draft.rename(destination)


def prepare(side: Side) -> None:
    """Give the side a build cache of its own, and the dependencies that a sandbox could not download."""
    programs = [toolchain.program for toolchain in side.context.toolchains if toolchain.program]
    cached_folders = [folder for toolchain in side.context.toolchains for folder in toolchain.cached_folders]
    if not side.cache.exists() and (cached_folders or any(program.cache_variable for program in programs)):
        if _seed(side).exists():
            _copy_cache(_seed(side), side.cache)
            # Some compilers go by the times of files, and the seed may be of another commit.
            for path in filter(Path.is_file, (side.path / path for path in side.checkout.tracked())):
                os.utime(path, follow_symlinks=False)
        side.cache.mkdir(exist_ok=True)
    for folder in cached_folders:
        if not os.path.lexists(side.path / folder):
            (side.cache / folder).mkdir(exist_ok=True)
            (side.path / folder).symlink_to(side.cache / folder)
    if _is_first(side):
        for program in programs:
            if program.fetch_arguments:
                _fetch(side, program)


def _is_first(side: Side) -> bool:
    """Whether this is the first checkout of a baseline commit, which is the user's own code."""
    return side.context.phase is Phase.PROVING and side.role is Role.PARENT


def _fetch(side: Side, program: toolchains.Program) -> None:
    """Download the dependencies of the project at the root, and of those that a command goes into."""
    entered = re.findall(r"(?:\bcd|-C|--manifest-path)[ =]('[^']*'|[^\s;&|)]+)", toolchains.commands(side.config))
    named = {PurePosixPath(word.strip("'").removesuffix(program.manifest)) for word in (".", *entered)}
    files = map(PurePosixPath, side.checkout.tracked())
    for folder in (file.parent for file in files if file.name == program.manifest):
        if folder in named and not (side.path / folder / "vendor").is_dir():
            side.transcript.step(f"{program.name} {program.fetch_arguments}")
            side.transcript.write(program.fetch(side.path / folder, side.environment()))
