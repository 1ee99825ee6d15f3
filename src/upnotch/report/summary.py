"""A run so far, as data and as text."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from upnotch.core.config import Measure
from upnotch.core.text import clip, count, duration
from upnotch.ledger.records import BASELINE, Attempt, Run
from upnotch.ledger.results import WORDS
from upnotch.report import warning_signs
from upnotch.report.terminal import table
from upnotch.runs import trajectory
from upnotch.runs.branch import ref_name
from upnotch.runs.repository import Repository
from upnotch.runs.session import config_of

_SHOWN = 30


def experiments(repo: Repository, run: Run) -> list[Attempt]:
    return [row for row in repo.ledger.rows(run) if row.status != BASELINE]


def counts(rows: Sequence[Attempt]) -> Counter[str]:
    return Counter({"keep": 0, "discard": 0, "crash": 0, **Counter(WORDS[row.status or ""] for row in rows)})


def total_score(rows: Sequence[Attempt]) -> float:
    return math.prod((row.score for row in rows if row.status == "KEEP"), start=1.0)


def describe(run: Run, row: Attempt) -> dict[str, Any]:
    return {
        "iteration": row.iteration,
        "lane": row.lane,
        "status": row.status,
        "reason": row.reason,
        "score": row.score,
        "commit": (row.kept_commit or row.candidate_commit)[:7],
        "description": row.description,
        "metric": row.metric,
        "delta": row.delta,
        "ref": ref_name(run, row.name),
    }


def data(repo: Repository, run: Run) -> dict[str, Any]:
    rows = experiments(repo, run)
    return {
        "run": repo.describe(run),
        "counts": dict(counts(rows)),
        "total_score": total_score(rows),
        "usage": repo.ledger.spent(run)._asdict(),
        "warning_signs": [sign._asdict() for sign in warning_signs.find(rows)],
        "experiments": [describe(run, row) for row in rows],
    }


def headline(run: Run, rows: Sequence[Attempt]) -> str:
    tally = counts(rows)
    return (
        f"{count(len(rows), 'experiment')} on {run.branch}: "
        f"{tally['keep']} kept, {tally['discard']} discarded or failed, {tally['crash']} crashed."
    )


def remarks(repo: Repository, run: Run, rows: Sequence[Attempt], offer_verify: bool = True) -> list[str]:
    """What the keeps have gained, what the agents have used, and the warning signs."""
    if counts(rows)["keep"]:
        gain = trajectory.total(config_of(repo, run).measure, repo.ledger.rows(run))
        offer = " `upnotch report --verify` measures it afresh." if offer_verify else ""
        lines = [f"Total score {total_score(rows):.4f} ({gain}), an estimate that may flatter.{offer}"]
    else:
        lines = ["Nothing was kept: the code is no better than at the baseline."]
    if (spent := repo.ledger.spent(run)).turns:
        used = f"Agents have had {count(spent.turns, 'turn')}, in {duration(spent.seconds)}"
        if spent.input_tokens or spent.output_tokens:
            used += f", with {spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
        lines.append(used + ("." if spent.cost is None else f", for ${spent.cost:.2f}."))
    return lines + [f"warning sign: {sign.finding} {sign.remedy}" for sign in warning_signs.find(rows)]


def listing(rows: Sequence[Attempt], measure: Measure) -> str:
    """Every keep, and the latest of the rest."""
    shown = [row for number, row in enumerate(rows) if row.status == "KEEP" or number >= len(rows) - _SHOWN]
    lines = [
        (
            str(row.iteration),
            row.status or "",
            row.reason,
            str(trajectory.change_of(measure, row)) if trajectory.is_measured(row) else "",
            clip(row.description, 70),
        )
        for row in shown
    ]
    text = table(("#", "status", "reason", "change", "description"), lines, right=(0, 3))
    if hidden := len(rows) - len(shown):
        text += f"\n{count(hidden, 'earlier loser')} not shown; --json has them."
    return text
