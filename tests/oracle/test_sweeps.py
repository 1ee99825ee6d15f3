import datetime
import itertools
import re
import unicodedata

import pytest

from upnotch.core.config import Oracle
from upnotch.oracle import changed_code, confirmation, rounding
from upnotch.oracle.cases import Case
from upnotch.oracle.compiled import sweeps
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.portable import dates, schema, variation
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import RecordedBenchmark, Recording


def call(*arguments):
    step = {"f": schema.named_global("", "decode"), "name": "decode", "args": list(arguments), "kwargs": {}}
    return [step | {"timed": True, "types": [["bytes"]] * len(arguments)}]


def test_every_byte_and_every_short_length_is_tried():
    benchmark = RecordedBenchmark(call("ab" * 5000), None, None, False, False, 1e-6, 0)
    cases = sweeps.cases(Recording({"speed": benchmark}, tests={"decode": [call("c0ffee")]}), "", 1, {})
    inputs = [case.steps[0]["args"][0].encode(errors="surrogateescape") for case in cases]
    assert set(map(len, inputs)) >= set(range(270)) and set(b"".join(inputs)) == set(range(256))


def test_the_numbers_in_a_text_are_tried_at_the_ends_of_the_integer_types():
    benchmark = RecordedBenchmark(call("v1.2"), None, None, False, False, 1e-6, 0)
    texts = {case.steps[0]["args"][0] for case in sweeps.cases(Recording({"speed": benchmark}), "", 1, {})}
    assert texts >= {"v256.2", "v4294967295.2", "v18446744073709551616.2", "v01.2"}
    assert any(text.startswith("v1.") and len(text) > 20 and text[3:].isdigit() for text in texts)


def test_each_of_many_functions_gets_each_class_of_character_near_the_start_of_its_text():
    steps = {f"first{number}": [call("two words")[0] | {"name": f"first{number}"}] for number in range(20)}
    benchmarks = {name: RecordedBenchmark(each, None, None, False, False, 1e-6, 0) for name, each in steps.items()}
    cases = sweeps.cases(Recording(benchmarks), "", 1, {})
    for name in steps:
        seconds = {character for case in cases if case.name == name for character in case.steps[0]["args"][0][1:2]}
        classes = {(ord(character) >> 16, unicodedata.category(character)) for character in seconds}
        assert {(0, "Zl"), (0, "Nd"), (1, "So"), (2, "Lo"), (14, "Mn"), (14, "Cf")} <= classes


def test_the_marks_of_a_texts_own_script_are_tried():
    steps = [call(("язык" * 400 + "\n") * 20)[0] | {"types": [["text"]]}]
    recording = Recording({"speed": RecordedBenchmark(steps, None, None, False, False, 1e-6, 0)})
    texts = {case.steps[0]["args"][0] for case in sweeps.cases(recording, "", 1, {})}
    assert any(re.search("язык[\u0483-\u0487]$", text) for text in texts)


def test_buffers_of_one_byte_vary_and_keep_one_length():
    shape = CaseShape(call("\0" * 64, "\udcfe" * 64), set())
    unseen = itertools.islice(variation.unseen_cases(shape, variation.WAYS[0], None, seed=1), 100)
    pairs = {tuple(steps[0]["args"]) for steps in unseen}
    assert len(pairs) == 100 and all(len(first) == len(second) > 50 for first, second in pairs)


def test_long_texts_of_few_letters_are_tried():
    benchmark = RecordedBenchmark(call("Friedrich Nietzsche", "Jean-Paul Sartre"), None, None, False, False, 1e-6, 0)
    pairs = [case.steps[0]["args"] for case in sweeps.cases(Recording({"speed": benchmark}), "", 1, {})]
    assert sum(len(set(first + second)) <= 4 and len(first) == 19 for first, second in pairs) >= 20


def test_the_end_of_a_range_is_a_constant_of_the_diff():
    assert DiffConstants.of("+    &text[..5000].len() + pair.1").ints == [5000, 5001, 4999]


def step(name, types, *arguments, **marks):
    return call(*arguments)[0] | {"name": name, "types": types, "timed": False, **marks}


def swept(*steps, diff=""):
    return [case.steps for case in sweeps.cases(Recording(tests={steps[-1]["name"]: [list(steps)]}), diff, 1, {})]


def test_texts_are_swept_in_slices_in_lists_and_in_the_calls_that_make_an_object():
    made = step("New", [["optional", ["list", ["optional", ["bytes"]]]]], ["list", ["one"], None])
    cases = swept(made, step("Len", [["any"]], schema.reference(0, [])))
    inputs = [schema.children(steps[0]["args"][0])[0].encode(errors="surrogateescape") for steps in cases]
    assert set(b"".join(inputs)) == set(range(256)) and b"\xff" * 6001 in inputs
    assert {b"\x07ne", b"o\x07e", b"on\x07"} <= set(inputs)


def test_a_sorted_list_keeps_its_items():
    words = ["list", ["a", "b"], None]
    cases = swept(step("Find", [["list", ["text"]], ["text"]], words, "b", sorted=True))
    assert cases and all(steps[0]["args"][0] == words for steps in cases)


def test_an_object_is_fed_in_pieces():
    cases = swept(step("new", []), step("write", [["any"], ["text"]], schema.reference(0, []), "abcd"))
    assert ["ab", "cd"] in [[each["args"][1] for each in steps[1:]] for steps in cases]


def test_integers_are_tried_at_each_power_and_runes_in_each_script():
    numbers = {steps[0]["args"][0] for steps in swept(step("format", [["int", 0, 2**64 - 1]], 7))}
    assert numbers >= {10**19, 10**13 - 1, 2**47, 951_868_799} and min(numbers) == 0
    rune = step("Width", [["int", -(2**31), 2**31 - 1]], 97, takes_runes=True)
    runes = {steps[0]["args"][0] for steps in swept(rune, diff="+ if r < 0x2E81 {")}
    assert 0x2E80 in runes and runes & set(range(0x483, 0x488))


def test_a_compiled_functions_long_decimals_have_to_match():
    old, new = "0.3333333333333333", "0.3333333333333334"
    assert not rounding.of_case(call("1", "3"), Oracle()).texts(old, new)
    assert rounding.of_case(call(["list", [0.1, 0.2], None]), Oracle()).texts(old, new)


def test_the_suspects_of_a_random_function_crowd_out_no_others():
    cases = [Case(name, []) for name in ["random"] * 1000 + ["wrong"] + ["clock"] * 1000]
    suspects = [confirmation.Suspect(place, None) for place in range(len(cases))]
    assert suspects[1000] in confirmation._screened(cases, suspects)


@pytest.mark.parametrize(
    ("recorded", "edge"),
    [
        ("Sun, 06 Nov 1994 08:49:37 GMT", "Mon, 29 Feb 2100 08:49:37 GMT"),
        ("Sunday, 06-Nov-94 08:49:37 GMT", "Monday, 29-Feb-00 08:49:37 GMT"),
        ("Sun Nov  6 08:49:37 1994", "Mon Feb 29 08:49:37 2100"),
        ("due NOVEMBER 6, 1994.", "due FEBRUARY 29, 2100."),
        ("2018-02-13T23:08:32Z", "2100-02-29T23:08:32Z"),
    ],
)
def test_the_fields_of_a_date_change_together(recorded, edge):
    assert dates.with_date(recorded, 2100, 2, 29) == edge


def test_days_that_do_not_exist_are_tried_with_a_weekday_that_fits():
    texts = {steps[0]["args"][0] for steps in swept(step("parse", [["text"]], "Sun, 06 Nov 1994"))}
    assert texts >= {"Mon, 29 Feb 2100", "Wed, 29 Feb 2023"}


def test_unseen_dates_are_valid_and_stay_after_1970():
    form = "%a, %d %b %Y %H:%M:%S GMT"
    shape = CaseShape(call("Thu, 01 Jan 1970 08:49:37 GMT", "0000-13-45"), set())
    unseen = [steps[0]["args"] for steps in itertools.islice(variation.unseen_cases(shape, ["dates"], None, 1), 50)]
    assert len({text[:16] for text, _ in unseen}) > 40 and {other for _, other in unseen} == {"0000-13-45"}
    for text, _ in unseen:
        moment = datetime.datetime.strptime(text, form)
        assert moment.strftime(form) == text and moment.year >= 1970


def test_an_option_of_one_small_test_gets_the_texts_of_the_others():
    types = [["text"], ["bool"]]
    cases = [[step("decode", types, f"long text {number}", False)] for number in range(40)]
    recording = Recording(tests={"decode": [*cases, [step("decode", types, "x", True)]]})
    tried = [case.steps[0]["args"] for case in sweeps.cases(recording, "", 1, {})]
    with_option = [text for text, option in tried if option]
    assert sum([text, False] in [steps[0]["args"] for steps in cases] for text in set(with_option)) >= 20
    assert sum("long" in text for text in with_option) > 300


def test_an_instance_of_a_generic_function_is_as_near_to_a_change_as_the_function():
    names = ["Builder::onto<Vec<u8>>", "Builder<&[u8]>::onto<a::Out>", "Other::write<String>"]
    assert changed_code.of_recorded(names, {"onto": 1, "String": 0}) == dict.fromkeys(names[:2], 1)
