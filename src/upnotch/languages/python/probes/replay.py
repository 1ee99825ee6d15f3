"""The probe that replays recorded calls with no test runner in sight. Each request gets a freshly forked process.

A probe is a script of upnotch's that runs in the project's interpreter. A case is a list of calls that were recorded
from a benchmark or a test, and each job holds a case.

A request names a file of "jobs", the folders to import the project from under "path", and one of these as its "mode":
- "answers": play each case, and say how it came out.
- "calibrate": find each benchmark's cost, and how its input may vary.
- "remembers": find whether a second call on a benchmark's input does less work than the first.
- "make": give each case new arguments from the user's function "inputs".
- "time": time each benchmark on unseen inputs.
- "screening": try whether the calls of the tests are fit to be benchmarks.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
from typing import Any

from . import forks, replay_answers, replay_setup, replay_timing, screening
from .channel import Channel


def main() -> None:
    channel = Channel()
    sys.path.insert(0, os.getcwd())
    forks.serve(channel, functools.partial(_serve_request, channel))


def _serve_request(channel: Channel, request: Any) -> None:
    if request["mode"] == "time":
        replay_timing.time_jobs(channel, request)
    elif request["mode"] == "screening":
        _screen(request)
    else:
        replay_answers.answer_batch(request)


def _screen(request: Any) -> None:
    """Try each case by itself, or, where the request says "together", play them all in this one process.

    The player is what makes a case's calls. A case that sleeps is unfit, so `forbid_sleep` makes `time.sleep` raise.
    """
    jobs = replay_setup.read_jobs(request)
    player = replay_setup.make_player(request)
    screening.forbid_sleep()
    replay_setup.import_called_modules(jobs)
    replay_setup.limit_memory()
    # From now on the collector skips all that is loaded so far.
    gc.freeze()
    if request["together"]:
        screening.play_together(player, jobs, request)
    else:
        screening.screen_each(player, jobs, request)
