"""Finds, on the baseline commit, the boldest way to vary a benchmark's input that leaves it the same kind of work."""

from __future__ import annotations

import os
import sys
from statistics import median
from time import perf_counter
from typing import Any

from . import values, variation
from .player import Played, Player
from .values import Step

_TRIALS = 5
_TRACED_UNDER_SECONDS = 0.05
_BUDGET_SECONDS = 10


def _failed(played: Played) -> list[Any]:
    return [
        outcome.get("unbuilt") or outcome["raises"][0]
        for outcome in played.outcomes
        if outcome.keys() & {"raises", "unbuilt"}
    ]


def _lines(player: Player, steps: list[Step]) -> set[Any]:
    reached: set[Any] = set()
    checkout = os.path.join(os.getcwd(), "")

    def trace(frame: Any, event: str, _: Any) -> Any:
        if not frame.f_code.co_filename.startswith(checkout):
            return None
        reached.add((frame.f_code, frame.f_lineno))
        return trace

    sys.settrace(trace)
    try:
        player.play(steps)
    finally:
        sys.settrace(None)
    return reached


def calibrate(player: Player, steps: list[Step], vocabulary: set[str]) -> dict[str, Any]:
    first = player.play(steps)
    started = perf_counter()
    original = player.play(steps)
    seconds = perf_counter() - started
    found: dict[str, Any] = {"first": first.outcomes, "second": original.outcomes, "effect": player.fence.effect}
    found.update(seconds=seconds, ns=original.ns, way=None, only=None, caches=False)
    if set(_failed(original)) - {step.get("raised") for step in steps}:
        return {**found, "effect": player.fence.effect or f"its replay fails ({_failed(original)[0]})"}
    if player.fence.effect:
        return found
    traced = seconds < _TRACED_UNDER_SECONDS
    lines = _lines(player, steps) if traced else set()
    found["caches"] = traced and player.play(steps, repeats=1).ns * 10 < original.ns
    shape = variation.Shape(steps, vocabulary)
    widest = max(len(values.arguments(step)) for step in steps)
    for only in (None, *(range(widest) if widest > 1 else ())):
        for way in variation.WAYS:
            if perf_counter() - started > _BUDGET_SECONDS:
                return found
            begun = perf_counter()
            cases = variation.unseen(shape, way, only, 1, _TRIALS if traced else 2)
            deriving = (perf_counter() - begun) / max(len(cases), 1)
            fitting = []
            for case in cases:
                played = player.play(case)
                share = sum(step["timed"] for step in case) / sum(step["timed"] for step in steps)
                if (
                    len(_failed(played)) > len(_failed(original)) + len(case) // 5
                    or played.ns < original.ns * share / 8
                ):
                    continue
                if not traced or share < 1 or len(lines - _lines(player, case)) <= len(lines) * 0.15:
                    fitting.append((played.ns, player.play(case, repeats=1).ns if traced else played.ns))
            if len(fitting) > len(cases) * 0.6:
                fresh, again = (median(column) for column in zip(*fitting))
                # Where the baseline caches, its benchmark times the hits, and so must a replay.
                caches = found["caches"] or (again * 4 < fresh and original.ns * 3 < fresh)
                return {**found, "way": way, "only": only, "caches": caches, "seconds": seconds + deriving}
    return found
