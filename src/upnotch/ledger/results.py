"""The results file: a view of the ledger for people, agents and spreadsheets."""

import functools
import json
from collections.abc import Sequence

from upnotch.core.text import figure, one_line
from upnotch.ledger.records import BASELINE, Attempt

_HEADER = ("iteration", "commit", "metric", "delta", "status", "description")
WORDS = {BASELINE: "baseline", "KEEP": "keep", "DISCARD": "discard", "FAIL": "discard", "CRASH": "crash"}


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a formula, and a reader from opening a quote."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def signed(delta: float) -> str:
    return f"{'+' if delta > 0 else ''}{figure(delta)}"


@functools.cache
def _start(iteration: int, kept: str | None, metric: float, delta: float, status: str, description: str) -> str:
    """Remembered, since the whole file is written again after every verdict."""
    cells = [
        str(iteration),
        kept[:7] if kept else "-",
        figure(metric),
        signed(delta),
        WORDS[status],
        _cell(description),
    ]
    return "\t".join(cells)


def render(rows: Sequence[Attempt]) -> str:
    metrics = {text: json.loads(text) for text in dict.fromkeys(row.metrics for row in rows)}
    names = list(dict.fromkeys(name for found in metrics.values() for name in found))
    lines = ["\t".join([*_HEADER, *map(_cell, names)])]
    for row in rows:
        found = metrics[row.metrics]
        start = _start(row.iteration, row.kept_commit, row.metric, row.delta, row.status or "", row.description)
        lines.append("\t".join([start, *(figure(found[name]) if name in found else "" for name in names)]))
    return "\n".join(lines) + "\n"
