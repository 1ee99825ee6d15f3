"""Saves what benchmarks return, for upnotch to compare between two checkouts. The probes of pytest and asv share this.

The file has a line of JSON for each benchmark, with its outcomes under its id. `outcomes` describes their format.
"""

from __future__ import annotations

import json
from typing import Any

from ....oracle.portable.outcomes import Outcome
from .views import Viewer

# The calls that are timed come after the first, and a cache may answer them differently.
CALLS = 2


def outcome_of(result: Any) -> Outcome:
    return {"step": 0, "value": Viewer()(result)}


def key_of(benchmark: str, change: Any) -> str:
    """Return the key of a benchmark's own outcomes, or that of the outcome of its request with a change."""
    return f"{benchmark} {json.dumps(change)}" if change else benchmark


def save(path: str, benchmark: str, outcomes: list[Outcome]) -> None:
    with open(path, "a") as out:
        out.write(json.dumps({benchmark: outcomes}) + "\n")
