"""The inputs that are derived for JavaScript hold what natural shortcuts get wrong, and count it as valid."""

import random

import pytest
from node_calls import recorded
from npm import needs_node

from upnotch.languages.javascript.calls import clues, derived, source
from upnotch.oracle.recording import RecordedBenchmark, Recording

pytestmark = needs_node(20)

_LIBRARY = """
exports.link = (url, options = {}) => [decodeURIComponent(url), options.strict, options.lower];
exports.query = (fields) => fields;
exports.same = (one, other) => one === other;
exports.pad = (width) => width;
"""
_CALLS = """
const { link, query, same, pad } = require("./lib.js");
link("http://host/path?key=12");
link("x", { strict: true });
query({ page: 2, words: "some", tags: ["a", true] });
for (const value of [1, "a", null, { a: [1, "b", { c: false }, null] }, [2]]) same(value, structuredClone(value));
pad(8);
"""


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Each derived call as code, with whether it is doubtful."""
    root = tmp_path_factory.mktemp("derived").resolve()
    (root / "lib.js").write_text(_LIBRARY)
    (root / "test.js").write_text(_CALLS)
    tests = recorded(root, "lib.js", "test.js").tests
    benchmark = RecordedBenchmark(tests["link"].pop(0), None, None, False, False, 1e-6, 0)
    recording = Recording({"speed": benchmark}, tests=tests)
    found = clues.read({"lib.js": _LIBRARY}, "", random.Random(0))
    cases = derived.choose(recording, found, "", {}, seed=0)
    written = ((source.write_call(case.steps[-1]).removeprefix("libModule.default."), case) for case in cases)
    return {code: case.is_doubtful for code, case in sorted(written, key=lambda each: not each[1].is_doubtful)}


def _valid(calls):
    return [code for code, is_doubtful in calls.items() if not is_doubtful]


@pytest.mark.parametrize(
    "call",
    [
        *('link("http://ho|st/path?key=12")', 'link("http://host/pa|th?key=12")', 'link("http://host/path?key=12|")'),
        *('link("http://host/path?key=4294967296")', 'link("http://host/path?key=0x1f")'),
        'link("http://host/path?key=12", { strict: true })',
        'query({ page: 1e+21, words: "some", tags: ["a", true] })',
        'query({ page: NaN, words: "some", tags: ["a", true] })',
        'query({ __proto__: null, page: 2, words: "some", tags: ["a", true] })',
        *("pad(0)", "pad(56)", "pad(-0)"),
    ],
)
def test_a_valid_input(calls, call):
    assert call in _valid(calls)


@pytest.mark.parametrize(
    "part", ["%ED%A0%80", r"\ud83d", "\u212a", r"\u007f", "delete $0[", "inherited", "Symbol.for("]
)
def test_a_part_of_a_valid_input(calls, part):
    assert any(part in code for code in _valid(calls))


@pytest.mark.parametrize("call", ["pad(0.5)", "pad(NaN)", "link(1)", "pad(new Set())"])
def test_a_doubtful_input(calls, call):
    assert calls[call]


def test_an_option_that_no_test_sets_is_tried(calls):
    assert calls['link("x", { strict: true, lower: true })']


def test_a_text_has_every_short_length(calls):
    texts = [code.removeprefix('link("').removesuffix('")') for code in _valid(calls)]
    assert {len(text) for text in texts if ("http://host/path?key=12" * 9).startswith(text)} >= set(range(100))


def test_two_like_arguments_change_in_the_same_place(calls):
    pairs = [code for code in _valid(calls) if code.startswith("same(")]
    assert any(code.count("NaN") == 2 and code.count("{ a: [") == 2 for code in pairs)
    assert any(code.count("new Map(") == 2 for code in pairs)
