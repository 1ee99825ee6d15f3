"""The build gate. What each side runs has to come from its own source, however incremental the build is."""

import re
from collections.abc import Collection
from pathlib import Path

from upnotch import languages
from upnotch.core.text import trouble
from upnotch.execution import opens
from upnotch.execution.side import Side
from upnotch.judge import build_cache
from upnotch.languages import compilers
from upnotch.languages.source_files import Trait, is_compiled
from upnotch.repo import manifest, packages
from upnotch.repo.artifacts import is_program
from upnotch.repo.patterns import CACHES

# A run of the measured command may leave these folders, besides what it has compiled.
_PRODUCT_FOLDERS = ("dist/", "build/", ".gradle/")


def run(side: Side, changed: Collection[str]) -> None:
    """Build the side. `changed` names the files that differ since it was last built."""
    build_cache.prepare(side)
    commands = "\n".join(command for command in (side.config.gates.build, side.facts.implied_build) if command)
    if commands:
        is_incremental = _began(side).exists()
        _began(side).touch()
        # Compiled modules are checked by their language, and some tools work out for themselves what an edit affects.
        is_trusted = side.facts.natives or compilers.tracks_dependencies(commands)
        if is_incremental and not is_trusted:
            _build_and_check(side, changed)
        else:
            _build_all(side, changed)
    build_cache.share_if_first(side)


def _began(side: Side) -> Path:
    """Return the file whose time is that of the start of the last build."""
    return side.path.with_suffix(".began")


def products(side: Side, tracked: Collection[str]) -> set[str]:
    """Return the files that the build has made or written again. Ask before anything else runs in the checkout."""
    if not _began(side).exists():
        return set()
    began_ns = _began(side).stat().st_mtime_ns
    given = side.context.store.files().union(tracked)
    made = set()
    for path, entry in manifest.walk(side.path):
        if path.endswith("/") or path in CACHES:
            continue
        if path not in given or entry.stat(follow_symlinks=False).st_ctime_ns > began_ns:
            made.add(path)
    return made


def _build_and_check(side: Side, changed: Collection[str]) -> None:
    """Build on top of the last build, and from nothing where that could leave something stale."""
    edited = [side.path / path for path in changed if path.endswith(languages.suffixes(Trait.COMPILED, Trait.BUNDLED))]
    if not _needs_clean_build(side, changed, edited):
        with opens.Watch(edited) as watch:
            watch.start()
            _build_all(side, changed)
        # A build that has not even opened an edited file has left something stale.
        if not watch.is_complete or watch.opened().issuperset(edited):
            return
    for path in _made(side):
        if not packages.top(path):
            (side.path / path).unlink()
    build_cache.prepare(side)
    _build_all(side, changed)


def _needs_clean_build(side: Side, changed: Collection[str], edited: Collection[Path]) -> bool:
    """Whether an incremental build is known to miss this change.

    A deleted file's product would stay. make overlooks new flags, and headers unless the compiler lists them.
    """
    if not all(file.is_file() for file in edited) or any(path.endswith(("akefile", ".mk")) for path in changed):
        return True
    makefile = side.path / "Makefile"
    lists_headers = makefile.is_file() and re.search(rb"-M[MD]", makefile.read_bytes())
    return not lists_headers and any(file.suffix in languages.suffixes(Trait.HEADER) for file in edited)


def _given(side: Side) -> set[str]:
    """Return the files that the checkout has before any build: the tracked and the carried ones."""
    return side.context.store.files().union(side.checkout.tracked())


def _made(side: Side) -> list[str]:
    """Return the files in the checkout that are neither tracked nor carried."""
    given = _given(side)
    return [path for path, _ in manifest.walk(side.path) if not (path.endswith("/") or path in given)]


def _build_all(side: Side, changed: Collection[str]) -> None:
    """Run the build gate, and then whatever the measured command needs built."""
    config = side.config
    implied = side.facts.implied_build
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
    # A `.d` file lists what a product depends on.
    compiled = {path for path in made if path.endswith(".d") or is_compiled(side.path / path)}
    folders = _top_folders(compiled) - _top_folders(_given(side))
    for path in made:
        if not (path in compiled or path.startswith((*folders, *_PRODUCT_FOLDERS))):
            (side.path / path).unlink()


def _top_folders(paths: Collection[str]) -> set[str]:
    return {f"{path.partition('/')[0]}/" for path in paths if "/" in path}


def _build(side: Side, command: str, changed: Collection[str]) -> None:
    """Run one build command, unless a language has to do that in its own way."""
    if any(language.build(side, command, changed) for language in languages.every()):
        return
    side.transcript.step(f"build of the {side.label}")
    done = side.shell("build", command)
    if not done.ok:
        raise side.failed("typecheck_failed", "The build", done, trouble(done.output))
