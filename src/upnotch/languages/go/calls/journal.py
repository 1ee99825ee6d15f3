"""Runs tests and benchmarks in a build that notes their calls into the scope, and reads what each run has noted.

The *scope* is the code that may be edited. A *journal* has an entry for each outermost call, in their order.
`probes/player/record.go` writes it.
"""

import contextlib
import itertools
import json
import posixpath
import shlex
import time
import uuid
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.errors import EnvironmentChangedError, ReasonError
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of
from upnotch.languages.go import programs
from upnotch.languages.go.calls import overlay
from upnotch.languages.go.calls.overlay import Overlay
from upnotch.oracle.cases import read_whole_lines
from upnotch.verdict.facts import Survey

# A quick benchmark makes this many rounds, since each may have another input.
_ROUNDS = 8
_QUICK_NS = 1e6
_BENCHMARK_SECONDS = 60
# To find their reach, the quickest benchmarks are run that take this long together.
_ALL_REACH_SECONDS = 40
# The tests of one package are recorded for this long, and no more packages are begun after the second time.
_PACKAGE_SECONDS = 8
_ALL_TESTS_SECONDS = 30

Entry = dict[str, Any]


class Journal(NamedTuple):
    entries: list[Entry]
    # Whether the run has ended well, and whether a loop over `b.N` or the like has told timed calls from set-up.
    has_passed: bool
    has_loop: bool
    # These number the functions in scope that have run while it was timed, in a call that could be recorded or not.
    reach: set[str]


def of_benchmarks(
    side: Side, survey: Survey, build: Overlay, left_out: Container[str] = ()
) -> Iterator[tuple[str, Journal]]:
    """Yield the name and the journal of each benchmark in the module of the build."""
    for package in build.packages:
        folder = build.folder_of(package)
        names = [name for name in survey.values if posixpath.dirname(file_of(survey.ids[name])) == folder]
        names = [name for name in names if name not in left_out]
        program = build.test_program(package) if names else Path()
        for name in names:
            rounds = _ROUNDS if survey.values[name] < _QUICK_NS else 1
            flags = [*programs.selecting(survey.ids[name]), f"-test.benchtime={rounds}x", "-test.cpu=1"]
            yield name, _run(side, program, package.dir, flags, _BENCHMARK_SECONDS)


def of_tests(side: Side, build: Overlay) -> Iterator[Journal]:
    """Yield a journal for each package's tests. Tests that fail or run out of time still leave their calls."""
    deadline = time.monotonic() + _ALL_TESTS_SECONDS
    for package in build.packages:
        if (package.test_go_files or package.x_test_go_files) and time.monotonic() < deadline:
            try:
                program = build.test_program(package)
            except ReasonError as error:
                side.transcript.write(error.message)
                continue
            yield _run(side, program, package.dir, ["-test.short", "-test.parallel=1"], _PACKAGE_SECONDS)


def _run(side: Side, program: Path, folder: str, flags: Sequence[str], seconds: float) -> Journal:
    side.make_folders()
    notes = side.tmp / f"journal-{uuid.uuid4().hex}"
    notes.mkdir()
    words = [str(program), *flags, *programs.arguments(side).for_program]
    command = f"cd {shlex.quote(folder)} && exec {shlex.join(words)}"
    done = side.with_timeout("record", seconds).run(
        "record", ["/bin/sh", "-c", command], {"UPNOTCH_JOURNAL": str(notes)}
    )
    # A test may start its own program again, and each process has a file.
    longest = max(map(read_whole_lines, notes.glob("calls-*")), key=len, default="")
    entries = []
    with contextlib.suppress(ValueError, RecursionError):
        for line in longest.splitlines():
            entries.append(json.loads(line))
    has_loop = (notes / "loop").exists()
    reach = {file.name.partition("-")[2] for file in notes.glob("timed-*" if has_loop else "entered-*")}
    return Journal(entries, done.ok, has_loop, reach)


def find_reach(side: Side, survey: Survey) -> dict[str, set[str]]:
    """Return the functions in scope that each benchmark times. That of a rival library has none."""
    if overlay.obstacle(side) or len(survey.values) <= 1:
        return {}
    side.transcript.step("finding the benchmarks that run the source")
    names = sorted(survey.values, key=survey.seconds.__getitem__)
    totals = itertools.accumulate(survey.seconds[name] for name in names)
    too_slow = {name for name, total in zip(names, totals, strict=True) if total > _ALL_REACH_SECONDS}
    try:
        build = Overlay(side, survey, "record")
        reach = {name: run.reach for name, run in of_benchmarks(side, survey, build, too_slow) if run.has_passed}
    except EnvironmentChangedError:
        raise
    except ReasonError as error:
        side.transcript.write(error.message)
        return {}
    # No hook sees a call that goes straight to assembly, or into another process.
    unseen = [f"{overlay.bare_name(key)}(" for key, each in build.report.functions.items() if each.is_assembly]

    def may_run_unseen(name: str) -> bool:
        text = (side.path / file_of(survey.ids[name])).read_text(errors="replace")
        return any(sign in text for sign in (*unseen, '"os/exec"'))

    return {name: functions for name, functions in reach.items() if functions or not may_run_unseen(name)}
