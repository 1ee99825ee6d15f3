"""What the loop asks of an agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    # In US dollars. None where the agent gives no cost.
    cost: float | None = None


@dataclass
class AccountQuery:
    """What an agent would find if the user started it in their repository."""

    root: Path
    env: Mapping[str, str]
    model: str | None = None
    # Whether the user wants a key in the environment to override a login.
    use_api_key: bool = False

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())


@dataclass
class Account:
    """Who pays for an agent's turns, and the changes to its environment that make it so."""

    # In words for the user. It is empty where nothing is paid.
    payer: str = ""
    is_login: bool = False
    # Whether each token is known to be billed.
    is_metered: bool = False
    added: Mapping[str, str] = field(default_factory=dict, repr=False)
    withheld: Sequence[str] = ()

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in {**env, **self.added}.items() if name not in self.withheld}


@dataclass
class Turn:
    workspace: Path
    brief: Path
    # An empty folder outside the workspace, for the agent's settings, logs and results. Its path is short.
    scratch: Path
    env: Mapping[str, str]
    timeout: float
    # Writes to the turn's log, less any key.
    log: Callable[[str], None]
    # The files in scope, the hottest first.
    editable: Sequence[str]
    # The descriptions of the run's experiments so far.
    tried: Sequence[str] = ()
    # Of the project's interpreter, where it has one.
    python_version: str | None = None
    model: str | None = None
    allow_web: bool = False
    # Whether the user has been told that their subscription pays.
    is_on_login: bool = False
    # The dollars that the run may still spend.
    money: float | None = None
    # To be called ten times a second with the id of the agent's process. It raises to end the turn, and returns the
    # seconds for which upnotch has kept the agent paused since, which do not count towards the timeout.
    watch: Callable[[int], float] = lambda _: 0
    # The agent fills this in as early as it can, since a turn that fails costs money too.
    usage: Usage = field(default_factory=Usage)


class AgentError(Exception):
    """The turn failed, so whatever it left is no candidate."""


class UsageLimitError(AgentError):
    """The agent can work again after a wait. `resets_at` is in Unix time, where it says."""

    def __init__(self, message: str, resets_at: float | None = None) -> None:
        super().__init__(message)
        self.resets_at = resets_at


class UnusableError(AgentError):
    """The user has to step in: a bad key, no credit, an unknown model.

    `may_pass` marks the errors that a service also gives in an outage. `is_transient` marks those among them that the
    agent's program itself calls passing.
    """

    def __init__(self, message: str, may_pass: bool = False, is_transient: bool = False) -> None:
        super().__init__(message)
        self.may_pass, self.is_transient = may_pass, is_transient


class Agent(Protocol):
    @property
    def gives_cost(self) -> bool: ...

    def account(self, setup: AccountQuery) -> Account:
        """Find out who will pay, with no call to a model."""

    def take(self, turn: Turn) -> str | None:
        """Edit the workspace and describe the change. None means that there is nothing left to try."""
