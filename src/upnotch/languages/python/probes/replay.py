"""Replays recorded calls with no test runner in sight: for their answers, and for their time on unseen inputs."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import resource
import signal
import sys
import warnings
from time import perf_counter_ns, process_time
from typing import Any

from ....oracle.portable import schema
from ....oracle.portable.schema import Step
from . import calibration, forks, screening, slices
from .channel import Channel
from .player import CasePlayer

_MORE_MEMORY = 4 * 2**30
_MOST_HANGS = 12
_MOST_SHARE = 0.2
_MOST_IMPORT_SECONDS = 20


class _TooSlow(BaseException):
    pass


class _Patience:
    """The first timer interrupts Python code. The second ends the process, for a call that sleeps or is stuck in C.

    A huge number often leaves a call stuck in C. With one, the first timer ends the process, unless an import begins.
    """

    def __init__(self) -> None:
        self._limit = 0.0
        # The CPU seconds that went on imports, roughly.
        self.excused = 0.0
        sys.meta_path.insert(0, self)

    def find_spec(self, *_: Any, **__: Any) -> None:
        with contextlib.suppress(ValueError):  # on another thread
            signal.signal(signal.SIGPROF, self._expire)

    def start(self, limit: float, risky: bool = False) -> None:
        self._limit = limit
        signal.signal(signal.SIGPROF, signal.SIG_DFL if risky else self._expire)
        signal.setitimer(signal.ITIMER_REAL, 1 + 4 * limit)
        signal.setitimer(signal.ITIMER_PROF, limit, 0.05)

    def _expire(self, _: int, frame: Any) -> None:
        while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
            frame = frame.f_back
        if not frame or self.excused > _MOST_IMPORT_SECONDS:
            raise _TooSlow
        # A library that is loaded on first use is no hang, and a fresh process would only meet it again.
        self.excused += self._limit
        self.start(self._limit)


def _prepare(request: Any) -> CasePlayer:
    for name in [name for name in os.environ if name.startswith(("UPNOTCH_", "PYTEST_"))]:
        del os.environ[name]
    sys.path += [os.path.abspath(entry) for entry in request["path"]]
    warnings.simplefilter("ignore")
    return CasePlayer(request["sandboxed"])


def _import(cases: list[list[Step]]) -> None:
    callees = (node for case in cases for step in case for node in schema.nodes(step["f"]))
    for module in dict.fromkeys(node[2][0] for node in callees if type(node) is list and node[0] == "global"):
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def _limit_memory() -> None:
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as file:
        most = int(file.read().split()[0]) * resource.getpagesize() + _MORE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _answer(player: CasePlayer, patience: _Patience, job: Any, request: Any) -> dict[str, Any]:
    player.fence.effect = ""
    found: dict[str, Any] = {}
    patience.start(job["limit"], job["risky"])
    try:
        try:
            if request["mode"] == "calibrate":
                budget = request["budgets"].get(job["name"], 0)
                calibration.calibrate(player, job["steps"], set(request["vocabulary"]), budget, found)
                return found
            if request["mode"] == "remembers":
                return calibration.remembers(player, job["steps"], set(request["vocabulary"]))
            outcomes = player.play(job["steps"]).outcomes
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (_TooSlow, MemoryError):
        return found or {"hang": True}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return {"outcomes": outcomes, "effect": player.fence.effect}


def _answer_from(start: int, hung: list[str], spent_before: float, jobs: list[Any], request: Any) -> None:
    player, patience = _prepare(request), _Patience()
    _import([job["steps"] for job in jobs])
    _limit_memory()
    # Earlier processes of this batch have had their part of the budget.
    deadline = process_time() + request["budget"] - spent_before
    seconds = dict.fromkeys((job["name"] for job in jobs), 0.0)
    share = request["budget"] * max(_MOST_SHARE, 1 / len(seconds))
    with open(request["out"], "a") as out:
        for job in jobs[start:]:
            spent = process_time() > deadline + patience.excused or len(hung) >= _MOST_HANGS
            # After one call that does not end, spare that function the other huge arguments.
            spared = hung.count(job["name"]) >= (1 if job["risky"] else 3)
            # One slow function may not use up the others' time.
            spent = spent or seconds[job["name"]] > share
            started = process_time() - patience.excused
            answer = {"skipped": True} if spent or spared else _answer(player, patience, job, request)
            seconds[job["name"]] += process_time() - patience.excused - started
            if "hang" in answer:
                return  # a call that was interrupted may have left anything half done
            out.write(json.dumps(answer) + "\n")
            out.flush()


def _answers(request: Any) -> None:
    """One line of JSON for each job. A job that ends the process costs only itself."""
    with open(request["jobs"]) as file:
        jobs = json.load(file)
    gc.freeze()
    os.nice(request["nice"])
    lines: list[str] = []
    while len(lines) < len(jobs):
        hung = [job["name"] for job, line in zip(jobs, lines) if line.startswith('{"hang"')]
        spent = os.times().children_user
        if not (pid := os.fork()):
            try:
                _answer_from(len(lines), hung, spent, jobs, request)
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
        with open(request["out"], "a+") as out:
            out.seek(0)
            lines = [line for line in out if line.endswith("\n")]
            if len(lines) < len(jobs):
                lines.append('{"hang": true}\n')
                out.truncate(0)
                out.writelines(lines)


def _timings(channel: Channel, request: Any) -> None:
    """Play each job's cases, a chunk at a time, when upnotch says so."""
    with open(request["jobs"]) as file:
        jobs = json.load(file)
    os.remove(request["jobs"])  # before the project is loaded, which could read ahead
    gc.freeze()
    player = _prepare(request)
    # Other people's libraries first, so that what is timed next is the project's own start-up.
    for module in request["preload"]:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    before, started = set(sys.modules), perf_counter_ns()
    _import([job["steps"] for job in jobs])
    imported = perf_counter_ns() - started
    first = sum(player.play(job["steps"]).ns for job in jobs)
    own = os.path.join(os.getcwd(), "")
    places = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items()) if name not in before}
    libraries = [name for name, place in places.items() if own not in str(place.get("__file__") or own)]
    channel.send("loaded", ns=imported, whole_ns=imported + first, ids=libraries)
    for job in jobs:
        slices.serve(channel, job["name"], _Chunks(player, job))


class _Chunks:
    def __init__(self, player: CasePlayer, job: Any) -> None:
        self._player, self._job = player, job
        self._done = self.cpu_ns = 0
        self.report: dict[str, Any] = {}

    def __call__(self, calls: int) -> int:
        cases = self._job["cases"][self._done : self._done + calls] if calls else [self._job["steps"]]
        numbered = list(enumerate(cases, self._done))
        self._done += calls
        # Building and viewing make far more garbage than the call, and collecting it would land in the call's time.
        gc.disable()
        gc.collect(0)
        # After the other side's turn the CPU's caches are cold, which would swamp a short call.
        for _ in range(self._job["warm_ups"]):
            self._player.play(self._job["steps"], look=False)
        played = [self._player.play(case, self._job["repeats"], n % self._job["stride"] == 0) for n, case in numbered]
        self.report = {"read_ns": sum(p.read_ns for p in played), "text": json.dumps([p.outcomes for p in played])}
        self.cpu_ns = sum(p.cpu_ns for p in played)
        return sum(p.ns for p in played)


def _screen(request: Any) -> None:
    with open(request["jobs"]) as file:
        jobs = json.load(file)
    player = _prepare(request)
    screening.forbid_sleep()
    _import([job["steps"] for job in jobs])
    _limit_memory()
    gc.freeze()
    (screening.play_together if request["together"] else screening.screen_each)(player, jobs, request)


def main() -> None:
    channel = Channel()
    sys.path.insert(0, os.getcwd())
    modes = {"time": lambda request: _timings(channel, request), "screening": _screen}
    forks.serve(channel, lambda request: modes.get(request["mode"], _answers)(request))
