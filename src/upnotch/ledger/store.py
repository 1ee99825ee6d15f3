"""The ledger's queries and commands. The ledger is the truth about the runs, and all else derives from it.

A run is a baseline commit and the experiments that follow it, and an iteration is an experiment's number. An attempt is
one judging of a candidate, and a keep is an attempt that has won. Runs that share a results file form a series.
"""

import json
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from upnotch.core import secrets
from upnotch.ledger.database import SealedDatabase
from upnotch.ledger.records import (
    BASELINE,
    SUPERSEDED,
    AgentCost,
    Attempt,
    Conclusion,
    NewAttempt,
    NewRun,
    Run,
    Spent,
    TurnRecord,
)


class Ledger:
    """One repository's record of runs. Call the methods that change it only inside `writing`.

    Queries return attempts in the order in which they were opened.
    """

    def __init__(self, folder: Path) -> None:
        self._database = SealedDatabase(folder)

    @property
    def exists(self) -> bool:
        return self._database.exists

    @property
    def stamp(self) -> int | None:
        """A number that changes with every write, and costs no query. It is None until the first write is over."""
        return self._database.stamp

    def reading(self) -> AbstractContextManager[None]:
        """Hold one verified state of the ledger, whatever another process writes meanwhile."""
        return self._database.reading()

    def writing(self) -> AbstractContextManager[None]:
        """Make the commands in the block one transaction."""
        return self._database.writing()

    def verify(self) -> None:
        """Refuse a ledger that something other than upnotch has changed."""
        self._database.verify()

    def repair(self) -> Path | None:
        """Replace a damaged ledger with its copy, and return where the damaged one is kept. None means it is sound."""
        return self._database.repair()

    def close(self) -> None:
        self._database.close()

    # Queries

    def runs(self) -> list[Run]:
        if not self.exists:
            return []
        return self._database.query("SELECT * FROM runs ORDER BY id", convert=Run._make)

    def facts(self, run: Run) -> str:
        """Return what the run's baseline has proved, as JSON."""
        return str(self._database.value("SELECT json FROM facts WHERE run = ?", run.id))

    def verdict(self, attempt: Attempt) -> str | None:
        """Return the attempt's verdict as JSON. A baseline has none."""
        verdict: str | None = self._database.value("SELECT verdict FROM attempts WHERE id = ?", attempt.id)
        return verdict

    def attempt(self, attempt_id: int) -> Attempt:
        return self._attempts("id = ?", attempt_id)[0]

    def attempts_of(self, run: Run, iteration: int) -> list[Attempt]:
        return self._attempts("run = ? AND iteration = ?", run.id, iteration)

    def baseline(self, run: Run) -> Attempt:
        return self._attempts("run = ? AND status = ?", run.id, BASELINE)[0]

    def finished(self, run: Run) -> list[Attempt]:
        """Return the baseline and every attempt that has ended, with a verdict or without."""
        return self._attempts("run = ? AND status IS NOT NULL AND reason IS NOT ?", run.id, SUPERSEDED)

    def keeps(self, run: Run) -> list[Attempt]:
        return self._attempts("run = ? AND status = 'KEEP'", run.id)

    def dropped(self, run: Run) -> list[Attempt]:
        return self._attempts("run = ? AND status = 'DISCARD' AND reason = 'dropped'", run.id)

    def superseded(self, run: Run) -> list[Attempt]:
        """Return the keeps and baselines in whose place `amend` or `drop` has put a new attempt."""
        return self._attempts("run = ? AND status = 'ABORTED' AND reason = ?", run.id, SUPERSEDED)

    def discards_of(self, run: Run, tree: str, parent_commit: str, machine: str) -> list[Attempt]:
        """Return the attempts that have discarded these very files, against this parent and on this machine."""
        condition = "run = ? AND status = 'DISCARD' AND tree = ? AND base_commit = ? AND machine = ?"
        return self._attempts(condition, run.id, tree, parent_commit, machine)

    def measured_on(self, run: Run, machine: str) -> list[Attempt]:
        """Return the keeps and the discards that this machine has judged, and the baseline if it has proved that.

        Those from before the latest `amend` are left out, since they may have measured something else.
        """
        condition = "run = ? AND machine = ? AND status IN (?, 'KEEP', 'DISCARD') AND started >= ?"
        return self._attempts(condition, run.id, machine, BASELINE, self.baseline(run).started)

    def unfinished(self) -> list[Attempt]:
        """Return the attempts of all runs that have no verdict yet, or whose `move` is still to be made.

        A move is the update of the run's git branch that follows a verdict. It is stored first, to survive a crash.
        """
        return self._attempts("status IS NULL OR move IS NOT NULL")

    def rows(self, run: Run, whole_series: bool = False, after: int = -1) -> list[Attempt]:
        """Return the baseline and each experiment's last verdict, by iteration, for the iterations above `after`.

        With `whole_series`, the other runs of the series count too. The run's branch has the keeps in the order of
        their `id`, which may differ from this order.
        """
        condition, key = _decided(run, whole_series)
        # A later attempt of an iteration overwrites an earlier one.
        last_attempts = {row.iteration: row for row in self._attempts(f"{condition} AND iteration > ?", key, after)}
        return [last_attempts[iteration] for iteration in sorted(last_attempts)]

    def last_iteration(self, run: Run, whole_series: bool = False) -> int:
        """Return the highest iteration that has a verdict, or else the baseline's."""
        condition, key = _decided(run, whole_series)
        return int(
            self._database.value(f"SELECT iteration FROM attempts WHERE {condition} ORDER BY 1 DESC LIMIT 1", key)
        )

    def last_started(self, run: Run) -> float:
        """Return when the run's latest experiment began, or 0 if it has none."""
        sql = "SELECT coalesce(max(started), 0) FROM attempts WHERE run = ? AND status IS NOT ?"
        return float(self._database.value(sql, run.id, BASELINE))

    def spent(self, run: Run) -> Spent:
        """Return the number, time, tokens and cost of the run's turns. A turn is one call of a coding agent."""
        sums = "count(*), total(seconds), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), sum(cost)"
        (row,) = self._database.query(f"SELECT {sums} FROM turns WHERE run = ?", run.id)
        return Spent(*row)

    def agents(self, run: Run) -> list[AgentCost]:
        """Return the run's cost for each coding agent and model."""
        sql = "SELECT agent, model, sum(cost) FROM turns WHERE run = ? GROUP BY agent, model"
        return self._database.query(sql, run.id, convert=AgentCost._make)

    def checks_of_keeps(self, run: Run, name: str) -> list[Any]:
        """Return the iteration, the outcome and the reason, for each keep whose verdict has a check of this name."""
        sql = """
            SELECT iteration, json_extract(item.value, '$.outcome'), json_extract(item.value, '$.why')
            FROM attempts, json_each(verdict, '$.checks') AS item
            WHERE run = ? AND status = 'KEEP' AND json_extract(item.value, '$.name') = ? ORDER BY iteration
        """
        return self._database.query(sql, run.id, name)

    def verdict_seconds(self, run: Run) -> float:
        """Return how long the run's verdicts have taken together."""
        sql = "SELECT total(json_extract(verdict, '$.seconds')) FROM attempts WHERE run = ?"
        return float(self._database.value(sql, run.id))

    def _attempts(self, condition: str, *values: Any) -> list[Attempt]:
        sql = f"SELECT {', '.join(Attempt._fields)} FROM attempts WHERE {condition} ORDER BY id"
        return self._database.query(sql, *values, convert=_to_attempt)

    # Commands

    def add_run(self, run: NewRun, facts_json: str) -> int:
        """Add a run with the facts of its baseline, and return its id."""
        columns = {
            "tag": run.tag,
            "target": run.target,
            "folder": run.folder,
            "results": run.results,
            "series": run.series,
            "baseline_commit": run.baseline_commit,
            "measure_commit": run.baseline_commit,
            "started": time.time(),
            "lessons_upto": run.first_iteration,
        }
        run_id = self._database.insert("runs", columns)
        self._database.insert("facts", {"run": run_id, "json": facts_json})
        return run_id

    def set_measure_commit(self, run: Run, commit: str) -> None:
        """Record the commit that the next candidate has to beat."""
        self._database.update("runs", run.id, {"measure_commit": commit})

    def set_baseline(self, run: Run, facts_json: str) -> None:
        """Record the new baseline of an amended run, with its facts, its folder and its results file."""
        columns = {"baseline_commit": run.baseline_commit, "folder": run.folder, "results": run.results}
        self._database.update("runs", run.id, columns)
        self._database.update("facts", run.id, {"json": facts_json})

    def move_paths(self, old_root: Path, new_root: Path) -> None:
        """Have the facts of every run name the repository's new place, as they do for its virtual environment."""
        old, new = (json.dumps(str(root), ensure_ascii=False).removesuffix('"') for root in (old_root, new_root))
        for run in self.runs():
            facts = self.facts(run).replace(f"{old}/", f"{new}/").replace(f'{old}"', f'{new}"')
            self._database.update("facts", run.id, {"json": facts})

    def set_lessons_upto(self, run: Run, iteration: int) -> None:
        """Record the last iteration that the lessons file, a summary for later agents, covers."""
        self._database.update("runs", run.id, {"lessons_upto": iteration})

    def add_attempt(self, attempt: NewAttempt, conclusion: Conclusion | None = None) -> Attempt:
        """Add an attempt, which stays open unless it comes with its conclusion."""
        columns = attempt._asdict() | {
            "description": secrets.hide(attempt.description),
            "machine": "",
            "started": time.time(),
        }
        if conclusion:
            columns |= _without_secrets(conclusion)._asdict()
        return self.attempt(self._database.insert("attempts", columns))

    def conclude(self, attempt: Attempt, conclusion: Conclusion) -> None:
        self._database.update("attempts", attempt.id, _without_secrets(conclusion)._asdict())

    def supersede(self, earlier: Attempt, attempt: NewAttempt, conclusion: Conclusion) -> Attempt:
        """Put a new attempt in the place of a keep or the baseline, and keep the earlier one as `SUPERSEDED`.

        The new one takes over the id, since the ids have the order of the branch. Only a baseline gets a new time.
        """
        record = earlier._asdict() | {"verdict": self.verdict(earlier), "status": "ABORTED", "reason": SUPERSEDED}
        del record["id"]
        started = time.time() if earlier.status == BASELINE else earlier.started
        columns = attempt._asdict() | _without_secrets(conclusion)._asdict() | {"started": started}
        self._database.update("attempts", earlier.id, columns)
        self._database.insert("attempts", record)
        return self.attempt(earlier.id)

    def abort(self, attempt: Attempt, reason: str, move: str | None = None) -> None:
        """End an open attempt with no verdict. `move` is what is still to be done to the branch."""
        self._database.update("attempts", attempt.id, {"status": "ABORTED", "reason": reason, "move": move})

    def set_move(self, attempt: Attempt, move: str | None) -> None:
        """Note what is still to be done to the branch. None says that it has been dealt with."""
        self._database.update("attempts", attempt.id, {"move": move})

    def add_turn(self, turn: TurnRecord) -> None:
        self._database.insert("turns", turn._asdict())


def _decided(run: Run, whole_series: bool) -> tuple[str, int]:
    """Return the condition that selects baselines and attempts with a verdict, and the value for its placeholder."""
    # An open attempt's status is NULL, which fails this comparison too.
    has_verdict = "status != 'ABORTED'"
    if whole_series:
        return f"run IN (SELECT id FROM runs WHERE series = ?) AND {has_verdict}", run.series
    return f"run = ? AND {has_verdict}", run.id


def _to_attempt(row: Any) -> Attempt:
    # Rows share most of their texts with each other, and with the same rows as read before, so interning saves memory.
    return Attempt._make([sys.intern(cell) if type(cell) is str else cell for cell in row])


def _without_secrets(conclusion: Conclusion) -> Conclusion:
    """Hide the user's secrets in the verdict, which quotes programs' output."""
    if not conclusion.verdict:
        return conclusion
    verdict = _hide_in_texts(json.loads(conclusion.verdict))
    return conclusion._replace(verdict=json.dumps(verdict, separators=(",", ":")))


def _hide_in_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hide_in_texts(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_hide_in_texts(item) for item in value]
    return secrets.hide(value) if isinstance(value, str) else value
