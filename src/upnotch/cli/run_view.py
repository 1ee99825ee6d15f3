"""What the live lines show during `run`: the verdicts so far, the budget, and what each lane is doing.

The live lines are the progress display at the bottom of the terminal. A lane is the place of one agent, where several
work at once. `repo.running()` returns what the command has last announced, and the ledger is the database of verdicts.
"""

import sys
import time
from typing import Any

from upnotch.cli import console, screen
from upnotch.core.config import Measure
from upnotch.ledger.records import Attempt, Run
from upnotch.loop.budget import Budget
from upnotch.loop.night import Say
from upnotch.report import summary
from upnotch.runs import trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

# Each of the latest verdicts is shown as one character.
_MARKS = {"KEEP": "●", "DISCARD": "·", "FAIL": "!", "CRASH": "x"}
_MOST_MARKS = 20
_RULE = "─" * 60
# A budget of this size or more is as good as none, and is not shown.
_ENDLESS_HOURS = 1e6
_ENDLESS_ITERATIONS = 1e9


class RunView:
    """Words the state of a run.

    A timer's thread calls `lines`, and must not touch the ledger. So `recount` reads it, and stores what `lines` needs.
    """

    def __init__(self, repo: Repository, measure: Measure, budget: Budget) -> None:
        self._repo = repo
        self._measure = measure
        self._budget = budget
        self._verdicts_line = ""
        # The ledger's stamp changes with every write to it.
        self._counted_stamp = repo.ledger.stamp
        # The last step of an experiment stays announced after its verdict. This is that step's line, to be hidden.
        self._finished_work = ""

    def recount(self, run: Run) -> None:
        """Read the run's verdicts again, if the ledger has changed."""
        if self._verdicts_line and self._counted_stamp == self._repo.ledger.stamp:
            return
        self._counted_stamp = self._repo.ledger.stamp
        baseline, *experiments = self._repo.ledger.rows(run)
        self._finished_work = _work_line(self._repo.running() or {})
        self._verdicts_line = self._word_verdicts(baseline, experiments)

    def lines(self) -> list[str]:
        """Return the lines to draw, from the top."""
        running = self._repo.running() or {}
        return [_RULE, self._verdicts_line, self._budget_line(running), *self._work_lines(running)]

    def _word_verdicts(self, baseline: Attempt, experiments: list[Attempt]) -> str:
        if not experiments:
            return "No verdict yet"
        kept = summary.counts(experiments)["keep"]
        marks = "".join(_MARKS[row.status or ""] for row in experiments[-_MOST_MARKS:])
        line = f"{marks} {kept} of {len(experiments)} kept"
        if kept:
            line += f", score about {trajectory.total(self._measure, [baseline, *experiments])} (not verified)"
        return line

    def _budget_line(self, running: dict[str, Any]) -> str:
        budget = self._budget
        now = time.time()
        parts = [screen.clock(now - running.get("started", now))]
        # The budget has the limits from the command line, the iterations that are `done`, and the dollars `spent`.
        if budget.hours < _ENDLESS_HOURS:
            parts.append(f"{screen.clock(max(budget.seconds_left, 0))} left")
        if budget.iterations < _ENDLESS_ITERATIONS:
            parts.append(f"{budget.done} of {budget.iterations} iterations")
        if budget.spent:
            parts.append(f"${budget.spent:.2f}")
        parts.append("stopping after this verdict" if self._repo.stop_requested else "`upnotch stop` ends it")
        return " | ".join(parts)

    def _work_lines(self, running: dict[str, Any]) -> list[str]:
        """Return a line for each lane if there are several, and else one line for the command as a whole."""
        lanes = running.get("lanes") or ()
        if len(lanes) > 1:
            return [f"lane {lane['lane']} ({lane['agent']}) {_work_line(lane)}" for lane in lanes]
        line = _work_line(running)
        return ["…" if line == self._finished_work else line]


def _work_line(activity: dict[str, Any]) -> str:
    """Word what a lane or a command has announced, as in "[7] measuring ■■□ pair 3 … hoist the lookup"."""
    label = f"[{activity['iteration']}] " if activity.get("iteration") else ""
    idea = f" … {activity['description']}" if activity.get("description") else " …"
    return f"{label}{screen.step_line(activity.get('step') or 'idle')}{idea}"


def show(session: RunSession, budget: Budget, say: Say, as_json: bool) -> Say:
    """Put the view in the live lines, if what is said goes to a terminal. Return the function to use in place of `say`.

    Every verdict is printed through `say`, so the returned function first has the view count the verdicts again.
    """
    # With `--json`, `say` prints to stderr, so it does not matter where stdout leads.
    says_to_terminal = as_json or console.is_terminal(sys.stdout)
    if not (console.is_terminal(sys.stderr) and says_to_terminal):
        return say
    view = RunView(session.repo, session.config.measure, budget)
    view.recount(session.run)
    console.live_lines().use_panel(view.lines)

    def recount_and_say(text: str) -> None:
        view.recount(session.run)
        say(text)

    return recount_and_say
