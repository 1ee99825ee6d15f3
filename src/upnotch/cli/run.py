"""`run`: the whole loop, unattended. This checks the flags, says who will pay, starts the loop and sums it up.

In the loop, which `Night` runs, agents make one change after another and each change is judged. A lane is the place of
one agent, where several work at once. The run's `measure_commit` is the latest change that it has kept.
"""

import contextlib
import functools
import math
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from upnotch.cli import console, run_view
from upnotch.cli.agent_flags import agents_for_lanes
from upnotch.cli.console import Output
from upnotch.core import secrets
from upnotch.core.errors import EXIT_CODE, UsageError
from upnotch.loop import night
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.awake import kept_awake
from upnotch.loop.budget import Budget
from upnotch.loop.cluster import link
from upnotch.loop.cluster.pool import Pool
from upnotch.loop.ending import Ending
from upnotch.loop.notify import Notifier
from upnotch.loop.review.reviewers import ReviewFlags
from upnotch.loop.start import open_run
from upnotch.repo import trees
from upnotch.report import summary
from upnotch.runs import life
from upnotch.runs.preflight import set_up_files
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession


def run(args: Namespace) -> Output:
    notifier = Notifier(args.notify, args.folder, args.tag, functools.partial(console.say, to_stderr=args.json))
    with notifier.telling_of_the_end():
        notifier.find_command(args.target)
        return _run_with_flags(args, notifier)


def _run_with_flags(args: Namespace, notifier: Notifier) -> Output:
    lane_agents = agents_for_lanes(args)
    budget = Budget(args.iterations, args.hours, args.max_cost)
    _check_cost_limit(lane_agents, budget, args.json)
    if args.review_command is not None and not args.review_command.strip():
        raise UsageError("--review-command is empty. Name a command, or pass `--no-review`.")
    review = ReviewFlags(args.review_command, args.no_review)
    return loop(
        args.folder,
        lane_agents,
        _flags_to_repeat(args.argv),
        budget,
        args.json,
        args.tag,
        args.target,
        args.stop_on_plateau,
        args.ray,
        review,
        notifier,
    )


def _flags_to_repeat(argv: list[str]) -> list[str]:
    """Return this command's flags for a later night, less those that choose the run or the form of the output."""
    parser = ArgumentParser(allow_abbrev=False, add_help=False)
    parser.add_argument("-C", "--tag", "-tag", "--target")
    parser.add_argument("--json", "-json", action="store_true")
    _command, *flags = parser.parse_known_args(argv)[1]
    # The report shows them, and a shell line may hold a key.
    for flag in flags:
        secrets.learn({"command": flag})
    return flags


def loop(
    folder: Path,
    lane_agents: list[ConfiguredAgent],
    flags: list[str],
    budget: Budget,
    as_json: bool,
    tag: str | None = None,
    target: str | None = None,
    stop_on_plateau: bool = False,
    ray: str | None = None,
    review: ReviewFlags | None = None,
    notifier: Notifier | None = None,
) -> Output:
    """Start or resume a run, and let the agents work until it ends.

    `flags` are those with which `upnotch run` would go on afterwards. `ray` is the address of a cluster to judge on.
    """
    repo = Repository(folder, console.progress)
    # With `--json`, stdout is kept for the one object at the end.
    say: night.Say = functools.partial(console.say, to_stderr=as_json)
    if ray is not None:
        link.check(ray)
    lane_agents = _with_accounts(lane_agents, repo.root)
    _say_who_pays(lane_agents, budget, say)
    with repo.locked("run"), kept_awake(), contextlib.ExitStack() as stack:
        if not repo.stop_holds_up_run:
            repo.clear_stop()
        with life.starting(repo):
            session = open_run(repo, tag, target, say)
        note = stack.enter_context(life.night(repo, session.run, flags))
        # On a terminal this starts the progress display, which the new `say` keeps up to date.
        say = run_view.show(session, budget, say, as_json)
        # The pool sends changes to the cluster's machines to be judged.
        pool = Pool(stack.enter_context(link.opened(ray, session.config.pass_env)), session, say) if ray else None
        tonight = night.Night(session, lane_agents, budget, say, stop_on_plateau, pool, review)
        if notifier:
            notifier.follow(session)
            tonight.after_each_iteration(notifier.catch_up)
        ending = tonight.run()
        note.write(ending.code, ending.why)
        if notifier:
            notifier.note_ending(ending)
    return _sum_up(session, ending)


def _check_cost_limit(lane_agents: list[ConfiguredAgent], budget: Budget, as_json: bool) -> None:
    """Warn of a `--max-cost` that cannot be kept, or refuse it if nothing else would end the run."""
    # A limit that is not set is infinite. An agent `gives_cost` if it reports the dollars that it has spent.
    if budget.dollars == math.inf or all(configured.agent.gives_cost for configured in lane_agents):
        return
    problem = f"{'An' if len(lane_agents) > 1 else 'This'} agent gives no cost, so --max-cost cannot end the run."
    if budget.iterations == math.inf and budget.hours == math.inf:
        raise UsageError(f"{problem} Bound it with --hours or --iterations.")
    console.say(f"warning: {problem} Only the other budget will.", to_stderr=as_json)


def _with_accounts(lane_agents: list[ConfiguredAgent], root: Path) -> list[ConfiguredAgent]:
    """Return the agents, each with the account that it will bill."""
    # Several lanes may share one agent, whose account is looked up once.
    distinct = {id(agent): agent for agent in lane_agents}
    looked_up = {key: agent.with_account(root) for key, agent in distinct.items()}
    return [looked_up[id(agent)] for agent in lane_agents]


def _say_who_pays(lane_agents: list[ConfiguredAgent], budget: Budget, say: night.Say) -> None:
    """Name each account, and warn of a bill with no limit. This comes first, while the user is still there."""
    # `dict.fromkeys` drops the repeats of an account that several lanes share.
    for line in dict.fromkeys(configured.who_pays for configured in lane_agents):
        if line:
            say(line)
    # A metered account is billed by use.
    metered = [configured.agent for configured in lane_agents if configured.account.is_metered]
    if metered and budget.dollars == math.inf:
        flags = "--max-cost" if all(agent.gives_cost for agent in metered) else "--hours or --iterations"
        say(f"warning: No limit in dollars is set. Bound the bill with {flags}.")


def _sum_up(session: RunSession, ending: Ending) -> Output:
    """Say why the run has ended, what it has gained, and how to get the gains."""
    repo = session.repo
    rows = summary.experiments(repo, session.run)
    lines = [f"\nThe run ended: {ending.why}.", summary.headline(session.run, rows)]
    lines += summary.remarks(repo, session.run, rows)
    if session.run.measure_commit != session.run.baseline_commit:
        lines.append(f"To have the wins in your working tree: `{_switch_command(session)}`.")
    data = summary.data(repo, session.run, rows) | {
        "ended": ending.code,
        "message": ending.why,
        "stop_requested": repo.stop_requested,
    }
    if ending.code == "stop_forced":
        data |= {"status": "ABORTED", "reason": "stop_forced"}
    return Output(data, "\n".join(lines), EXIT_CODE["FAIL"] if ending.failed else 0)


def _switch_command(session: RunSession) -> str:
    """Return a shell line that switches the user's working tree to the run's branch.

    The branch holds the files that `init` wrote, which may still be untracked here, and git will not overwrite an
    untracked file even with the same content. So the line first runs `git add` on each of those files, or moves it
    aside if it differs from the branch's.
    """
    git = session.repo.git
    tip = session.run.measure_commit
    untracked = set(git.untracked())
    in_the_way = [name for name in set_up_files(session.repo, session.config) if name in untracked]
    # `with_files` is the branch's tree with these files as they are on disk, so the changes are those that differ.
    differing = git.changes(tip, trees.with_files(git, tip, in_the_way))
    steps = [["mv", name, f"{name}.mine"] if name in differing else ["git", "add", name] for name in in_the_way]
    return " && ".join([*map(shlex.join, steps), f"git switch {session.run.branch}"])
