"""Reads what a run's earlier pairs say about the noise of its measure.

A pair is one measurement of a candidate and of its parent, the commit that it has to beat. One parent is measured
against many candidates, so the spread of its values shows the noise on unchanged code.
"""

import contextlib
from collections import defaultdict

import msgspec

from upnotch.measure import budget
from upnotch.runs.session import RunSession
from upnotch.verdict.series import Pair

_LATEST_ATTEMPTS = 50


def unchanged_values(session: RunSession, machine: str) -> list[list[float]]:
    """Return, for each commit that has been a parent lately, the values that it gave on `machine`.

    Only a long measure, which can afford few pairs, needs these values. The candidates' values are left out, since they
    would bring in their own noise.
    """
    # There is a plan only for a measured command so slow that time limits the number of pairs.
    is_long_measure = bool(budget.plan(session.config, session.facts))
    if not is_long_measure:
        return []
    values_by_parent = defaultdict[str, list[float]](list)
    for attempt in session.repo.ledger.measured_on(session.run, machine)[-_LATEST_ATTEMPTS:]:
        # Logs may be deleted, and a verdict is sound without them.
        with contextlib.suppress(OSError, msgspec.DecodeError):
            pairs = msgspec.json.decode(session.repo.pairs_path(session.run, attempt).read_bytes(), type=list[Pair])
            # An attempt is one judging of a candidate, and its `base_commit` is the parent. A pair has two values for
            # each benchmark: the parent's, then the candidate's.
            values_by_parent[attempt.base_commit] += [
                parent_value for pair in pairs for parent_value, _ in pair.benchmarks.values()
            ]
    return list(values_by_parent.values())
