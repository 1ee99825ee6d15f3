"""What a rule answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from upnotch.verdict.series import Series


@dataclass(frozen=True)
class Decision:
    reason: str
    regressions: list[Series] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The guarded numbers that could still be on either side of their limit when the pairs ran out.
    in_doubt: list[str] = field(default_factory=list)
    # For the message, where the reason's usual words would not be true.
    why: str = ""


@dataclass(frozen=True)
class MorePairs:
    benchmarks: Sequence[str]
