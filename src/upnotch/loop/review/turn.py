"""Runs one turn of a reviewer, in a checkout that is thrown away afterwards, and records what it has cost.

A turn is one start of an agent's program. It runs in a thread of its own, while the lane that waits for it yields to
the other lanes.
"""

import contextlib
import itertools
import math
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path, PurePosixPath

from upnotch.ledger.records import TurnRecord
from upnotch.loop.agents.base import Turn
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.agents.environment import agent_environment, new_scratch
from upnotch.loop.budget import Budget
from upnotch.loop.pausing import AgentPauser, TurnControl
from upnotch.loop.review.brief import DIFF_FILE
from upnotch.loop.steps import Steps
from upnotch.repo import manifest, trees, withheld
from upnotch.repo.checkout import Checkout
from upnotch.repo.patterns import Patterns
from upnotch.runs.experiment import Experiment
from upnotch.runs.interrupts import uninterrupted

# Agents take instructions, settings or hooks from these, unasked. They are in lower case.
_STEERING_FILES = Patterns(
    [
        *("claude*.md", "agents*.md", "agent.md", "gemini.md", "qwen.md", "context.md", "conventions.md"),
        *(".claude", ".codex", ".gemini*", ".opencode", ".agents", ".aider*", ".cursor*", ".windsurf*", ".clinerules"),
        *("opencode.json*", ".mcp.json", "copilot-instructions.md", "*.instructions.md", ".goosehints", ".rules"),
        # These would keep an agent's search from the candidate's files.
        *(".ignore", ".rgignore", ".gitignore"),
    ]
)


class ReviewTurns:
    """Runs the turns of all reviews of a night. Several may be open at once."""

    def __init__(self, budget: Budget, pauser: AgentPauser | None, wake: threading.Event, lanes: int) -> None:
        """The `pauser` suspends busy agents during timings, and `wake` tells the scheduler that a turn has ended."""
        self._budget = budget
        self._pauser = pauser
        self._wake = wake
        self._lanes = lanes
        # Each open turn has a number, which names its folder.
        self._open: set[int] = set()

    def take(self, reviewer: ConfiguredAgent, experiment: Experiment, brief: str, diff: str) -> Steps[str]:
        """Return all that the reviewer says last, or raise its AgentError."""
        number = next(number for number in itertools.count(1) if number not in self._open)
        # The budget tells its spenders apart by number, and the lanes have the first ones.
        spender = self._lanes + number
        self._open.add(number)
        try:
            with _checked_out(experiment, f"review{number}", brief, diff) as folder:
                control = TurnControl()
                turn = self._new_turn(reviewer, experiment, folder, control, spender)
                with self._running(turn, control, reviewer, experiment, spender) as future:
                    yield future.done
                return future.result() or ""
        finally:
            self._open.discard(number)

    def _new_turn(
        self, reviewer: ConfiguredAgent, experiment: Experiment, folder: Path, control: TurnControl, spender: int
    ) -> Turn:
        log = experiment.log.with_suffix(".review.log")
        context = experiment.session.sides(log).context
        dollars = self._budget.reserve(spender, self._lanes) if reviewer.agent.gives_cost else math.inf
        return Turn(
            workspace=folder,
            brief=folder.with_suffix(".md"),
            scratch=new_scratch(folder),
            env=agent_environment(context, folder, reviewer.account),
            # The night's end does not shorten this. It cuts the review off instead, and so keeps nothing unreviewed.
            timeout=reviewer.turn_seconds,
            log=context.transcript.write,
            editable=(),
            model=reviewer.model,
            is_read_only=True,
            is_on_login=reviewer.is_on_login,
            money=dollars if dollars < math.inf else None,
            watch=control.watch,
        )

    @contextlib.contextmanager
    def _running(
        self, turn: Turn, control: TurnControl, reviewer: ConfiguredAgent, experiment: Experiment, spender: int
    ) -> Iterator["futures.Future[str | None]"]:
        """Run the turn during the block. However that ends, the reviewer is ended and its cost is counted."""
        session = experiment.session
        started = time.time()
        thread = futures.ThreadPoolExecutor(1)
        try:
            if self._pauser:
                self._pauser.turns.add(control)
            future = thread.submit(reviewer.agent.take, turn)
            future.add_done_callback(lambda _: self._wake.set())
            yield future
        finally:
            with uninterrupted():
                control.is_cancelled = True
                thread.shutdown()
                if self._pauser:
                    self._pauser.turns.discard(control)
                manifest.remove_folder(turn.scratch)
                self._budget.spend(spender, turn.usage)
                record = TurnRecord(
                    run=session.run.id,
                    iteration=experiment.iteration,
                    agent=reviewer.name,
                    model=reviewer.model,
                    started=started,
                    seconds=time.time() - started,
                    input_tokens=turn.usage.input_tokens,
                    output_tokens=turn.usage.output_tokens,
                    cost=turn.usage.cost,
                )
                with session.repo.ledger.writing():
                    session.repo.ledger.add_turn(record)


@contextlib.contextmanager
def _checked_out(experiment: Experiment, name: str, brief: str, diff: str) -> Iterator[Path]:
    """Yield a new checkout that has the change as uncommitted edits, with the brief in a file beside it.

    It has neither secrets nor the hold-out. The files that steer an agent are as the user had them at the baseline.
    """
    session = experiment.session
    folder = session.checkouts / name
    baseline_tree = session.git.tree(session.run.baseline_commit)
    tree = trees.without_changes(session.git, baseline_tree, experiment.revision.tree, _may_steer)
    hidden = withheld.patterns(session.config)
    checkout = Checkout(folder, session.git, session.store, with_secrets=False, hidden=hidden)
    # A night that was killed may have left one.
    checkout.remove()
    try:
        checkout.update(experiment.parent.commit, tree)
        (folder / DIFF_FILE).parent.mkdir(exist_ok=True)
        (folder / DIFF_FILE).write_text(diff, encoding="utf-8")
        folder.with_suffix(".md").write_text(brief, encoding="utf-8", errors="replace")
        yield folder
    finally:
        checkout.remove()


def _may_steer(path: str) -> bool:
    return any(part in _STEERING_FILES for part in PurePosixPath(path.lower()).parts)
