"""Builds the programs that hold a project's benchmarks, and gives the commands that run them.

Each program is built with a hook that times a given number of iterations. The hooks are in `probes/`, one for each
harness, and a wrapper around rustc puts them in. A hook reads the variable UPNOTCH_BENCH: `0` lists the benchmarks, and
`CALLS NAME` times one. A *side* is the checkout in which a program is built.
"""

import functools
import hashlib
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from upnotch.core.text import trouble
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of, name_in_file
from upnotch.languages.rust import PROBES
from upnotch.languages.rust.benches.targets import LIBTEST, BenchTarget, Sources
from upnotch.languages.rust.builds import cargo_reports
from upnotch.measure import runner
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch

LIST_REQUEST = "0"
# The hook prints this line for each benchmark when it is asked for the list.
LISTED_BENCHMARK = re.compile(r"^upnotch found (.+)$", re.MULTILINE)
_WRAPPER = "bench_rustc.sh"
_HOOKS = ("criterion_hook.rs", "divan_hook.rs", "libtest_hook.rs", "bencher_hook.rs", "call_counter.rs")
_HOOK_VARIABLE = "UPNOTCH_BENCH"
# The hook prints this line after a timing. `span_ns` is by its own clock, and `total` is the harness's measurement.
_TIMED_BENCHMARK = re.compile(
    r"^upnotch timed (?P<calls>\d+) calls in (?P<span_ns>\d+) ns: (?P<total>[\d.]+) (?P<unit>.*)\.$", re.MULTILINE
)
# This file beside the wrapper names the packages that it need not optimise.
_HARNESS_ONLY = "harness-only"


class BenchPrograms:
    """Builds and runs the targets of the config's harness, each known by its file.

    The targets are read from one side and serve both, since no change may edit a Cargo.toml. `variables` and
    `options` are given to cargo.
    """

    def __init__(self, side: Side, variables: Mapping[str, str] | None = None, options: Sequence[str] = ()) -> None:
        self.targets = Sources(side.path, set(side.checkout.tracked())).targets(side.config.measure.kind)
        self.paths: dict[tuple[Side, str], Path] = {}
        # This has how long each target's build took, less the time for other people's crates.
        self.own_seconds: dict[str, float] = {}
        self._variables = dict(variables or {})
        self._options = options

    def build(self, side: Side, file: str) -> None:
        """Build the program of the target in `file` on this side, unless that has been done."""
        if (side, file) in self.paths:
            return
        target = self.targets[file]
        folder = _prepare_target_folder(side)
        if not (folder / _HARNESS_ONLY).exists():
            (folder / _HARNESS_ONLY).write_text("".join(f"{name}\n" for name in _only_for_harness(side, target)))
        argv = ["cargo", "bench", "--no-run", "--message-format=json-render-diagnostics", *target.selection]
        argv += [f"--features={feature}" for feature in target.features]
        argv += [*side.config.measure.args, *self._options]
        messages = side.tmp / "cargo.json"
        package_folder = shlex.quote(f"./{target.folder}")
        command = f"cd {package_folder} && {shlex.join(argv)} > {shlex.quote(str(messages))}"
        variables = {
            "CARGO_TARGET_DIR": str(folder),
            "RUSTC_WRAPPER": str(folder / _WRAPPER),
            "UPNOTCH_UNSTABLE": ",".join(target.unstable),
        }
        done = side.shell("compile", command, variables | self._variables)
        reports = list(cargo_reports(messages)) if done.ok else []
        built = [report["executable"] for report in reports if report.get("executable") and report["profile"]["test"]]
        if not built:
            raise side.failed("typecheck_failed", f"Building the benchmarks in {file}", done, trouble(done.output))
        self.paths[side, file] = Path(built[-1])
        self.own_seconds[file] = min(done.seconds, _seconds_after_dependencies(Path(built[-1]), reports))

    def has_hook(self, side: Side, file: str) -> bool:
        """Whether the wrapper has found the place for the hook in this built program's release of its harness."""
        return _HOOK_VARIABLE.encode() in self.paths[side, file].read_bytes()

    def command(self, side: Side, file: str, request: str) -> str:
        """Return the shell command that passes a request to the hook, in the folder that `cargo bench` would use."""
        target = self.targets[file]
        folder = side.path / target.folder
        env = [f"{_HOOK_VARIABLE}={request}", f"CARGO_MANIFEST_DIR={folder}", f"CRITERION_HOME={side.tmp}/criterion"]
        arguments = ["--bench", "--noplot"] if target.harness == "criterion" else ["--bench"]
        # `fresh_copy` runs a copy of the program, since where a file's pages lie in memory shifts its speed.
        run = runner.fresh_copy(side, self.paths[side, file], arguments, str(folder))
        return f"export {shlex.join(env)}; {run}"

    def batch(self, side: Side, name: str, benchmark_id: str, calls: int) -> Batch:
        """Return the batch that times `calls` calls of one benchmark. `benchmark_id` reads `file::name`."""
        command = self.command(side, file_of(benchmark_id), f"{calls} {name_in_file(benchmark_id)}")
        return Batch([name], command, functools.partial(_times, name, calls))


def _only_for_harness(side: Side, target: BenchTarget) -> list[str]:
    """Return the packages that nothing but the harness depends on. They draw plots and parse flags, and are not timed.

    To optimise them would take most of the first build's time.
    """

    def packages(options: str) -> set[str]:
        tree = f"cargo tree --workspace --all-features --edges normal,dev --prefix none {options}"
        done = side.unlogged().shell("compile", f"cd {shlex.quote(f'./{target.folder}')} && {tree}")
        return {line.partition(" ")[0] for line in done.stdout.splitlines() if done.ok}

    needed = packages(f"--prune {target.harness}") if target.harness != LIBTEST else set()
    return sorted(packages("") - needed - {target.harness}) if needed else []


def _seconds_after_dependencies(program: Path, reports: Sequence[Mapping[str, Any]]) -> float:
    """Return how long after the last of other people's crates the program was written."""
    foreign = (report for report in reports if "path+file:" not in report.get("package_id", ""))
    files = filter(Path.is_file, (Path(file) for report in foreign for file in report.get("filenames", ())))
    return max(0, program.stat().st_mtime - max((file.stat().st_mtime for file in files), default=0))


def _prepare_target_folder(side: Side) -> Path:
    """Return cargo's target folder for benchmarks, with fresh copies of the wrapper and the hooks in it.

    The folder is named after the content of those files, since cargo would not rebuild when they change.
    """
    probes = (_WRAPPER, *_HOOKS)
    digest = hashlib.sha256(b"".join((PROBES / name).read_bytes() for name in probes)).hexdigest()[:8]
    folder = side.cache / f"benches-{digest}"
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
        # The two sides may run in turns, and the harness's clock goes on while its side is suspended. `share` is the
        # part of the timed span in which this side ran.
        share = ran.share(int(result["span_ns"]) / 1e9, result.start("calls"))
        yield name, float(result["total"]) / calls * share
