"""What a verdict is decided by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from upnotch.core.config import Decide, Guard
from upnotch.verdict import plan as plans


@dataclass(frozen=True)
class Terms:
    decide: Decide
    focus: Sequence[str]
    # Benchmarks outside the score, measured only before a KEEP.
    others: Sequence[str] = ()
    guards: dict[str, Guard] = field(default_factory=dict)
    higher: bool = False
    # The numbers that had one value at the baseline, whatever the seed.
    exact: Sequence[str] = ()
    # For a candidate with less code: how much worse it may be, in percent.
    tie_pct: float | None = None
    # If so, all that is left to decide is whether a guard trips.
    has_won: bool = False
    # For a long measure, which has one benchmark. `limit` names the settings that hold its pairs down.
    plan: plans.Plan | None = None
    limit: str = "`max_pairs`"
