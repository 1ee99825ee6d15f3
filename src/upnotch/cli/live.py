"""The live view of `run`: the score so far, and what each lane is doing."""

import sys
import time
from typing import Any

from upnotch.cli import console, screen
from upnotch.core.config import Measure
from upnotch.ledger.records import Run
from upnotch.loop.budget import Budget
from upnotch.loop.night import Say
from upnotch.report import summary
from upnotch.runs import trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

_MARKS = {"KEEP": "●", "DISCARD": "·", "FAIL": "!", "CRASH": "x"}
_LATEST = 20


def _work(about: dict[str, Any]) -> str:
    label = f"[{about['iteration']}] " if about.get("iteration") else ""
    idea = f" … {about['description']}" if about.get("description") else " …"
    return f"{label}{screen.step_line(about.get('step') or 'idle')}{idea}"


class View:
    def __init__(self, repo: Repository, measure: Measure, budget: Budget) -> None:
        self._repo, self._measure, self._budget = repo, measure, budget
        self._tally, self._seen = "", repo.ledger.stamp
        # The last step of an experiment stays announced after its verdict.
        self._over = ""

    def count(self, run: Run) -> None:
        """Apart from `lines`, which a timer's thread calls, and which so may not use the ledger."""
        if self._tally and self._seen == self._repo.ledger.stamp:
            return
        self._seen = self._repo.ledger.stamp
        start, *rows = self._repo.ledger.rows(run)
        self._over = _work(self._repo.running() or {})
        kept = summary.counts(rows)["keep"]
        marks = "".join(_MARKS[row.status or ""] for row in rows[-_LATEST:])
        score = f", score about {trajectory.total(self._measure, [start, *rows])} (not verified)" if kept else ""
        self._tally = f"{marks} {kept} of {len(rows)} kept{score}" if rows else "No verdict yet"

    def lines(self) -> list[str]:
        running, budget = self._repo.running() or {}, self._budget
        used = [screen.clock(time.time() - running.get("started", time.time()))]
        used += [f"{screen.clock(max(budget.seconds_left, 0))} left"] if budget.hours < 1e6 else []
        used += [f"{budget.done} of {budget.iterations} iterations"] if budget.iterations < 1e9 else []
        used += [f"${budget.spent:.2f}"] if budget.spent else []
        used.append("stopping after this verdict" if self._repo.stop_requested else "`upnotch stop` ends it")
        lanes = [f"lane {lane['lane']} ({lane['agent']}) {_work(lane)}" for lane in running.get("lanes") or ()]
        work = lanes if len(lanes) > 1 else ["…" if _work(running) == self._over else _work(running)]
        return ["─" * 60, self._tally, " | ".join(used), *work]


def shown(session: RunSession, budget: Budget, say: Say, as_json: bool) -> Say:
    """On a terminal, put the view under all that is said. Each verdict is said, so that is when it counts again."""
    if not (console.is_terminal(sys.stderr) and (as_json or console.is_terminal(sys.stdout))):
        return say
    view = View(session.repo, session.config.measure, budget)
    view.count(session.run)
    console.live().panel = view.lines

    def count_and_say(text: str) -> None:
        view.count(session.run)
        say(text)

    return count_and_say
