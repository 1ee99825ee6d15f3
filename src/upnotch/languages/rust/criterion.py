"""Rust's criterion. Each bench target is built once, with a hook that times a given number of iterations."""

import contextlib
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
from upnotch.languages.kind import Measuring
from upnotch.languages.rust import PROBES, crates
from upnotch.languages.rust.crates import Bench
from upnotch.measure import counted, runner, sampled
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.measure.runner import Batch
from upnotch.measure.selection import by_name
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

_WRAPPER, _HOOK = "criterion_rustc.sh", "criterion_hook.rs"
_FOUND = re.compile(r"^upnotch found (.+)$", re.MULTILINE)
_TIMED = re.compile(r"^upnotch timed (\d+) calls in (\d+) ns: ([\d.]+) (.*)\.$", re.MULTILINE)
_EXECUTABLE = re.compile(r'^\{"reason":"compiler-artifact".*"kind":\["bench"\].*', re.MULTILINE)
_NO_BENCHMARKS = "No criterion benchmarks were found: each needs a `[[bench]]` with `harness = false` in Cargo.toml."
_NO_PROFILER = "Only times are shown: Rust has no profiler of its own. Try `perf record` on `cargo bench`."


class _Programs:
    """The bench targets, by file. Their manifests are locked, so both sides have the same."""

    def __init__(self, side: Side) -> None:
        self.benches: dict[str, Bench] = crates.criterion_benches(side.path, set(side.checkout.tracked()))
        self.built: dict[tuple[Side, str], Path] = {}

    def compile(self, side: Side, file: str) -> None:
        if (side, file) in self.built:
            return
        bench, folder = self.benches[file], _target_folder(side)
        argv = ["cargo", "bench", "--no-run", "--message-format=json-render-diagnostics", "--bench", bench.name]
        argv += [*(f"--features={feature}" for feature in bench.features), *side.config.measure.args]
        env = {"CARGO_TARGET_DIR": folder, "RUSTC_WRAPPER": folder / _WRAPPER}
        messages = side.tmp / "cargo.json"
        line = f"cd {shlex.quote(f'./{bench.folder}')} && {shlex.join(argv)} > {shlex.quote(str(messages))}"
        done = side.shell("compile", line, {name: str(path) for name, path in env.items()})
        if not done.ok or not (made := _EXECUTABLE.findall(messages.read_text(errors="replace"))):
            raise side.failed("typecheck_failed", f"Building the benchmarks in {file}", done, trouble(done.output))
        self.built[side, file] = Path(json.loads(made[-1])["executable"])

    def line(self, side: Side, file: str, asked: str) -> str:
        """In the folder and with the variable that `cargo bench` gives it."""
        folder = side.path / self.benches[file].folder
        env = [f"UPNOTCH_CRITERION={asked}", f"CARGO_MANIFEST_DIR={folder}", f"CRITERION_HOME={side.tmp}/criterion"]
        run = runner.fresh_copy(side, self.built[side, file], ["--bench", "--noplot"], str(folder))
        return f"export {shlex.join(env)}; {run}"

    def command(self, side: Side, name: str, test: str, calls: int) -> Batch:
        def read(ran: CommandRun) -> Iterator[tuple[str, float]]:
            for result in _TIMED.finditer(ran.output):
                if result[4] != "ns":
                    raise UnreadableError(f"it is measured in {result[4]}, and upnotch takes only times in ns.")
                if int(result[1]) != calls:
                    raise UnreadableError(f"it ran {result[1]} iterations, and not the {calls} that it was asked for.")
                yield name, float(result[3]) / calls * ran.share(int(result[2]) / 1e9, result.start(1))

        file, _, own = test.partition("::")
        return Batch([name], self.line(side, file, f"{calls} {own}"), read)

    def find(self, side: Side, problems: dict[str, str]) -> dict[str, str]:
        """The ids by name."""
        files = [file for file in self.benches if f"!{file}" not in side.config.measure.benchmarks]
        for file in files:
            side.transcript.step(f"building the benchmarks in {file}")
            try:
                self.compile(side, file)
                if b"UPNOTCH_CRITERION" not in self.built[side, file].read_bytes():
                    problems[file] = f"{file} does not run a criterion that upnotch knows: 0.3 to 0.8."
            except ReasonError as error:
                problems[file] = runner.without_side(error)
        files = [file for file in files if file not in problems]
        listings = [Batch([], self.line(side, file, "0"), lambda _: ()) for file in files]
        tests: list[str] = []
        for file, tried in zip(files, runner.run_alone(side, listings), strict=True):
            if tried.problem:
                problems[file] = f"{file}{tried.problem}"
            else:
                tests += (f"{file}::{name}" for name in dict.fromkeys(_FOUND.findall(tried.ran.text)))
        return by_name(tests)


def _target_folder(side: Side) -> Path:
    """One for each release of the wrapper: cargo cannot tell what was built with it, or with which."""
    texts = {name: (PROBES / name).read_bytes() for name in (_WRAPPER, _HOOK)}
    folder = side.cache / f"criterion-{hashlib.sha256(b''.join(texts.values())).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in texts:
        (folder / name).unlink(missing_ok=True)
        shutil.copy2(PROBES / name, folder / name)
        (folder / name).chmod(0o755)
    return folder


def survey(side: Side) -> Survey:
    programs, problems = _Programs(side), dict[str, str]()
    ids = runner.chosen(side, programs.find(side, problems))
    return counted.survey(side, ids, programs.command, problems, _NO_BENCHMARKS)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    programs = _Programs(parent)
    sample = counted.CountedSampler(parent, candidate, programs.command)

    def pair(names: Sequence[str], seed: int) -> Pair:
        for file in sorted({parent.facts.survey.ids[name].partition("::")[0] for name in names}):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(programs.compile, (parent, candidate), (file, file)))
        return sample(names, seed)

    yield pair


def profile(side: Side, pattern: str | None) -> sampled.Profiled:
    known = side.facts.survey if side.facts.survey.ids else survey(side)
    names, programs = sampled.pick(side, known.ids, pattern), _Programs(side)
    batches, ns = [], counted.window_ns(len(names))
    for name in names:
        programs.compile(side, known.ids[name].partition("::")[0])
        calls = counted.calls_in(ns, known.values[name], known.untimed.get(name, 0))
        batches.append(programs.command(side, name, known.ids[name], calls))
    return runner.only_times(side, batches, _NO_PROFILER)


MEASURING = Measuring(survey, sampler, profile)
