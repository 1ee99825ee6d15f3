"""Derived inputs and the comparison of views, with no process started."""

import json
import random
import time
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import built, case

from upnotch.core.config import Oracle
from upnotch.languages.python.probes.views import Viewer
from upnotch.oracle import combinations, compare, inner_edges, shrink
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.edges import at_edges, without_constants
from upnotch.oracle.mutation import mutated
from upnotch.oracle.portable import variation
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.trimming import trimmed
from upnotch.verdict import generalization

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
LEAVES |= st.timedeltas() | st.dates() | st.datetimes() | st.fractions()
DATA = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner) | st.sets(st.integers())
    ),
    max_leaves=20,
)
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.fixture(autouse=True, scope="module")
def probe_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", "/nonexistent")
        yield


def unseen(*args, count=30, vocabulary=()):
    shape = CaseShape(case(*args), set(vocabulary))
    return [built(steps) for steps in islice(variation.unseen_cases(shape, variation.WAYS[0], None, 1), count)]


@quick
@given(DATA)
def test_an_argument_survives_storage(value):
    (copy,) = built(case(value))
    assert (copy, type(copy)) == (value, type(value))


@quick
@given(DATA, st.integers(0, 1000))
def test_derived_inputs_keep_the_type(value, seed):
    constants, rng = DiffConstants.of('+ if n > 1e3 or s == "x"'), random.Random(seed)
    steps = case(value)
    derived = [
        *at_edges(trimmed(steps, rng), constants, rng),
        mutated(steps, constants, rng),
        *shrink.smaller(steps, 0),
    ]
    derived += islice(variation.unseen_cases(CaseShape(steps, set()), variation.WAYS[seed % 9], None, seed), 2)
    for each in derived:
        (old,), (new,) = steps[0]["args"], each[0]["args"]
        assert type(new) is type(old)
        assert type(old) is not list or new[0] == old[0]


def test_unseen_inputs_are_new_and_keep_order_range_and_membership():
    haystack = sorted(random.Random(0).sample(range(10**6), 500))
    inputs = unseen(haystack, haystack[100], len(haystack))
    assert len({repr(each) for each in inputs}) == 30
    for numbers, _, length in inputs:
        assert numbers == sorted(set(numbers))
        assert haystack[0] <= numbers[0] <= numbers[-1] <= haystack[-1]
        assert 400 < len(numbers) == length < 500
    assert sum(needle in numbers for numbers, needle, _ in inputs) > 20


def test_unseen_matrices_still_fit():
    rng = random.Random(0)
    left, right = (
        [[rng.random() for _ in range(columns)] for _ in range(rows)] for rows, columns in ((9, 20), (20, 12))
    )
    for a, b in unseen(left, right):
        assert {len(row) for row in a} == {len(b)}


def test_unseen_text_keeps_its_keywords_and_a_small_domain_runs_out():
    for (text,) in unseen("select surname from people where born = 1987", vocabulary=["select", "from", "where"]):
        assert text.split()[::2][:3] == ["select", "from", "where"]
    digits = [n for (n,) in unseen(7, count=100)]
    assert len(digits) == len(set(digits)) < 10
    assert 7 not in digits


def test_edges_take_in_the_diffs_constants_and_keep_order_only_where_it_is_spoken_of():
    constants, rng = DiffConstants.of("+    if n == 4_711 or len(xs) > 2**6:"), random.Random(0)
    assert {4710, 4711, 4712} <= {built(steps)[0] for steps in at_edges(case(5), constants, rng)}
    for speaks in (True, False):
        lists = [built(steps)[0] for steps in at_edges(case([1, 2, 3], sorted=speaks), constants, rng)]
        assert {0, 1, 65} <= set(map(len, lists))
        assert all(each == sorted(each) for each in lists) == speaks


def test_a_list_stays_sorted_though_another_step_is_changed_between_its_edges():
    constants, rng = DiffConstants.of(""), random.Random(0)
    for steps in at_edges(case(True, [1, 2, 3], sorted=True), constants, rng):
        _, numbers = built(steps)
        assert numbers == sorted(numbers)
        mutated(case([3, 1, 2]), constants, rng)


@dataclass
class Box:
    size: float
    _hidden: int = 0


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ({"a": 1, "b": 2}, Counter(b=2, a=1), True),
        (0.1 + 0.2, 0.3, True),
        (0, 0.0, True),
        (float("nan"), float("nan"), True),
        (Box(0.1 + 0.2, 1), Box(0.3, 2), True),
        (f"{0.1 + 0.2}", "0.3", True),
        ([0.1 * n for n in range(1000)], [n / 10 for n in range(1000)], True),
        (True, 1, False),
        ([1], (1,), False),
        (2**53, 2**53 + 1, False),
        ("1.50", "1.5", False),
        ("123456789012.25", "123456789012.26", False),
        (Box(1.0), Box(1.1), False),
        (list(range(5000)), [*range(4001), 0, *range(4002, 5000)], False),
        ("x" * 9000 + "a", "x" * 9000 + "b", False),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_counts_as_the_same_answer(old, new, same):
    answers = (json.loads(json.dumps({"outcomes": [{"step": 0, "value": Viewer()(value)}]})) for value in (old, new))
    assert (compare.difference(case(), *answers, Oracle()) is None) == same


@pytest.mark.parametrize(
    ("measured", "true", "noise", "outcome", "at_least"),
    [
        (-3, 0, 0.02, "none", 995),
        (-3, -0.04, 0.005, "none", 1000),
        (-0.03, -0.03, 0.015, "most", 985),
        (-3, -0.5, 0.05, "under half", 995),
    ],
)
def test_how_much_of_a_gain_is_left(measured, true, noise, outcome, at_least):
    rng, found = random.Random(0), Counter()
    for _ in range(1000):
        effects = []
        while not (left := generalization.gain_left(effects, generalization.Claim(measured, 0, -0.01, 0.05))):
            effects.append(rng.gauss(true, noise))
        found[left] += 1
    assert found[outcome] >= at_least


def test_a_tree_with_links_to_parents_is_viewed_once_and_a_repeated_object_still_shows():
    class Node:
        def __init__(self, name, parent=None):
            self.name, self.parent, self.children = name, parent, []

    root = Node("root")
    root.children = [Node(str(n), root) for n in range(100)]
    assert len(json.dumps(Viewer()(root.children))) < 60_000
    one, other = Node("one"), Node("other")
    old, new = ({"outcomes": [{"step": 0, "value": Viewer()(value)}]} for value in ([one, other], [one, one]))
    assert compare.difference(case(), old, new, Oracle())


def test_a_standard_container_is_never_taken_for_a_lazy_result():
    viewer = Viewer()
    viewer(Counter("words"))
    assert viewer.is_plain


def test_one_slow_start_of_the_base_hides_no_work_moved_into_import():
    assert generalization.extra_start_time([(1, 5), (9, 5), (1, 12)]) == 4


def test_unseen_words_are_as_alike_as_the_recorded_ones():
    words = ("prince", "prior", "level", "north", "thorn", "quay", "zinc")
    for new, _ in unseen(words, "mud"):
        assert new != words
        assert (new[0][:3], new[2], sorted(new[3])) == (new[1][:3], new[2][::-1], sorted(new[4]))


def test_each_line_ending_reaches_both_ends_of_a_text_and_escapes_in_a_diff_are_read():
    constants = DiffConstants.of(r"-    text = text.replace('\u2029', '\r').strip('\x0c\\n\ud800')")
    assert constants.texts == ["\u2029", "\r", "\x0c\\n\\ud800"]
    texts = [built(steps)[0] for steps in at_edges(case("{}"), DiffConstants.of(""), random.Random(0))]
    assert {"\r\n{}\r\n", "\t{}\t", "\n{}\n"} <= set(texts)


def test_a_text_is_tried_without_the_string_that_a_shortcut_looks_for():
    constants = DiffConstants.of("+    if '%' not in text:")
    tree = [{**case("")[0], "args": [["syntax", ["'%j' % x"], {}]]}]
    *texts, parsed, _no_program = without_constants([case("plain"), case("5% or 6%"), tree], constants)
    assert [built(steps)[0] for steps in texts] == ["5 or 6%", "5 or 6"]
    assert built(parsed)[0].body[0].value.left.value == "j"


@pytest.mark.parametrize("may_repeat", [False, True])
def test_a_call_with_few_variants_stays_in_the_cases_only_where_inputs_are_repeated(may_repeat):
    steps = [*case(4), *case("some words that vary without end")]
    cases = variation.unseen_cases(CaseShape(steps, set()), variation.WAYS[0], None, 1, may_repeat)
    numbers = [number for each in islice(cases, 100) for number in each[0]["args"]]
    assert 4 not in numbers
    assert len(numbers) > 50 if may_repeat else len(numbers) == len(set(numbers))


def test_an_object_that_is_a_key_of_its_own_mapping_is_viewed():
    class Variable:
        def __init__(self, name):
            self.name, self.derivatives = name, {}

    one, other = Variable("one"), Variable("other")
    one.derivatives = other.derivatives = {one: 1.0, other: 0.0}
    assert Viewer()({one, other}) == Viewer()({other, one}) != Viewer()({one})


def test_each_sort_of_place_beside_a_mark_gains_or_loses_a_blank_once():
    texts = [built(steps)[0] for steps in inner_edges.respaced([case("x = [[1]]\n[[bc]]"), case("[[a]]")])]
    assert {"[[ a]]", "[[a ]]", "x= [[1]]\n[[bc]]", "x = [[ 1]]\n[[bc]]"} <= set(texts)
    assert not any("[[ bc" in text for text in texts)


def test_each_unusual_character_reaches_a_cell_of_a_table():
    cases = inner_edges.with_odd_cells([case([{"name": "ab"}], "grid")], DiffConstants.of("+ '%'"), random.Random(0))
    assert {"a\rb", "a中b", "a%b"} <= {built(steps)[0][0]["name"] for steps in cases}


def test_options_are_combined_in_the_pairs_that_no_recorded_call_has():
    def calls(*given):
        originals = [[{"f": None, "args": args, "kwargs": kwargs}] for args, kwargs in given]
        return [(steps[-1]["args"], steps[-1]["kwargs"]) for steps in combinations.combined(originals)]

    assert calls(([None, None], {}), ([7, 8], {}), ([5, 6], {})) == [([5, None], {}), ([None, 6], {})]
    assert ([None, None, 4], {}) in calls(([3, 50, 4], {}), ([None, None, None], {}))
    assert calls(([0], {}), ([3], {"strict": True})) == [([0], {"strict": True})]
    # A position means something else in a call with more arguments.
    assert not calls(([None, None], {}), ([5, 6, 7], {}))


def test_an_unseen_date_is_still_a_date():
    dates = [text for (text,) in unseen("Fri, 01 Jan 2010 08:30:00 GMT")]
    assert len(set(dates)) == 30
    assert all(time.strptime(text, "%a, %d %b %Y %H:%M:%S GMT") for text in dates)


def test_the_items_in_a_text_are_tried_in_reverse():
    cases = inner_edges.with_items_reversed([case("a , b;c"), case("plain")])
    assert [built(steps)[0] for steps in cases] == ["c;b , a"]
