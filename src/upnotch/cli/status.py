"""`status` and `stop`. An agent asks for the status hundreds of times a night, so this module imports little.

`repo.running()` returns what the command that holds the repository's lock has last announced, or None. A lane is the
place of one agent, where several work at once. A run's `measure_commit` is the commit that a change has to beat.
"""

import contextlib
import os
import signal
import time
from argparse import Namespace
from typing import Any

from upnotch.cli.console import Output, progress
from upnotch.repo import detached
from upnotch.runs import life
from upnotch.runs.repository import Repository

# `stop --force` waits this long for the running command to tidy up.
_FORCE_WAIT_SECONDS = 15
# Meanwhile it looks this often whether the command has ended.
_POLL_SECONDS = 0.05
_LONGEST_DESCRIPTION = 80


def status(args: Namespace) -> Output:
    """Say where the run stands and what is running. This takes no lock, so it answers during a verdict too."""
    repo = Repository(args.folder, progress)
    running = repo.running()
    data = {"run": None, "stop_requested": repo.stop_requested, "running": running, "line": None}
    if running and not repo.ledger.runs():
        # The first baseline is still being measured.
        return Output(data, _running_line(running))
    followed = life.followed(repo, args.tag, args.target)
    run = repo.describe(followed)
    status_line = f"[exp {run['experiment']} | {run['branch']} | vs {run['measure_commit']} | stop: upnotch stop]"
    # `run` detaches the user's HEAD from the branch that it moves. A commit that they make there is on no branch, so
    # this gives it a ref.
    detached.save_commits(repo.git)
    # Notices tell the user where their work has gone. `pending` shows them without using them up, since the caller may
    # be an agent, and the user should still get them from the next command that changes the run.
    notices = [] if running else repo.notices.pending()
    lines = [
        *(f"warning: {notice}" for notice in notices),
        f"Run {run['tag']}, from baseline commit {run['baseline_commit']}.",
        _running_line(running, followed.tag) + _stop_remark(repo),
    ]
    if (stands := life.of(repo, followed)).ended:
        lines.append(stands.text())
    lanes = running.get("lanes", []) if running and stands.state == "running" else []
    if len(lanes) > 1 or any(lane.get("detour") for lane in lanes):
        lines += map(_lane_line, lanes)
    lines.append(status_line)
    return Output(data | {"run": run, "line": status_line, "warnings": notices}, "\n".join(lines))


def _running_line(running: dict[str, Any] | None, shown_tag: str | None = None) -> str:
    if not running:
        return "Nothing is running."
    elsewhere = f" on run {running['tag']}" if shown_tag and running.get("tag", shown_tag) != shown_tag else ""
    return f"Running: upnotch {running['command']} (process {running['pid']}){elsewhere}, {running['step']}."


def _stop_remark(repo: Repository) -> str:
    """Return what to append to a line about any request to stop."""
    if not repo.stop_requested:
        return ""
    remark = " A stop is requested; `upnotch stop --clear` withdraws it."
    return remark if repo.stop_holds_up_run else f"{remark} So does the next `run`."


def _lane_line(lane: dict[str, Any]) -> str:
    agent = f"{lane['agent']} {lane['model']}" if lane["model"] else lane["agent"]
    line = f"  lane {lane['lane']} ({agent}), {lane['step']}"
    if detour := lane.get("detour"):
        line += f", on step {detour['step']} of a detour"
    if lane["iteration"]:
        line += f", iteration {lane['iteration']}"
    if lane["description"]:
        line += f": {lane['description'][:_LONGEST_DESCRIPTION]}"
    return line


def stop(args: Namespace) -> Output:
    """Ask for a stop after the current verdict. `--force` also aborts that verdict; `--clear` withdraws the request."""
    repo = Repository(args.folder, progress)
    running = repo.running()
    if not running:
        repo.run(target=args.target)  # This refuses a repository that has no run to stop.
    if args.clear:
        repo.clear_stop()
        return Output({"stop_requested": False, "running": running}, "No stop is requested now.")
    repo.request_stop(holds_up_run=not running or repo.stop_holds_up_run)
    if not running:
        text = "Stop requested. Nothing is running now; `upnotch stop --clear` withdraws the request."
    elif args.force:
        running = _abort(repo, running["pid"])
        text = f"Asked process {running['pid']} to abort. It is still tidying up." if running else "Stopped."
    else:
        text = "Stop requested: the loop ends after the current verdict."
    return Output({"stop_requested": True, "running": running}, text)


def _abort(repo: Repository, pid: int) -> dict[str, Any] | None:
    """Signal the running command, wait a while for it to end, and return whatever is running after that."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + _FORCE_WAIT_SECONDS
    running = repo.running()
    while running and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        running = repo.running()
    return running
