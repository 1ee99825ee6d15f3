"""Each hot line here takes nearly all of its benchmark's time, whatever the machine."""

import sys

import pytest
from support import FAST_START

SHOP = """
    import json

    STOCK = list(range(20_000))

    def has(item):
        found = item in STOCK
        other = item
        return found and other

    def label(item):
        return str(has(item))

    def dump():
        return json.dumps(STOCK * 5)

    def prepare():
        sorted(STOCK * 5, key=str)
"""
BENCHMARKS = """
    import shop

    def test_search(benchmark):
        shop.prepare()
        benchmark(shop.label, -1)

    def test_dump(benchmark):
        benchmark.pedantic(shop.dump, setup=shop.prepare)

    def test_own(benchmark):
        benchmark(lambda: sum(range(50_000)))

    def test_guard(benchmark):
        benchmark(shop.prepare)
"""


def lines(result):
    return {(line["path"], line["line"]): line for line in result.ok()["lines"]}


@pytest.mark.slow
def test_benchmarks_weigh_the_same_and_time_lands_on_the_line_that_spent_it(project):
    project.env |= FAST_START
    project.write("src/shop.py", SHOP)
    project.write("tests/test_speed.py", BENCHMARKS)
    project.configure(measure={"focus": ["!test_guard"]}, gates={"test": "false"})
    project.commit()
    project.write("src/shop.py", "raise SystemExit\n")
    result = project.run("profile")
    hot = {place: line for place, line in lines(result).items() if line["pct"] > 10}
    assert {place: line["in_scope"] for place, line in hot.items()} == {
        ("src/shop.py", 6): True,
        ("src/shop.py", 14): True,
        ("tests/test_speed.py", 11): False,
    }
    assert all(25 < line["pct"] < 40 for line in hot.values())
    functions = {function["name"]: function for function in result["functions"]}
    assert "prepare" not in functions and functions["label"]["self_pct"] < 10 < functions["label"]["total_pct"]
    allocated = {operation["name"]: operation["allocated_bytes"] for operation in result["operations"]}
    assert allocated["test_search"] < 2000 and allocated["test_dump"] > 800_000
    assert result.warns("uncommitted")
    project.run("profile", "nothing").refused("matches none", "test_guard")


@pytest.mark.slow
def test_a_script_is_profiled_at_the_measure_commit_however_it_is_started(project):
    project.write("src/shop.py", SHOP)
    project.write("work.py", "import shop\nfor _ in range(500):\n    found = -1 in shop.STOCK\n    shop.has(-1)\n")
    project.write("bench.sh", f"{sys.executable} work.py && echo 1\n")
    project.configure(measure={"kind": "metric", "command": "sh bench.sh"})
    project.baseline()
    project.write("src/shop.py", "raise SystemExit\n")
    project.commit()
    hot = lines(project.run("profile"))
    assert hot["work.py", 3]["pct"] > 15 and hot["src/shop.py", 6]["pct"] > 15


def test_another_command_gives_its_time_and_memory(project):
    project.metric().commit()
    said = project.run("profile", as_json=False).ok().stdout
    assert "of memory at its peak" in said and "none of the project's Python" in said
