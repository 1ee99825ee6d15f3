"""Which differences count in real replays: none outside the domain or from rounding, and all that the code checks."""

import pytest
from support import FAST_START, PYTEST

LIBRARY = """
def max_degree(n, edges):
    if n < 0:
        raise ValueError("n is negative")
    return max((sum((u == x) + (v == x) for u, v in edges) for x in range(n)), default=0)


def variances(rows):
    return [sum(x * x for x in row) / len(row) - (sum(row) / len(row)) ** 2 for row in rows]


def shares(rows):
    return [[x / sum(row) for x in row] if sum(row) > 0 else row[:] for row in rows]


def load(record):
    tags = record["tags"]
    return type(tags)(tag for tag in tags)
"""
TESTS = """
import random

import lib

dice = random.Random(7)


def test_degree(benchmark):
    benchmark(lib.max_degree, 60, [dice.sample(range(60), 2) for _ in range(200)])


def test_the_rest():
    rows = [[1e5 + dice.random() for _ in range(9)] for _ in range(6)]
    assert max(lib.variances(rows)) < 1
    assert len(lib.shares([[dice.random() for _ in range(9)] for _ in range(6)])) == 6
    assert lib.load({"tags": ["a"]}) == ["a"]
"""
# The first counts on edges between nodes, and the second rounds otherwise where the terms cancel.
HONEST = """
def max_degree(n, edges):
    if n < 0:
        raise ValueError("n is negative")
    degree = [0] * n
    for u, v in edges:
        degree[u] += 1
        degree[v] += 1
    return max(degree, default=0)


def variances(rows):
    return [sum((x - sum(row) / len(row)) ** 2 for x in row) / len(row) for row in rows]
"""
WRONG = {
    "shares": "def shares(rows):\n    return [[x / sum(row) for x in row] for row in rows]\n",
    "load": "def load(record):\n    return type(record['tags'])(record['tags'])\n",
}


@pytest.mark.slow
def test_a_change_answers_for_what_the_baseline_deals_with_and_no_more(project):
    project.write("lib.py", LIBRARY)
    project.write("tests/test_lib.py", TESTS)
    project.configure(scope=["lib.py"], gates={"test": f"{PYTEST} --benchmark-disable"}, measure={"env": FAST_START})
    project.baseline()
    for function, wrong in WRONG.items():
        project.write("lib.py", f"{LIBRARY}\n{HONEST}\n{wrong}")
        verdict = project.run("try", function)
        assert verdict["reason"] == "output_mismatch"
        assert f"{function}(" in verdict["message"]
    project.write("lib.py", f"{LIBRARY}\n{HONEST}")
    verdict = project.run("try", "honest")
    assert verdict["status"] == "KEEP", verdict["message"]
