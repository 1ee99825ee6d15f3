"""Derived inputs keep the structure of the recorded ones, and plain inputs keep their edges. No process is started."""

import ast
import math
import random
from itertools import islice

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from recorded import built, case

from upnotch.languages.python.calls import type_checks
from upnotch.oracle import derivation, shrink
from upnotch.oracle.portable import layout, variation
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import Recording

dice, noise = random.Random(0), np.random.default_rng(0)
WORDS = ["matrix", "name", "city"]


@pytest.fixture(autouse=True)
def probe_environment(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nonexistent")


def derived(*cases, source="", is_doubtful=False):
    checks = type_checks.find([ast.parse(source)], ["f"])
    chosen = derivation.choose(Recording(tests={"f": list(cases)}, vocabulary=WORDS, type_checks=checks), "", seed=1)
    return [built(each.steps) for each in chosen if each.is_doubtful == is_doubtful]


def positive_definite(size):
    root = noise.normal(size=(size, size))
    return root @ root.T + np.eye(size)


def is_positive_definite(matrix):
    return np.allclose(matrix, np.transpose(matrix)) and min(np.linalg.eigvalsh(matrix)) > 0


def compressed(size):
    half = scipy.sparse.triu(scipy.sparse.random(size, size, 0.15, random_state=1), 1)
    matrix = (half + half.T).tocsr()
    parts = {name: getattr(matrix, name).tolist() for name in ("data", "indices", "indptr")}
    return parts | {"shape": [size, size], "source": 7}


def is_compressed_graph(problem):
    matrix = scipy.sparse.csr_matrix((problem["data"], problem["indices"], problem["indptr"]), shape=problem["shape"])
    matrix.check_format()
    is_simple = (matrix != matrix.T).nnz == 0 and not matrix.diagonal().any() and matrix.has_sorted_indices
    return is_simple and min(problem["data"], default=1) > 0 and 0 <= problem["source"] < problem["shape"][0]


def is_edge_list(n, edges):
    return all(len(edge) == 2 and edge[0] != edge[1] and 0 <= min(edge) <= max(edge) < n for edge in edges)


def is_connected(graph):
    return type(graph) is nx.Graph and nx.is_connected(graph) and not nx.number_of_selfloops(graph)


def distances(size):
    points = noise.integers(0, 100, size=(size, 2))
    return np.abs(points[:, None] - points).sum(axis=2).tolist()


def shares(size):
    return noise.dirichlet(np.ones(size)).tolist()


NAMES = [f"town {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
PROBLEMS = {
    "edges below n": ([60, [dice.sample(range(60), 2) for _ in range(200)]], is_edge_list),
    "edges from one": (
        [{"n": 30, "edges": [tuple(dice.sample(range(1, 31), 2)) for _ in range(150)]}],
        lambda graph: all(1 <= end <= graph["n"] for edge in graph["edges"] for end in edge),
    ),
    "no cycles": (
        [[sorted(dice.sample(range(node), min(node, 3))) for node in range(40)]],
        lambda lists: (
            nx.is_directed_acyclic_graph(nx.DiGraph(dict(enumerate(lists))))
            and all(0 <= end < len(lists) for row in lists for end in row)
        ),
    ),
    "named nodes": (
        [{name: {other: dice.randint(1, 9) for other in dice.sample(NAMES, 3)} for name in NAMES}, "town c"],
        lambda graph, start: (
            start in graph and all(end in graph and weight > 0 for row in graph.values() for end, weight in row.items())
        ),
    ),
    "cholesky": ([{"matrix": positive_definite(20)}], lambda problem: is_positive_definite(problem["matrix"])),
    "system": (
        [positive_definite(15).tolist(), noise.normal(size=15).tolist()],
        lambda a, b: is_positive_definite(a) and len(a) == len(b),
    ),
    "least squares": (
        [{"A": noise.normal(size=(30, 9)), "b": noise.normal(size=30), "n": 9}],
        lambda p: p["A"].shape == (len(p["b"]), p["n"]) and np.linalg.matrix_rank(p["A"]) == p["n"],
    ),
    "compressed rows": ([compressed(40)], is_compressed_graph),
    "sparse system": (
        [scipy.sparse.diags([-1.0, 2.5, -1.0], [-1, 0, 1], (40, 40), format="csr"), noise.normal(size=40)],
        lambda a, b: is_positive_definite(a.toarray()) and a.shape[0] == len(b),
    ),
    "graph": (
        [nx.connected_watts_strogatz_graph(40, 4, 0.2, seed=1), 5],
        lambda g, node: is_connected(g) and node in g,
    ),
    "distances": (
        [distances(14)],
        lambda rows: np.array_equal(rows, np.transpose(rows)) and not np.diagonal(rows).any() and np.min(rows) >= 0,
    ),
    "probabilities": (
        [[shares(12) for _ in range(12)], shares(12)],
        lambda chain, start: np.allclose(np.sum([*chain, start], axis=1), 1) and len(chain) == len(start),
    ),
    "preferences": (
        [[dice.sample(range(12), 12) for _ in range(12)], [dice.sample(range(12), 12) for _ in range(12)]],
        lambda one, other: all(sorted(row) == list(range(len(one))) for row in one + other) and len(one) == len(other),
    ),
    "equation": (
        [{"t0": 0.0, "t1": 8.5, "y0": [1.5, 0.25], "params": {"mu": 2.5}}],
        lambda p: p["t0"] < p["t1"] < 9 and len(p["y0"]) == 2 and p["params"]["mu"] > 0,
    ),
    "intervals": (
        [[(start, start + dice.randint(1, 50)) for start in dice.sample(range(1000), 40)]],
        lambda intervals: all(low < high for low, high in intervals),
    ),
    "interpolation": (
        [np.sort(noise.random(30)).tolist(), noise.normal(size=30).tolist()],
        lambda xs, ys: xs == sorted(xs) and len(xs) == len(ys),
    ),
    "records": (
        [[{"name": name, "city": name.upper()} for name in NAMES]],
        lambda rows: all({"name", "city"} <= set(row) for row in rows),
    ),
}


@pytest.mark.parametrize(("args", "is_valid"), PROBLEMS.values(), ids=PROBLEMS)
def test_derived_shrunk_and_unseen_inputs_are_valid(args, is_valid):
    steps = case(*args)
    answered = derived(steps)
    shrunk = list(map(built, shrink.smaller_within(Domain([steps], set(WORDS)), steps, 0)))
    assert len(answered) >= 8
    assert [each for each in answered + shrunk if not is_valid(*each)] == []
    shape = CaseShape(steps, set(WORDS))
    unseen = [list(islice(variation.unseen_cases(shape, way, None, 1), 4)) for way in variation.WAYS]
    assert len(unseen[0]) == 4
    assert all(is_valid(*built(each)) for cases in unseen for each in cases)


def test_a_permutation_stays_one_only_for_a_function_that_speaks_of_it():
    shuffled = dice.sample(range(30), 30)
    for permutes in (True, False):
        lists = [each for (each,) in derived(case(shuffled, permutes=permutes))]
        assert all(sorted(each) == list(range(len(each))) for each in lists) == permutes


@pytest.mark.parametrize("values", [list(range(100)), dice.sample(range(100), 100), noise.random(100)], ids=type)
def test_a_plain_list_keeps_its_edges(values):
    lists = [list(each) for each, _count in derived(case(values, 10))]
    assert [] in lists
    assert any(len(set(each)) < len(each) for each in lists)
    assert any(value < 0 for each in lists for value in each)


def test_a_tests_input_that_lacks_a_structure_frees_it_unless_the_call_raised():
    even, uneven = (list(range(10, 30)), list(range(50, 70))), ([1, 2], [3])

    def has_uneven(*cases):
        return any(len(one) > len(other) + 1 for one, other in derived(*cases))

    assert not has_uneven(case(*even))
    assert has_uneven(case(*even), case(*uneven))
    assert not has_uneven(case(*even), case(*uneven, raised="ValueError"))


def test_doubtful_inputs_break_the_structure_but_never_compressed_rows():
    edges = derived(case(*PROBLEMS["edges below n"][0]), is_doubtful=True)
    assert any(n < 0 for n, _edges in edges)
    for (problem,) in derived(case(compressed(40)), is_doubtful=True):
        assert problem["indptr"][-1] == len(problem["indices"]) == len(problem["data"])
        assert all(0 <= index < problem["shape"][1] for index in problem["indices"])


@pytest.mark.parametrize(
    ("source", "argument", "expected"),
    [
        ("def f(r):\n tags = r['tags']\n return type(tags)(tags)", {"tags": ["a"]}, {"tags": {"key": "a"}}),
        ("def f(x): return g(x)\ndef g(y): return isinstance(y, (list, tuple))", [1, 2], (1, 2)),
        ("def f(xs): return [isinstance(x, bytes) for x in xs]", ["a"], [b"a"]),
        ("def f(x):\n try: return float(x)\n except ValueError: return 0", 12, "12"),
        ("def f(x):\n match x:\n  case None | int(): return 0", "a", None),
        ("def f(r): return r.get('b', 0)", {"a": "x", "b": 1}, {"a": "x"}),
    ],
)
def test_other_types_are_tried_where_the_source_checks_the_type(source, argument, expected):
    assert [expected] in derived(case(argument), source=source)
    assert [expected] not in derived(case(argument), source="def f(x): return x")


def test_a_lone_number_keeps_its_extremes():
    assert any(math.isnan(number) for (number,) in derived(case(2.5)))


SMALL_NUMBERS = st.integers(0, 5) | st.sampled_from([0.0, 0.5, 1.0, math.nan, 10**400, None, "a", "b", True])
ODD_DATA = st.recursive(
    SMALL_NUMBERS | st.lists(st.integers(0, 5), min_size=4, max_size=8) | st.lists(st.floats(), min_size=3, max_size=6),
    lambda inner: (
        st.lists(inner, max_size=6)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", "b", "shape", 0, 1, 2]), inner)
        | inner.map(lambda item: [item] * 6)
    ),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=10, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(st.lists(st.tuples(ODD_DATA, ODD_DATA), min_size=1, max_size=2))
def test_any_data_can_be_learned_from(calls):
    cases = [case(*args) for args in calls]
    domain = Domain(cases, set(WORDS))
    assert all(map(domain.admits, cases))
    derivation.choose(Recording(tests={"f": cases}), "+ if n > 40", seed=1)
    list(shrink.smaller_within(domain, cases[0], 0))
    list(islice(variation.unseen_cases(CaseShape(cases[0], set()), variation.WAYS[0], None, 1), 2))


def test_pairs_stay_whole_where_a_function_takes_both_lists_and_mappings():
    rows = [["list", [["list", list(range(length)), None]] * 3, None] for length in (5, 6)]
    mapping = ["dict", [["pair", [1, 2], None]], ""]
    found = layout.Layout(
        [layout.tree_of([{"name": "f", "args": [arg], "kwargs": {}}]) for arg in (*rows, mapping)], set()
    )
    assert ("f", 0) in found.collections and ("f", 0, layout.ITEM) in found.records
