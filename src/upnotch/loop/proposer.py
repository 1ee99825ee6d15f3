"""Runs the turns of one lane's agent: it prepares the brief and the workspace, and records what each turn has used.

A lane is one agent's loop. In a turn, the agent reads its task (the brief) and edits its own clone (the workspace). The
edits become a candidate, which the lane then has judged. The ledger is upnotch's database, and an iteration is an
experiment's number there.

The `Coordinator` holds what all lanes share. With several lanes that includes a `pauser`, which suspends busy agents
while another lane's change is timed, since their use of the CPU would disturb the timing.
"""

import math
import time
from collections.abc import Sequence
from concurrent import futures
from dataclasses import dataclass, replace

from upnotch import languages
from upnotch.core import secrets
from upnotch.execution.context import Context
from upnotch.ledger.records import TurnRecord
from upnotch.loop import brief, lane_notes
from upnotch.loop.agents.base import AgentError, Turn
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.agents.environment import agent_environment, new_scratch
from upnotch.loop.coordinator import Coordinator
from upnotch.loop.ending import Ending
from upnotch.loop.exec_service import ExecService
from upnotch.loop.pausing import TurnControl
from upnotch.loop.workspace import Workspace
from upnotch.repo import manifest
from upnotch.runs import proposals
from upnotch.runs.candidate import Candidate, tidy
from upnotch.runs.interrupts import uninterrupted

_SHORTEST_TIMEOUT_SECONDS = 1


class NoEditError(AgentError):
    """The agent has ended its turn without changing anything."""


@dataclass
class _OpenTurn:
    """A turn that has started, and whose usage is not in the ledger yet."""

    turn: Turn
    # Other threads pause or cancel the turn through this.
    control: TurnControl
    # This gives what the agent's `take` returns or raises.
    future: "futures.Future[str | None]"
    # `started` and `ended` are Unix times.
    started: float
    ended: float | None = None


class Proposer:
    """Gets candidates from one agent. Call `start`, wait until `is_done`, and call `finish`.

    Only the agent itself works in another thread.
    """

    def __init__(self, coordinator: Coordinator, agent: ConfiguredAgent, lane: int) -> None:
        self._coordinator = coordinator
        self._session = coordinator.session
        self._agent = agent
        self._lane = lane
        self.workspace = Workspace(self._session, lane)
        self.exec_service = ExecService(self._session, lane, self.workspace.path)
        self._thread = futures.ThreadPoolExecutor(1)
        self._open: _OpenTurn | None = None

    @property
    def has_open_turn(self) -> bool:
        return self._open is not None

    @property
    def turn_seconds(self) -> float:
        """The seconds that the open turn has taken so far, or 0 where there is none."""
        if not self._open:
            return 0
        return max((self._open.ended or time.time()) - self._open.started, 0)

    @property
    def answer(self) -> str | None:
        """The agent's description of its change, from when its turn has ended well until `finish` is called."""
        if not self._open or not self._open.future.done() or self._open.future.exception():
            return None
        return tidy(self._open.future.result() or "")

    def editable_files(self, commit: str, hot_files: Sequence[str]) -> list[str]:
        """Return the commit's files that the agent may edit. The `hot_files`, where most time goes, come first."""
        files = [path for path in self._session.git.files(commit) if self._session.policy.paths.editable(path)]
        hot = [path for path in hot_files if path in files]
        # `dict.fromkeys` drops duplicates and keeps the order.
        return list(dict.fromkeys([*hot, *files]))

    def start(
        self, tip: str, situation: brief.Situation, hot_files: Sequence[str], in_hand: Sequence[str], files: str | None
    ) -> None:
        """Start a turn on the tip of the run's branch. `in_hand` describes the other lanes' undecided changes.

        On a detour, `files` is the tree that the turn begins with.
        """
        session, workspace = self._session, self.workspace
        log = session.repo.folder(session.run) / "logs" / f"{workspace.path.name}.log"
        # The context has the run's config and toolchains, and its `transcript` writes to this log.
        context = session.sides(log).context
        exec_usage = self._agent.agent.exec_usage if self.exec_service.is_offered else ""
        situation = replace(situation, notes=workspace.notes.for_brief(), lane=self._lane, exec_usage=exec_usage)
        text = secrets.hide(brief.write(session, situation))
        workspace.brief_file.write_text(text, encoding="utf-8", errors="replace")
        self._prepare_workspace(tip, situation.follow_up, files)
        if not situation.follow_up:
            proposals.clear_tests(workspace.path)
        workspace.notes.hand_out()
        control = TurnControl()
        # `situation.rows` are the run's experiments so far.
        tried = [*(row.description for row in situation.rows), *in_hand]
        turn = self._new_turn(context, control, self.editable_files(tip, hot_files), tried)
        self._launch(self.exec_service.offer(turn), control)

    def is_done(self) -> bool:
        return not self._open or self._open.future.done()

    def finish(self, iteration: int) -> Candidate:
        """Close the turn, and return its edits. This raises the agent's error where the turn has failed."""
        assert self._open
        future, turn = self._open.future, self._open.turn
        seconds = self.turn_seconds
        self.close_turn(iteration)
        description = future.result()
        if description is None:
            raise Ending("exhausted", "the agent has nothing left to try")
        candidate = self.workspace.candidate(description)
        if not candidate:
            raise NoEditError("The agent made no edit.")
        # The longest turn so far is the yardstick for telling that a later one hangs. The built-in agent, which only
        # applies ruff's fixes, is too quick to be one.
        if not self._agent.is_built_in:
            self._coordinator.note_turn_seconds(seconds)
        return replace(candidate, proposal=proposals.make(self.workspace.path, **proposals.words_in(turn.last_message)))

    def cancel(self) -> None:
        """Have the agent's thread end the open turn, without waiting for that."""
        if self._open:
            self._open.control.is_cancelled = True

    def close_turn(self, iteration: int) -> None:
        """Wait for the open turn to end, if there is one, and delete its scratch folder.

        Its cost is charged to the budget, and its time, tokens and cost go into the ledger under `iteration`.
        """
        open_turn = self._open
        if not open_turn:
            return
        futures.wait([open_turn.future])
        manifest.remove_folder(open_turn.turn.scratch)
        usage = open_turn.turn.usage
        record = TurnRecord(
            run=self._session.run.id,
            iteration=iteration,
            agent=self._agent.name,
            model=self._agent.model,
            started=open_turn.started,
            seconds=self.turn_seconds,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost=usage.cost,
        )
        ledger = self._session.repo.ledger
        # Ctrl+C is held back, so that a turn cannot be closed and yet go unrecorded.
        with uninterrupted():
            self._open = None
            if pauser := self._coordinator.pauser:
                # The pauser stops watching this turn.
                pauser.turns.discard(open_turn.control)
            self._coordinator.budget.spend(self._lane, usage)
            with ledger.writing():
                ledger.add_turn(record)
            for notice in self.workspace.notes.collect():
                self._coordinator.say(notice)

    def _prepare_workspace(self, tip: str, follow_up: brief.FollowUp | None, files: str | None) -> None:
        """Check out `tip` for a new change, with any `files` over it, or for a repair the change that has failed."""
        if not isinstance(follow_up, brief.Repair):
            self.workspace.begin_turn(tip, files)
            return
        # A repair starts from the code that the failed change was made on. Laid over a newer commit, the change's files
        # would undo whatever other lanes have had accepted since.
        git, failed = self._session.git, follow_up.failed
        is_tip_unchanged = git.tree(tip) == git.tree(failed.base_commit)
        self.workspace.begin_turn(tip if is_tip_unchanged else failed.base_commit, failed.candidate_commit)

    def _new_turn(self, context: Context, control: TurnControl, editable: list[str], tried: list[str]) -> Turn:
        """Return what the agent gets for a turn. This makes its scratch folder, and reserves its money.

        `tried` has the descriptions of earlier changes, which the agent should not make again.
        """
        agent, folder, budget = self._agent, self.workspace.path, self._coordinator.budget
        # The lanes that are not in a turn share the money that is left. Without a limit on cost, this is infinite.
        dollars = budget.reserve(self._lane, self._coordinator.idle_lanes)
        own_variables = {"UPNOTCH_LANE": str(self._lane), lane_notes.VARIABLE: str(self.workspace.notes.path)}
        return Turn(
            workspace=folder,
            brief=self.workspace.brief_file,
            scratch=new_scratch(folder),
            env=agent_environment(context, folder, agent.account) | own_variables,
            timeout=min(agent.turn_seconds, max(_SHORTEST_TIMEOUT_SECONDS, budget.seconds_left)),
            log=context.transcript.write,
            editable=editable,
            tried=tried,
            python_version=languages.version(context, "Python") or None,
            model=agent.model,
            allow_web=agent.allow_web,
            # This says that a subscription is meant to pay, and not an API key.
            is_on_login=agent.is_on_login,
            money=dollars if dollars < math.inf else None,
            # The agent's thread calls this regularly, to learn whether the turn is paused or cancelled.
            watch=control.watch,
        )

    def _launch(self, turn: Turn, control: TurnControl) -> None:
        """Start the turn in the agent's thread. Its end wakes the main thread, which sleeps while all lanes wait."""
        if pauser := self._coordinator.pauser:
            # From here on the pauser watches this turn's use of the CPU, and may suspend it.
            pauser.turns.add(control)
        # Ctrl+C is held back, so that no agent is started without an open turn by which it can be cancelled.
        with uninterrupted():
            future = self._thread.submit(self.exec_service.take, self._agent.agent, turn)
            open_turn = _OpenTurn(turn, control, future, time.time())
            self._open = open_turn

        def on_end(_: object) -> None:
            open_turn.ended = time.time()
            self._coordinator.wake.set()

        future.add_done_callback(on_end)
        # The built-in agent takes only a moment to apply the first of ruff's fixes that is not in `tried`. It is waited
        # for, so that the next lane finds that fix in its own `tried`, and does not choose the same.
        if self._agent.is_built_in:
            futures.wait([future])
