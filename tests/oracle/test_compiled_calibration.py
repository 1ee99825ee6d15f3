"""The search for a way to vary a benchmark's input, with a scripted program."""

from upnotch.oracle.cases import Case
from upnotch.oracle.compiled import calibration

_UNITS = ("sec", "min", "hour", "day")


def _play(cases):
    """Play a parser of durations, which has a block for each unit that it knows."""
    texts = ([step["args"][0] for step in case["steps"] if step["name"]] for case in cases)
    blocks = ([unit for text in each for unit in _UNITS if text.endswith(unit)] for each in texts)
    return [{"outcomes": [], "whole_ns": 1, "view_ns": 0, "lines": each, "work": len(each)} for each in blocks]


def test_a_way_that_varies_most_calls_is_preferred():
    call = {"name": "parse", "f": ["global", [], ["lib.js", ["parse"]]], "kwargs": {}, "timed": True}
    # A digit that is so frequent is a keyword, which only the way "shift" changes.
    steps = [{**call, "args": [text]} for text in ("1 sec", "1 min", "1 hour", "57 day")]
    assert "shift" in calibration.calibrate(_play, Case("parse", steps, 1), set(_UNITS), seconds=60).benchmark.way
