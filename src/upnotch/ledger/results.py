"""Renders the results file: the ledger's rows as tab-separated text, for people, agents and spreadsheets.

The ledger is the database of all runs. The file, results.tsv by default, has a row for the baseline and one for each
experiment. `metric` is the measured value, and `delta` is the gain over the commit that it had to beat.
"""

import functools
import json
from collections.abc import Sequence

from upnotch.core.text import figure, one_line
from upnotch.ledger.records import BASELINE, Attempt

# The file has these words for the ledger's statuses.
WORDS = {BASELINE: "baseline", "KEEP": "keep", "DISCARD": "discard", "FAIL": "discard", "CRASH": "crash"}
_FIXED_COLUMNS = ("iteration", "commit", "metric", "delta", "status", "description")
# A spreadsheet takes a cell that starts with one of these for a formula, or for the start of a quoted text.
_UNSAFE_STARTS = ("=", "+", "-", "@", '"')


def render(rows: Sequence[Attempt]) -> str:
    """Return the whole file. After the fixed columns comes one for each other metric that any row has."""
    # Many rows have the same JSON, so each distinct text is parsed once.
    parsed = {text: json.loads(text) for text in dict.fromkeys(row.metrics for row in rows)}
    # `dict.fromkeys` drops duplicates, and keeps the names in the order in which they first appear.
    names = list(dict.fromkeys(name for metrics in parsed.values() for name in metrics))
    lines = ["\t".join([*_FIXED_COLUMNS, *map(_text_cell, names)])]
    for row in rows:
        metrics = parsed[row.metrics]
        fixed = _fixed_cells(row.iteration, row.kept_commit, row.metric, row.delta, row.status or "", row.description)
        lines.append("\t".join([fixed, *(figure(metrics[name]) if name in metrics else "" for name in names)]))
    return "\n".join(lines) + "\n"


def signed(delta: float) -> str:
    """Return the number as text, with a plus sign if it is positive."""
    return f"+{figure(delta)}" if delta > 0 else figure(delta)


@functools.cache
def _fixed_cells(
    iteration: int, kept_commit: str | None, metric: float, delta: float, status: str, description: str
) -> str:
    """Return the start of a row. It is cached, since the whole file is written again after every verdict."""
    commit = kept_commit[:7] if kept_commit else "-"
    return "\t".join([str(iteration), commit, figure(metric), signed(delta), WORDS[status], _text_cell(description)])


def _text_cell(text: str) -> str:
    """Return the text on one line, behind an apostrophe if it could be read as anything but text."""
    text = one_line(text)
    return f"'{text}" if text.startswith(_UNSAFE_STARTS) else text
