"""What `init` learns from running each benchmark once. It estimates a verdict's cost from that."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass

from upnotch.measure import lockstep
from upnotch.measure.selection import family

# A `quick_test` gate should take about this long.
QUICK_TEST_SECONDS = 6
# Both sides load and set up at the same time, and hinder each other.
BOTH_SIDES_FACTOR = 1.5


@dataclass(frozen=True)
class BenchmarkTiming:
    """The rough times of one benchmark."""

    id: str
    call_ns: float
    set_up_seconds: float = 0.0
    # These are the functions in scope that it runs: `file:line:name`, or `module::name` for a compiled one.
    reach: Set[str] = frozenset()
    # Where a language's own tool runs the benchmark, each side runs a command that takes this long.
    command_seconds: float = 0.0

    @property
    def pair_seconds(self) -> float:
        """How long one pair of this benchmark takes."""
        if self.command_seconds:
            return 2 * self.command_seconds
        return BOTH_SIDES_FACTOR * self.set_up_seconds + lockstep.race_seconds(self.call_ns)

    @property
    def family(self) -> str:
        """The id without its parameters."""
        return family(self.id)

    @property
    def file(self) -> str:
        return file_of(self.id)


@dataclass(frozen=True)
class BenchmarkTimings:
    """What one run of all the benchmarks has shown. The mappings are keyed by the benchmarks' names."""

    # The first has those that work, and the second the id of each one that was found.
    working: Mapping[str, BenchmarkTiming]
    ids: Mapping[str, str]
    # Returns the seconds that one side needs to load these benchmarks, in each pair.
    load_seconds: Callable[[Collection[BenchmarkTiming]], float]
    # Where one process serves several pairs, it takes this long to start.
    start_seconds: float = 0.0
    # Whether the timings have their `reach`.
    is_traced: bool = False
    # These cannot be measured at all, and these were given up for taking too long.
    unusable: Sequence[str] = ()
    too_slow: Sequence[str] = ()
    # These work, and run none of the scope. The phrase says what they do instead, as in "time another library".
    unrelated: Sequence[str] = ()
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
