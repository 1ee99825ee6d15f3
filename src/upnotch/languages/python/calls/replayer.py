"""upnotch's end of the probe that replays recorded calls. `probes/replay.py` describes its requests.

The probe is a script in the project's interpreter, and runs in one side, which is a checkout. It is given cases, which
are lists of recorded calls. It either times them, or answers with how they came out, for the oracle to compare.
"""

import json
import math
from collections.abc import Sequence
from typing import Any, Self

from upnotch.core.home import replace_file
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import probe
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import MOST_READ_BYTES, Case, read_whole_lines
from upnotch.oracle.recorder import TimingJob

_MOST_BYTES_FOR_ACCEPT = 200 * 2**20
# glibc would hand each freed input back to the system, and the next call would then be timed on its page faults. A
# benchmark's loop has none of those, so they could swamp an honest gain on arrays.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
# JSON has no infinity, so this stands for no budget at all.
_UNLIMITED_SECONDS = 1e9
_LOWEST_PRIORITY = 19


class ReplayProbe:
    """A live probe on one side, which forks a fresh process for each request.

    It serves as the oracle's `Replayer` and as its `TimingReplayer`.
    """

    def __init__(self, side: Side, path: Sequence[str], seed: int, step: str = "replay") -> None:
        """`path` has the folders to import the project from, and `step` names the time limit that applies."""
        # `layout_variables` has the environment variables that fix the process's hash seed and memory layout.
        variables = layout_variables(seed) | (_KEEP_FREED_MEMORY if step == "measure" else {})
        self.worker = Worker(side, probe(side, "replay"), variables, step)
        self._side = side
        self._path = path
        self._is_ready = False
        self._answers_file = side.tmp / "answers"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.worker.__exit__(*error)

    def submit(self, mode: str, jobs: Sequence[Any], seed: int, **options: Any) -> None:
        """Start a fresh process on the jobs, and do not wait for it. The jobs are dataclasses or plain data.

        `mode` says what to do with them, such as "answers" or "time". The jobs and their answers travel in files.
        """
        jobs_file = self._side.tmp / "cases"
        replace_file(jobs_file, json.dumps(jobs, default=vars).encode())
        self._answers_file.unlink(missing_ok=True)
        self.worker.child.restart_clock()
        self.worker.send(
            mode=mode,
            seed=seed,
            jobs=str(jobs_file),
            out=str(self._answers_file),
            path=self._path,
            sandboxed=self._side.context.is_sandboxed,
            env={},
            **{"nice": 0, "budget": _UNLIMITED_SECONDS, **options},
        )

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        """Start to play the cases, and do not wait. Cases are skipped once `budget_seconds` of CPU time are spent."""
        nice = _LOWEST_PRIORITY if in_background else 0
        self.submit("answers", cases, seed, budget=min(budget_seconds, _UNLIMITED_SECONDS), nice=nice)

    def begin_timing(self, jobs: Sequence[TimingJob], seed: int, libraries: Sequence[str]) -> None:
        """Start a process that imports `libraries`, and then times the jobs as it is told to through `worker`."""
        self.submit("time", jobs, seed, preload=libraries)

    def wait_until_ready(self) -> None:
        """Read the one message with which the probe reports that it has started, unless that has been read."""
        if not self._is_ready:
            self.worker.expect("ready")
            self._is_ready = True

    def is_finished(self) -> bool:
        """Whether the last request is done. This never waits."""
        # The first message is "ready". Any message after that reports the end of the request.
        if self.worker.has_message():
            self.wait_until_ready()
        return self._is_ready and self.worker.has_message()

    def lines(self) -> list[str]:
        """Wait until the last request is done, and return its answers, a line of JSON for each job."""
        self.wait_until_ready()
        self.worker.expect("exit")
        # The answers that `oracle.accept` judges travel whole.
        most_bytes = _MOST_BYTES_FOR_ACCEPT if self._side.config.oracle.accept else MOST_READ_BYTES
        return read_whole_lines(self._answers_file, most_bytes).splitlines()
