"""`status` and `stop`. An agent asks hundreds of times a night, so this imports little."""

import contextlib
import os
import signal
import time
from argparse import Namespace
from typing import Any

from upnotch.cli.console import Output, progress
from upnotch.repo import detached
from upnotch.runs.repository import Repository

_FORCE_WAIT_SECONDS = 15


def _lane(lane: dict[str, Any]) -> str:
    agent = " ".join(filter(None, [lane["agent"], lane["model"]]))
    experiment = f", iteration {lane['iteration']}" * bool(lane["iteration"])
    change = f": {lane['description'][:80]}" if lane["description"] else ""
    return f"\n  lane {lane['lane']} ({agent}), {lane['step']}{experiment}{change}"


def status(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    running = repo.running()
    now = (
        f"Running: upnotch {running['command']} (process {running['pid']}), {running['step']}."
        if running
        else "Nothing is running."
    )
    lanes = running.get("lanes", []) if running else []
    each = "".join(map(_lane, lanes)) * (len(lanes) > 1)
    data = {"run": None, "stop_requested": repo.stop_requested, "running": running, "line": None}
    if running and not repo.ledger.runs():
        return Output(data, now)
    run = repo.describe(repo.run(args.tag, args.target))
    line = f"[exp {run['experiment']} | {run['branch']} | vs {run['measure_commit']} | stop: upnotch stop]"
    stop = " A stop is requested; `upnotch stop --clear` withdraws it." * repo.stop_requested
    stop += " So does the next `run`, as it has ended one." * repo.stop_is_honoured
    text = f"Run {run['tag']}, from baseline commit {run['baseline_commit']}.\n{now}{stop}{each}\n{line}"
    detached.save_commits(repo.git)
    # They stay for the next command that changes the run, since it may be only an agent that polls here.
    notices = [] if running else repo.notices.pending()
    text = "".join(f"warning: {notice}\n" for notice in notices) + text
    return Output(data | {"run": run, "line": line, "warnings": notices}, text)


def stop(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    running = repo.running()
    if not running:
        repo.run(target=args.target)
    if args.clear:
        repo.clear_stop()
        return Output({"stop_requested": False, "running": running}, "No stop is requested now.")
    repo.request_stop()
    text = "Stop requested: the loop ends after the current verdict."
    if not running:
        text = "Stop requested. Nothing is running now; `upnotch stop --clear` withdraws the request."
    elif args.force:
        with contextlib.suppress(ProcessLookupError):
            os.kill(running["pid"], signal.SIGTERM)
        deadline = time.monotonic() + _FORCE_WAIT_SECONDS
        while (running := repo.running()) and time.monotonic() < deadline:
            time.sleep(0.05)
        text = f"Asked process {running['pid']} to abort. It is still tidying up." if running else "Stopped."
    return Output({"stop_requested": True, "running": running}, text)
