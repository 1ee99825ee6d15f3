"""The build gate. What each side runs has to come from its own source, however incremental the build is."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.core.home import state_folder
from upnotch.core.text import trouble
from upnotch.execution import opens, toolchains
from upnotch.execution.context import Phase
from upnotch.execution.side import Role, Side
from upnotch.languages import compilers
from upnotch.languages.source_files import Trait, is_compiled
from upnotch.repo import manifest, packages
from upnotch.repo.artifacts import is_program
from upnotch.repo.patterns import CACHES

SEED = "build-cache"


def run(side: Side, changed: Collection[str]) -> None:
    """`changed` names the files that differ since this side was last built."""
    _set_up(side)
    if commands := "\n".join(filter(None, [side.config.gates.build, side.facts.implied_build])):
        is_incremental = _began(side).exists()
        _began(side).touch()
        if is_incremental and not (side.facts.natives or compilers.tracks_dependencies(commands)):
            _build_and_check(side, changed)
        else:
            _build_all(side, changed)
    if not _seed(side).exists():
        share_cache(side)


def _began(side: Side) -> Path:
    """A file whose time is that of the start of the last build."""
    return side.path.with_suffix(".began")


def products(side: Side, tracked: Collection[str]) -> set[str]:
    """Return the files that the build has made or written again. Ask before anything else runs in the checkout."""
    if not _began(side).exists():
        return set()
    began, given = _began(side).stat().st_mtime_ns, side.context.store.files().union(tracked)
    files = ((path, entry) for path, entry in manifest.walk(side.path) if not (path.endswith("/") or path in CACHES))
    return {path for path, entry in files if path not in given or entry.stat(follow_symlinks=False).st_ctime_ns > began}


def _build_and_check(side: Side, changed: Collection[str]) -> None:
    """Build on top of the last build, and from nothing where that could leave something stale."""
    edited = [side.path / path for path in changed if path.endswith(languages.suffixes(Trait.COMPILED, Trait.BUNDLED))]
    if not _needs_clean_build(side, changed, edited):
        with opens.Watch(edited) as watch:
            watch.start()
            _build_all(side, changed)
        if not watch.is_complete or watch.opened().issuperset(edited):
            return
    for path in _made(side):
        if not packages.top(path):
            (side.path / path).unlink()
    _set_up(side)
    _build_all(side, changed)


def _needs_clean_build(side: Side, changed: Collection[str], edited: Collection[Path]) -> bool:
    """A deleted file's product would stay. make overlooks new flags, and headers unless the compiler lists them."""
    if not all(file.is_file() for file in edited) or any(path.endswith(("akefile", ".mk")) for path in changed):
        return True
    makefile = side.path / "Makefile"
    lists_headers = makefile.is_file() and re.search(rb"-M[MD]", makefile.read_bytes())
    return not lists_headers and any(file.suffix in languages.suffixes(Trait.HEADER) for file in edited)


def _given(side: Side) -> set[str]:
    return side.context.store.files().union(side.checkout.tracked())


def _made(side: Side) -> list[str]:
    """Return the files in the checkout that are neither tracked nor carried."""
    given = _given(side)
    return [path for path, _ in manifest.walk(side.path) if not (path.endswith("/") or path in given)]


def _build_all(side: Side, changed: Collection[str]) -> None:
    config, implied = side.config, side.facts.implied_build
    if config.gates.build:
        _build(side, config.gates.build, changed)
    if implied and implied == config.measure.command:
        _build_by_running(side, implied)
    elif implied:
        _build(side, implied, changed)


def _build_by_running(side: Side, command: str) -> None:
    """Run the measured command for what it compiles. Nothing else may stay, or the run could store its answer."""
    for path in _made(side):
        # A script may shrug off a failed compilation, and would then run the last candidate's program.
        if not path.startswith("target/") and is_program(side.path / path):
            (side.path / path).unlink()
    side.transcript.step(f"build of the {side.label}, by a run of the measured command")
    done = side.shell("build", command, {"UPNOTCH_SEED": "0"})
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done, trouble(done.output))
    made = _made(side)
    compiled = {path for path in made if path.endswith(".d") or is_compiled(side.path / path)}
    folders = _top_folders(compiled) - _top_folders(_given(side))
    for path in made:
        if not (path in compiled or path.startswith((*folders, "dist/", "build/", ".gradle/"))):
            (side.path / path).unlink()


def _top_folders(paths: Collection[str]) -> set[str]:
    return {f"{path.partition('/')[0]}/" for path in paths if "/" in path}


def share_cache(side: Side) -> None:
    if _is_first(side) and side.cache.exists():
        _copy_cache(side.cache, _seed(side))


def _seed(side: Side) -> Path:
    """The build cache of a baseline commit. Each side starts from a copy, so libraries are compiled only once."""
    return state_folder(side.context.source.root) / SEED


def _copy_cache(source: Path, destination: Path) -> None:
    manifest.remove_folder(draft := destination.with_suffix(".new"))
    shutil.copytree(source, draft, symlinks=True)
    manifest.remove_folder(destination)
    draft.rename(destination)


def _set_up(side: Side) -> None:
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


def _build(side: Side, command: str, changed: Collection[str]) -> None:
    if any(language.build(side, command, changed) for language in languages.every()):
        return
    side.transcript.step(f"build of the {side.label}")
    done = side.shell("build", command)
    if not done.ok:
        raise side.failed("typecheck_failed", "The build", done, trouble(done.output))
