import itertools
import unicodedata

from upnotch.oracle.compiled import sweeps
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import RecordedBenchmark, Recording


def call(*arguments):
    step = {"f": schema.named_global("", "decode"), "name": "decode", "args": list(arguments), "kwargs": {}}
    return [step | {"timed": True, "types": [["bytes"]] * len(arguments)}]


def test_every_byte_and_every_short_length_is_tried():
    benchmark = RecordedBenchmark(call("ab" * 5000), None, None, False, False, 1e-6, 0)
    cases = sweeps.cases(Recording({"speed": benchmark}, tests={"decode": [call("c0ffee")]}), "", seed=1)
    inputs = [case.steps[0]["args"][0].encode(errors="surrogateescape") for case in cases]
    assert set(map(len, inputs)) >= set(range(270)) and set(b"".join(inputs)) == set(range(256))


def test_the_numbers_in_a_text_are_tried_at_the_ends_of_the_integer_types():
    benchmark = RecordedBenchmark(call("v1.2"), None, None, False, False, 1e-6, 0)
    texts = {case.steps[0]["args"][0] for case in sweeps.cases(Recording({"speed": benchmark}), "", seed=1)}
    assert texts >= {"v256.2", "v4294967295.2", "v18446744073709551616.2", "v01.2"}
    assert any(text.startswith("v1.") and len(text) > 20 and text[3:].isdigit() for text in texts)


def test_each_of_many_functions_gets_each_class_of_character_near_the_start_of_its_text():
    steps = {f"first{number}": [call("two words")[0] | {"name": f"first{number}"}] for number in range(20)}
    benchmarks = {name: RecordedBenchmark(each, None, None, False, False, 1e-6, 0) for name, each in steps.items()}
    cases = sweeps.cases(Recording(benchmarks), "", seed=1)
    for name in steps:
        seconds = {character for case in cases if case.name == name for character in case.steps[0]["args"][0][1:2]}
        classes = {(ord(character) >> 16, unicodedata.category(character)) for character in seconds}
        assert {(0, "Zl"), (0, "Nd"), (1, "So"), (2, "Lo"), (14, "Mn"), (14, "Cf")} <= classes


def test_the_marks_of_a_texts_own_script_are_tried():
    steps = [call("язык")[0] | {"types": [["text"]]}]
    recording = Recording({"speed": RecordedBenchmark(steps, None, None, False, False, 1e-6, 0)})
    texts = {case.steps[0]["args"][0] for case in sweeps.cases(recording, "", seed=1)}
    assert texts & {f"язык{chr(code)}" for code in range(0x483, 0x488)}


def test_buffers_of_one_byte_vary_and_keep_one_length():
    shape = CaseShape(call("\0" * 64, "\udcfe" * 64), set())
    unseen = itertools.islice(variation.unseen_cases(shape, variation.WAYS[0], None, seed=1), 100)
    pairs = {tuple(steps[0]["args"]) for steps in unseen}
    assert len(pairs) == 100 and all(len(first) == len(second) > 50 for first, second in pairs)


def test_long_texts_of_few_letters_are_tried():
    benchmark = RecordedBenchmark(call("Friedrich Nietzsche", "Jean-Paul Sartre"), None, None, False, False, 1e-6, 0)
    pairs = [case.steps[0]["args"] for case in sweeps.cases(Recording({"speed": benchmark}), "", seed=1)]
    assert sum(len(set(first + second)) <= 4 and len(first) == 19 for first, second in pairs) >= 20


def test_the_end_of_a_range_is_a_constant_of_the_diff():
    assert DiffConstants.of("+    &text[..5000].len() + pair.1").ints == [5000, 5001, 4999]
