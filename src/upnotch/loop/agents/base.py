"""What the loop asks of an agent, what it hands to one for a turn, and the ways in which a turn can fail.

The loop is `upnotch run`. In a turn, a coding agent makes one change to a clone of the project, and upnotch then judges
that change, the candidate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

# Only this many characters at the end of an agent's output are searched for a description or an error.
TAIL_CHARACTERS = 20_000
# An error message quotes this many lines of an agent's output.
QUOTED_LINES = 5


@dataclass
class Usage:
    """What one turn has used up so far."""

    input_tokens: int = 0
    output_tokens: int = 0
    # This is in US dollars, and None where the agent gives no cost.
    cost: float | None = None


@dataclass(frozen=True)
class AccountQuery:
    """What decides who pays: the things that an agent would find if the user started it in their repository."""

    root: Path
    env: Mapping[str, str]
    model: str | None = None
    # The user may want a key in the environment to override a login.
    use_api_key: bool = False

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())


@dataclass(frozen=True)
class Account:
    """Who pays for an agent's turns, and the changes to its environment that make it so."""

    # This is in words for the user, and empty where nothing is paid.
    payer: str = ""
    # This is true where a subscription pays, and not an API key.
    is_login: bool = False
    # This is true only where each token is known to be billed.
    is_metered: bool = False
    # The agent gets the `added` variables on top of the user's, and does not get those named in `withheld`.
    added: Mapping[str, str] = field(default_factory=dict, repr=False)
    withheld: Sequence[str] = ()

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with this account's variables added and withheld."""
        return {name: value for name, value in {**env, **self.added}.items() if name not in self.withheld}


@dataclass
class Turn:
    """All that an agent needs to make one change."""

    # The agent edits the clone at `workspace`, as the text in the file `brief` tells it to.
    workspace: Path
    brief: Path
    # This is an empty folder outside the workspace, for the agent's settings, logs and results. Its path is short.
    scratch: Path
    env: Mapping[str, str]
    # The turn may take this many seconds.
    timeout: float
    # This writes to the turn's log, with any key hidden.
    log: Callable[[str], None]
    # These are the files in scope. Those where the most time goes come first.
    editable: Sequence[str]
    # These are the descriptions of the run's experiments so far.
    tried: Sequence[str] = ()
    # This is the version of the project's interpreter, where it has one.
    python_version: str | None = None
    model: str | None = None
    allow_web: bool = False
    # A read-only turn looks at the workspace and changes nothing. `take` then returns the agent's whole last message.
    is_read_only: bool = False
    # This is true where the agent may call `upnotch exec`.
    may_exec: bool = False
    # This is true where the user has been told that their subscription pays.
    is_on_login: bool = False
    # The turn may spend this many dollars. None sets no limit.
    money: float | None = None
    # The agent calls this function ten times a second with the id of its process. The function raises to end the turn.
    # It returns the seconds for which upnotch has kept the agent paused since the last call, which do not count towards
    # the timeout.
    watch: Callable[[int], float] = lambda _: 0
    # The agent fills this in as early as it can, since a turn that fails costs money too.
    usage: Usage = field(default_factory=Usage)
    # The agent leaves the end of its last message here, for the reasons that it gives for its change.
    last_message: str = ""


class AgentError(Exception):
    """The turn failed, so whatever it left is no candidate."""


class UsageLimitError(AgentError):
    """The agent can work again after a wait. `resets_at` is the Unix time for that, where the agent has given one."""

    def __init__(self, message: str, resets_at: float | None = None) -> None:
        super().__init__(message)
        self.resets_at = resets_at


class UnusableError(AgentError):
    """The user has to step in, because of a bad key, an account without credit or an unknown model.

    `may_pass` marks the errors that a service also gives in an outage. `is_transient` marks those among them that the
    agent's program itself calls temporary.
    """

    def __init__(self, message: str, may_pass: bool = False, is_transient: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        self.is_transient = is_transient


class Agent(Protocol):
    """Something that edits code. Most agents are plain modules with these four members."""

    @property
    def gives_cost(self) -> bool:
        """Whether it reports the dollars that a turn has cost, so that `--max-cost` can end a run."""

    @property
    def exec_usage(self) -> str:
        """The sentences for the brief that say how this agent calls `upnotch exec`. They are empty if it cannot."""

    def account(self, query: AccountQuery) -> Account:
        """Find out who will pay, with no call to a model."""

    def take(self, turn: Turn) -> str | None:
        """Edit the workspace, and return a description of the change, or None if there is nothing left to try.

        After a read-only turn, return the agent's whole last message.
        """
