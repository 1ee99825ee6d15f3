"""The calls that the baseline commit's benchmarks and tests make into the code that may be edited.

The baseline commit is the original code. upnotch's *oracle* replays its calls on each candidate change, to compare
answers and to time other inputs. A *step* is one call, and a *case* is a list of steps. To *view* a result is to turn
it into data that can be compared.

The names of these classes' fields are the keys in the stored `calls.json`.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from upnotch.oracle.portable.schema import Step

# Viewing a case's results is dear if it takes longer than this, and is most of the case's cost.
_DEAR_VIEW_SECONDS = 0.001
# Where viewing is dear, only one timed case in this many is viewed.
_DEAR_VIEW_STRIDE = 5
# A made case is like a benchmark's own if their times differ by less than this factor.
_ALIKE_FACTOR = 3
_FEWEST_ALIKE = 2


@dataclass(frozen=True)
class RecordedBenchmark:
    """The calls of one benchmark, and what replaying them on the baseline commit has shown."""

    steps: list[Step]
    # This names what may change in its input, such as "words" and "numbers", or is None if nothing may. It is one of
    # `variation.WAYS`.
    way: list[str] | None
    # This is the position of the only argument that may vary, or None if all may.
    only: int | None
    # Whether the baseline commit itself remembers its results.
    caches: bool
    # Whether most of the texts in the input come round again, however it varies.
    recurs: bool
    # It takes this long to build the arguments, play the steps and view the results. `view_seconds` is the last part.
    seconds: float
    view_seconds: float

    @property
    def stride(self) -> int:
        """The results of one timed case in this many are viewed and compared."""
        is_view_dear = self.view_seconds > max(self.seconds / 2, _DEAR_VIEW_SECONDS)
        return _DEAR_VIEW_STRIDE if is_view_dear else 1


class TypeCheck(NamedTuple):
    """A place in a function's arguments at which its source deals with more than one type, or with a missing key."""

    # The argument is given at this position, if at any, or else by this name.
    position: int | None
    name: str
    # These keys and positions lead from the argument to the value. None stands for any item.
    path: list[str | int | None]
    # The source names these types, such as "list" and "str".
    types: list[str]
    # If this is set, the value is a mapping that may lack this key.
    optional_key: str | None = None


@dataclass(frozen=True)
class Recording:
    """All that the oracle knows of the project's calls. It is empty where nothing can be recorded."""

    # These are the benchmarks that can be replayed, by name.
    benchmarks: dict[str, RecordedBenchmark] = field(default_factory=dict)
    # This says why, for each benchmark whose answers cannot be compared. Such a benchmark may still be timed.
    unchecked: dict[str, str] = field(default_factory=dict)
    # These are the cases from the tests, by the name of the last function that each calls.
    tests: dict[str, list[list[Step]]] = field(default_factory=dict)
    # A replay loads code from these folders of the checkout, as the tests did.
    path: list[str] = field(default_factory=list)
    # These are the words in the source's string literals. In an input they are keywords, and not data.
    vocabulary: list[str] = field(default_factory=list)
    # These are the cases from the user's `oracle.inputs`, by their function. They stand in for derived ones.
    made: dict[str, list[list[Step]]] = field(default_factory=dict)
    # These are whole tests' calls, of which some change what the project's modules hold.
    sequences: list[list[Step]] = field(default_factory=list)
    # What these benchmarks return is compared, as their calls cannot all be replayed. They may be in `unchecked` too.
    by_result: list[str] = field(default_factory=list)
    # The responses to these variants of a benchmark's web request are compared, by the benchmark's name. Each step has
    # its "change", and under "sent" the request in words.
    requests: dict[str, list[Step]] = field(default_factory=dict)
    # These say where other types are worth trying, by the function's name.
    type_checks: dict[str, list[TypeCheck]] = field(default_factory=dict)
    # Whether the source looks for missing values anywhere, which makes them a valid part of a frame or a series.
    expects_gaps: bool = False
    # A compiled language may store here what it needs to generate the program that plays the cases.
    plan: dict[str, Any] = field(default_factory=dict)

    @property
    def has_cases(self) -> bool:
        return bool(self.tests or self.benchmarks)

    @property
    def has_results(self) -> bool:
        """Whether any benchmark has to be run for what it returns."""
        return bool(self.by_result or self.requests)

    def on_own_input_alone(self) -> list[str]:
        """Return the benchmarks of which only one result is compared."""
        return [name for name in self.by_result if name in self.unchecked and name not in self.requests]

    def partly_recorded(self) -> dict[str, str]:
        """Say why, for each benchmark that times a function of which no call could be stored, besides others."""
        steps = ((name, step) for name, benchmark in self.benchmarks.items() for step in benchmark.steps)
        return {
            name: f"some of its calls are left out: {step['left out']}" for name, step in steps if "left out" in step
        }

    def varies(self, benchmark: str) -> bool:
        """Whether unseen inputs can be derived for this benchmark."""
        return benchmark in self.benchmarks and bool(self.benchmarks[benchmark].way or self.made_like(benchmark))

    def made_like(self, benchmark: str) -> list[list[Step]]:
        """Return the cases from `oracle.inputs` that are as much work as this benchmark, if there are enough."""
        recorded = self.benchmarks[benchmark]
        timed = [step["name"] for step in recorded.steps if step["timed"]]
        seconds = recorded.seconds - recorded.view_seconds
        cases = self.made.get(timed[0], []) if len(timed) == 1 else []
        alike = [steps for steps in cases if seconds / _ALIKE_FACTOR < steps[-1]["seconds"] < seconds * _ALIKE_FACTOR]
        return alike if len(alike) >= _FEWEST_ALIKE else []
