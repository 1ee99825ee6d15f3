"""Watches which files the project's commands open, in the checkout and in the user's working tree.

A candidate's edits are only in upnotch's checkout, which is called a side. So at the baseline, `reach` uses what is
watched here to prove that the tests and the measure run that code, and no other copy of it.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from upnotch.execution import opens
from upnotch.execution.child import Finished
from upnotch.execution.side import Observer, Side
from upnotch.judge import build
from upnotch.judge.proof.commands import Commands
from upnotch.languages import products
from upnotch.repo import packages


class Files(NamedTuple):
    """The files of a checkout that show which code a command runs."""

    # These are what an experiment may edit, and what the build has made.
    own: set[str]
    # These are products of the user's own build, which the config's `carry` has copied from their working tree.
    carried: set[str]


@dataclass
class Opened:
    """The files that were opened during a watch, by their paths in the repository."""

    # These are the files of `Files.own` that were opened in the checkout.
    own: set[str] = field(default_factory=set)
    # These are the files of `Files.carried` that were opened there.
    carried: set[str] = field(default_factory=set)
    # These were opened in the user's working tree, and not in the checkout.
    theirs: set[str] = field(default_factory=set)
    # Whether the system could watch every file. If not, more may have been opened.
    is_complete: bool = False
    began_ns: int = field(default_factory=time.time_ns)
    # These are the commands that ran during the watch.
    runs: list[Finished] = field(default_factory=list)

    @property
    def output(self) -> str:
        """All that the watched commands have printed."""
        return "\n".join(done.output for done in self.runs)


def find_files(side: Side, commands: Commands) -> Files:
    """Return the files to watch on a side that has just been built."""
    # `build.products` finds what the build has made, given the tracked files.
    own = {*commands.editable, *build.products(side, commands.files)}
    # The store holds all carried files. Those inside a node_modules folder are left out.
    carried = (path for path in side.context.store.files() - own if not packages.top(path))
    return Files(own, {path for path in carried if products.looks_built(side.path, path)})


@contextlib.contextmanager
def watching(side: Side, files: Files) -> Iterator[tuple[Side, Opened]]:
    """Yield a copy of the side whose commands are watched, and an `Opened` that is filled in when the block ends."""
    in_checkout = places(side.path, files.own | files.carried)
    in_working_tree = places(side.context.source.root, files.own)
    opened = Opened()
    with _CommandWatch([*in_checkout, *in_working_tree], opened) as watch:
        # An observer's two functions are called before and after each command.
        yield replace(side, observer=_both(Observer(watch.on_start, watch.on_finish), side.observer)), opened
    ours = {in_checkout[file] for file in watch.files if file in in_checkout}
    opened.own = ours & files.own
    opened.carried = ours & files.carried
    opened.theirs = {in_working_tree[file] for file in watch.files if file in in_working_tree} - ours
    opened.is_complete = watch.is_complete


class _CommandWatch(contextlib.ExitStack):
    """Watches only while a command runs. In between, upnotch itself reads the source, which proves nothing."""

    def __init__(self, files: Iterable[Path], opened: Opened) -> None:
        super().__init__()
        self._wanted = set(files)
        self._opened = opened
        self._watches: list[opens.Watch] = []
        self._running = 0

    def on_start(self) -> None:
        if not self._running:
            watch = self.enter_context(opens.Watch(self._wanted - self.files))
            watch.start()
            self._watches.append(watch)
        self._running += 1

    def on_finish(self, done: Finished) -> None:
        self._opened.runs.append(done)
        self._running = max(self._running - 1, 0)
        if not self._running:
            self.close()

    @property
    def files(self) -> set[Path]:
        """The files that the commands have opened."""
        return {file for watch in self._watches for file in watch.opened()}

    @property
    def is_complete(self) -> bool:
        return bool(self._watches) and all(watch.is_complete for watch in self._watches)


def _both(inner: Observer, outer: Observer | None) -> Observer:
    """Return an observer that tells both of these."""
    if not outer:
        return inner

    def on_start() -> None:
        outer.on_start()
        inner.on_start()

    def on_finish(done: Finished) -> None:
        inner.on_finish(done)
        outer.on_finish(done)

    return Observer(on_start, on_finish)


def places(root: Path, paths: Iterable[str]) -> dict[Path, str]:
    """Map each file to watch below `root` to its path in the repository.

    Python opens a module's bytecode in place of its source, so a `.pyc` file maps to the source's path.
    """
    found = {root / path: path for path in paths}
    for folder in {file.parent for file in found if file.suffix == ".py"}:
        for bytecode in folder.glob("__pycache__/*.pyc"):
            source = folder / f"{bytecode.name.partition('.')[0]}.py"
            if source in found:
                found[bytecode] = found[source]
    return found
