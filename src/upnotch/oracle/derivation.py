"""Chooses the cases on which a candidate's answers are compared with the baseline commit's.

A case is a list of steps, each of which is one call into the project. The benchmarks' recorded cases come first. Then
come as many derived cases as a budget allows: copies of recorded calls, with arguments changed at random or set to edge
values, such as zero or an empty list. One that lacks a structure which all recorded calls have is *doubtful*.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from upnotch.oracle import changed_code, combinations, inner_edges, other_types, problems, sequences, shares, typed
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case, Derived
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.edges import at_edges, without_constants
from upnotch.oracle.editing import only_steps
from upnotch.oracle.mutation import mutated
from upnotch.oracle.portable import schema, tables
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import RecordedBenchmark, Recording
from upnotch.oracle.trimming import trimmed

# Costs are counted in nodes, of which `schema.size` counts about one for each value in the arguments. A node takes
# about 4 microseconds, from deriving it to comparing the answers.
_BUDGET_NODES = 70_000
_OVERHEAD_NODES_PER_CASE = 25
_MOST_NODES_CHARGED = _BUDGET_NODES / 100
_MOST_CASES_PER_FUNCTION = 700
# This many of a function's first originals are tried with edge values.
_ORIGINALS_AT_EDGES = 4
# Up to this many originals from benchmarks come before those from tests.
_LEADING_BENCHMARK_ORIGINALS = 2
_EDGES_PER_MUTATION = 2
_ROUNDS_OF_TYPED_EDGES = 3
# At most this many cases lack a string of the diff's. They come from all the originals.
_MOST_WITHOUT_CONSTANTS = 24
# At most this many have an option of another recorded call.
_MOST_COMBINED = 40
# This many of those come first, since a project with many functions has only a few dozen cases for each.
_LEADING_COMBINED = 12
# This many are tried with other types, each in at most so many ways.
_ORIGINALS_WITH_OTHER_TYPES = 2
_MOST_OTHER_TYPES = 30
# Where inputs have structure, up to this many small originals are played as they are.
_MOST_WHOLE_ORIGINALS = 12
# This many cases of a function have a missing value in a frame or a series.
_MOST_WITH_GAPS = 3
_DOUBTFUL_SHARE = 0.4
# The search for a function's cases ends after this many in a row that are of no use.
_MOST_PASSED_OVER = 60
# A case may take this many times as long as its recorded calls took.
_LIMIT_FACTOR = 5
# It gets this long on top to build each value.
_LIMIT_SECONDS_PER_NODE = 2e-5
_LONGEST_DERIVED_LIMIT_SECONDS = 1.0
_SMALLEST_HUGE_NUMBER = 10**5
# Of the cases from `oracle.inputs`, a function gets as many as the baseline commit plays in this time.
_MADE_SECONDS = 1.0
_FEWEST_MADE = 5
_MOST_IN_A_ROW = 5
_SECONDS_PER_NODE = 2e-6

# An original is a recorded case from which others are derived. They are grouped by the last function that they call.
_Originals = dict[str, list[list[Step]]]


def choose(
    recording: Recording, diff: str, seed: int, further: Iterable[Case] = (), distances: Mapping[str, int] | None = None
) -> list[Case]:
    """Return each benchmark's recorded case, and then derived cases. `diff` is the candidate's change.

    The `further` cases are those that the language has derived by itself. `distances` is from `changed_code`.
    """
    rng = random.Random(seed)
    constants = DiffConstants.of(diff)
    # `recording.unchecked` names the benchmarks whose answers cannot be compared.
    checked = {name: each.steps for name, each in recording.benchmarks.items() if name not in recording.unchecked}
    measured = _benchmark_originals(checked.values())
    originals = _with_tests(measured, recording.tests, rng)
    # A changed function that is only ever called midway through a case would otherwise get no share of the budget.
    called = {step["name"] for cases in originals.values() for steps in cases for step in steps}
    for name, distance in changed_code.of_recorded(sorted(called - originals.keys()), distances or {}).items():
        if distance == 0:
            originals[name] = originals_of(recording, name)
    made = [case for name in recording.made for case in _made(recording, name, rng)]
    originals = {name: cases for name, cases in originals.items() if name not in recording.made}
    weights = shares.weights(originals, measured, diff, changed_code.of_recorded(originals, distances or {}))
    in_order = sequences.choose(recording, originals, weights, random.Random(seed))
    nodes_per_weight = max(_BUDGET_NODES / 2, _BUDGET_NODES - sequences.nodes(in_order)) / (sum(weights.values()) or 1)
    by_function = [
        _within_budget(name, _derived(cases, recording, constants, rng), nodes_per_weight * weights[name])
        for name, cases in originals.items()
    ]
    recorded = [_recorded(name, recording.benchmarks[name]) for name in checked]
    derived = shares.in_turns([*by_function, list(further)])
    # A doubtful case may hang, or leave the process in any state, so none comes before another function's valid one.
    derived.sort(key=lambda case: case.is_doubtful)
    # A sequence on the modules' state has to find that untouched, so the sequences come first.
    return in_order + recorded + made + derived


def originals_of(recording: Recording, function: str) -> list[list[Step]]:
    """Return the recorded cases that end in a call of this function. If none does, cut others off after that call."""
    measured = _benchmark_originals(each.steps for each in recording.benchmarks.values())
    if ending := [*measured.get(function, []), *recording.tests.get(function, [])]:
        return ending
    cases = itertools.chain(*measured.values(), *recording.tests.values())
    cut = (steps[: index + 1] for steps in cases for index, step in enumerate(steps) if step["name"] == function)
    return sorted(cut, key=len)


def _recorded(name: str, benchmark: RecordedBenchmark) -> Case:
    """Return a benchmark's own case. To view its results may take far longer than to make them."""
    limit = _limit_seconds(benchmark.steps) + _LIMIT_FACTOR * benchmark.view_seconds
    return Case(name, benchmark.steps, limit, origin="recorded")


def _made(recording: Recording, function: str, rng: random.Random) -> list[Case]:
    """Return the cases that stand in for a function's derived ones: some from `oracle.inputs`, and some from tests."""
    made, tests = recording.made[function], recording.tests.get(function, [])
    cases: list[Case] = []
    seconds = 0.0
    for steps in rng.sample(made, len(made)):
        if len(cases) < _FEWEST_MADE or seconds < _MADE_SECONDS:
            cases.append(Case(function, steps, _limit_seconds(steps), origin="made"))
            seconds += schema.recorded_seconds(steps) + schema.size(steps) * _SECONDS_PER_NODE
    from_tests = rng.sample(tests, min(len(tests), _FEWEST_MADE))
    return [
        *(Case(function, steps, _limit_seconds(steps), origin="recorded") for steps in from_tests),
        *cases,
        *_in_a_row(cases),
    ]


def _in_a_row(cases: list[Case]) -> list[Case]:
    """Return a case that makes several of these calls after one set-up, which shows a cache with too weak a key.

    Such a key may be an input's size or its address, so the inputs are of one size.
    """
    by_size = defaultdict(list)
    for case in cases:
        by_size[schema.size(case.steps)].append(case)
    first, *others = max(by_size.values(), key=len)[:_MOST_IN_A_ROW]
    steps = [*first.steps, *(case.steps[-1] for case in others)]
    return [Case(first.name, steps, _limit_seconds(steps), origin="made")] if others else []


def _benchmark_originals(benchmarks: Iterable[list[Step]]) -> _Originals:
    """Split the benchmarks' cases into originals, with no step marked as timed."""
    originals: _Originals = {}
    for benchmark in benchmarks:
        for steps in _independent_parts(_sampled(benchmark)):
            originals.setdefault(steps[-1]["name"], []).append([{**step, "timed": False} for step in steps])
    return originals


def _sampled(steps: list[Step]) -> list[Step]:
    """Put samples in place of packed values. A call is "cut apart" if a sample may hold indexes into what is cut."""

    def may_hold_indexes(step: Step) -> bool:
        packed = [schema.detail(spec) for spec in schema.packed_specs([step])]
        return len(packed) > 1 and any(detail["beginning"] for detail in packed)

    return schema.sampled([{**step, "cut apart": True} if may_hold_indexes(step) else step for step in steps])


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


def _derived(
    originals: list[list[Step]], recording: Recording, constants: DiffConstants, rng: random.Random
) -> Iterator[Derived]:
    """Yield one function's derived inputs, without end. `Domain` says what structure they have to keep.

    `constants` has the numbers and strings on the lines that the candidate changes, which are tried as values too.
    """
    domain = Domain(originals, set(recording.vocabulary))
    if recording.expects_gaps:
        yield from itertools.islice(_with_gaps(originals, domain, rng), _MOST_WITH_GAPS)
    starts = originals
    if domain.is_structured:
        whole = [steps for steps in originals if not _is_cut_apart(steps)]
        small = [steps for steps in whole if schema.size(steps) <= _MOST_NODES_CHARGED][:_MOST_WHOLE_ORIGINALS]
        valid = [*problems.sub_problems(domain, whole, constants, rng), *small]
        yield from map(Derived, valid)
        yield from problems.scattered_graphs(domain, valid, rng)
        starts = [steps for steps in valid if schema.size(steps) <= _MOST_NODES_CHARGED] or originals

    def shortened(steps: list[Step]) -> list[Step]:
        if domain.is_numerical and starts is not originals:
            return steps
        cut = trimmed(steps, rng)
        return steps if starts is not originals and not domain.admits(cut) else cut

    if recording.type_checks:
        for steps in starts[:_ORIGINALS_WITH_OTHER_TYPES]:
            retyped = other_types.with_other_types(shortened(steps), recording.type_checks, rng)
            yield from itertools.islice(retyped, _MOST_OTHER_TYPES)
    # A numerical problem is still the same one if only a text or a flag beside it changes.
    known = set(map(_numbers, starts)) if domain.is_numerical else None
    for steps in map(typed.fitted, _changed(starts, shortened, constants, rng)):
        is_new_problem = known is not None and _numbers(steps) not in known
        is_doubtful = is_new_problem or _is_cut_apart(steps) or not domain.admits(steps)
        # An input that may not be played is passed over in this way, so that the search still comes to an end.
        yield Derived(steps if not is_doubtful or domain.is_safe(steps) else [], is_doubtful)


def _with_gaps(originals: list[list[Step]], domain: Domain, rng: random.Random) -> Iterator[Derived]:
    """Yield valid recorded cases with missing values in their tables. Large ones are trimmed first."""
    for steps in originals:
        small = steps if schema.size(steps) <= _MOST_NODES_CHARGED else trimmed(steps, rng)
        if not (_is_cut_apart(steps) or any("raised" in step for step in steps)):
            yield from (Derived(gapped) for gapped in tables.with_gaps(small, rng) if domain.admits(small))


def _changed(
    starts: list[list[Step]],
    shortened: Callable[[list[Step]], list[Step]],
    constants: DiffConstants,
    rng: random.Random,
) -> Iterator[list[Step]]:
    """Yield without end, by turns, the next edges of the first few cases and a random change to any of them."""
    edges = itertools.chain.from_iterable(
        at_edges(shortened(steps), constants, rng) for steps in starts[:_ORIGINALS_AT_EDGES]
    )
    small = [steps for steps in starts if schema.size(steps) <= _MOST_NODES_CHARGED]
    lacking = itertools.islice(without_constants(small, constants), _MOST_WITHOUT_CONSTANTS)
    combined = itertools.islice(combinations.combined(small), _MOST_COMBINED)
    respaced = inner_edges.respaced(small)
    reordered = inner_edges.with_items_reversed(small)
    odd_cells = inner_edges.with_odd_cells(small or [shortened(starts[0])], constants, rng)
    typed_starts = [steps for steps in starts[:_ORIGINALS_AT_EDGES] if "types" in steps[-1]]
    # Each round shortens a long input to another stretch of it.
    rounds = typed_starts * _ROUNDS_OF_TYPED_EDGES
    of_types = itertools.chain.from_iterable(typed.at_edges(shortened(steps), rng) for steps in rounds)
    yield from itertools.islice(combined, _LEADING_COMBINED)
    while True:
        yield from itertools.islice(lacking, 1)
        yield from itertools.islice(combined, 1)
        yield from itertools.islice(respaced, 1)
        yield from itertools.islice(reordered, 1)
        yield from itertools.islice(odd_cells, 1)
        yield from itertools.islice(of_types, 1)
        yield from itertools.islice(edges, _EDGES_PER_MUTATION)
        yield mutated(shortened(rng.choice(starts)), constants, rng)


def _numbers(steps: list[Step]) -> tuple[object, ...]:
    """Return the numbers in a case's arguments, and the lengths of their parts."""
    nodes = (node for step in steps for spec in schema.arguments(step) for node in schema.nodes(spec))
    return tuple(
        len(schema.children(node)) if type(node) is list else node for node in nodes if type(node) not in (str, bool)
    )


def _is_cut_apart(steps: list[Step]) -> bool:
    return any("cut apart" in step for step in steps)


def _within_budget(function: str, derived: Iterator[Derived], budget_nodes: float) -> list[Case]:
    """Take distinct cases for one function until its budget is spent. Those that may well hang or crash go last."""
    cases: dict[str, Case] = {}
    # Doubtful cases seldom count, so they may not crowd out the others.
    doubtful_nodes = budget_nodes * _DOUBTFUL_SHARE
    passed_over = 0
    for steps, is_doubtful in itertools.islice(derived, _MOST_CASES_PER_FUNCTION):
        key = repr(steps)
        if not steps or (is_doubtful and doubtful_nodes < 0):
            passed_over += 1
        elif key not in cases:
            passed_over = 0
            limit = min(_limit_seconds(steps), _LONGEST_DERIVED_LIMIT_SECONDS)
            cases[key] = Case(function, steps, limit, risky=has_huge_argument(steps), is_doubtful=is_doubtful)
            nodes = _OVERHEAD_NODES_PER_CASE + min(schema.size(steps), _MOST_NODES_CHARGED)
            budget_nodes -= nodes
            doubtful_nodes -= nodes if is_doubtful else 0
        if budget_nodes < 0 or passed_over > _MOST_PASSED_OVER:
            break
    return sorted(cases.values(), key=lambda case: (case.is_doubtful, case.risky))


def _limit_seconds(steps: list[Step]) -> float:
    """Return the CPU seconds after which a case of these steps counts as hung."""
    calling = _LIMIT_FACTOR * schema.recorded_seconds(steps)
    return SHORTEST_LIMIT_SECONDS + calling + schema.size(steps) * _LIMIT_SECONDS_PER_NODE


def has_huge_argument(steps: list[Step]) -> bool:
    """Whether a whole argument is a huge number. NaN counts as one."""
    numbers = (spec for step in steps for spec in schema.arguments(step) if type(spec) in (int, float))
    return not all(abs(number) < _SMALLEST_HUGE_NUMBER for number in numbers)
