"""What `init` learns from running each benchmark once. It estimates a verdict's cost from that.

A verdict compares two checkouts, called sides, and a pair is one measurement of both. The scope is the code that
experiments may edit.
"""

from collections.abc import Callable, Collection, Mapping, Sequence, Set

from msgspec import Struct

from upnotch.measure import lockstep
from upnotch.measure.selection import family

# A `quick_test` gate should take about this long.
QUICK_TEST_SECONDS = 6
# Both sides load and set up at the same time and hinder each other, so that takes this many times as long as for one.
BOTH_SIDES_FACTOR = 1.5


class BenchmarkTiming(Struct, frozen=True):
    """The rough times of one benchmark."""

    id: str
    call_ns: float
    set_up_seconds: float = 0.0
    # These are the functions in scope that it runs: `file:line:name`, or `module::name` for a compiled one. Go and
    # Rust have names of their own for them.
    reach: Set[str] = frozenset()
    # Where a language's own tool runs the benchmark, each side runs a command that takes this long.
    command_seconds: float = 0.0

    @property
    def pair_seconds(self) -> float:
        """How long one pair of this benchmark takes."""
        if self.command_seconds:
            return 2 * self.command_seconds
        # Otherwise both sides set up, and then race: they take turns at calling the benchmark.
        return BOTH_SIDES_FACTOR * self.set_up_seconds + lockstep.race_seconds(self.call_ns)

    @property
    def family(self) -> str:
        """The id without its parameters."""
        return family(self.id)

    @property
    def file(self) -> str:
        return file_of(self.id)


class BenchmarkTimings(Struct, frozen=True):
    """What one run of all the benchmarks has shown. The mappings are keyed by the benchmarks' names."""

    # These are the benchmarks that ran without an error.
    working: Mapping[str, BenchmarkTiming]
    # This has the id of every benchmark that was found, working or not.
    ids: Mapping[str, str]
    # Returns the seconds that one side needs to load these benchmarks, in each pair.
    load_seconds: Callable[[Collection[BenchmarkTiming]], float]
    # Where one process serves several pairs, it takes this long to start.
    start_seconds: float = 0.0
    # A compiled language builds its benchmarks again for each change, which takes about this long.
    compile_seconds: float = 0.0
    # Whether the language has timed and traced the benchmarks in its own way, so that each has its `reach`.
    is_traced: bool = False
    # These benchmarks cannot be measured at all.
    unusable: Sequence[str] = ()
    # These benchmarks were given up for taking too long.
    too_slow: Sequence[str] = ()
    # These benchmarks work, but run none of the code in scope.
    unrelated: Sequence[str] = ()
    # This says what the `unrelated` benchmarks do instead, as in "time another library".
    unrelated_phrase: str = ""
    warnings: Sequence[str] = ()
    # This is what the failing benchmarks have printed.
    outputs: Sequence[str] = ()


def file_of(test_id: str) -> str:
    """Return the file in the id of a test or a benchmark, such as `a.py::test_b[1]`."""
    return test_id.partition("::")[0]


def is_compiled_function(function: str) -> bool:
    """Whether an entry of a benchmark's `reach` has no source file."""
    return "::" in function
