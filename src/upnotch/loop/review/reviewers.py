"""Who reviews the changes of a night. A lane is the place of one agent, and lanes are numbered from 1."""

from collections.abc import Sequence
from dataclasses import dataclass

from upnotch.loop.agents.command import CommandAgent
from upnotch.loop.agents.configured import ConfiguredAgent


@dataclass(frozen=True)
class ReviewFlags:
    """What `--review-command` and `--no-review` have said."""

    command: str | None = None
    is_off: bool = False


@dataclass(frozen=True)
class Reviewers:
    """Chooses between the user's command and the lanes' agents."""

    lane_agents: Sequence[ConfiguredAgent]
    flags: ReviewFlags

    def of_lane(self, lane: int) -> ConfiguredAgent | None:
        """Return the lane's own agent, or else the first that can review. Lane 0 stands for a change of no lane's."""
        if self.flags.is_off:
            return None
        if command := self.flags.command:
            return ConfiguredAgent(CommandAgent(command), "command", turn_seconds=self.lane_agents[0].turn_seconds)
        own = [self.lane_agents[lane - 1]] if lane else []
        able = (agent for agent in (*own, *self.lane_agents) if agent.has_model_service)
        return next(able, None)

    @property
    def why_none(self) -> str:
        """Why there is no reviewer, for a night that has none."""
        if self.flags.is_off:
            return "The review is switched off by `--no-review`."
        return "There is no reviewer. Name an agent with `--agent`, or pass `--review-command`."
