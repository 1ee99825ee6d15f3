"""Runs a project's linters in one checkout, on the files of any tree, and in the sandbox as a gate would run.

A side is such a checkout. It is built once, and other trees are only laid over it.
"""

import contextlib
import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from upnotch.execution import shell
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.judge.checkouts import holding
from upnotch.languages.layout import inside
from upnotch.languages.linting import pre_commit
from upnotch.languages.linting.tools import CACHE, FILES, Linter
from upnotch.repo import trees
from upnotch.repo.revision import Revision

_STEP = "linters"


class Ran(NamedTuple):
    """One run of a linter."""

    done: Finished
    # This is the tree that it ran on, with what it has rewritten of the files that it was asked about.
    tree: str


class Workbench:
    """A side with a built revision, on which linters can run for as long as it is `opened`."""

    def __init__(self, side: Side, revision: Revision) -> None:
        self.side = side
        self.git = side.context.source
        self._built = revision
        # These paths have been written or removed since the build.
        self._laid: set[str] = set()
        self._runs: dict[tuple[str, str], Ran] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[Self]:
        """Hold the revision, and leave the side with its files again. Nothing else may use the side meanwhile."""
        with holding(self.side, self._built):
            try:
                yield self
            finally:
                self.lay(self._built.tree)
                self._laid.clear()

    def lay(self, tree: str) -> None:
        """Have this tree's files in the checkout. That also undoes what a tool has rewritten."""
        checkout, files = self.side.checkout, self.git.files(tree)
        rewritten = files.keys() & checkout.tampered(new_files=False)
        self._laid |= rewritten | self.git.changes(self._built.tree, tree).keys()
        paths = [path for path in self._laid if not trees.is_blocked(checkout.path, path)]
        paths = [path for path in paths if (checkout.path / path).is_symlink() or not (checkout.path / path).is_dir()]
        contents = self._contents(paths)
        times = {path: (checkout.path / path).stat().st_mtime for path in contents}
        for path in paths:
            (checkout.path / path).unlink(missing_ok=True)
        trees.export(checkout.users_git, tree, files.keys() & paths, checkout.path)
        # A linter's cache may tell an edit only by a file's size and the whole second of its time.
        for path, content in self._contents(list(contents)).items():
            moment = times[path] if content == contents[path] else max(time.time(), times[path] + 1)
            os.utime(checkout.path / path, (moment, moment))

    def run(self, linter: Linter, command: str, tree: str, files: Sequence[str]) -> Ran:
        """Run one of the linter's commands on those of `files` that the tree has. No run is made twice."""
        files = [path for path in files if path in self.git.files(tree)]
        # With `./`, no name can pass for an option.
        names = [re.sub(r"^-", "./-", path.removeprefix(linter.folder)) for path in files]
        line = command.replace(FILES, shlex.join(names)) if files or FILES not in command else "true"
        key = (f"{linter.folder} {line} {files}", tree)
        if key not in self._runs:
            self.lay(tree)
            laid = self._contents(files)
            done = run_line(self.side, linter, line)
            rewritten = [path for path, content in self._contents(files).items() if content != laid.get(path)]
            self._runs[key] = Ran(done, trees.with_files(self.side.checkout.users_git, tree, rewritten))
        return self._runs[key]

    def _contents(self, paths: Sequence[str]) -> dict[str, bytes]:
        files = {path: self.side.path / path for path in paths}
        return {path: file.read_bytes() for path, file in files.items() if file.is_file() and not file.is_symlink()}


def run_line(side: Side, linter: Linter, line: str) -> Finished:
    """Run a shell line where the linter runs, and with its programs."""
    usual = side.environment().get("PATH", os.defpath)
    path = [*pre_commit.program_folders(linter.environment), usual, *linter.spare_folders]
    env = {name: value.replace(CACHE, str(side.tool_caches)) for name, value in linter.env.items()}
    env |= {"PATH": os.pathsep.join(path), "NO_COLOR": "1"}
    line = inside(linter.folder, line)
    side.transcript.write(f"[{side.label}] $ {line}")
    readable = [Path(linter.environment)] if linter.environment else []
    done = side.run(_STEP, ["/bin/sh", "-c", shell.for_sh(line)], env, readable=readable)
    side.transcript.finished(done)
    return done


def installed_version(side: Side, linter: Linter) -> str | None:
    """Return the linter's version, which is empty if it states none. None means that it is not installed."""
    done = run_line(side, linter, linter.probe)
    if not done.ok:
        return None
    version = re.search(r"(?<![\w./-])v?(\d+(?:\.\d+)+)", done.stdout, re.IGNORECASE)
    return version[1] if version else ""
