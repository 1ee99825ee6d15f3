"""Runs the baseline commit's benchmarks and tests in an instrumented copy, and reads the calls that they write down.

The copy has a build cache of its own, so that nothing instrumented can ever be measured. A *log* is the file of one
thread, as `probes/note.rs` describes it.
"""

import contextlib
import dataclasses
import json
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.errors import ReasonError
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of, name_in_file
from upnotch.languages.rust.benches.programs import BenchPrograms
from upnotch.languages.rust.calls import instrument
from upnotch.languages.rust.calls.libraries import Library
from upnotch.languages.rust.calls.sites import Site
from upnotch.oracle.cases import read_whole_lines
from upnotch.oracle.portable.schema import Spec
from upnotch.repo import manifest

# The tests get this long, with the time to compile them.
_TEST_SECONDS = 120
_MOST_TEST_LOGS = 1000
_MOST_LOG_BYTES = 32 * 2**20
_FULL = '"full"'
_NO_CALLS = "its timed loop calls no public function that upnotch can see"
# Of a longer iteration, only this many calls are read.
MOST_TIMED_CALLS = 200
_MOST_SET_UP_CALLS = 5000


class Noted(NamedTuple):
    site: Site
    specs: list[Spec]


class BenchmarkCalls(NamedTuple):
    """The calls before the timed loop, and those of one iteration."""

    set_up: list[Noted]
    timed: list[Noted]


class Captured(NamedTuple):
    # Each benchmark has its calls, or the reason why it has none.
    benchmarks: dict[str, BenchmarkCalls | str]
    # These are the calls of each test.
    tests: list[list[Noted]]
    # These are the features with which the benchmarks have run each package.
    features: dict[str, list[str]]
    is_unstable: bool


class _Log(NamedTuple):
    package: str
    features: list[str]
    lines: list[str]


def capture(side: Side, libraries: Sequence[Library], sites: Sequence[Site]) -> Captured:
    with _scratch_copy(side) as copy:
        instrument.instrument(copy.path, libraries, sites)
        programs = BenchPrograms(copy)
        # The copy's build says nothing about how long a candidate's may take.
        unlogged = copy.unlogged()
        packages = [library.package for library in libraries]
        benchmarks: dict[str, BenchmarkCalls | str] = {}
        features: dict[str, list[str]] = {}
        broken = _build(side, unlogged, programs)
        for name, benchmark_id in side.facts.survey.ids.items():
            if file_of(benchmark_id) in broken:
                benchmarks[name] = "it does not compile once its calls are recorded"
                continue
            once, twice = (_run_benchmark(unlogged, programs, benchmark_id, calls) for calls in (1, 2))
            for log in twice.values():
                features[log.package] = sorted({*features.get(log.package, ()), *log.features})
            # Where one library calls another, both have a log, and the outer one counts.
            threads = sorted(twice, key=lambda thread: (packages.index(twice[thread].package), thread))
            found = (_one_iteration(once.get(thread), twice[thread], sites) for thread in threads)
            is_full = any(log.lines[-1:] == [_FULL] for log in twice.values())
            benchmarks[name] = next(filter(None, found), "its input is too large to record" if is_full else _NO_CALLS)
        tests = [_parsed(log.lines, sites) for log in _run_tests(copy, libraries)]
        return Captured(benchmarks, tests, features, any(target.unstable for target in programs.targets.values()))


@contextlib.contextmanager
def _scratch_copy(side: Side) -> Iterator[Side]:
    copy = dataclasses.replace(side, checkout=side.checkout.sibling("r"))
    folders = (copy.path, copy.cache, copy.tool_caches, copy.tmp)
    try:
        # A command that was killed may have left these.
        for folder in folders:
            manifest.remove_folder(folder)
        shutil.copytree(side.cache, copy.cache, symlinks=True)
        # The files get new times, so that cargo compiles the project again, and none of its dependencies.
        shutil.copytree(side.path, copy.path, symlinks=True, copy_function=shutil.copy)
        (copy.path / "target").unlink()
        (copy.path / "target").symlink_to(copy.cache / "target")
        yield copy
    finally:
        for folder in folders:
            manifest.remove_folder(folder)


def _build(side: Side, copy: Side, programs: BenchPrograms) -> set[str]:
    """Build the benchmarks in the copy, and return the files of those that fail."""
    broken = set()
    for file in dict.fromkeys(map(file_of, side.facts.survey.ids.values())):
        try:
            programs.build(copy, file)
        except ReasonError as error:
            side.transcript.write(error.message)
            broken.add(file)
    return broken


def _run_benchmark(copy: Side, programs: BenchPrograms, benchmark_id: str, calls: int) -> dict[str, _Log]:
    """Return the logs of one run, by their thread and crate."""
    command = programs.command(copy, file_of(benchmark_id), f"{calls} {name_in_file(benchmark_id)}")
    return {name.partition("-")[2]: log for name, log in _logs_of(copy, command, {}).items()}


def _run_tests(copy: Side, libraries: Sequence[Library]) -> list[_Log]:
    """Run the libraries' tests and doc tests. Where they fail or run out of time, the calls so far will do."""
    own_runs = (f"(cd {shlex.quote(f'./{library.folder}')} && cargo test --no-fail-fast)" for library in libraries)
    # The gate's own command finds its dependencies compiled.
    command = copy.config.gates.test if "cargo" in copy.config.gates.test else "; ".join(own_runs)
    return list(_logs_of(copy.with_timeout("record", _TEST_SECONDS), command, {"UPNOTCH_IN_TESTS": "1"}).values())


def _logs_of(copy: Side, command: str, variables: dict[str, str]) -> dict[str, _Log]:
    """Run a command, and return the logs that it leaves, by the names of their files."""
    folder = copy.tmp / "calls"
    manifest.remove_folder(folder)
    copy.make_folders()
    folder.mkdir()
    copy.shell("record", command, variables | {"UPNOTCH_CALLS": str(folder)})
    logs = {name: _read(folder / name) for name in sorted(os.listdir(folder))[:_MOST_TEST_LOGS]}
    return {name: log for name, log in logs.items() if log}


def _read(file: Path) -> _Log | None:
    head, *lines = read_whole_lines(file, _MOST_LOG_BYTES).split("\n")
    if not head:
        return None
    package, features = json.loads(head)
    return _Log(package, features, lines)


def _one_iteration(once: _Log | None, twice: _Log, sites: Sequence[Site]) -> BenchmarkCalls | None:
    """Find the timed calls. They are those that a run of two iterations makes beyond a run of one."""
    shorter, longer = once.lines if once else [], twice.lines
    if longer[-1:] == [_FULL]:
        # The log has ended early. Its last calls are most likely those of the loop.
        start, end = max(0, len(longer) - 1 - MOST_TIMED_CALLS), len(longer) - 1
    else:
        pairs = enumerate(zip(shorter, longer, strict=False))
        start = next((at for at, (old, new) in pairs if _site_of(old) != _site_of(new)), len(shorter))
        end = start + len(longer) - len(shorter)
    if end <= start:
        return None
    timed = longer[start:end]
    # Calls of one function are spread over the iteration. Those of several may depend on each other's order.
    stride = 1 + (len(timed) - 1) // MOST_TIMED_CALLS if len(set(map(_site_of, timed))) == 1 else 1
    set_up = longer[:start][:_MOST_SET_UP_CALLS]
    return BenchmarkCalls(_parsed(set_up, sites), _parsed(timed[::stride][:MOST_TIMED_CALLS], sites))


def _site_of(line: str) -> str:
    return line.partition(",")[0]


def _parsed(lines: Sequence[str], sites: Sequence[Site]) -> list[Noted]:
    calls: list[Any] = [json.loads(line) for line in lines if line != _FULL]
    return [Noted(sites[number], specs) for number, specs in calls]
