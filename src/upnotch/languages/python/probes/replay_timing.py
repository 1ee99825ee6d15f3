"""Times the project's start-up, and then its calls on unseen inputs, a slice at a time when upnotch says so.

This shows whether a gain holds beyond the benchmark's own input. A case is a list of calls, and a slice is a few cases
that are timed together. Two checkouts take turns at slices.

A job is one benchmark. It has the recorded case under "steps", and the unseen ones under "cases". Each timed
call is first made "repeats" times off the clock. A player makes a case's calls, and with `look` it also describes their
results, which upnotch compares between the checkouts.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import sys
from time import perf_counter_ns
from typing import Any

from . import replay_setup, slices
from .channel import Channel
from .player import CasePlayer


def time_jobs(channel: Channel, request: Any) -> None:
    """Time the project's import and each job's first call, and send that as "loaded". Then serve each job's slices."""
    jobs = replay_setup.read_jobs(request)
    # The file is removed before the project is loaded, which could otherwise read the unseen inputs ahead of time.
    os.remove(request["jobs"])
    gc.freeze()
    player = replay_setup.make_player(request)
    # Other people's libraries go first, so that what is timed next is the project's own start-up.
    for library in request["preload"]:
        with contextlib.suppress(Exception):
            importlib.import_module(library)
    loaded_before = set(sys.modules)
    started = perf_counter_ns()
    replay_setup.import_called_modules(jobs)
    import_ns = perf_counter_ns() - started
    first_calls_ns = sum(player.play(job["steps"]).ns for job in jobs)
    channel.send("loaded", ns=import_ns, whole_ns=import_ns + first_calls_ns, ids=_new_libraries(loaded_before))
    for job in jobs:
        slices.serve(channel, job["name"], _JobSlices(player, job))


def _new_libraries(loaded_before: set[str]) -> list[str]:
    """Return the names of the modules that are not in `loaded_before`, and come from files outside the checkout."""
    checkout = os.path.join(os.getcwd(), "")
    libraries = []
    for name, module in list(sys.modules.items()):
        if name not in loaded_before:
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and checkout not in str(file):
                libraries.append(name)
    return libraries


class _JobSlices:
    """The work that `slices.serve` times: each slice plays the next few of a job's cases."""

    def __init__(self, player: CasePlayer, job: Any) -> None:
        self._player = player
        self._job = job
        self._cases_played = 0
        # `slices.serve` reads these two after each slice, and sends the report along with the time.
        self.cpu_ns = 0
        self.report: dict[str, Any] = {}

    def __call__(self, calls: int) -> int:
        """Play the next `calls` cases, or the recorded case if `calls` is 0. Return their timed nanoseconds."""
        job = self._job
        first = self._cases_played
        cases = job["cases"][first : first + calls] if calls else [job["steps"]]
        self._cases_played += calls
        # Building arguments and describing results make far more garbage than the call, and collecting it would land in
        # the call's time.
        gc.disable()
        gc.collect(0)
        # After the other checkout's turn the CPU's caches are cold, which would swamp a short call.
        for _ in range(job["warm_ups"]):
            self._player.play(job["steps"], look=False)
        # Only one case in every "stride" has its results described, since that can cost more than the calls.
        played = [
            self._player.play(case, job["repeats"], look=number % job["stride"] == 0)
            for number, case in enumerate(cases, first)
        ]
        # "read_ns" is the time that it took to read the results, which shows work that a lazy result has put off.
        self.report = {
            "read_ns": sum(each.read_ns for each in played),
            "text": json.dumps([each.outcomes for each in played]),
        }
        self.cpu_ns = sum(each.cpu_ns for each in played)
        return sum(each.ns for each in played)
