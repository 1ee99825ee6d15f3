"""Runs the user's job once in a checkout, with a probe in each of its Python processes, and reads what those have seen.

The scope is the code that experiments may edit. A place is a file and a line, here the first line of a function.
"""

import contextlib
import os
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.execution import shell
from upnotch.execution.child import Finished
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.languages.python import start_up
from upnotch.languages.python.from_tests.reach import Place
from upnotch.oracle.cases import read_whole_lines

_STEP = "job"


class KeptCall(msgspec.Struct):
    """A call that the job has made. It has no `file` if its arguments could not be pickled."""

    place: Place
    name: str
    # This is empty for the script that was run.
    module: str
    file: str = ""
    # Whether the arguments were too large to keep whole.
    is_cut: bool = False


class _Process(msgspec.Struct):
    stacks: list[tuple[list[Place], float]]
    calls: list[tuple[Place, int]]


@dataclass(frozen=True)
class Job:
    """What one run of the job has shown."""

    finished: Finished
    # This holds the files of the kept calls.
    folder: Path
    has_started_python: bool
    # Each has the functions of the scope that were running, the outermost first, and for how many seconds.
    stacks: list[tuple[list[Place], float]]
    call_counts: Counter[Place]
    kept: list[KeptCall]


def run(side: Side, command: str, scope: list[str], seconds: float) -> Job:
    """Run the job until it ends, or for `seconds`."""
    variables, folder = start_up.prepare_probe(side, "job_watcher", str(side.path), scope)
    side.transcript.step(f"running `{command}`")
    argv = ["/bin/sh", "-c", shell.for_sh(command)]
    finished = side.with_timeout(_STEP, seconds).run(_STEP, argv, variables, readable=_outside_files(side, command))
    side.transcript.finished(finished)

    processes = []
    kept = []
    # The job has written these files, so they may hold anything.
    for file in sorted(folder.glob("*.json")):
        with contextlib.suppress(msgspec.DecodeError):
            processes.append(msgspec.json.decode(file.read_bytes(), type=_Process))
    for file in sorted(folder.glob("*.calls")):
        with contextlib.suppress(msgspec.DecodeError):
            kept += [msgspec.json.decode(line, type=KeptCall) for line in read_whole_lines(file).splitlines()]
    # A launcher, or the parent of a pool, runs none of the scope and only waits.
    working = [process for process in processes if any(stack for stack, _ in process.stacks)] or processes
    call_counts: Counter[Place] = Counter()
    for process in working:
        call_counts.update(dict(process.calls))
    stacks = [sample for process in working for sample in process.stacks]
    return Job(replace(finished, command=command), folder, bool(processes), stacks, call_counts, kept)


def _outside_files(side: Side, command: str) -> list[Path]:
    """Return the files and folders outside the repository that the command names, which the sandbox might hide."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The command of --from-script cannot be read: {error}. Check its quotes.") from None
    paths = [Path(os.path.expanduser(word.rpartition("=")[2])) for word in words]
    outside = [path for path in paths if path.is_absolute() and not path.is_relative_to(side.context.source.root)]
    # A folder that holds the user's home would show their keys too.
    return [path for path in outside if os.path.exists(path) and not Path.home().is_relative_to(path)]


def failure(side: Side, job: Job) -> SideError:
    """Return the error for a job that has failed. From its output, `init` learns which files the checkout lacks."""
    error = side.failed("measurement_failed", f"The job `{job.finished.command}`", job.finished)
    assert isinstance(error, SideError)
    advice = (
        "It runs in a clean checkout of the last commit, in a sandbox. Commit what it needs, and give it input from "
        "files in the repository. Then run this `init` again."
    )
    return SideError(side.label, f"{error.problem}\n{advice}", error.output, error.command)
