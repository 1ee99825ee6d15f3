import contextlib
import functools
import math
import shlex
from argparse import Namespace
from pathlib import Path

from upnotch.cli import console, live
from upnotch.cli.console import Output
from upnotch.core.config import parse_duration
from upnotch.core.errors import UsageError
from upnotch.loop import agents, night
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.awake import kept_awake
from upnotch.loop.budget import Budget
from upnotch.loop.cluster import link
from upnotch.loop.cluster.pool import Pool
from upnotch.loop.start import open_run
from upnotch.repo import trees
from upnotch.report import summary
from upnotch.runs.baseline import set_up_files
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

_MOST_LANES = 128


def configure_agent(args: Namespace) -> ConfiguredAgent:
    try:
        seconds = parse_duration(args.turn_timeout)
    except UsageError:
        raise UsageError(f"--turn-timeout {args.turn_timeout} is not a duration. Write it like 90s or 10m.") from None
    name = (args.agent or "command").partition(":")[0]
    agent = agents.choose(args.agent, args.agent_command)
    return ConfiguredAgent(agent, name, args.model, args.allow_web, seconds, args.use_api_key)


def staff(args: Namespace) -> list[ConfiguredAgent]:
    """One for each lane. The agents are dealt out in the order in which they were named."""
    shared: dict[str, str | None] = {"agent": None, "agent_command": None, "model": None}
    named: list[dict[str, str]] = []
    for flag, value in args.staff:
        last = named[-1] if named else {}
        # `--agent acp` takes the command next to it.
        is_acp = {flag: value, **last}.get("agent") == "acp"
        if flag == "model" and not named:
            shared["model"] = value
        elif flag not in last and (flag == "model" or (is_acp and named)):
            last[flag] = value
        elif flag == "model" and any(own | {flag: value} != last | {flag: value} for own in named):
            raise UsageError(f"`--model {value}` follows another model. Put each one right after its own `--agent`.")
        else:
            named.append({**last, flag: value} if flag == "model" else {flag: value})
    lane_agents = [configure_agent(Namespace(**vars(args) | shared | own)) for own in named or [{}]]
    lanes = len(lane_agents) if args.lanes is None else args.lanes
    if not 1 <= lanes <= _MOST_LANES:
        raise UsageError(f"--lanes takes a number from 1 to {_MOST_LANES}.")
    if lanes < len(lane_agents):
        raise UsageError(
            f"{len(lane_agents)} agents are named, so pass `--lanes {len(lane_agents)}` or more, or leave it out."
        )
    return [lane_agents[lane % len(lane_agents)] for lane in range(lanes)]


def run(args: Namespace) -> Output:
    lane_agents, budget = staff(args), Budget(args.iterations, args.hours, args.max_cost)
    if budget.dollars < math.inf and not all(agent.agent.gives_cost for agent in lane_agents):
        problem = f"{'An' if len(lane_agents) > 1 else 'This'} agent gives no cost, so --max-cost cannot end the run."
        if min(budget.iterations, budget.hours) == math.inf:
            raise UsageError(f"{problem} Bound it with --hours or --iterations.")
        console.say(f"warning: {problem} Only the other budget will.", args.json)
    return loop(args.folder, lane_agents, budget, args.json, args.tag, args.target, args.stop_on_plateau, args.ray)


def _switch_command(session: RunSession) -> str:
    """git will not overwrite an untracked file, even with the same content."""
    git, tip = session.repo.git, session.run.measure_commit
    untracked = set(git.untracked())
    loose = [name for name in set_up_files(session.repo, session.config) if name in untracked]
    changed = git.changes(tip, trees.with_files(git, tip, loose))
    steps = [["mv", name, f"{name}.mine"] if name in changed else ["git", "add", name] for name in loose]
    return " && ".join([*map(shlex.join, steps), f"git switch {session.run.branch}"])


def _with_accounts(lane_agents: list[ConfiguredAgent], root: Path) -> list[ConfiguredAgent]:
    # Several lanes may share one agent, whose account is looked up once.
    distinct = {id(agent): agent for agent in lane_agents}
    looked_up = {key: agent.with_account(root) for key, agent in distinct.items()}
    return [looked_up[id(agent)] for agent in lane_agents]


def _say_who_pays(lane_agents: list[ConfiguredAgent], budget: Budget, say: night.Say) -> None:
    """This comes before the baseline, while the user is still there to read it."""
    for line in dict.fromkeys(agent.who_pays for agent in lane_agents):
        if line:
            say(line)
    metered = [agent for agent in lane_agents if agent.account.is_metered]
    if metered and budget.dollars == math.inf:
        flags = "--max-cost" if all(agent.agent.gives_cost for agent in metered) else "--hours or --iterations"
        say(f"warning: No limit in dollars is set. Bound the bill with {flags}.")


def loop(
    folder: Path,
    lane_agents: list[ConfiguredAgent],
    budget: Budget,
    as_json: bool,
    tag: str | None = None,
    target: str | None = None,
    stop_on_plateau: bool = False,
    ray: str | None = None,
) -> Output:
    repo = Repository(folder, console.progress)
    say: night.Say = functools.partial(console.say, to_stderr=as_json)
    if ray is not None:
        link.check(ray)
    lane_agents = _with_accounts(lane_agents, repo.root)
    _say_who_pays(lane_agents, budget, say)
    with repo.locked("run"), kept_awake(), contextlib.ExitStack() as stack:
        session = open_run(repo, tag, target, say)
        say = live.shown(session, budget, say, as_json)
        pool = Pool(stack.enter_context(link.opened(ray, session.config.pass_env)), session, say) if ray else None
        ending = night.Night(session, lane_agents, budget, say, stop_on_plateau, pool).run()
    rows = summary.experiments(repo, session.run)
    lines = [f"\nThe run ended: {ending.why}.", summary.headline(session.run, rows)]
    lines += summary.remarks(repo, session.run, rows)
    if session.run.measure_commit != session.run.baseline_commit:
        lines.append(f"To have the wins in your working tree: `{_switch_command(session)}`.")
    data = summary.data(repo, session.run) | {
        "ended": ending.code,
        "message": ending.why,
        "stop_requested": repo.stop_requested,
    }
    if ending.code == "stop_forced":
        data |= {"status": "ABORTED", "reason": "stop_forced"}
    return Output(data, "\n".join(lines), 2 if ending.failed else 0)
