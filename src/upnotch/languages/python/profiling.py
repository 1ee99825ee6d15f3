"""Runs the measured work under the profiler probe."""

from collections.abc import Sequence

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.languages.python.toolchain import PROBES
from upnotch.measure import command as measured
from upnotch.measure.sampled import Profiled, Sampled, pick, seconds_each
from upnotch.measure.selection import fresh_seed, matching
from upnotch.measure.worker import Stacks, Worker, layout_variables

_START_UP = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry != {folder!r}]
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
if sys.version_info >= (3, 9):
    from importlib.machinery import SourceFileLoader
    launch = type(sys)("launch")
    launch.__file__ = {launch!r}
    SourceFileLoader("launch", launch.__file__).exec_module(launch)
    launch.import_probe("profiler").of_process({root!r}, {folder!r})
"""


class _Saved(msgspec.Struct):
    stacks: Stacks


def benchmarks(side: Side, files: Sequence[str], pattern: str | None) -> Profiled:
    measure, known = side.config.measure, side.facts.survey
    found: list[Sampled] = []
    chosen: dict[str, str] = {}

    def choose(every: dict[str, str]) -> list[str]:
        measured = set(known.ids.values()) or {every[name] for name in matching(every, measure.benchmarks)}
        ids = {name: test for name, test in every.items() if test in measured}
        chosen.update((name, ids[name]) for name in (pick(side, ids, pattern) if every else ()))
        return list(chosen)

    def sample(name: str, worker: Worker) -> None:
        worker.send(do="profile", seconds=seconds_each(len(chosen)))
        done = worker.expect("profiled")
        ns = max(0, sum(ns for ns, _ in done.stacks)) / max(done.calls, 1)
        found.append(Sampled(name, done.stacks, ns, done.allocated, file=chosen[name].partition("::")[0]))

    if not files or not (seen := visits.visit_benchmarks(side, files, choose, sample, profiled=True)).ids:
        raise UsageError("No benchmarks were found in the commit. Commit them, or correct [measure] in upnotch.toml.")
    left_out = [f"Left out, as they fail or are skipped: {some(seen.problems)}."] * bool(seen.problems)
    return [one for one in found if one.name in seen.ids], left_out


def command(side: Side, pattern: str | None) -> Profiled:
    """Every Python process that the command starts is sampled, however it is started."""
    folder = side.tmp / "profile"
    if pattern:
        raise UsageError(f"The measure is one command, so there is no benchmark to pick. Leave out `{pattern}`.")
    line = measured.line(side)
    side.sweep()
    folder.mkdir(parents=True)
    start_up = _START_UP.format(folder=str(folder), launch=str(PROBES / "launch.py"), root=str(side.path))
    (folder / "sitecustomize.py").write_text(start_up, encoding="utf-8")
    path = ":".join(filter(None, [str(folder), side.environment().get("PYTHONPATH")]))
    side.transcript.step("profiling the command")
    done = side.shell("measure", line, layout_variables(fresh_seed()) | {"PYTHONPATH": path})
    if not done.ok:
        raise side.failed("measurement_failed", "Under the profiler, the measured command", done)
    stacks: Stacks = []
    for file in folder.glob("*.json"):
        try:
            own = msgspec.json.decode(file.read_bytes(), type=_Saved).stacks
        except msgspec.DecodeError:
            raise side.failure("measurement_failed", f"Something else wrote to {file}. Try again.") from None
        # A launcher or a helper that runs none of the project only waits, as a rule.
        stacks += own if any(stack for _, stack in own) else []
    return [Sampled("command", stacks, done.seconds * 1e9, peak_mem_mb=done.peak_mem_mb)], []
