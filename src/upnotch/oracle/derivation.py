"""Chooses the cases on which a candidate's answers are compared with the baseline commit's.

A case is a list of steps, each of which is one call into the project. The benchmarks' recorded cases come first. Then
come as many derived cases as a budget allows: copies of recorded calls, with arguments changed at random or set to edge
values, such as zero or an empty list.
"""

import itertools
import random
from collections.abc import Iterable, Iterator

from upnotch.oracle import sequences
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.edges import at_edges
from upnotch.oracle.editing import only_steps
from upnotch.oracle.mutation import mutated
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording
from upnotch.oracle.trimming import trimmed

# Costs are counted in nodes, of which `schema.size` counts about one for each value in the arguments. A node takes
# about 4 microseconds, from deriving it to comparing the answers.
_BUDGET_NODES = 70_000
_OVERHEAD_NODES_PER_CASE = 25
_MOST_NODES_CHARGED = _BUDGET_NODES / 100
_MOST_CASES_PER_FUNCTION = 700
# A function that a benchmark calls is likely to be changed, so its share of the budget is multiplied by this.
_MEASURED_WEIGHT = 3
# The share of a function that the diff names is multiplied by this.
_NAMED_IN_DIFF_WEIGHT = 8
# This many of a function's first originals are tried with edge values.
_ORIGINALS_AT_EDGES = 4
# Up to this many originals from benchmarks come before those from tests.
_LEADING_BENCHMARK_ORIGINALS = 2
_EDGES_PER_MUTATION = 2
# A case may take this many times as long as its recorded calls took.
_LIMIT_FACTOR = 5
# It gets this long on top to build each value.
_LIMIT_SECONDS_PER_NODE = 2e-5
_LONGEST_DERIVED_LIMIT_SECONDS = 1.0
_SMALLEST_HUGE_NUMBER = 10**5
# Of the cases from `oracle.inputs`, a function gets as many as the baseline commit plays in this time.
_MADE_SECONDS = 1.5
_FEWEST_MADE = 5

# An original is a recorded case from which others are derived. They are grouped by the last function that they call.
_Originals = dict[str, list[list[Step]]]


def choose(recording: Recording, diff: str, seed: int) -> list[Case]:
    """Return each benchmark's recorded case, and then derived cases. `diff` is the candidate's change."""
    rng = random.Random(seed)
    constants = DiffConstants.of(diff)
    # `recording.unchecked` names the benchmarks whose answers cannot be compared.
    checked = {name: each.steps for name, each in recording.benchmarks.items() if name not in recording.unchecked}
    measured = _benchmark_originals(checked.values())
    originals = _with_tests(measured, recording.tests, rng)
    made = [case for name in recording.made for case in _made(recording, name, rng)]
    originals = {name: cases for name, cases in originals.items() if name not in recording.made}
    weights = {name: _weight(name, name in measured, diff) for name in originals}
    in_order = sequences.choose(recording, originals, weights, random.Random(seed))
    nodes_per_weight = max(_BUDGET_NODES / 2, _BUDGET_NODES - sequences.nodes(in_order)) / (sum(weights.values()) or 1)
    by_function = [
        _within_budget(name, _derived(cases, constants, rng), nodes_per_weight * weights[name])
        for name, cases in originals.items()
    ]
    recorded = [Case(name, steps, _limit_seconds(steps), origin="recorded") for name, steps in checked.items()]
    # The functions take turns, so that where time runs out each has had its share.
    derived = [case for turn in itertools.zip_longest(*by_function) for case in turn if case]
    # A sequence on the modules' state has to find that untouched, so the sequences come first.
    return in_order + recorded + made + derived


def _made(recording: Recording, function: str, rng: random.Random) -> list[Case]:
    """Return the cases that stand in for a function's derived ones: some from `oracle.inputs`, and some from tests."""
    made, tests = recording.made[function], recording.tests.get(function, [])
    cases: list[Case] = []
    seconds = 0.0
    for steps in rng.sample(made, len(made)):
        if len(cases) < _FEWEST_MADE or seconds < _MADE_SECONDS:
            cases.append(Case(function, steps, _limit_seconds(steps), origin="made"))
            seconds += schema.recorded_seconds(steps)
    from_tests = rng.sample(tests, min(len(tests), _FEWEST_MADE))
    return [*(Case(function, steps, _limit_seconds(steps), origin="recorded") for steps in from_tests), *cases]


def _benchmark_originals(benchmarks: Iterable[list[Step]]) -> _Originals:
    """Split the benchmarks' cases into originals, with no step marked as timed."""
    originals: _Originals = {}
    for benchmark in benchmarks:
        for steps in _independent_parts(schema.sampled(benchmark)):
            originals.setdefault(steps[-1]["name"], []).append([{**step, "timed": False} for step in steps])
    return originals


def _independent_parts(steps: list[Step]) -> list[list[Step]]:
    """Split a case into one for each call that stands alone, and one for the calls that use each other's results."""
    alone = schema.standing_alone(steps)
    parts = [[step] for step in itertools.compress(steps, alone)]
    linked = only_steps(steps, {index for index, is_alone in enumerate(alone) if not is_alone})
    return [*parts, linked] if linked else parts


def _with_tests(measured: _Originals, tests: _Originals, rng: random.Random) -> _Originals:
    """Add the tests' cases in a random order, behind the first few from benchmarks."""
    originals = dict(measured)
    for name, cases in tests.items():
        own = measured.get(name, [])
        shuffled = rng.sample(cases, len(cases))
        originals[name] = [*own[:_LEADING_BENCHMARK_ORIGINALS], *shuffled, *own[_LEADING_BENCHMARK_ORIGINALS:]]
    return originals


def _weight(function: str, is_measured: bool, diff: str) -> int:
    """Return the function's weight in sharing out the budget."""
    weight = _MEASURED_WEIGHT if is_measured else 1
    _owner, _, bare_name = function.rpartition(".")
    return weight * _NAMED_IN_DIFF_WEIGHT if f"{bare_name}(" in diff else weight


def _derived(originals: list[list[Step]], constants: DiffConstants, rng: random.Random) -> Iterator[list[Step]]:
    """Yield without end, by turns, the next edges of the first few originals and a random change to any of them.

    `trimmed` first cuts an original down to few steps and short arguments. `constants` has the numbers and strings on
    the lines that the candidate changes, which are tried as values too.
    """
    edges = itertools.chain.from_iterable(
        at_edges(trimmed(steps, rng), constants, rng) for steps in originals[:_ORIGINALS_AT_EDGES]
    )
    while True:
        yield from itertools.islice(edges, _EDGES_PER_MUTATION)
        yield mutated(trimmed(rng.choice(originals), rng), constants, rng)


def _within_budget(function: str, derived: Iterator[list[Step]], budget_nodes: float) -> list[Case]:
    """Take distinct cases for one function until its budget is spent. Those that may well hang go last."""
    cases: dict[str, Case] = {}
    for steps in itertools.islice(derived, _MOST_CASES_PER_FUNCTION):
        key = repr(steps)
        if key not in cases:
            limit = min(_limit_seconds(steps), _LONGEST_DERIVED_LIMIT_SECONDS)
            cases[key] = Case(function, steps, limit, risky=_has_huge_argument(steps))
            budget_nodes -= _OVERHEAD_NODES_PER_CASE + min(schema.size(steps), _MOST_NODES_CHARGED)
        if budget_nodes < 0:
            break
    return sorted(cases.values(), key=lambda case: case.risky)


def _limit_seconds(steps: list[Step]) -> float:
    """Return the CPU seconds after which a case of these steps counts as hung."""
    calling = _LIMIT_FACTOR * schema.recorded_seconds(steps)
    return SHORTEST_LIMIT_SECONDS + calling + schema.size(steps) * _LIMIT_SECONDS_PER_NODE


def _has_huge_argument(steps: list[Step]) -> bool:
    """Whether a whole argument is a huge number. NaN counts as one."""
    numbers = (spec for step in steps for spec in schema.arguments(step) if type(spec) in (int, float))
    return not all(abs(number) < _SMALLEST_HUGE_NUMBER for number in numbers)
