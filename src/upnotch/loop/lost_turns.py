"""Decides what a lane does after a turn that led to no verdict: go on at once, wait for an outage to pass, or end.

A lane is one agent's loop in `upnotch run`, and a turn is the agent's try at one change. A turn is lost if the agent
fails or makes no edit, or if a cluster's nodes fail to judge the change. Raising an `Ending` ends the lane.

An `UnusableError` is one that the user normally has to mend, such as a refused key. A night is one `upnotch run`.
"""

import time
from collections.abc import Sequence

from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.ending import Ending
from upnotch.loop.proposer import NoEditError

# A lane ends after this many lost turns in a row.
_MOST_LOST_TURNS = 5
# A model's service that has worked tonight is given this many turns more, with longer and longer waits, to come back.
_EXTRA_TURNS_IN_OUTAGE = 5
# Lanes that start together may get in each other's way as they refresh one login, before any of them has worked.
_TURNS_FOR_TRANSIENT_ERROR = 3

_FIRST_WAIT_SECONDS = 5
_WAIT_FACTOR = 3
_LONGEST_WAIT_SECONDS = 15 * 60
_LONGEST_USAGE_LIMIT_SECONDS = 24 * 3600


def _wait_seconds(earlier_waits: int) -> float:
    """Return how long to wait for a model's service after this many waits in a row. Each is longer, up to a limit."""
    return float(min(_LONGEST_WAIT_SECONDS, _FIRST_WAIT_SECONDS * _WAIT_FACTOR**earlier_waits))


def usage_limit_wait_seconds(limit: UsageLimitError, earlier_waits: Sequence[float]) -> float:
    """Return how long to wait for a usage limit to end, or raise an Ending if all waits together would be too long."""
    seconds = _wait_seconds(len(earlier_waits))
    if limit.resets_at:
        seconds = max(seconds, limit.resets_at - time.time() + _FIRST_WAIT_SECONDS)
    if sum(earlier_waits) + seconds > _LONGEST_USAGE_LIMIT_SECONDS:
        raise Ending("usage_limit", "the agent's usage limit lasts for over a day") from None
    return seconds


def ending_for_unusable(error: UnusableError) -> Ending:
    return Ending("agent_unusable", f"the agent cannot work. {error}".rstrip("."), failed=True)


class LostTurns:
    """The latest turns of one lane that have, in a row, led to no verdict."""

    def __init__(self, agent: ConfiguredAgent) -> None:
        self._agent = agent
        self._count = 0
        # This is the first line of the latest turn's error. It is empty after a turn that has led to a verdict.
        self.latest_reason = ""
        self._has_agent_worked = False

    def note_edit(self) -> None:
        """Note that the agent has made an edit tonight, so its key, its model and its service have all worked."""
        self._has_agent_worked = True

    def note_verdict(self) -> None:
        self._count = 0
        self.latest_reason = ""

    def add(self, error: Exception, has_night_a_verdict: bool) -> None:
        """Count a turn that was lost to this error, and raise an Ending if that makes too many.

        That ending is a failure of the command unless some change, in any lane, has had a verdict tonight.
        """
        self._count += 1
        self.latest_reason = str(error).partition("\n")[0]
        most = _MOST_LOST_TURNS
        if self.is_outage(error):
            most += _EXTRA_TURNS_IN_OUTAGE
        most_while_unusable = most if self._has_agent_worked else _TURNS_FOR_TRANSIENT_ERROR
        if isinstance(error, UnusableError) and self._count >= most_while_unusable:
            raise ending_for_unusable(error) from None
        if self._count >= most:
            why = f"{self._count} turns in a row led to no verdict. The last: {error}".rstrip(".")
            raise Ending("no_verdicts", why, failed=not has_night_a_verdict) from None

    def is_outage(self, error: Exception) -> bool:
        """Whether the model's service may be down for a while, so that a wait could mend the error."""
        if isinstance(error, UnusableError):
            # `is_transient` says that the agent's program calls the error temporary. `may_pass` marks an error that a
            # service also gives in an outage, which is believed only of an agent that has worked before.
            return error.is_transient or (error.may_pass and self._has_agent_worked)
        has_agent_failed = isinstance(error, AgentError) and not isinstance(error, NoEditError)
        return has_agent_failed and self._agent.has_model_service and self._has_agent_worked

    @property
    def outage_wait_seconds(self) -> float:
        """How long to wait before the next turn, where the latest was lost to an outage."""
        return _wait_seconds(self._count - 1)
