"""What the loop asks of an agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from upnotch.rig import Rig


@dataclass
class Turn:
    workspace: Path
    brief: Path
    env: Mapping[str, str]
    timeout: float
    rig: Rig
    editable: Sequence[str]
    # The descriptions of the run's experiments so far.
    tried: Sequence[str]


class AgentError(Exception):
    """The turn failed, so whatever it left is no candidate."""


class Agent(Protocol):
    def take(self, turn: Turn) -> str | None:
        """Edit the workspace and describe the change. None means that there is nothing left to try."""
