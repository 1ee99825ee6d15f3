import functools
import math
import shlex
from argparse import Namespace
from pathlib import Path

from upnotch import config
from upnotch.cli import console, live
from upnotch.cli.console import Output
from upnotch.errors import UsageError
from upnotch.loop import agents, night
from upnotch.loop.awake import kept_awake
from upnotch.loop.budget import Budget
from upnotch.loop.proposer import Hire
from upnotch.repo import trees
from upnotch.report import summary
from upnotch.runs.baseline import set_up_files
from upnotch.runs.repository import Repository


def hire(args: Namespace) -> Hire:
    try:
        seconds = config.seconds(args.turn_timeout)
    except UsageError:
        raise UsageError(f"--turn-timeout {args.turn_timeout} is not a duration. Write it like 90s or 10m.") from None
    name = (args.agent or "command").partition(":")[0]
    return Hire(agents.choose(args.agent, args.agent_command), name, args.model, args.allow_web, seconds)


def run(args: Namespace) -> Output:
    hired, budget = hire(args), Budget(args.iterations, args.hours, args.max_cost)
    if budget.dollars < math.inf and not hired.agent.gives_cost:
        problem = "This agent gives no cost, so --max-cost cannot end the run."
        if min(budget.iterations, budget.hours) == math.inf:
            raise UsageError(f"{problem} Bound it with --hours or --iterations.")
        console.say(f"warning: {problem} Only the other budget will.", args.json)
    return loop(args.folder, hired, budget, args.json, args.tag, args.target, args.stop_on_plateau)


def loop(
    folder: Path,
    hired: Hire,
    budget: Budget,
    as_json: bool,
    tag: str | None = None,
    target: str | None = None,
    stop_on_plateau: bool = False,
) -> Output:
    repo = Repository(folder, console.progress)
    say: night.Say = functools.partial(console.say, to_stderr=as_json)
    with repo.locked("run"), kept_awake():
        session = night.open_run(repo, tag, target, say)
        say = live.shown(session, budget, say, as_json)
        ending = night.Night(session, hired, budget, say, stop_on_plateau).run()
    rows = summary.experiments(repo, session.run)
    lines = [f"\nThe run ended: {ending.why}.", summary.headline(session.run, rows)]
    lines += summary.remarks(repo, session.run, rows)
    if session.run.measure_commit != session.run.baseline_commit:
        # git will not overwrite an untracked file, even with the same content.
        loose = [name for name in set_up_files(repo, session.config) if name in repo.git.untracked()]
        changed = repo.git.changes(tip := session.run.measure_commit, trees.with_files(repo.git, tip, loose))
        steps = [["mv", name, f"{name}.mine"] if name in changed else ["git", "add", name] for name in loose]
        first = "".join(f"{shlex.join(step)} && " for step in steps)
        lines.append(f"To have the wins in your working tree: `{first}git switch {session.run.branch}`.")
    data = summary.data(repo, session.run) | {
        "ended": ending.code,
        "message": ending.why,
        "stop_requested": repo.stop_requested,
    }
    if ending.code == "stop_forced":
        data |= {"status": "ABORTED", "reason": "stop_forced"}
    return Output(data, "\n".join(lines), 2 if ending.failed else 0)
