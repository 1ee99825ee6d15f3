"""Finds the boldest way to vary a benchmark's input that leaves it the same kind of work, and whether it caches.

Work is counted in lines run, not in time, so that a busy machine cannot change the outcome.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
from itertools import islice
from time import process_time
from typing import Any

from ....oracle.portable import schema, variation
from ....oracle.portable.schema import Step
from .player import CasePlayer, Played

_TRIALS = 5
# Tracing makes a call many times slower. A call this long is timed instead, and is long enough for that.
_TRACED_UNDER_SECONDS = 0.05
_CACHE = type(functools.lru_cache()(len))


class _Trial:
    def __init__(
        self, player: CasePlayer, steps: list[Step], traced: bool, repeats: int = 0, fine: bool = False
    ) -> None:
        """With `fine`, work is counted in instructions, and no lines are noted."""
        self.lines: set[Any] = set()
        self.work = 1.0
        checkout = os.path.join(os.getcwd(), "")

        # It runs for every line or instruction, so it does as little as it can.
        def count(frame: Any, _event: str, _value: Any) -> Any:
            if not fine:
                self.lines.add((frame.f_code, frame.f_lineno))
            self.work += player.on_clock
            return count

        def trace(frame: Any, event: str, value: Any) -> Any:
            if not frame.f_code.co_filename.startswith(checkout):
                return None
            frame.f_trace_opcodes = fine
            return count(frame, event, value)

        sys.settrace(trace if traced else None)
        try:
            played = player.play(steps, repeats, look=False)
        finally:
            sys.settrace(None)
        self.failures = _failures(played)
        if not traced:
            self.work = played.ns**0.5  # so that twice the work takes four times the time, well above the noise


def _failures(played: Played) -> list[str]:
    failed = (outcome for outcome in played.outcomes if outcome.keys() & {"raises", "unbuilt"})
    return [outcome.get("unbuilt") or outcome["raises"][0] for outcome in failed]


def _timed(steps: list[Step]) -> int:
    return sum(step["timed"] for step in steps)


def calibrate(
    player: CasePlayer, steps: list[Step], vocabulary: set[str], budget: float, found: dict[str, Any]
) -> None:
    """On the baseline commit. `budget` is the seconds in which to find a way to vary the input.

    It fills in `found` as it goes, since the project may hang on a derived input.
    """
    first = player.play(steps)
    started = process_time()
    second = player.play(steps)
    seconds = max(process_time() - started, second.ns / 1e9, 1e-6)
    found.update(first=first.outcomes, second=second.outcomes, effect=player.fence.effect)
    if set(_failures(second)) - {step.get("raised") for step in steps}:
        found["effect"] = found["effect"] or f"its replay fails ({_failures(second)[0]})"
    view_seconds = min(seconds, first.view_ns / 1e9, second.view_ns / 1e9)
    found.update(seconds=seconds, view_seconds=view_seconds, way=None, only=None, caches=False, recurs=False)
    if found["effect"] or not budget:
        return
    traced = min(first.cpu_ns, second.cpu_ns) / 1e9 < _TRACED_UNDER_SECONDS
    original = _Trial(player, steps, traced)
    caches = found["caches"] = traced and _Trial(player, steps, traced, repeats=1).work * 2 < original.work
    shape = variation.Shape(steps, vocabulary)
    widest = max(len(schema.arguments(step)) for step in steps)
    for only in (None, *(range(widest) if widest > 1 else ())):
        for way in variation.WAYS:
            if process_time() - started > budget:
                return
            cases = list(islice(variation.unseen(shape, way, only, 1), _TRIALS if traced else 2))
            recurs = bool(cases) and _texts_recur(shape, way, only)
            # A way in which the texts recur is only the fallback.
            if recurs and found["way"]:
                continue
            trials = [(case, _Trial(player, case, traced)) for case in cases]
            fitting = [(case, trial) for case, trial in trials if _is_like(original, steps, trial, case)]
            if len(fitting) > len(cases) * 0.6:
                case, fresh = fitting[-1]
                caches = caches or (traced and _Trial(player, case, traced).work * 2 < fresh.work)
                found.update(way=way, only=only, caches=caches, recurs=recurs)
                if not recurs:
                    return
        if found["way"]:
            break


def _is_like(original: _Trial, steps: list[Step], trial: _Trial, case: list[Step]) -> bool:
    share = _timed(case) / _timed(steps)
    works = len(trial.failures) <= len(original.failures) + len(case) // 5
    same_path = share < 1 or len(original.lines - trial.lines) <= len(original.lines) * 0.15
    return works and same_path and trial.work * 8 > original.work * share


def _texts_recur(shape: variation.Shape, way: Any, only: int | None) -> bool:
    """Whether, in an input of many texts, most come round again. A cache of single texts would keep its gain then."""

    def texts(case: list[Step]) -> set[str]:
        specs = (spec for step in case for spec in schema.arguments(step))
        return {node for spec in specs for node in schema.nodes(spec) if type(node) is str}

    seen = texts(shape.steps)
    if len(seen) < 12:
        return False
    shares = []
    for case in islice(variation.unseen(shape, way, only, 2), max(3, min(30, 60_000 // schema.size(shape.steps)))):
        shares.append(len((now := texts(case)) & seen) / max(len(now), 1))
        seen |= now
    return min(shares[-3:], default=0) > 0.5


def remembers(player: CasePlayer, steps: list[Step], vocabulary: set[str]) -> dict[str, Any]:
    """Whether a second call on the recorded input does far less than the first, or else exactly the same.

    Other inputs go first, of whatever shape, so that a table built on first use is not taken for a cache.
    """
    shape = variation.Shape(steps, vocabulary)
    others = [case for way in variation.WAYS[::2] for case in islice(variation.unseen(shape, way, None, 1), 1)]
    for case in others:
        player.play(case, look=False)
    traced = sum(step.get("seconds", 0) for step in steps) < _TRACED_UNDER_SECONDS
    # A cache around a compiled function runs no line of Python, so its misses are counted too.
    caches: list[Any] = [found for found in gc.get_objects() if type(found) is _CACHE]
    misses = sum(cache.cache_info().misses for cache in caches)
    first = _Trial(player, steps, traced, fine=True)
    missed = sum(cache.cache_info().misses for cache in caches) > misses
    second = _Trial(player, steps, traced, repeats=1, fine=True)
    return {
        "remembers": bool(others) and second.work * 3 < first.work,
        "forgets": traced and second.work == first.work and not missed,
    }
