"""What a run's earlier pairs say about the noise of its measure."""

import contextlib
from collections import defaultdict

import msgspec

from upnotch.measure import budget
from upnotch.runs.session import RunSession
from upnotch.verdict.series import Pair

_LATEST = 50


def unchanged_values(session: RunSession, machine: str) -> list[list[float]]:
    """For a long measure: what each measure commit gave. A candidate's values would bring in its own noise."""
    if not budget.plan(session.config, session.facts):
        return []
    found = defaultdict[str, list[float]](list)
    for attempt in session.repo.ledger.measured_on(session.run, machine)[-_LATEST:]:
        file = session.repo.pairs_path(session.run, attempt)
        # Logs may be deleted, and a verdict is sound without them.
        with contextlib.suppress(OSError, msgspec.DecodeError):
            pairs = msgspec.json.decode(file.read_bytes(), type=list[Pair])
            found[attempt.base_commit] += [old for pair in pairs for old, _ in pair.benchmarks.values()]
    return list(found.values())
