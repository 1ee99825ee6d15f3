"""Gives the agent its turns: the brief, the workspace, the account of what it used."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import NamedTuple

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.errors import ReasonError
from upnotch.ledger.records import TurnRecord
from upnotch.loop import brief
from upnotch.loop.agents.base import AgentError, Turn
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.agents.environment import agent_environment, new_scratch
from upnotch.loop.budget import Budget, Ending
from upnotch.loop.hush import Hush, Leash
from upnotch.loop.workspace import Workspace
from upnotch.repo import manifest
from upnotch.report import profile as profile_text
from upnotch.runs import profile
from upnotch.runs.candidate import Candidate, tidy
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession

_PROFILED_UNDER_SECONDS = 10


class NoEditError(AgentError):
    pass


class Hot(NamedTuple):
    text: str = ""
    # From the hottest down: the files, and the functions that may be edited.
    files: Sequence[str] = ()
    places: Sequence[str] = ()


class Profile:
    """Taken once for each measure commit, for all lanes. A night can do without one."""

    def __init__(self, session: RunSession) -> None:
        self._session, self._commit, self._hot = session, "", Hot()

    def current(self, wanted: bool) -> Hot:
        session, commit = self._session, self._session.run.measure_commit
        kind, seconds = languages.kind_of(session.config), session.facts.seconds.get("measure", 0)
        is_quick_python = kind.times_command and session.facts.import_roots and seconds < _PROFILED_UNDER_SECONDS
        if self._commit != commit and (is_quick_python or not kind.is_command) and wanted:
            self._commit, self._hot = commit, Hot()
            with contextlib.suppress(ReasonError):
                found = profile.of_run(session)
                places = [f"{function.name} in {function.path}" for function in found.functions if function.in_scope]
                self._hot = Hot(profile_text.text(found), [function.path for function in found.functions], places)
        return self._hot


@dataclass
class _Open:
    turn: Turn
    leash: Leash
    future: "futures.Future[str | None]"
    started: float
    ended: float | None = None


class Proposer:
    """For one lane. Only the agent itself works in another thread."""

    def __init__(
        self,
        session: RunSession,
        hire: ConfiguredAgent,
        lane: int,
        budget: Budget,
        hush: Hush | None,
        wake: Callable[[], None],
    ) -> None:
        self._session, self._hire, self._lane, self._budget = session, hire, lane, budget
        self._leashes, self._wake = hush.leashes if hush else set(), wake
        self.workspace = Workspace(session, lane)
        self._thread = futures.ThreadPoolExecutor(1)
        self._open: _Open | None = None

    def editable(self, tip: str, hot_files: Sequence[str]) -> list[str]:
        files = list(filter(self._session.policy.paths.editable, self._session.git.files(tip)))
        return list(dict.fromkeys([*(path for path in hot_files if path in files), *files]))

    def start(self, tip: str, now: brief.Situation, hot_files: Sequence[str], queued: list[str], idle: int) -> None:
        """`queued` describes the changes that other lanes have in hand. `idle` lanes share the money that is left."""
        session, hire, folder = self._session, self._hire, self.workspace.path
        context = session.sides(session.repo.folder(session.run) / "logs" / f"{folder.name}.log").context
        file = folder.with_name(f"{folder.name.replace('agent', 'brief')}.md")
        file.write_text(secrets.hide(brief.write(session, now)), encoding="utf-8", errors="replace")
        if isinstance(now.mend, brief.Repair):
            # On the commit that it failed on. On a newer one, its files would undo the keeps since.
            failed = now.mend.failed
            start = tip if session.git.tree(tip) == session.git.tree(failed.base_commit) else failed.base_commit
            self.workspace.begin(start, failed.candidate_commit)
        else:
            self.workspace.begin(tip)
        leash, money = Leash(), self._budget.allow(self._lane, idle)
        turn = Turn(
            folder,
            file,
            new_scratch(folder),
            env=agent_environment(context, folder, hire.account) | {"UPNOTCH_LANE": str(self._lane)},
            timeout=min(hire.turn_seconds, max(1, self._budget.seconds_left)),
            log=context.transcript.write,
            editable=self.editable(tip, hot_files),
            tried=[row.description for row in now.rows] + queued,
            python_version=languages.version(context, "Python") or None,
            model=hire.model,
            allow_web=hire.allow_web,
            is_on_login=hire.is_on_login,
            money=money if money < math.inf else None,
            watch=leash.watch,
        )
        self._leashes.add(leash)
        with uninterrupted():
            self._open = opened = _Open(turn, leash, self._thread.submit(hire.agent.take, turn), time.time())

        def ended(_: object) -> None:
            opened.ended = time.time()
            self._wake()

        opened.future.add_done_callback(ended)
        # It takes a moment, and the next lane has to know what it chose, or would choose the same.
        if hire.is_built_in:
            futures.wait([opened.future])

    @property
    def seconds(self) -> float:
        """That the open turn has taken. 0 where there is none."""
        opened = self._open
        return max((opened.ended or time.time()) - opened.started, 1e-9) if opened else 0

    @property
    def answer(self) -> str | None:
        """The description from a turn that has ended, until `finish` is called."""
        if not (self._open and self._open.future.done()) or self._open.future.exception():
            return None
        return tidy(self._open.future.result() or "")

    def is_done(self) -> bool:
        return not self._open or self._open.future.done()

    def finish(self, iteration: int) -> Candidate:
        assert self._open
        future, seconds = self._open.future, self.seconds
        self.settle(iteration)
        if (description := future.result()) is None:
            raise Ending("exhausted", "the agent has nothing left to try")
        if not (candidate := self.workspace.candidate(description)):
            raise NoEditError("The agent made no edit.")
        if not self._hire.is_built_in:
            self._budget.longest_turn = max(self._budget.longest_turn, seconds)
        return candidate

    def cancel(self) -> None:
        if self._open:
            self._open.leash.is_cancelled = True

    def settle(self, iteration: int) -> None:
        """Wait for the open turn to end, and note what it has used."""
        if not (opened := self._open):
            return
        futures.wait([opened.future])
        manifest.remove_folder(opened.turn.scratch)
        ledger, seconds, usage = self._session.repo.ledger, self.seconds, opened.turn.usage
        with uninterrupted():
            self._open = None
            self._leashes.discard(opened.leash)
            self._budget.spend(self._lane, usage)
            with ledger.writing():
                ledger.add_turn(
                    TurnRecord(
                        run=self._session.run.id,
                        iteration=iteration,
                        agent=self._hire.name,
                        model=self._hire.model,
                        started=opened.started,
                        seconds=seconds,
                        input_tokens=usage.input_tokens,
                        output_tokens=usage.output_tokens,
                        cost=usage.cost,
                    )
                )
