"""Prepares a side for its build: a build cache of its own, and the dependencies that a sandbox cannot download.

A side is one of upnotch's checkouts. Sides share no cache, so that a candidate cannot change what another is built
from. To save compiling the libraries in each, every side's cache starts as a copy of the seed, which is the cache that
a build of the user's own baseline commit has left.

To prove a baseline is to build, test and measure the unchanged code when a run begins. That is done in the side whose
role is PARENT.
"""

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
    """Make this side's cache the seed, as `share` does, unless there is a seed already."""
    if not _seed(side).exists():
        share(side)


def share(side: Side) -> None:
    """Make this side's cache the seed. This does nothing on any side but the one in which a baseline is proved."""
    if _is_first(side) and side.cache.exists():
        _copy_cache(side.cache, _seed(side))


def _seed(side: Side) -> Path:
    """Return the folder that each side's cache starts as a copy of, so that libraries are compiled only once."""
    return state_folder(side.context.source.root) / SEED


def _copy_cache(source: Path, destination: Path) -> None:
    """Replace the folder `destination` with a copy of `source`. The copy gets that name only once it is whole."""
    draft = destination.with_suffix(".new")
    manifest.remove_folder(draft)
    shutil.copytree(source, draft, symlinks=True)
    manifest.remove_folder(destination)
    draft.rename(destination)


def prepare(side: Side) -> None:
    """Give the side a build cache of its own, and the dependencies that a sandbox could not download."""
    # A toolchain has a `program`, its compiler or runtime, only if the config uses that language.
    programs = [toolchain.program for toolchain in side.context.toolchains if toolchain.program]
    # These folders of the checkout, such as `target`, become links into the cache.
    cached_folders = [folder for toolchain in side.context.toolchains for folder in toolchain.cached_folders]
    # `cache_variable` is the variable, such as GOCACHE, by which a compiler is pointed at the side's cache.
    if not side.cache.exists() and (cached_folders or any(program.cache_variable for program in programs)):
        if _seed(side).exists():
            _copy_cache(_seed(side), side.cache)
            # Some compilers go by the times of files, and the seed may be of another commit. So every source file is
            # made newer than the cache.
            for path in filter(Path.is_file, (side.path / path for path in side.checkout.tracked())):
                os.utime(path, follow_symlinks=False)
        side.cache.mkdir(exist_ok=True)
    for folder in cached_folders:
        if not os.path.lexists(side.path / folder):
            (side.cache / folder).mkdir(exist_ok=True)
            (side.path / folder).symlink_to(side.cache / folder)
    # Downloads run outside the sandbox, so they are made only for trusted code.
    if _is_first(side):
        for program in programs:
            if program.fetch_arguments:
                _fetch(side, program)


def _is_first(side: Side) -> bool:
    """Whether a baseline is being proved in this side. It then holds the user's own code, which is trusted."""
    return side.context.phase is Phase.PROVING and side.role is Role.PARENT


def _fetch(side: Side, program: toolchains.Program) -> None:
    """Download the dependencies of the project at the root, and of each project in a folder that a command enters."""
    # This finds the path after `cd`, `-C` or `--manifest-path` in the config's commands.
    entered = re.findall(r"(?:\bcd|-C|--manifest-path)[ =]('[^']*'|[^\s;&|)]+)", toolchains.commands(side.config))
    # `program.manifest` is the name of the file that marks a project, such as Cargo.toml.
    named = {PurePosixPath(word.strip("'").removesuffix(program.manifest)) for word in (".", *entered)}
    files = map(PurePosixPath, side.checkout.tracked())
    for folder in (file.parent for file in files if file.name == program.manifest):
        # A project with a `vendor` folder has its dependencies already.
        if folder in named and not (side.path / folder / "vendor").is_dir():
            side.transcript.step(f"{program.name} {program.fetch_arguments}")
            side.transcript.write(program.fetch(side.path / folder, side.environment()))
