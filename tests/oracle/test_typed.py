"""Inputs that are derived for a compiled function stay within its types, and reach the edges of those."""

import random

from upnotch.oracle import derivation, typed
from upnotch.oracle.recording import Recording

BYTE = ["int", 0, 255]


def step(args, types):
    return {"name": "F", "f": None, "args": args, "kwargs": {}, "timed": False, "types": types}


def derived_arguments(args, types):
    cases = derivation.choose(Recording(tests={"F": [[step(args, types)]]}), "", seed=1)
    return list(zip(*(case.steps[0]["args"] for case in cases), strict=True))


def test_derived_inputs_keep_their_types_and_reach_their_edges():
    types = [BYTE, ["bytes"], ["text"], ["char"], ["choice", [1, 4]], ["optional", ["list", BYTE, 3]], ["bytes", 2]]
    args = [7, "ab", "ab", "x", 4, ["list", [200, 210, 220], None], "ab"]
    numbers, raw, texts, characters, choices, arrays, pairs = derived_arguments(args, types)
    assert (min(numbers), max(numbers)) == (0, 255)
    assert any("\udcff" in each for each in raw)
    assert all(each.encode().decode() == each for each in texts)
    assert {len(each) for each in characters} == {1}
    assert set(choices) == {1, 4}
    assert None in arrays
    assert all(len(each[1]) == 3 and 0 <= min(each[1]) <= max(each[1]) <= 255 for each in arrays if each)
    assert {len(each.encode(errors="surrogateescape")) for each in pairs} == {2}


def test_a_sample_fits_its_type_and_an_opaque_type_has_none():
    type_ = ["record", [["dict", ["text"], BYTE], ["list", ["float"], 2], ["optional", ["char"]]], None]
    steps = [step([typed.sample(type_, random.Random(1))], [type_])]
    assert typed.can_make(type_)
    assert typed.fitted(steps) == steps
    assert not typed.can_make(["list", ["any"]])
