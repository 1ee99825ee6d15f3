"""Measures Ruby's benchmark-ips scripts, for `measure.kind = "ips"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.

An *entry* is one `x.report` of a script, and its id reads `file::label`. Each runs in a process of its own, into which
Ruby loads the *probe*, `probes/time_ips.rb`. That reads a request in UPNOTCH_IPS: `list` names the entries, and `COUNT
LABEL` times so many iterations of one.
"""

import contextlib
import functools
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.languages.ruby import PROBES, gems
from upnotch.languages.timing import file_of
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.measure.selection import by_name
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# These match the lines that `probes/time_ips.rb` prints.
_LISTED = re.compile(r"^upnotch (entry|runs) (.+)$", re.MULTILINE)
_TIMED = re.compile(r"^upnotch timed (?P<count>\d+) iterations in (?P<ns>\d+) ns$", re.MULTILINE)
_NO_BENCHMARKS = "No benchmark-ips entries were found: no tracked script has an `x.report` in a `Benchmark.ips` block."
_NO_PROFILER = "Only times are shown: Ruby has no sampling profiler of its own. Try stackprof or vernier."


class _Listing(NamedTuple):
    """What one run of each benchmark script has shown."""

    # For each entry's id, these are the files that it runs, by their whole paths.
    files_run: Mapping[str, list[str]]
    # This says what is wrong with each script that has failed.
    problems: Mapping[str, str]


class _Scripts:
    """Makes the commands that run a project's benchmark scripts, on any side."""

    def __init__(self, side: Side) -> None:
        self._tracked = list(side.checkout.tracked())

    def command(self, side: Side, file: str, request: str) -> str:
        """Return the shell line that runs a script under the probe, in its gem's folder and with that gem's `lib`."""
        folder = gems.folder_of(file, self._tracked)
        measure = side.config.measure
        arguments = ["-Ilib", f"-r{PROBES / 'time_ips.rb'}", f"./{file.removeprefix(folder)}", *measure.args]
        ruby = f"{measure.command or 'ruby'} {shlex.join(arguments)}"
        return f"export UPNOTCH_IPS={shlex.quote(request)}; cd {shlex.quote(f'./{folder}')} && {ruby} 2>&1"

    def batch(self, side: Side, name: str, entry_id: str, iterations: int) -> Batch:
        """Return the command that times so many iterations of one entry."""
        file, _, label = entry_id.partition("::")
        command = self.command(side, file, f"{iterations} {label}")
        return Batch([name], command, functools.partial(read_times, name, iterations))

    def list_entries(self, side: Side) -> _Listing:
        """Run each script that the config does not leave out, since only that shows its entries."""
        all_files = gems.benchmark_files(side.path, self._tracked)
        # In `measure.benchmarks`, `!path` leaves a file out.
        files = [file for file in all_files if f"!{file}" not in side.config.measure.benchmarks]
        # These batches time nothing, so they name no benchmark and read no time.
        batches = [Batch([], self.command(side, file, "list"), lambda _: ()) for file in files]
        files_run: dict[str, list[str]] = {}
        problems = {}
        for file, run in zip(files, runner.run_alone(side, batches), strict=True):
            files_run |= read_entries(file, run.ran.text)
            if run.problem:
                # The batch names no benchmark, so `run.problem` lacks a subject, as in " failed when measured".
                problems[file] = f"{file}{run.problem}"
        return _Listing(files_run, problems)


def read_entries(file: str, output: str) -> dict[str, list[str]]:
    """Return the id of each entry that the probe has listed for a script, with the files that the entry runs.

    The probe prints `upnotch entry LABEL`, and then `upnotch runs PATH` for each of that entry's files.
    """
    files_run: dict[str, list[str]] = {}
    latest_files: list[str] = []
    for word, text in _LISTED.findall(output):
        if word == "entry":
            latest_files = files_run.setdefault(f"{file}::{text}", [])
        else:
            latest_files.append(text)
    return files_run


def read_times(name: str, iterations: int, ran: CommandRun) -> Iterator[tuple[str, float]]:
    """Yield the entry's name with its nanoseconds per iteration, for each result in the output."""
    for result in _TIMED.finditer(ran.output):
        if int(result["count"]) != iterations:
            raise UnreadableError(f"it ran {result['count']} iterations, and not the {iterations} it was asked for.")
        timed_ns = int(result["ns"])
        # The two sides may run in turns, and the probe's clock goes on while its side is suspended. `share` is the part
        # of the timed span in which this side ran.
        yield name, timed_ns / iterations * ran.share(timed_ns / 1e9, result.start())


def survey(side: Side) -> Survey:
    """Find and time the entries on the unchanged code. Those that fail are left out.

    An entry is *foreign* if it runs no file that an experiment may edit, as where it times a rival library.
    """
    scripts = _Scripts(side)
    listing = scripts.list_entries(side)
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches.
    ids = runner.chosen(side, by_name(list(listing.files_run)))
    # A script may fail only after its entries, as where it reads their results. They can be timed all the same.
    files_with_entries = set(map(file_of, listing.files_run))
    unusable = {file: problem for file, problem in listing.problems.items() if file not in files_with_entries}
    cut_short = [
        f"Any entries after this failure are left out: {problem}"
        for file, problem in listing.problems.items()
        if file in files_with_entries
    ]
    # This runs each entry with more and more iterations, until it can tell the time of one.
    timed = counted.survey(side, ids, scripts.batch, unusable, _NO_BENCHMARKS)
    foreign = [name for name, entry_id in timed.ids.items() if not _runs_scope(side, entry_id, listing)]
    return replace(timed, foreign=foreign, warnings=[*timed.warnings, *cut_short])


def _runs_scope(side: Side, entry_id: str, listing: _Listing) -> bool:
    """Whether the entry runs a file that an experiment may edit."""
    # `paths` tells which files are editable. It is given the entry's own script, which never is.
    paths = side.context.paths([file_of(entry_id)])
    checkout = side.path.resolve()
    files = (Path(file).resolve() for file in listing.files_run[entry_id])
    return any(paths.editable(str(file.relative_to(checkout))) for file in files if file.is_relative_to(checkout))


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. It chooses each entry's iterations, and runs its batch on both sides."""
    yield counted.CountedSampler(parent, candidate, _Scripts(parent).batch)


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Time the entries that match `pattern`, or else those of `measure.focus`. Ruby has no profiler of its own."""
    # The stored survey has each entry's id, its time per iteration (`values`) and its untimed work per iteration.
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = sampled.pick(side, known.ids, pattern)
    scripts = _Scripts(side)
    batches = []
    for name in names:
        # Each entry is timed for as long as it would be in a pair, and `calls_in` turns that time into iterations.
        iterations = counted.calls_in(counted.window_ns(len(names)), known.values[name], known.untimed.get(name, 0))
        batches.append(scripts.batch(side, name, known.ids[name], iterations))
    return runner.only_times(side, batches, _NO_PROFILER)


MEASURING = Measuring(survey, sampler, profile)
