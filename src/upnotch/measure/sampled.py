"""What a profiler saw, in any language, and which benchmarks it should look at for how long.

A side is the checkout that is profiled. `ids` has each benchmark's `file::name` by its short name.
"""

from collections.abc import Mapping

from msgspec import Struct, field

from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.measure.selection import matching
from upnotch.measure.worker import Stacks

# The benchmarks of a profile share this time.
_TOTAL_SECONDS = 4.0
# Each benchmark's share is held between these two limits.
_LEAST_SECONDS = 0.05
_MOST_SECONDS = 2.0
_NAMES_SHOWN = 10


class Sampled(Struct, frozen=True):
    """The profile of one benchmark, or of the whole command."""

    name: str
    # Each sample has its nanoseconds, and the path and number of the project's lines that ran, innermost first.
    stacks: Stacks
    # The time of one call, or of the command.
    ns: float
    # The bytes that one call allocates, where the profiler can tell.
    allocated: int | None = None
    peak_mem_mb: float | None = None
    # The file that defines the benchmark.
    file: str = ""
    # For a path and line in `stacks`, this has the name and first line of its function. It may be empty where those
    # can be read from the source.
    functions: dict[tuple[str, int], tuple[str, int]] = field(default_factory=dict)


# What was sampled, and the warnings.
Profiled = tuple[list[Sampled], list[str]]


def pick(side: Side, ids: Mapping[str, str], pattern: str | None) -> list[str]:
    """Name the benchmarks to profile: those in the score, or those that match the pattern or else contain it."""
    if pattern:
        names = matching(ids, [pattern]) or [name for name in ids if pattern in name]
    else:
        # `measure.focus` has the user's patterns for the benchmarks that count in the score.
        names = matching(ids, side.config.measure.focus)
    if not names:
        choice = f"`{pattern}`" if pattern else "`measure.benchmarks` with `measure.focus`"
        raise UsageError(f"{choice} matches none of the benchmarks: {some(ids, _NAMES_SHOWN)}. Name one of those.")
    return names


def seconds_each(benchmarks: int) -> float:
    """Return how long to sample each benchmark. `benchmarks` is their number."""
    return min(_MOST_SECONDS, max(_LEAST_SECONDS, _TOTAL_SECONDS / benchmarks))
