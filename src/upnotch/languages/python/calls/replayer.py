"""upnotch's end of the replay probe."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from upnotch.core.home import replace_file
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import probe
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.portable.outcomes import Answer

_MOST_BYTES = 24 * 2**20


class ReplayProbe(Worker):
    def __init__(self, side: Side, path: Sequence[str], seed: int, step: str = "replay") -> None:
        super().__init__(side, probe(side, "replay"), layout_variables(seed), step)
        self._path = path
        self._ready = False
        self._out = side.tmp / "answers"

    def submit(self, mode: str, jobs: Sequence[Any], seed: int, **options: Any) -> None:
        """Start a fresh process on the jobs, and do not wait for it."""
        file = self.side.tmp / "cases"
        replace_file(file, json.dumps(jobs, default=vars).encode())
        self._out.unlink(missing_ok=True)
        self.child.restart_clock()
        shared = {"path": self._path, "sandboxed": self.side.context.is_sandboxed, "env": {}, "nice": 0, "budget": 1e9}
        self.send(**shared | options, mode=mode, seed=seed, jobs=str(file), out=str(self._out))

    def started(self) -> None:
        if not self._ready:
            self.expect("ready")
            self._ready = True

    def is_finished(self) -> bool:
        if self.has_message():
            self.started()
        return self._ready and self.has_message()

    def lines(self) -> list[str]:
        """Wait for the answers. They stay text until they differ, which few do."""
        self.started()
        self.expect("exit")
        return read_text(self._out).splitlines()

    def ask(self, cases: Sequence[Case]) -> list[Answer]:
        self.submit("answers", cases, fresh_seed())
        answers = [parse_answer(line) for line in self.lines()]
        return answers + [{"hang": True}] * (len(cases) - len(answers))


def read_text(path: Path) -> str:
    """A file that project code could have replaced with anything."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(errors="replace") as file:
        return file.read(_MOST_BYTES).rpartition("\n")[0]
