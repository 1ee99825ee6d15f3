"""Finds the boldest way to vary a benchmark's input that leaves it the same sort of work, and whether it caches.

upnotch tries a gain on unseen inputs, which are derived from the recorded input and have to cause like work. A case is
a list of recorded calls, its steps. A way is a set of things to vary, such as words and sizes, and `variation.WAYS` has
the boldest first. `only` is the position of the one argument that varies, or None if all do.

A player makes a case's calls. A shape holds what is worked out once about a case, from which `variation.unseen_cases`
derives new cases. The baseline commit is the project before any experiment.

Work is counted in lines run, not in time, so that a busy machine cannot change the outcome.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
from collections.abc import Iterator
from itertools import islice
from time import process_time
from typing import Any, NamedTuple

from ....oracle.portable import schema, variation
from ....oracle.portable.outcomes import error_name
from ....oracle.portable.schema import Step
from ....oracle.portable.shape import CaseShape
from .player import CasePlayer, Played

_NS_PER_SECOND = 1e9
_SHORTEST_SECONDS = 1e-6
# Tracing makes a call many times slower. A call this long is timed instead, and is long enough for that.
_TRACED_UNDER_SECONDS = 0.05
# A way is tried on this many derived inputs, depending on whether the work is counted by tracing or by time.
_TRIALS_IF_TRACED = 5
_TRIALS_IF_TIMED = 2
# More than this share of the derived inputs has to be like the original.
_ALIKE_SHARE = 0.6
# An input that is like the original has at most one more failure for every this many steps.
_STEPS_PER_EXTRA_FAILURE = 5
# It misses at most this share of the lines that the original reaches.
_MOST_MISSED_SHARE = 0.15
# Its work is more than the original's divided by this.
_MOST_WORK_DIVISOR = 8
# The baseline has a cache if a repeated call does less than the first call's work divided by this.
_CACHED_DIVISOR = 2
# This is the divisor for the same test of a candidate.
_REMEMBERED_DIVISOR = 3
# Recurring texts matter only in an input with at least this many different texts.
_MANY_TEXTS = 12
# To look for recurring texts, inputs with about this many values in all are derived, within the two bounds below.
_RECURRENCE_NODES = 60_000
_FEWEST_RECURRENCE_INPUTS = 3
_MOST_RECURRENCE_INPUTS = 30
# The texts recur if, in each of the last few inputs, more than this share of them has been seen before.
_RECURRING_SHARE = 0.5
# The seeds are fixed, so that a calibration comes out the same each time.
_TRIAL_SEED = 1
_RECURRENCE_SEED = 2
_LRU_CACHE_TYPE = type(functools.lru_cache()(len))


class _Trial(NamedTuple):
    """What one playing of a case has done."""

    # This is the amount of work in the timed steps. It compares only with that of a trial that was counted alike.
    work: float
    # These are the project's lines that were reached, each as a code object and a line number.
    lines: set[Any]
    failures: list[str]


def calibrate(player: CasePlayer, steps: list[Step], vocabulary: set[str], seconds: float) -> Iterator[dict[str, Any]]:
    """Replay a benchmark on the baseline commit, and search for up to `seconds` for a way to vary its input.

    `vocabulary` has the words in the source's string literals, which are keywords in an input and not data.

    The project may hang on a derived input, so this yields all that is known whenever that grows. "first" and "second"
    are the outcomes of two replays, and "effect" says why the benchmark may not be replayed, as in "it writes files".
    "seconds" is the time of one replay, of which "view_seconds" went on describing its results. "way" and "only" say
    how the input may vary, "caches" that the baseline remembers results, and "recurs" that most texts come round again.
    """
    first = player.play(steps)
    started = process_time()
    second = player.play(steps)
    replay_seconds = max(process_time() - started, second.ns / _NS_PER_SECOND, _SHORTEST_SECONDS)
    known: dict[str, Any] = {
        "first": first.outcomes,
        "second": second.outcomes,
        "effect": player.fence.effect or _unexpected_failure(steps, second),
        "seconds": replay_seconds,
        "view_seconds": min(replay_seconds, first.view_ns / _NS_PER_SECOND, second.view_ns / _NS_PER_SECOND),
        "way": None,
        "only": None,
        "caches": False,
        "recurs": False,
    }
    yield known
    if known["effect"] or not seconds:
        return
    is_traced = min(first.cpu_ns, second.cpu_ns) / _NS_PER_SECOND < _TRACED_UNDER_SECONDS
    for finding in _WaySearch(player, schema.for_timing(steps), is_traced).findings(
        vocabulary, deadline=started + seconds
    ):
        yield {**known, **finding}


def _unexpected_failure(steps: list[Step], played: Played) -> str:
    """Say that the replay fails, if it has an error that the recording did not see."""
    failures = _failures(played)
    is_unexpected = set(failures) - {step.get("raised") for step in steps}
    return f"its replay fails ({failures[0]})" if is_unexpected else ""


class _WaySearch:
    """Tries the ways to vary one benchmark's input against the trial of its recorded input."""

    def __init__(self, player: CasePlayer, steps: list[Step], is_traced: bool) -> None:
        self._player = player
        self._steps = steps
        self._is_traced = is_traced
        self._original = _run_trial(player, steps, is_traced)

    def findings(self, vocabulary: set[str], deadline: float) -> Iterator[dict[str, Any]]:
        """Yield ever better findings. All arguments vary together if they can, and otherwise a single argument does."""
        caches = self._is_cached(self._steps, self._original, repeats=1)
        yield {"caches": caches}
        shape = CaseShape(self._steps, vocabulary)
        most_arguments = max(len(schema.arguments(step)) for step in self._steps)
        positions = range(most_arguments) if most_arguments > 1 else ()
        trials_wanted = _TRIALS_IF_TRACED if self._is_traced else _TRIALS_IF_TIMED
        # Where texts recur, a cache could still gain on derived inputs. The first such way that works is reported as a
        # fallback, and the search goes on for a way in which they do not.
        has_fallback = False
        for only in (None, *positions):
            for way in variation.WAYS:
                if process_time() > deadline:
                    return
                cases = list(islice(variation.unseen_cases(shape, way, only, _TRIAL_SEED), trials_wanted))
                recurs = bool(cases) and _texts_recur(shape, way, only)
                if recurs and has_fallback:
                    continue
                alike = self._alike_trials(cases)
                if len(alike) > _ALIKE_SHARE * len(cases):
                    last_case, last_trial = alike[-1]
                    caches = caches or self._is_cached(last_case, last_trial, repeats=0)
                    yield {"way": way, "only": only, "caches": caches, "recurs": recurs}
                    if not recurs:
                        return
                    has_fallback = True
            if has_fallback:
                return

    def _is_cached(self, case: list[Step], earlier: _Trial, repeats: int) -> bool:
        """Whether playing `case` again does far less work than its `earlier` trial.

        Each timed call is first made `repeats` times with the same objects, and that work is not counted.
        """
        if not self._is_traced:
            return False
        return _run_trial(self._player, case, is_traced=True, repeats=repeats).work * _CACHED_DIVISOR < earlier.work

    def _alike_trials(self, cases: list[list[Step]]) -> list[tuple[list[Step], _Trial]]:
        """Play the cases, and return each that does the same sort of work as the recorded case, with its trial."""
        trials = [(case, _run_trial(self._player, case, self._is_traced)) for case in cases]
        return [(case, trial) for case, trial in trials if self._is_like_original(case, trial)]

    def _is_like_original(self, case: list[Step], trial: _Trial) -> bool:
        """Whether a derived case fails about as rarely as the recorded one, runs its lines, and does enough work."""
        original = self._original
        # A derived case leaves out the calls for which no new input was found.
        share_of_calls = _timed_steps(case) / _timed_steps(self._steps)
        fails_as_little = len(trial.failures) <= len(original.failures) + len(case) // _STEPS_PER_EXTRA_FAILURE
        missed_lines = len(original.lines - trial.lines)
        # A case with fewer calls is bound to miss lines, so it is excused from this test.
        takes_same_path = share_of_calls < 1 or missed_lines <= _MOST_MISSED_SHARE * len(original.lines)
        works_as_much = trial.work * _MOST_WORK_DIVISOR > original.work * share_of_calls
        return fails_as_little and takes_same_path and works_as_much


def remembers(player: CasePlayer, steps: list[Step], vocabulary: set[str]) -> dict[str, Any]:
    """Play the recorded input twice, to find whether the project keeps results from one call to the next.

    "remembers" says that the second call did far less work than the first, and "forgets" that it did exactly the same
    work. Derived inputs are played first, so that a table built on first use is not taken for a cache.
    """
    shape = CaseShape(steps, vocabulary)
    every_other_way = variation.WAYS[::2]
    others = [
        case for way in every_other_way for case in islice(variation.unseen_cases(shape, way, None, _TRIAL_SEED), 1)
    ]
    for case in others:
        # With `look=False` the player spends no time on describing the results.
        player.play(case, look=False)
    is_traced = schema.recorded_seconds(steps) < _TRACED_UNDER_SECONDS
    # A cache around a compiled function runs no line of Python, so its misses are counted too.
    caches = [value for value in gc.get_objects() if type(value) is _LRU_CACHE_TYPE]
    misses_before = _misses(caches)
    first = _run_trial(player, steps, is_traced, by_instruction=True)
    has_filled_a_cache = _misses(caches) > misses_before
    second = _run_trial(player, steps, is_traced, repeats=1, by_instruction=True)
    return {
        "remembers": bool(others) and second.work * _REMEMBERED_DIVISOR < first.work,
        "forgets": is_traced and second.work == first.work and not has_filled_a_cache,
    }


def _misses(caches: list[Any]) -> int:
    return sum(cache.cache_info().misses for cache in caches)


def _run_trial(
    player: CasePlayer, steps: list[Step], is_traced: bool, repeats: int = 0, by_instruction: bool = False
) -> _Trial:
    """Play a case, and count its work in the project's lines or instructions, or else by its time.

    Each timed call is first made `repeats` times off the clock. Only work on the clock counts, which is while
    `player.on_clock` is true.
    """
    checkout = os.path.join(os.getcwd(), "")
    lines: set[Any] = set()
    work = 1.0

    # This runs for every line or instruction, so it does as little as it can.
    def count(frame: Any, _event: str, _value: Any) -> Any:
        nonlocal work
        if not by_instruction:
            lines.add((frame.f_code, frame.f_lineno))
        if player.on_clock:
            work += 1
        return count

    def on_call(frame: Any, event: str, value: Any) -> Any:
        if not frame.f_code.co_filename.startswith(checkout):
            return None
        frame.f_trace_opcodes = by_instruction
        return count(frame, event, value)

    sys.settrace(on_call if is_traced else None)
    try:
        played = player.play(steps, repeats, look=False)
    finally:
        sys.settrace(None)
    # Time is noisy, so its square root stands for the work. A trial then has to take four times as long to count as
    # twice the work.
    return _Trial(work if is_traced else played.ns**0.5, lines, _failures(played))


def _failures(played: Played) -> list[str]:
    """Return a name or a message for each step that has raised or could not be built."""
    failed = (outcome for outcome in played.outcomes if "raises" in outcome or "unbuilt" in outcome)
    return [outcome.get("unbuilt") or error_name(outcome) for outcome in failed]


def _timed_steps(steps: list[Step]) -> int:
    return len([step for step in steps if step["timed"]])


def _texts_recur(shape: CaseShape, way: Any, only: int | None) -> bool:
    """Whether most texts of a large input come round again in derived inputs.

    If they do, a cache of single texts would keep its gain on inputs that are meant to be unseen.
    """
    seen = _texts(shape.steps)
    if len(seen) < _MANY_TEXTS:
        return False
    fitting = _RECURRENCE_NODES // schema.size(shape.steps)
    inputs = max(_FEWEST_RECURRENCE_INPUTS, min(_MOST_RECURRENCE_INPUTS, fitting))
    shares_seen = []
    for case in islice(variation.unseen_cases(shape, way, only, _RECURRENCE_SEED), inputs):
        texts = _texts(case)
        shares_seen.append(len(texts & seen) / max(len(texts), 1))
        seen |= texts
    return min(shares_seen[-_FEWEST_RECURRENCE_INPUTS:], default=0) > _RECURRING_SHARE


def _texts(case: list[Step]) -> set[str]:
    specs = (spec for step in case for spec in schema.arguments(step))
    return {node for spec in specs for node in schema.nodes(spec) if type(node) is str}
