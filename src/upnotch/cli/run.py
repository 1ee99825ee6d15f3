import functools
import time
from argparse import Namespace
from pathlib import Path

from upnotch.cli import console
from upnotch.cli.console import Output
from upnotch.loop import agents, night
from upnotch.loop.agents.base import Agent
from upnotch.report import summary
from upnotch.runs.baseline import set_up_files
from upnotch.runs.repository import Repository


def run(args: Namespace) -> Output:
    agent = agents.choose(args.agent, args.agent_command)
    budget = night.Budget(args.iterations, time.monotonic() + args.hours * 3600)
    return loop(args.folder, agent, budget, args.json, args.tag, args.target)


def loop(
    folder: Path, agent: Agent, budget: night.Budget, as_json: bool, tag: str | None = None, target: str | None = None
) -> Output:
    repo = Repository(folder, console.progress)
    say = functools.partial(console.say, to_stderr=as_json)
    with repo.locked("run"):
        session = night.open_run(repo, tag, target, say)
        ending = night.Night(session, agent, budget, say).run()
    rows = summary.experiments(repo, session.run)
    lines = [f"\nThe run ended: {ending.why}.", summary.headline(session.run, rows)]
    if session.run.measure_commit != session.run.baseline_commit:
        # git will not overwrite an untracked file, even with the same content.
        loose = [name for name in set_up_files(repo, session.config) if name in repo.git.untracked()]
        first = f"git add {' '.join(loose)} && " if loose else ""
        lines.append(f"To have the wins in your working tree: `{first}git switch {session.run.branch}`.")
    data = summary.data(repo, session.run) | {
        "ended": ending.code,
        "message": ending.why,
        "stop_requested": repo.stop_requested,
    }
    if ending.code == "stop_forced":
        data |= {"status": "ABORTED", "reason": "stop_forced"}
    return Output(data, "\n".join(lines), 2 if ending.failed else 0)
