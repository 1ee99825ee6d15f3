"""Finds how a compiled benchmark's input may vary and stay the same sort of work, and whether a side remembers inputs.

A *way* is a set of things to vary, such as words and sizes, and `variation.WAYS` has the boldest first. A *trial* is
the program's answer to a case with its costs. Where the program is traced, work is counted in the blocks of code that
it enters, so a busy machine cannot change the outcome. Otherwise it is told by the time.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from upnotch.oracle import typed
from upnotch.oracle.cases import Case
from upnotch.oracle.compiled.replayers import on_wire
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.outcomes import Answer, error_name
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recorder import Calibration, Memory
from upnotch.oracle.recording import RecordedBenchmark

_NS_PER_SECOND = 1e9
_SHORTEST_SECONDS = 1e-6
# A way is tried on this many derived inputs, and more than this share of them has to be like the original.
_TRIALS = 5
_ALIKE_SHARE = 0.6
# A way should find new inputs for this share of a benchmark's calls.
_MOST_CALLS_SHARE = 0.75
# An input that is like the original has at most one more failure for every this many steps.
_STEPS_PER_EXTRA_FAILURE = 5
# It misses at most this share of the blocks that the original enters.
_MOST_MISSED_SHARE = 0.15
# Its work is more than the original's divided by this.
_MOST_WORK_DIVISOR = 8
# The baseline has a cache if a repeated call does less than the first call's work divided by this.
_CACHED_DIVISOR = 2
# This is the divisor for the same test of a candidate.
_REMEMBERED_DIVISOR = 3
# The order of a hash table moves the work a little. So an input is replayed this often, and may do this share of it.
_REPLAYS = 4
_SAME_WORK_SHARE = 0.98
# The seed is fixed, so that a calibration comes out the same each time.
_TRIAL_SEED = 1
_MOST_POSITIONS = 4

# This plays cases with their costs in one process, and returns a trial for each.
Play = Callable[[Sequence[dict[str, Any]]], list[Answer]]


def calibrate(play: Play, case: Case, vocabulary: set[str], seconds: float) -> Calibration | None:
    """Replay a benchmark, and search for up to `seconds` for a way to vary it. Return None if it does not end."""
    first, second, again = play([on_wire(case), on_wire(case), on_wire(case, repeats=1)])
    if "outcomes" not in first or "outcomes" not in second:
        return None
    whole_seconds = max(min(first["whole_ns"], second["whole_ns"]) / _NS_PER_SECOND, _SHORTEST_SECONDS)
    view_seconds = min(whole_seconds, second["view_ns"] / _NS_PER_SECOND)
    benchmark = RecordedBenchmark(case.steps, None, None, False, False, whole_seconds, view_seconds)
    effect = _unexpected_failure(case.steps, second)
    if not effect and seconds:
        benchmark = replace(benchmark, caches=_works_less(again, second))
        benchmark = _with_way(play, case, benchmark, second, vocabulary, deadline=time.monotonic() + seconds)
    return Calibration(benchmark, first["outcomes"], second["outcomes"], effect)


def _unexpected_failure(steps: list[Step], trial: Answer) -> str:
    for outcome in trial["outcomes"]:
        if "unbuilt" in outcome or ("raises" in outcome and "raised" not in steps[outcome["step"]]):
            return f"its replay fails ({outcome.get('unbuilt') or error_name(outcome)})"
    return ""


def _with_way(
    play: Play, case: Case, benchmark: RecordedBenchmark, original: Answer, vocabulary: set[str], deadline: float
) -> RecordedBenchmark:
    """Return the benchmark with the boldest way that works. All arguments vary together if they can.

    A way that finds no new input for many of the calls leaves another mix of work, which may lack the part that gains.
    So it serves only if no later way varies most of the calls, on the same path.
    """
    shape = CaseShape(case.steps, vocabulary)
    most_arguments = max(len(schema.arguments(step)) for step in case.steps)
    positions = range(min(most_arguments, _MOST_POSITIONS)) if most_arguments > 1 else ()
    found = benchmark
    for only, way in product((None, *positions), variation.WAYS):
        if time.monotonic() > deadline:
            break
        derived = [replace(case, steps=steps) for steps in islice(_unseen(shape, way, only), _TRIALS)]
        varies_most = sum(map(_timed_steps, derived)) >= _MOST_CALLS_SHARE * _timed_steps(case) * len(derived)
        if not derived or (found.way and not varies_most):
            continue
        # The recorded case goes first, to build any table. The last one is repeated, to show a cache.
        _warm, *trials, again = play([on_wire(each) for each in (case, *derived, derived[-1])])
        alike = sum(
            _is_alike(each, trial, case, original) and (not found.way or _takes_same_path(trial, original))
            for each, trial in zip(derived, trials, strict=True)
        )
        caches = _works_less(again, trials[-1])
        # With a cache, the original's second trial has done next to nothing.
        if alike > _ALIKE_SHARE * len(derived) or (caches and not _failures(again) and not found.way):
            found = replace(benchmark, way=list(way), only=only, caches=benchmark.caches or caches)
            if varies_most:
                break
    return found


def _unseen(shape: CaseShape, way: Sequence[str], only: int | None) -> Iterator[list[Step]]:
    return map(typed.fitted, variation.unseen_cases(shape, way, only, _TRIAL_SEED))


def _is_alike(derived: Case, trial: Answer, recorded: Case, original: Answer) -> bool:
    """Whether a derived case fails about as rarely as the recorded one, enters its blocks, and does enough work."""
    if "outcomes" not in trial:
        return False
    # A derived case leaves out the calls for which no new input was found, and is then bound to miss blocks.
    share_of_calls = _timed_steps(derived) / _timed_steps(recorded)
    fails_as_little = _failures(trial) <= _failures(original) + _timed_steps(derived) // _STEPS_PER_EXTRA_FAILURE
    takes_same_path = share_of_calls < 1 or _takes_same_path(trial, original)
    works_as_much = _work(trial) * _MOST_WORK_DIVISOR > _work(original) * share_of_calls
    return fails_as_little and takes_same_path and works_as_much


def _takes_same_path(trial: Answer, original: Answer) -> bool:
    blocks = set(original.get("lines", ()))
    return len(blocks.difference(trial.get("lines", ()))) <= _MOST_MISSED_SHARE * len(blocks)


def _timed_steps(case: Case) -> int:
    return sum(step["timed"] for step in case.steps)


def _failures(trial: Answer) -> int:
    """Count the steps that have panicked, returned an error, or could not be built."""
    return sum("deliberate" in outcome or "unbuilt" in outcome for outcome in trial.get("outcomes", ()))


def _work(trial: Answer) -> float:
    return float(trial["work" if "work" in trial else "ns"]) + 1


def _works_less(later: Answer, earlier: Answer, divisor: int = _CACHED_DIVISOR) -> bool:
    """Whether a repeated call has done far less work. Time cannot tell that, as a CPU has caches of its own."""
    return "work" in later and "work" in earlier and _work(later) * divisor < _work(earlier)


def memory(play: Play, cases: Sequence[Case], vocabulary: set[str]) -> Memory:
    """Play each recorded input twice, and compare the work. Other inputs go first, to build any table."""
    remembering, forgetting = set(), set()
    for case in cases:
        shape = CaseShape(case.steps, vocabulary)
        others = [steps for way in variation.WAYS[::2] for steps in islice(_unseen(shape, way, None), 1)]
        warm_up = [on_wire(replace(case, steps=steps)) for steps in others]
        first, *later = play([*warm_up, on_wire(case), *[on_wire(case, repeats=1)] * _REPLAYS])[len(warm_up) :]
        if others and all(_works_less(each, first, _REMEMBERED_DIVISOR) for each in later):
            remembering.add(case.name)
        if any(_works_as_before(each, first) for each in later):
            forgetting.add(case.name)
    return Memory(frozenset(remembering), frozenset(forgetting))


def _works_as_before(later: Answer, first: Answer) -> bool:
    """Whether a repeated call enters every block again, and about as often. A cache would spare it some."""
    if "work" not in later or "work" not in first:
        return False
    return set(first["lines"]) <= set(later["lines"]) and _work(later) >= _SAME_WORK_SHARE * _work(first)
