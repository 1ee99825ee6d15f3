"""Tries each recorded case in a process of its own, to see whether its calls would make a benchmark.

This serves `init --from-tests`. A case is a list of calls that a test has made, its steps. It is fit if it can be
repeated with no effect on anything else. The answer for an unfit case is `{"unfit": reason}`, and users read the
reason. A glimpse is a short description of a result, as data that can be compared.

An observation says what one call did: the "lines" of the project that it reached, its "work" in lines run, its time in
"ns", and the "kind", or type, of its result. A cold run is a case's first, and a warm run is a later one.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from resource import RUSAGE_SELF, getrusage
from typing import Any, NoReturn

from ....oracle.portable import schema
from ....oracle.portable.schema import Step
from . import blob_specs, state
from .observed_calls import CallObserver, Observation, Unfit
from .player import CasePlayer

# The process is killed once one case has taken this much time on the wall clock.
_CASE_SECONDS = 5
# It is also killed once the case has taken this much CPU time.
_CASE_CPU_SECONDS = 1
# On a very busy machine, screening ends once this many times its budget of CPU time has passed on the wall clock.
_WALL_TIME_FACTOR = 3
_TIMED_RUNS = 3
# A case warms something up if its first run takes this much longer than twice the time of a later one.
_WARM_UP_NS = 15e6
_STDOUT = 1
_STDERR = 2
# A call that runs fewer lines than this, and changes some state, is taken to be made for that change alone.
LIGHT_WORK_LINES = 100
SETS_STATE = "it changes global state"


def _refuse_to_wait(*_: Any) -> NoReturn:
    raise Unfit("it waits")


class _NoInput:
    """Stands in for standard input. Any use of it makes the case unfit."""

    __getattr__ = __iter__ = _refuse_to_wait


def forbid_sleep() -> None:
    """Make `time.sleep` mark a case as unfit. Call this before the project is imported, which may bind the name."""
    time.sleep = _refuse_to_wait


class _Screener:
    """Judges cases, each against the project's global state as it was when this was made."""

    def __init__(self, player: CasePlayer, scope: list[str]) -> None:
        self._fence = player.fence
        self.observer = CallObserver(player, scope)
        self._initial_globals = self.observer.project.snapshot()

    def screen(self, steps: list[Step]) -> dict[str, Any]:
        """Return what was seen of a case, or raise `Unfit`.

        "calls" has an observation of each step. "first" and "second" have a glimpse of each result, from two runs.
        "blobs" describes pickled arguments and lambdas in a form that can be written as source. "warms" says whether
        the first run set up something costly.
        """
        with self._forbidding_effects():
            cold = self.observer.observe(steps, traced=True)
            if self._initial_globals.changes():
                self._refuse_unless_cache(steps, cold)
            observations = self.observer.observe(steps, traced=True, find_changes=True)
            best_ns, always_waits = self._time(steps)
        if always_waits:
            raise Unfit("it waits")
        return {
            "warms": _warms_up(cold, observations),
            "calls": [{**observation, "ns": ns} for observation, ns in zip(observations, best_ns)],
            "first": self.observer.glimpses(steps),
            "second": self.observer.glimpses(steps),
            "blobs": blob_specs.by_blob(steps),
        }

    @contextlib.contextmanager
    def _forbidding_effects(self) -> Iterator[None]:
        """Raise `Unfit` if the code inside fails, prints, reaches outside the process, or changes its settings."""
        fence = self._fence
        # These are the working folder, the environment, the state of `random`, and the like.
        process_before = state.of_process()
        with tempfile.TemporaryFile() as printed:
            for stream in (_STDOUT, _STDERR):
                os.dup2(printed.fileno(), stream)
            sys.stdin = _NoInput()
            # While it is armed, the fence notes in `effect` any writing of files, start of programs or use of the
            # network.
            fence.armed = True
            try:
                yield
            except (Exception, SystemExit):
                raise Unfit(fence.effect or "it fails outside its test") from None
            finally:
                fence.armed = False
            sys.stdout.flush()
            sys.stderr.flush()
            if fence.effect:
                raise Unfit(fence.effect)
            if os.fstat(printed.fileno()).st_size:
                raise Unfit("it prints")
        if state.of_process() != process_before:
            raise Unfit("it depends on chance, or changes global state")

    def _refuse_unless_cache(self, steps: list[Step], cold: list[Observation]) -> None:
        """Run the case again, after a first run has changed the globals, and raise `Unfit` unless that was harmless.

        A cache is harmless: with it, the second run takes another path, and nothing grows. So is a counter, which
        changes every time but does not grow. Three things are not: state that keeps growing, a call that is made only
        for its effect, and a setter such as `set_precision(3)`.
        """
        before = self.observer.project.snapshot()
        warm = self.observer.observe(steps, traced=True)
        # For each object that has changed again, this has the number of items that it has gained. A loss is negative.
        growths = before.changes()
        keeps_growing = sum(growths) > 0

        # A call that returns None is made for its effect. That is harmless only if the call uses an object from an
        # earlier step, and the globals have not changed again.
        without_result = [step for step, observation in zip(steps, warm) if observation["kind"] == "NoneType"]
        has_command = any(growths or not schema.references(step) for step in without_result)

        # A setter does little, and does the same again, though the second time it finds its value in place.
        is_setter = not growths and all(
            first["lines"] == second["lines"] and second["work"] < LIGHT_WORK_LINES for first, second in zip(cold, warm)
        )
        if keeps_growing or has_command or is_setter:
            raise Unfit(SETS_STATE)

    def _time(self, steps: list[Step]) -> tuple[list[int], bool]:
        """Return each call's best time in a few runs, and whether the process chose to leave the CPU in every run."""
        runs = []
        always_waits = True
        for _ in range(_TIMED_RUNS):
            # `ru_nvcsw` counts the times that the process has given up the CPU to wait.
            waits_before = getrusage(RUSAGE_SELF).ru_nvcsw
            runs.append([observation["ns"] for observation in self.observer.observe(steps, traced=False)])
            if getrusage(RUSAGE_SELF).ru_nvcsw == waits_before:
                always_waits = False
        return [min(times) for times in zip(*runs)], always_waits


def _warms_up(cold: list[Observation], warm: list[Observation]) -> bool:
    """Whether the first run spent long on something that later runs find ready. Light calls do not count."""
    extra_ns = [first["ns"] - 2 * later["ns"] for first, later in zip(cold, warm) if later["work"] > LIGHT_WORK_LINES]
    return bool(sum(extra_ns) > _WARM_UP_NS)


def _screen_in_fork(screener: _Screener, steps: list[Step]) -> str:
    """Return the answer for one case, as JSON. Whatever the case does to its process ends with the fork."""
    read_end, write_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            # Neither signal has a handler, so each ends the fork.
            signal.alarm(_CASE_SECONDS)
            signal.setitimer(signal.ITIMER_VIRTUAL, _CASE_CPU_SECONDS)
            try:
                answer = screener.screen(steps)
            except Unfit as unfit:
                answer = {"unfit": str(unfit)}
            with open(write_end, "w") as pipe:
                pipe.write(json.dumps(answer))
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end) as pipe:
        line = pipe.read()
    _, status = os.waitpid(pid, 0)
    if status != 0 or not line:
        return json.dumps({"unfit": "it is too slow"})
    return line


def _cpu_seconds() -> float:
    """Return the CPU time of this process, with that of its forks."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def screen_each(player: CasePlayer, jobs: list[Any], request: Any) -> None:
    """Add a line of JSON for each job to the request's file `out`, until its `budget` of CPU seconds is spent."""
    screener = _Screener(player, request["scope"])
    deadline = time.monotonic() + _WALL_TIME_FACTOR * request["budget"]
    with open(request["out"], "a") as out:
        for job in jobs:
            if _cpu_seconds() > request["budget"] or time.monotonic() > deadline:
                return
            line = _screen_in_fork(screener, job["steps"])
            print(line, file=out, flush=True)
            # What a harmless case sets up on first use need not be set up again in every fork, so it runs here once.
            if json.loads(line).get("warms"):
                screener.observer.glimpses(job["steps"])
                screener = _Screener(player, request["scope"])


def play_together(player: CasePlayer, jobs: list[Any], request: Any) -> None:
    """Play all jobs in this one process, as the benchmarks will be. Add a glimpse of each last result to `out`."""
    observer = CallObserver(player, request["scope"])
    player.fence.armed = True
    for job in jobs:
        signal.alarm(_CASE_SECONDS)
        try:
            answer = {"value": observer.glimpses(job["steps"])[-1]}
        except (Exception, SystemExit, Unfit):
            answer = {}
        with open(request["out"], "a") as out:
            out.write(json.dumps(answer) + "\n")
