"""A run so far, as data and as text."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from upnotch.ledger.results import WORDS
from upnotch.ledger.store import BASELINE, Attempt, Run
from upnotch.report import signs
from upnotch.report.terminal import table
from upnotch.runs.branch import ref_name
from upnotch.runs.repository import Repository
from upnotch.text import clip, count, duration, percent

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
        "warning_signs": [sign._asdict() for sign in signs.of(rows)],
        "experiments": [describe(run, row) for row in rows],
    }


def headline(run: Run, rows: Sequence[Attempt], offer_verify: bool = True) -> str:
    tally, total = counts(rows), total_score(rows)
    text = (
        f"{count(len(rows), 'experiment')} on {run.branch}: "
        f"{tally['keep']} kept, {tally['discard']} discarded or failed, {tally['crash']} crashed.\n"
    )
    if not tally["keep"]:
        return text + "Nothing was kept: the code is no better than at the baseline."
    text += f"Total score {total:.4f} ({percent(total)}), an estimate that may flatter."
    return text + " `upnotch report --verify` measures it afresh." * offer_verify


def remarks(repo: Repository, run: Run, rows: Sequence[Attempt]) -> list[str]:
    """What the agents have used, and the warning signs."""
    spent = repo.ledger.spent(run)
    used = f"Agents have had {count(spent.turns, 'turn')}, in {duration(spent.seconds)}"
    if spent.input_tokens or spent.output_tokens:
        used += f", with {spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    used += "." if spent.cost is None else f", for ${spent.cost:.2f}."
    return [used] * bool(spent.turns) + [f"warning sign: {sign.finding} {sign.remedy}" for sign in signs.of(rows)]


def listing(rows: Sequence[Attempt]) -> str:
    """Every keep, and the latest of the rest."""
    shown = [row for number, row in enumerate(rows) if row.status == "KEEP" or number >= len(rows) - _SHOWN]
    lines = [
        (
            str(row.iteration),
            row.status or "",
            row.reason,
            percent(row.score) if row.metric or row.delta else "",
            clip(row.description, 70),
        )
        for row in shown
    ]
    text = table(("#", "status", "reason", "change", "description"), lines, right=(0, 3))
    if hidden := len(rows) - len(shown):
        text += f"\n{count(hidden, 'earlier loser')} not shown; --json has them."
    return text
