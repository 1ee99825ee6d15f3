"""Answers a batch of cases, with a line of JSON for each. A case that hangs or ends the process costs only itself.

A case is a list of recorded calls. Its answer says how they came out, so that upnotch can compare two checkouts.

Each job has a case's "name", its calls under "steps", its "limit" of CPU seconds, and whether it is "risky", as a case
with a huge number is. The request's "mode" says what to find out about each job, "budget" has the CPU seconds for the
whole batch, and "out" names the file for the answers.

A player makes a case's calls. Its fence blocks harmful effects, and notes them in `effect`, as in "it writes files". A
watchdog raises `OutOfTime` once a case has used up its CPU time, and ends the process if the case is stuck.
"""

from __future__ import annotations

import functools
import gc
import json
import os
from collections import Counter
from collections.abc import Iterator
from time import process_time
from typing import Any

from ....oracle.portable.outcomes import Answer
from . import branches, calibration, replay_setup, user_functions
from .player import CasePlayer
from .watchdog import OutOfTime, Watchdog

_HANG_LINE = '{"hang": true}\n'
_MOST_HANGS = 12
_MOST_HANGS_PER_FUNCTION = 3
# One function may use this share of the budget, or its equal share or its share of the jobs if that is more.
_MOST_SHARE_PER_FUNCTION = 0.2


def answer_batch(request: Any) -> None:
    """Answer the jobs in a forked process. If it ends early, count the case that it was at as hung, and fork again."""
    jobs = replay_setup.read_jobs(request)
    gc.freeze()
    os.nice(request["nice"])
    lines: list[str] = []
    while len(lines) < len(jobs):
        # Earlier processes of this batch have had their part of the budget.
        seconds_left = request["budget"] - os.times().children_user
        pid = os.fork()
        if pid == 0:
            try:
                _answer_rest(request, jobs, lines, seconds_left)
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
        lines = _settle_answers(request["out"], len(jobs))


def _settle_answers(path: str, wanted: int) -> list[str]:
    """Return the whole lines in the file of answers. With fewer than `wanted`, first add a hang as the next line."""
    with open(path, "a+") as out:
        out.seek(0)
        lines = [line for line in out if line.endswith("\n")]
        if len(lines) < wanted:
            lines.append(_HANG_LINE)
            out.truncate(0)
            out.writelines(lines)
    return lines


def _answer_rest(request: Any, jobs: list[Any], lines: list[str], seconds_left: float) -> None:
    """Answer the jobs that have no line yet, up to the first one that hangs."""
    hung = [job["name"] for job, line in zip(jobs, lines) if line == _HANG_LINE]
    player = replay_setup.make_player(request)
    watchdog = Watchdog()
    replay_setup.import_called_modules(jobs)
    replay_setup.limit_memory()
    deadline = process_time() + seconds_left
    seconds_by_function = dict.fromkeys((job["name"] for job in jobs), 0.0)
    least_share = max(_MOST_SHARE_PER_FUNCTION, 1 / len(seconds_by_function))
    job_counts = Counter(job["name"] for job in jobs)
    with open(request["out"], "a") as out:
        for job in jobs[len(lines) :]:
            # The time that the watchdog has excused went on imports, and does not count.
            started = process_time() - watchdog.excused_seconds
            # One slow function may not use up the others' time.
            most_seconds = request["budget"] * max(least_share, job_counts[job["name"]] / len(jobs))
            is_time_up = started > deadline or seconds_by_function[job["name"]] > most_seconds
            is_skipped = is_time_up or _would_hang(job, hung)
            answering = _answer_in_fork if job.get("is_isolated") else _answer_in_time
            answer = {"skipped": True} if is_skipped else answering(player, watchdog, job, request)
            seconds_by_function[job["name"]] += process_time() - watchdog.excused_seconds - started
            if "hang" in answer:
                # A call that was interrupted may have left anything half done.
                return
            out.write(json.dumps(answer) + "\n")
            out.flush()


def _would_hang(job: Any, hung: list[str]) -> bool:
    """Whether there have been too many hangs to try this job. `hung` has the function's name for each hang."""
    # After one call that does not end, a function is spared the other huge arguments.
    most_of_function = 1 if job["risky"] else _MOST_HANGS_PER_FUNCTION
    return len(hung) >= _MOST_HANGS or hung.count(job["name"]) >= most_of_function


def _answer_in_fork(player: CasePlayer, watchdog: Watchdog, job: Any, request: Any) -> Answer:
    """Answer a job that "is_isolated" in a copy of this process, so that no other job meets the state it leaves."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            with open(writing, "w") as pipe:
                print(json.dumps(_answer_in_time(player, watchdog, job, request)), file=pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        # A process that the call has started may hold the pipe open, so only the one line is waited for.
        line = pipe.readline()
    os.waitpid(pid, 0)
    return dict(json.loads(line if line.endswith("\n") else _HANG_LINE))


def _answer_in_time(player: CasePlayer, watchdog: Watchdog, job: Any, request: Any) -> Answer:
    """Return the best answer that is reached within the job's limit, or else a hang."""
    player.fence.effect = ""
    best: Answer = {"hang": True}
    watchdog.start(job["limit"], job["risky"])
    try:
        try:
            for answer in _answers(player, job, request):
                best = answer
        finally:
            watchdog.stop_cpu_timer()
    except (OutOfTime, MemoryError):
        pass
    finally:
        watchdog.stop_wall_timer()
    return best


def _answers(player: CasePlayer, job: Any, request: Any) -> Iterator[Answer]:
    """Yield the job's answer. A calibration yields several, each better than the last.

    The mode "calibrate" searches, for the job's "search_seconds", for a way to vary a benchmark's input. "remembers"
    finds whether the project caches results. Both get the "vocabulary": the words in the source's string literals,
    which are taken for keywords in an input. Any other mode simply plays the case.
    """
    if request["mode"] == "calibrate":
        seconds = request["search_seconds"].get(job["name"], 0)
        yield from calibration.calibrate(player, job["steps"], set(request["vocabulary"]), seconds)
    elif request["mode"] == "remembers":
        yield calibration.remembers(player, job["steps"], set(request["vocabulary"]))
    elif request["mode"] == "make":
        play = functools.partial(player.play, look=False)
        yield from user_functions.made_inputs(play, job["steps"], request["inputs"], request["first_seed"])
    elif job["steps"][-1].get("traced"):
        yield branches.traced(player, job["steps"])
    else:
        outcomes = player.play(job["steps"]).outcomes
        yield {"outcomes": outcomes, "effect": player.fence.effect}
