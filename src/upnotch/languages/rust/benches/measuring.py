"""Measures Rust's benchmarks, for the kinds `criterion`, `divan` and `libtest`. Each is named after its harness.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` finds and times the
benchmarks once, on the unchanged code. `sampler` takes *pairs*, each one measurement of both sides. A `Batch` is a
shell command with the function that reads its times.
"""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from upnotch.core.errors import ReasonError
from upnotch.execution.context import Phase
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of
from upnotch.languages.kind import Measuring
from upnotch.languages.rust import crates
from upnotch.languages.rust.benches.programs import LIST_REQUEST, LISTED_BENCHMARK, BenchPrograms
from upnotch.languages.rust.builds import CARGO
from upnotch.measure import counted, runner, sampled
from upnotch.measure.runner import Batch
from upnotch.measure.selection import by_name
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

_NO_BENCHMARKS = (
    "No benchmarks were found. One of criterion or divan needs a `[[bench]]` with `harness = false` in Cargo.toml. "
    'For those behind a feature, set `args = ["--features=NAME"]` under [measure].'
)
_UNKNOWN_HARNESS = "does not run a harness that upnotch knows: criterion 0.3 to 0.8, divan 0.1 or bencher 0.1."
_NO_PROFILER = "Only times are shown: Rust has no profiler of its own. Try `perf record` on `cargo bench`."


def survey(side: Side) -> Survey:
    """Build, list and time the benchmarks at the baseline. Those that fail are left out."""
    programs = BenchPrograms(side)
    # In `measure.benchmarks`, `!path` leaves a file out. Such a file need not be built.
    files = [file for file in programs.targets if f"!{file}" not in side.config.measure.benchmarks]
    _fetch_dependencies(side, {programs.targets[file].folder for file in files})
    build_problems = _build_targets(side, programs, files)
    ids, list_problems = _list_benchmarks(side, programs, [file for file in files if file not in build_problems])
    problems = build_problems | list_problems
    # `chosen` keeps the benchmarks that the setting `measure.benchmarks` matches. `counted.survey` runs each with more
    # and more calls, until it can tell the time of one.
    timed = counted.survey(side, runner.chosen(side, ids), programs.batch, problems, _NO_BENCHMARKS)
    return replace(timed, compiling=sum(programs.own_seconds[file] for file in timed.files))


def _fetch_dependencies(side: Side, packages: set[str]) -> None:
    """Download what a package of benchmarks needs that is outside the root's workspace, where no gate may have gone."""
    # Downloads run outside the sandbox, so they are made only for the user's own code.
    if side.context.phase is not Phase.PROVING:
        return
    manifests = crates.manifests(side.path, set(side.checkout.tracked()))
    for folder in sorted({crates.workspace(package, manifests) for package in packages} - {""}):
        side.transcript.write(CARGO.fetch(side.path / folder, side.environment()))


def _build_targets(side: Side, programs: BenchPrograms, files: Sequence[str]) -> dict[str, str]:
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
            problems[file] = f"{file} {_UNKNOWN_HARNESS}"
    return problems


def _list_benchmarks(
    side: Side, programs: BenchPrograms, files: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the ids of these files' benchmarks by name, and the problem of each file whose program fails."""
    # These batches time nothing, so they name no benchmark and read no time.
    listings = [Batch([], programs.command(side, file, LIST_REQUEST), lambda _: ()) for file in files]
    ids: list[str] = []
    problems = {}
    for file, run in zip(files, runner.run_alone(side, listings), strict=True):
        if run.problem:
            # The batch names no benchmark, so `run.problem` lacks a subject, as in " failed when measured".
            problems[file] = f"{file}{run.problem}"
        else:
            ids += (f"{file}::{name}" for name in dict.fromkeys(LISTED_BENCHMARK.findall(run.ran.text)))
    return by_name(ids), problems


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair. It builds a target, on both sides at once, when a pair first needs it."""
    programs = BenchPrograms(parent)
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
    programs = BenchPrograms(side)
    # Each benchmark is timed for as long as it would be in a pair, and `calls_in` turns that time into calls.
    ns_each = counted.window_ns(len(names))
    batches = []
    for name in names:
        programs.build(side, file_of(known.ids[name]))
        calls = counted.calls_in(ns_each, known.values[name], known.untimed.get(name, 0))
        batches.append(programs.batch(side, name, known.ids[name], calls))
    return runner.only_times(side, batches, _NO_PROFILER)


def _find_reach(side: Side, found: Survey) -> dict[str, set[str]]:
    """Load the code that `init` needs for this, which a verdict has no use for."""
    from upnotch.languages.rust.benches import reach

    return reach.find(side, found)


MEASURING = Measuring(survey, sampler, profile, find_reach=_find_reach)
