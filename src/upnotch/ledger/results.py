"""The results file: a view of the ledger for people, agents and spreadsheets."""

import functools
import json
from collections.abc import Sequence

from upnotch.ledger.store import BASELINE, Attempt
from upnotch.text import figure, one_line

_HEADER = ("iteration", "commit", "metric", "delta", "status", "description")
WORDS = {BASELINE: "baseline", "KEEP": "keep", "DISCARD": "discard", "FAIL": "discard", "CRASH": "crash"}


@functools.cache
def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a formula, and a reader from opening a quote."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def signed(delta: float) -> str:
    return f"{'+' if delta > 0 else ''}{figure(delta)}"


def render(rows: Sequence[Attempt]) -> str:
    metrics = [json.loads(row.metrics) for row in rows]
    names = list(dict.fromkeys(name for found in metrics for name in found))
    lines = [[*_HEADER, *map(_cell, names)]]
    for row, found in zip(rows, metrics, strict=True):
        commit = row.kept_commit[:7] if row.kept_commit else "-"
        cells = [str(row.iteration), commit, figure(row.metric), signed(row.delta), WORDS[row.status or ""]]
        lines.append([*cells, _cell(row.description), *(figure(found[n]) if n in found else "" for n in names)])
    return "".join("\t".join(line) + "\n" for line in lines)
