"""Gives the agent its turns: the brief, the workspace, the account of what it used."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upnotch import keys
from upnotch.errors import ReasonError
from upnotch.ledger.store import Attempt
from upnotch.loop import brief
from upnotch.loop.agents.base import Agent, AgentError, Turn
from upnotch.loop.budget import Budget, Ending
from upnotch.loop.workspace import Workspace
from upnotch.repo import git, manifest
from upnotch.report import profile as profile_text
from upnotch.rig import Rig
from upnotch.runs import profile
from upnotch.runs.candidate import Candidate
from upnotch.runs.session import Session

_PROFILED_UNDER_SECONDS = 10


@dataclass
class Hire:
    """An agent, and the terms on which it works."""

    agent: Agent
    # As the ledger has it.
    name: str
    model: str | None = None
    allow_web: bool = False
    turn_seconds: float = 1800

    @property
    def is_built_in(self) -> bool:
        return self.name == "rules"


def agent_environment(rig: Rig, workspace: Path) -> dict[str, str]:
    """The user's, keys included. What the agent runs to check its work imports its own edits."""
    ours = rig.environment(workspace)
    return git.environment() | {name: ours[name] for name in ("PYTHONPATH", "PWD", "UPNOTCH_PACKAGES") if name in ours}


class NoEditError(AgentError):
    pass


class Proposer:
    def __init__(self, session: Session, hire: Hire, budget: Budget) -> None:
        self._session, self._hire, self._budget = session, hire, budget
        self.workspace = Workspace(session)
        # The commit that was profiled, the profile, and its files from the hottest down.
        self._profiled: tuple[str, str, list[str]] = ("", "", [])

    def propose(self, tip: str, rows: Sequence[Attempt], repair: brief.Repair | None, wasted: str) -> Candidate:
        session, hire = self._session, self._hire
        iteration = repair.failed.iteration if repair else session.repo.ledger.last_iteration(session.run, True) + 1
        hot, hot_files = self._profile()
        session.repo.announce("the agent is at work", iteration=iteration, description=None)
        rig = session.rig(session.repo.folder(session.run) / "logs" / "agent.log")
        file, scratch = session.checkouts / "brief.md", session.checkouts / "agent.tmp"
        text = brief.write(session, brief.Situation(rows, hot, hire.allow_web, repair, wasted))
        file.write_text(keys.hide(text), encoding="utf-8")
        manifest.remove_folder(scratch)
        scratch.mkdir()
        self.workspace.begin(tip, repair.failed.candidate_commit if repair else None)
        editable = list(filter(session.policy.paths.editable, session.git.files(tip)))
        left = self._budget.dollars - self._budget.spent
        turn = Turn(
            self.workspace.path,
            file,
            scratch,
            env=agent_environment(rig, self.workspace.path),
            timeout=min(hire.turn_seconds, max(1, self._budget.seconds_left)),
            log=rig.transcript.write,
            editable=list(dict.fromkeys([*(path for path in hot_files if path in editable), *editable])),
            tried=[row.description for row in rows],
            python_version=rig.python.version if rig.python else None,
            model=hire.model,
            allow_web=hire.allow_web,
            money=left if left < math.inf else None,
        )
        if (description := self._take(turn, iteration)) is None:
            raise Ending("exhausted", "the agent has nothing left to try")
        if candidate := self.workspace.candidate(description):
            return candidate
        raise NoEditError("The agent made no edit.")

    def _take(self, turn: Turn, iteration: int) -> str | None:
        ledger, started = self._session.repo.ledger, time.time()
        try:
            return self._hire.agent.take(turn)
        finally:
            self._budget.spend(turn.usage)
            with ledger.writing():
                ledger.insert(
                    "turns",
                    run=self._session.run.id,
                    iteration=iteration,
                    agent=self._hire.name,
                    model=self._hire.model,
                    started=started,
                    seconds=time.time() - started,
                    **vars(turn.usage),
                )

    def _profile(self) -> tuple[str, list[str]]:
        """Once for each measure commit. A night can do without one."""
        session, commit = self._session, self._session.run.measure_commit
        measure, seconds = session.config.measure, session.facts.seconds.get("measure", 0)
        is_quick_python = measure.kind == "time" and session.facts.import_roots and seconds < _PROFILED_UNDER_SECONDS
        if self._profiled[0] != commit and (is_quick_python or not measure.is_command) and not self._hire.is_built_in:
            self._profiled = (commit, "", [])
            with contextlib.suppress(ReasonError):
                found = profile.of_run(session)
                self._profiled = (commit, profile_text.text(found), [function.path for function in found.functions])
        return self._profiled[1:]
