"""Turns `--agent`, `--agent-command`, `--model` and `--lanes` into one configured agent for each lane.

`run` may have several agents at work at once, and a lane is the place of one of them. The order of the flags matters,
since a `--model` belongs to the agent before it. So `args.agent_flags` lists them in order, as (flag, value).
"""

from argparse import Namespace

from upnotch.core.config import parse_duration
from upnotch.core.errors import UsageError
from upnotch.loop import agents
from upnotch.loop.agents.configured import ConfiguredAgent

_MOST_LANES = 128

# The flags that describe one agent. The keys are "agent", "agent_command" and "model".
_AgentFlags = dict[str, str]


def configure_agent(args: Namespace) -> ConfiguredAgent:
    """Return the one agent that the flags describe."""
    try:
        turn_seconds = parse_duration(args.turn_timeout)
    except UsageError:
        raise UsageError(f"--turn-timeout {args.turn_timeout} is not a duration. Write it like 90s or 10m.") from None
    # The name is "acp" for `--agent acp:COMMAND`, and "command" where only `--agent-command` is given.
    name = (args.agent or "command").partition(":")[0]
    agent = agents.choose(args.agent, args.agent_command)
    return ConfiguredAgent(agent, name, args.model, args.allow_web, turn_seconds, args.use_api_key)


def agents_for_lanes(args: Namespace) -> list[ConfiguredAgent]:
    """Return the agent of each lane. The agents are dealt out in the order in which they were named."""
    default_model, groups = _group_by_agent(args.agent_flags)
    shared = vars(args) | {"agent": None, "agent_command": None, "model": default_model}
    # Each agent gets the shared flags, overlaid with its own. With no agent named, the one empty group makes
    # `configure_agent` raise the error that says how to name one.
    named = [configure_agent(Namespace(**shared | group)) for group in groups or [{}]]
    lanes = len(named) if args.lanes is None else args.lanes
    if not 1 <= lanes <= _MOST_LANES:
        raise UsageError(f"--lanes takes a number from 1 to {_MOST_LANES}.")
    if lanes < len(named):
        raise UsageError(f"{len(named)} agents are named, so pass `--lanes {len(named)}` or more, or leave it out.")
    return [named[lane % len(named)] for lane in range(lanes)]


def _group_by_agent(flags: list[tuple[str, str]]) -> tuple[str | None, list[_AgentFlags]]:
    """Return the default model, and the flags of each agent. The default is a `--model` before the first agent."""
    default_model = None
    groups: list[_AgentFlags] = []
    for flag, value in flags:
        if flag == "model" and not groups:
            default_model = value
        elif groups and _completes(groups[-1], flag, value):
            groups[-1][flag] = value
        elif flag == "model":
            groups.append(_with_another_model(groups, value))
        else:
            groups.append({flag: value})
    return default_model, groups


def _completes(group: _AgentFlags, flag: str, value: str) -> bool:
    """Whether `flag` belongs to the agent that `group` describes, and does not start another agent.

    An agent's first `--model` belongs to it. `--agent acp` and `--agent-command` belong together, in either order:
    the first names the Agent Client Protocol, and the second the program that speaks it.
    """
    if flag in group:
        return False
    return flag == "model" or (group | {flag: value}).get("agent") == "acp"


def _with_another_model(groups: list[_AgentFlags], model: str) -> _AgentFlags:
    """Return the flags of the last agent once more, with this model.

    That is refused if different agents have been named, since it is then unclear which of them is meant.
    """
    again = groups[-1] | {"model": model}
    if any(group | {"model": model} != again for group in groups):
        raise UsageError(f"`--model {model}` follows another model. Put each one right after its own `--agent`.")
    return again
