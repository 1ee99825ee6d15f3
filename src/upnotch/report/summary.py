"""Sums up a run so far, as JSON and as text. Throughout, `rows` are the run's experiments, the oldest first.

Each row is an entry of the ledger, the database of runs. A keep is an experiment that was accepted. Its score is a
ratio against the keep before it, in which below 1 is better.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from upnotch.core.config import Measure
from upnotch.core.text import clip, count, duration
from upnotch.ledger.records import BASELINE, Attempt, Run
from upnotch.ledger.results import WORDS
from upnotch.report import course, warning_signs
from upnotch.report.terminal import table
from upnotch.runs import detour_steps, reviews, trajectory
from upnotch.runs.branch import ref_name
from upnotch.runs.notes import Notes
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.result import Verdict

# The listing has every keep, and this many of the latest experiments.
_LATEST_LISTED = 30
_LONGEST_DESCRIPTION = 70


def experiments(repo: Repository, run: Run) -> list[Attempt]:
    """Return the run's rows in the ledger, without that of its baseline."""
    return [row for row in repo.ledger.rows(run) if row.status != BASELINE]


def counts(rows: Sequence[Attempt]) -> Counter[str]:
    """Count the experiments as "keep", "discard" and "crash", the words of the results file. A FAIL is a discard."""
    tally = Counter(keep=0, discard=0, crash=0)
    tally.update(WORDS[row.status or ""] for row in rows)
    return tally


def counts_in_words(rows: Sequence[Attempt]) -> list[str]:
    """Word the counts, the keeps first. The text and the page both use these words, so that they agree."""
    tally = counts(rows)
    return [f"{tally['keep']} kept", f"{tally['discard']} discarded or failed", f"{tally['crash']} crashed"]


def total_score(rows: Sequence[Attempt]) -> float:
    """Return the product of the keeps' scores, which estimates the last keep's score against the baseline."""
    return math.prod((row.score for row in rows if row.status == "KEEP"), start=1.0)


def describe(run: Run, row: Attempt) -> dict[str, Any]:
    """Return one experiment as JSON."""
    return {
        "iteration": row.iteration,
        # Agents that work side by side each have a lane, and this is its number.
        "lane": row.lane,
        "status": row.status,
        "reason": row.reason,
        "score": row.score,
        "commit": (row.kept_commit or row.candidate_commit)[:7],
        "description": row.description,
        # These are the measured value, its gain over the code that it had to beat, and the git ref that has the change.
        "metric": row.metric,
        "delta": row.delta,
        "ref": ref_name(run, row.name),
        "detour": step.describe() if (step := detour_steps.step_of(row)) else None,
    }


def message_of(repo: Repository, row: Attempt) -> str:
    return Verdict.of_json(repo.ledger.verdict(row) or "").message


def data(repo: Repository, run: Run, rows: Sequence[Attempt]) -> dict[str, Any]:
    """Return the whole run as JSON."""
    return {
        "run": repo.describe(run),
        "counts": dict(counts(rows)),
        "total_score": total_score(rows),
        "usage": repo.ledger.spent(run)._asdict(),
        "warning_signs": [sign._asdict() for sign in warning_signs.find(rows)],
        "experiments": [describe(run, row) for row in rows],
    }


def headline(run: Run, rows: Sequence[Attempt]) -> str:
    return f"{count(len(rows), 'experiment')} on {run.branch}: {', '.join(counts_in_words(rows))}."


def remarks(repo: Repository, run: Run, rows: Sequence[Attempt], offer_verify: bool = True) -> list[str]:
    """Return lines on what the keeps have gained, on what the agents have used, and on any warning signs."""
    if counts(rows)["keep"]:
        gain = trajectory.total(config_of(repo, run).measure, [repo.ledger.baseline(run), *rows])
        offer = " `upnotch report --verify` measures it afresh." if offer_verify else ""
        lines = [f"Total score {total_score(rows):z.4f} ({gain}), an estimate that may flatter.{offer}"]
    else:
        lines = ["Nothing was kept: the code is no better than at the baseline."]
    lines += course.of_run(repo.ledger, run, rows).sentences
    if detours := course.detours(rows):
        lines.append(course.detours_in_words(detours))
    if review := reviews.summed_up(reviews.of_keeps(repo, run)):
        lines.append(f"Review: {review.outcome}. {review.why}")
    lines += _usage_lines(repo, run)
    if notes := Notes(repo.folder(run)).read():
        lines.append(f"The agents' notes have {count(len(notes), 'line')}. `upnotch notes` prints them.")
    return lines + [f"warning sign: {sign.finding} {sign.remedy}" for sign in warning_signs.find(rows)]


def _usage_lines(repo: Repository, run: Run) -> list[str]:
    """Return a line on the turns, time, tokens and money of the agents, or none if upnotch has run no agent.

    A turn is one call of an agent.
    """
    spent = repo.ledger.spent(run)
    if not spent.turns:
        return []
    line = f"Agents have had {count(spent.turns, 'turn')}, in {duration(spent.seconds)}"
    if spent.input_tokens or spent.output_tokens:
        line += f", with {spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    if spent.cost is not None:
        line += f", for ${spent.cost:.2f}"
    return [f"{line}."]


def listing(rows: Sequence[Attempt], measure: Measure) -> str:
    """Return a table of every keep, and of the latest of the other experiments."""
    earlier_keeps = [row for row in rows[:-_LATEST_LISTED] if row.status == "KEEP"]
    listed = [*earlier_keeps, *rows[-_LATEST_LISTED:]]
    cells = [_cells(row, measure) for row in listed]
    text = table(("#", "status", "reason", "change", "description"), cells, right=(0, 3))
    if hidden := len(rows) - len(listed):
        text += f"\n{count(hidden, 'earlier loser')} not shown; --json has them."
    return text


def _cells(row: Attempt, measure: Measure) -> tuple[str, ...]:
    change = str(trajectory.change_of(measure, row)) if trajectory.is_measured(row) else ""
    return str(row.iteration), row.status or "", row.reason, change, clip(row.description, _LONGEST_DESCRIPTION)
