"""Measures Rust's criterion benchmarks, for `measure.kind = "criterion"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.

Each bench target is built with a hook that times a given number of iterations. The hook is `probes/criterion_hook.rs`,
and a wrapper around rustc puts it into criterion. It reads the variable UPNOTCH_CRITERION: `0` lists the benchmarks,
and `CALLS NAME` times one.
"""

import contextlib
import functools
import hashlib
import json
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from upnotch.core.errors import ReasonError
from upnotch.core.text import trouble
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of, name_in_file
from upnotch.languages.kind import Measuring
from upnotch.languages.rust import PROBES, crates
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.measure.selection import by_name
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

_WRAPPER = "criterion_rustc.sh"
_HOOK = "criterion_hook.rs"
_HOOK_VARIABLE = "UPNOTCH_CRITERION"
_LIST_REQUEST = "0"
# The hook prints this line for each benchmark when it is asked for the list.
_LISTED_BENCHMARK = re.compile(r"^upnotch found (.+)$", re.MULTILINE)
# The hook prints this line after a timing. `span_ns` is by its own clock, and `total` is criterion's measurement.
_TIMED_BENCHMARK = re.compile(
    r"^upnotch timed (?P<calls>\d+) calls in (?P<span_ns>\d+) ns: (?P<total>[\d.]+) (?P<unit>.*)\.$", re.MULTILINE
)
# This is the line of JSON in which cargo says where it has put a bench target's program.
_BUILT_BENCH_MESSAGE = re.compile(r'^\{"reason":"compiler-artifact".*"kind":\["bench"\].*', re.MULTILINE)
_NO_BENCHMARKS = "No criterion benchmarks were found: each needs a `[[bench]]` with `harness = false` in Cargo.toml."
_NO_PROFILER = "Only times are shown: Rust has no profiler of its own. Try `perf record` on `cargo bench`."


class _BenchPrograms:
    """Builds and runs the bench targets, each known by the path of its source file.

    The targets are read from one side and serve both, since no change may edit a Cargo.toml.
    """

    def __init__(self, side: Side) -> None:
        self.targets = crates.criterion_benches(side.path, set(side.checkout.tracked()))
        self._programs: dict[tuple[Side, str], Path] = {}

    def build(self, side: Side, file: str) -> None:
        """Build the program of the bench target in `file` on this side, unless that has been done."""
        if (side, file) in self._programs:
            return
        target = self.targets[file]
        folder = _prepare_target_folder(side)
        argv = ["cargo", "bench", "--no-run", "--message-format=json-render-diagnostics", "--bench", target.name]
        argv += [f"--features={feature}" for feature in target.required_features]
        argv += side.config.measure.args
        messages = side.tmp / "cargo.json"
        package_folder = shlex.quote(f"./{target.folder}")
        command = f"cd {package_folder} && {shlex.join(argv)} > {shlex.quote(str(messages))}"
        done = side.shell(
            "compile", command, {"CARGO_TARGET_DIR": str(folder), "RUSTC_WRAPPER": str(folder / _WRAPPER)}
        )
        built = _BUILT_BENCH_MESSAGE.findall(messages.read_text(errors="replace")) if done.ok else []
        if not built:
            raise side.failed("typecheck_failed", f"Building the benchmarks in {file}", done, trouble(done.output))
        self._programs[side, file] = Path(json.loads(built[-1])["executable"])

    def has_hook(self, side: Side, file: str) -> bool:
        """Whether the wrapper has found the place for the hook in this built program's release of criterion."""
        return _HOOK_VARIABLE.encode() in self._programs[side, file].read_bytes()

    def command(self, side: Side, file: str, request: str) -> str:
        """Return the shell command that passes a request to the hook, in the folder that `cargo bench` would use."""
        folder = side.path / self.targets[file].folder
        env = [f"{_HOOK_VARIABLE}={request}", f"CARGO_MANIFEST_DIR={folder}", f"CRITERION_HOME={side.tmp}/criterion"]
        # `fresh_copy` runs a copy of the program, since where a file's pages lie in memory shifts its speed.
        run = runner.fresh_copy(side, self._programs[side, file], ["--bench", "--noplot"], str(folder))
        return f"export {shlex.join(env)}; {run}"

    def batch(self, side: Side, name: str, benchmark_id: str, calls: int) -> Batch:
        """Return the batch that times `calls` calls of one benchmark. `benchmark_id` reads `file::name`."""
        command = self.command(side, file_of(benchmark_id), f"{calls} {name_in_file(benchmark_id)}")
        return Batch([name], command, functools.partial(_times, name, calls))


def _prepare_target_folder(side: Side) -> Path:
    """Return cargo's target folder for benchmarks, with fresh copies of the wrapper and the hook in it.

    The folder is named after the content of those two files, since cargo would not rebuild when they change.
    """
    probes = (_WRAPPER, _HOOK)
    digest = hashlib.sha256(b"".join((PROBES / name).read_bytes() for name in probes)).hexdigest()[:8]
    folder = side.cache / f"criterion-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in probes:
        (folder / name).unlink(missing_ok=True)
        shutil.copy2(PROBES / name, folder / name)
        (folder / name).chmod(0o755)
    return folder


def _times(name: str, calls: int, ran: CommandRun) -> Iterator[tuple[str, float]]:
    """Yield `name` and the nanoseconds per call, for each result that the hook has printed."""
    for result in _TIMED_BENCHMARK.finditer(ran.output):
        if result["unit"] != "ns":
            raise UnreadableError(f"it is measured in {result['unit']}, and upnotch takes only times in ns.")
        if int(result["calls"]) != calls:
            raise UnreadableError(f"it ran {result['calls']} iterations, and not the {calls} that it was asked for.")
        # The two sides may run in turns, and criterion's clock goes on while its side is suspended. `share` is the part
        # of the timed span in which this side ran.
        share = ran.share(int(result["span_ns"]) / 1e9, result.start("calls"))
        yield name, float(result["total"]) / calls * share


def survey(side: Side) -> Survey:
    """Build, list and time the benchmarks at the baseline. Those that fail are left out."""
    programs = _BenchPrograms(side)
    # In `measure.benchmarks`, `!path` leaves a file out. Such a file need not be built.
    files = [file for file in programs.targets if f"!{file}" not in side.config.measure.benchmarks]
    build_problems = _build_targets(side, programs, files)
    ids, list_problems = _list_benchmarks(side, programs, [file for file in files if file not in build_problems])
    problems = build_problems | list_problems
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches. `counted.survey` runs each with more
    # and more calls, until it can tell the time of one.
    return counted.survey(side, runner.chosen(side, ids), programs.batch, problems, _NO_BENCHMARKS)


def _build_targets(side: Side, programs: _BenchPrograms, files: Sequence[str]) -> dict[str, str]:
    """Build the targets of these files. Return an error message, by file, for each target that cannot be used."""
    problems = {}
    for file in files:
        side.transcript.step(f"building the benchmarks in {file}")
        try:
            programs.build(side, file)
        except ReasonError as error:
            # This is the error's message without its opening words, which name the side.
            problems[file] = runner.without_side(error)
            continue
        if not programs.has_hook(side, file):
            problems[file] = f"{file} does not run a criterion that upnotch knows: 0.3 to 0.8."
    return problems


def _list_benchmarks(
    side: Side, programs: _BenchPrograms, files: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the ids of these files' benchmarks by name, and the problem of each file whose program fails."""
    # These batches time nothing, so they name no benchmark and read no time.
    listings = [Batch([], programs.command(side, file, _LIST_REQUEST), lambda _: ()) for file in files]
    ids: list[str] = []
    problems = {}
    for file, run in zip(files, runner.run_alone(side, listings), strict=True):
        if run.problem:
            # The batch names no benchmark, so `run.problem` lacks a subject, as in " failed when measured".
            problems[file] = f"{file}{run.problem}"
        else:
            ids += (f"{file}::{name}" for name in dict.fromkeys(_LISTED_BENCHMARK.findall(run.ran.text)))
    return by_name(ids), problems


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. It builds a target, on both sides at once, when a pair first needs it."""
    programs = _BenchPrograms(parent)
    # A `CountedSampler` chooses each benchmark's number of calls, and runs its batch on both sides.
    take_counted_pair = counted.CountedSampler(parent, candidate, programs.batch)

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        for file in sorted({file_of(parent.facts.survey.ids[name]) for name in names}):
            with ThreadPoolExecutor(2) as pool:
                for build in [pool.submit(programs.build, side, file) for side in (parent, candidate)]:
                    build.result()
        return take_counted_pair(names, seed)

    yield take_pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    """Time the benchmarks that match `pattern`, or else those of `measure.focus`. Rust has no profiler of its own."""
    # The stored survey has each benchmark's id, its time per call (`values`) and its untimed work per call.
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names = sampled.pick(side, known.ids, pattern)
    programs = _BenchPrograms(side)
    # Each benchmark is timed for as long as it would be in a pair, and `calls_in` turns that time into calls.
    ns_each = counted.window_ns(len(names))
    batches = []
    for name in names:
        programs.build(side, file_of(known.ids[name]))
        calls = counted.calls_in(ns_each, known.values[name], known.untimed.get(name, 0))
        batches.append(programs.batch(side, name, known.ids[name], calls))
    return runner.only_times(side, batches, _NO_PROFILER)


MEASURING = Measuring(survey, sampler, profile)
