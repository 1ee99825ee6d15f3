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
    with opens.Watch([*in_checkout, *in_working_tree]) as watch:
        # An observer's two functions are called before and after each command. So the watch begins with the first
        # command, and misses upnotch's own search of the source for benchmarks.
        yield replace(side, observer=_both(Observer(watch.start, opened.runs.append), side.observer)), opened
    ours = {in_checkout[file] for file in watch.opened() if file in in_checkout}
    opened.own = ours & files.own
    opened.carried = ours & files.carried
    opened.theirs = {in_working_tree[file] for file in watch.opened() if file in in_working_tree} - ours
    opened.is_complete = watch.is_complete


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
