"""Tries changes together that were each real but too small. No model is asked."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence

from upnotch.ledger.records import Attempt
from upnotch.repo import merge
from upnotch.runs.candidate import Candidate
from upnotch.runs.session import RunSession

_NEAR = "improvement_below_min_effect"
_LATEST = 20
# A change that was in so many combinations that lost is taken for the cause.
_STRIKES = 2
# The ledger has no other record of what was combined.
_TITLE = re.compile(r"Near misses ((?:\d+, )+\d+) combined: ")


def _parts(row: Attempt) -> frozenset[int]:
    found = None if row.lane else _TITLE.match(row.description)
    return frozenset(map(int, found[1].split(", ")) if found else ())


class NearMisses:
    def __init__(self, session: RunSession) -> None:
        self._session = session
        # Those that nothing can be added to at present, and tonight's combinations, with a verdict or still without.
        self._settled: set[int] = set()
        self._offered: set[frozenset[int]] = set()

    def combination(self, rows: Sequence[Attempt]) -> Candidate | None:
        near = [row for row in rows if row.reason == _NEAR and not _parts(row)][-_LATEST:]
        for row in reversed(near):
            if row.iteration not in self._settled:
                if len(near) > 1 and (found := self._around(row, near, rows)):
                    return found
                self._settled.add(row.iteration)
        return None

    def _around(self, first: Attempt, near: Sequence[Attempt], rows: Sequence[Attempt]) -> Candidate | None:
        """Add the largest gains that fit, until the whole should be twice what a keep needs."""
        session = self._session
        tried = {parts: row for row in rows if (parts := _parts(row))}
        lost = [parts for parts, row in tried.items() if row.status != "KEEP" and row.reason != _NEAR]
        strikes = Counter(part for parts in lost for part in parts)
        kept = {part for parts, row in tried.items() if row.status == "KEEP" for part in parts}
        others = sorted((row for row in near if row is not first), key=lambda row: row.score)
        needed = (session.config.decide.min_effect_pct or 1) / 100
        tree, score, chosen = session.git.tree(session.run.measure_commit), 1.0, dict[int, Attempt]()
        for row in (first, *others):
            with_it = {*chosen, row.iteration}
            if (
                row.iteration not in kept
                and strikes[row.iteration] < _STRIKES
                and not any(map(with_it.issuperset, lost))
            ):
                with contextlib.suppress(merge.ConflictError):
                    change = session.policy.judged(row.candidate_commit)
                    # The same change found twice adds nothing, and counts once.
                    if (merged := merge.merge(session.git, row.base_commit, tree, change)) != tree:
                        tree, score, chosen[row.iteration] = merged, score * row.score, row
            if not chosen or (len(chosen) > 1 and score < 1 - 2 * needed and frozenset(chosen) not in tried):
                break
        parts = frozenset(chosen)
        if len(parts) < 2 or score >= 1 - needed or parts in tried or parts in self._offered:
            return None
        self._offered.add(parts)
        numbers = sorted(parts)
        title = f"Near misses {', '.join(map(str, numbers))} combined: "
        description = title + "; ".join(chosen[number].description for number in numbers)
        return Candidate(description, session.run.measure_commit, tree, session.checkouts / "a")
