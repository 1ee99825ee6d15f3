"""Builds a side, so that what it runs comes from its own source, however incremental the build is.

A side is one of upnotch's checkouts. It is reused from one candidate to the next, so an old product could be measured
in place of the edit. The build is the config's `build` gate, and then `facts.implied_build`, which compiles beforehand
what the measured command would compile while it is timed. Carried files are untracked files of the user's that every
checkout is given.
"""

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
        # Some builds need no check here. `natives` are compiled modules, which their language checks itself, and some
        # tools work out for themselves what an edit affects.
        needs_no_check = side.facts.natives or compilers.tracks_dependencies(commands)
        if is_incremental and not needs_no_check:
            _build_and_check(side, changed)
        else:
            _build_all(side, changed)
    # The first build of a baseline leaves its cache for the other sides to start from.
    build_cache.share_if_first(side)


def _began(side: Side) -> Path:
    """Return the marker file whose modification time is the start of the side's last build."""
    return side.path.with_suffix(".began")


def products(side: Side, tracked: Collection[str]) -> set[str]:
    """Return the files that the build has made or written again. Ask before anything else runs in the checkout."""
    if not _began(side).exists():
        return set()
    began_ns = _began(side).stat().st_mtime_ns
    # The store is upnotch's copy of the carried files.
    given = side.context.store.files().union(tracked)
    made = set()
    for path, entry in manifest.walk(side.path):
        # A folder's path ends with a slash. `CACHES` are patterns, and `in` asks whether they match the path.
        if path.endswith("/") or path in CACHES:
            continue
        # A tracked or carried file counts only if it has changed since the build began.
        if path not in given or entry.stat(follow_symlinks=False).st_ctime_ns > began_ns:
            made.add(path)
    return made


def _build_and_check(side: Side, changed: Collection[str]) -> None:
    """Build on top of the last build. If that may leave something stale, delete all products and build from nothing."""
    # These are the changed source files that a compiler or a bundler has to read.
    edited = [side.path / path for path in changed if path.endswith(languages.suffixes(Trait.COMPILED, Trait.BUNDLED))]
    if not _needs_clean_build(side, changed, edited):
        with opens.Watch(edited) as watch:
            watch.start()
            _build_all(side, changed)
        # A build that has not even opened an edited file has left something stale. Where the system could not watch
        # every file, the build is trusted.
        if not watch.is_complete or watch.opened().issuperset(edited):
            return
    for path in _made(side):
        # What is inside a node_modules folder stays.
        if not packages.top(path):
            (side.path / path).unlink()
    build_cache.prepare(side)
    _build_all(side, changed)


def _needs_clean_build(side: Side, changed: Collection[str], edited: Collection[Path]) -> bool:
    """Whether an incremental build is known to miss this change.

    The product of a deleted file would stay. make overlooks new flags in a Makefile. It also overlooks an edited
    header, unless the compiler lists the headers for it (`-MD` or `-MM`).
    """
    # "akefile" matches Makefile, makefile and GNUmakefile.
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
    """Run the measured command for what it compiles.

    All else that the run writes is deleted, or it could store its answer for the timed runs.
    """
    for path in _made(side):
        # A script may shrug off a failed compilation, and would then run the last candidate's program.
        if not path.startswith("target/") and is_program(side.path / path):
            (side.path / path).unlink()
    side.transcript.step(f"build of the {side.label}, by a run of the measured command")
    # A measured command may choose its input by this seed. Any will do, since this run is not timed.
    done = side.shell("build", command, {"UPNOTCH_SEED": "0"})
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done, trouble(done.output))
    made = _made(side)
    # A `.d` file lists what a product depends on.
    compiled = {path for path in made if path.endswith(".d") or is_compiled(side.path / path)}
    # A new top folder with compiled files in it is the compiler's, and stays as a whole.
    folders = _top_folders(compiled) - _top_folders(_given(side))
    for path in made:
        if not (path in compiled or path.startswith((*folders, *_PRODUCT_FOLDERS))):
            (side.path / path).unlink()


def _top_folders(paths: Collection[str]) -> set[str]:
    return {f"{path.partition('/')[0]}/" for path in paths if "/" in path}


def _build(side: Side, command: str, changed: Collection[str]) -> None:
    """Run one build command, unless a language has to do that in its own way."""
    # A language's `build` returns true if it has taken the command over and run it.
    if any(language.build(side, command, changed) for language in languages.every()):
        return
    side.transcript.step(f"build of the {side.label}")
    done = side.shell("build", command)
    if not done.ok:
        raise side.failed("typecheck_failed", "The build", done, trouble(done.output))
