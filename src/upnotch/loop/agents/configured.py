"""An agent together with the settings that the user has chosen for it.

An agent is a program that edits code, and a turn is one start of it. `upnotch run` has an agent for each of its lanes,
which work at the same time, and `init --draft` has one write a benchmark.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from upnotch.loop.agents.base import Account, AccountQuery, Agent
from upnotch.repo import git


@dataclass(frozen=True)
class ConfiguredAgent:
    """The agent of a lane or of a draft, with its model, its limits and the account that pays."""

    agent: Agent
    # The name is the one in the ledger: that of a driver, or "command", "acp" or "rules".
    name: str
    model: str | None = None
    allow_web: bool = False
    turn_seconds: float = 1800
    use_api_key: bool = False
    # This is empty until `with_account` has looked it up.
    account: Account = field(default_factory=Account)

    def with_account(self, root: Path) -> Self:
        """Return a copy that knows who pays for its turns in the repository at `root`."""
        query = AccountQuery(root, git.environment(), self.model, self.use_api_key)
        return replace(self, account=self.agent.account(query))

    @property
    def who_pays(self) -> str:
        """A sentence that tells the user who pays. It is empty where nothing is paid."""
        if not self.account.payer:
            return ""
        label = "the agent" if self.name == "command" else self.name
        if self.model:
            label += f" {self.model}"
        return f"Who pays for {label}: {self.account.payer}."

    @property
    def is_on_login(self) -> bool:
        """Whether the user has been told that their subscription pays, and has not asked for a key instead."""
        return self.account.is_login and not self.use_api_key

    @property
    def is_built_in(self) -> bool:
        """Whether this is the agent that applies ruff's fixes, and needs no model."""
        return self.name == "rules"

    @property
    def has_model_service(self) -> bool:
        """Whether it is known to call a model's service, which may have an outage."""
        return self.name not in ("command", "rules")
