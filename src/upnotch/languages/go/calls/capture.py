"""Records the calls that a Go project's benchmarks and tests make into the scope, as the oracle's cases.

A *case* is a list of steps, each of which is one call. A function's *key* is its package's import path and its name.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable

from upnotch.execution.side import Side
from upnotch.languages.go.calls import journal, signatures
from upnotch.languages.go.calls.history import History, key_of
from upnotch.languages.go.calls.overlay import Overlay, bare_name
from upnotch.languages.go.calls.signatures import Signatures
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls

_MOST_CASES_PER_FUNCTION = 60
# The cases of one function hold about this many values at most.
_MOST_NODES_PER_FUNCTION = 30_000
# One case in this many is also played twice in a row.
_PAIRED_ONE_IN = 4
_MOST_PAIRED_NODES = 2_000
_NO_CALLS = "it makes no call that can be recorded"

# This has cases by the key of the last function that each calls.
_Cases = dict[str, list[list[Step]]]


def capture(side: Side, describe: Callable[[list[list[Step]]], Signatures]) -> CapturedCalls:
    """Run the benchmarks and tests once. `describe` gives the signatures in the packages that some cases call."""
    build = Overlay(side, side.facts.survey, "record")
    report = build.report
    with_effects = report.callers_of(key for key, each in report.functions.items() if each.has_effect)
    benchmarks = {}
    unrecorded = dict.fromkeys(side.facts.survey.values, _NO_CALLS)
    for name, run in journal.of_benchmarks(side, side.facts.survey, build):
        steps, problem = History(run, report, with_effects).benchmark_case()
        if steps:
            benchmarks[name] = [*steps[:-1], {**steps[-1], "left out": problem}] if problem else steps
            del unrecorded[name]
        elif problem:
            unrecorded[name] = problem
    timed = {key_of(step) for steps in benchmarks.values() for step in steps if step["timed"]}
    tests = _test_cases((History(run, report, with_effects) for run in journal.of_tests(side, build)), timed)
    if not (benchmarks or tests):
        return CapturedCalls(unrecorded=unrecorded)
    known = describe([*benchmarks.values(), *(steps for cases in tests.values() for steps in cases)])
    of_benchmarks = {key_of(steps[-1]): [[{**step, "timed": False} for step in steps]] for steps in benchmarks.values()}
    recorded: _Cases = {key: [] for key in timed} | of_benchmarks | tests
    for steps in list(signatures.made_up(recorded, known, report)):
        tests.setdefault(key_of(steps[-1]), []).append(steps)
    by_name = defaultdict(list)
    for key, cases in (of_benchmarks | tests).items():
        for steps in [*tests.get(key, ()), *_pairs(cases)]:
            by_name[steps[-1]["name"]].append(signatures.with_types(steps, known))
    benchmarks = {name: signatures.with_types(steps, known) for name, steps in benchmarks.items()}
    return CapturedCalls(benchmarks, unrecorded, dict(by_name), literals=report.literals)


def _test_cases(histories: Iterable[History], timed: set[str]) -> _Cases:
    """Return some distinct cases of each function that the tests call."""
    calls = defaultdict(list)
    for history in histories:
        for index, step in history.calls():
            if index not in history.problems:
                calls[key_of(step)].append((history, index))
    # A private helper only has to be right for what the package passes it, so it is reached through its callers.
    public = {key for key in calls if bare_name(key.partition("[")[0])[:1].isupper()}
    with_public = {key.partition(" ")[0] for key in public}
    chosen: _Cases = {}
    for key, places in calls.items():
        if key in public or key in timed or key.partition(" ")[0] not in with_public:
            shuffled = random.Random(key).sample(places, len(places))
            chosen[key] = _distinct(history.test_case(index) for history, index in shuffled)
    return chosen


def _distinct(cases: Iterable[list[Step]]) -> list[list[Step]]:
    found: dict[str, list[Step]] = {}
    nodes = 0
    for steps in cases:
        if found.setdefault(repr([(schema.call_of(step), step.get("settings")) for step in steps]), steps) is steps:
            nodes += schema.size(steps)
        if len(found) >= _MOST_CASES_PER_FUNCTION or nodes > _MOST_NODES_PER_FUNCTION:
            break
    return list(found.values())


def _pairs(cases: list[list[Step]]) -> list[list[Step]]:
    """Return some cases with their last call made twice. Once one of the two is changed, they show a buffer that is
    used again, and a cache with a poor key.

    What several collections have in common is only learned of a function that a case calls once. So those are left out.
    """

    def may_pair(steps: list[Step]) -> bool:
        last = steps[-1]
        collections = [spec for spec in last["args"] if schema.tag(spec) not in ("", *schema.FIXED)]
        is_flat = not any(schema.tag(child) for spec in collections for child in schema.children(spec))
        is_small = schema.size(steps) < _MOST_PAIRED_NODES
        return is_small and is_flat and len(collections) <= 1 and bool(last["args"]) and "raised" not in last

    return [[*steps, steps[-1]] for steps in list(filter(may_pair, cases))[::_PAIRED_ONE_IN]]
