"""What a profiler saw, in any language."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.measure.selection import matching
from upnotch.measure.worker import Stacks

_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 4.0, 0.05, 2.0


@dataclass(frozen=True)
class Sampled:
    """One benchmark, or the whole command."""

    name: str
    stacks: Stacks
    ns: float
    allocated: int | None = None
    peak_mem_mb: float | None = None
    file: str = ""
    # For each line in `stacks`: the name and first line of its function. Those of Python are read from its source.
    functions: dict[tuple[str, int], tuple[str, int]] = field(default_factory=dict)


# What was sampled, and warnings.
Profiled = tuple[list[Sampled], list[str]]


def pick(side: Side, ids: Mapping[str, str], pattern: str | None) -> list[str]:
    """The benchmarks in the score, or those that match."""
    names = matching(ids, [pattern] if pattern else side.config.measure.focus)
    if not (names := names or [name for name in ids if pattern and pattern in name]):
        what = f"`{pattern}`" if pattern else "`measure.benchmarks` with `measure.focus`"
        raise UsageError(f"{what} matches none of the benchmarks: {some(ids, 10)}. Name one of those.")
    return names


def seconds_each(benchmarks: int) -> float:
    return min(_MOST_SECONDS, max(_LEAST_SECONDS, _SECONDS / benchmarks))
