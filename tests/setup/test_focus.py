import pytest

from upnotch.languages.timing import BenchmarkTiming
from upnotch.measure.selection import matching
from upnotch.setup import focus, tool_focus

IDS = {
    "test_a[1]": "one.py::test_a[1]",
    "test_a[x.y]": "one.py::test_a[x.y]",
    "Suite.time_b": "one.py::Suite.time_b",
    "test_c[1]": "two.py::test_c[1]",
    "test_c[2]": "two.py::test_c[2]",
}


def timing(name, call_ns, *reach):
    return name, BenchmarkTiming(f"bench.py::{name}", call_ns, 0, set(reach))


def test_the_focus_runs_all_the_code_that_cheap_benchmarks_reach():
    timings = dict(timing(f"same[{n}]", 1000, "parse") for n in range(200))
    timings |= dict([timing("rare", 1e6, "parse", "render"), timing("dear", 1e9, "parse", "render"), timing("c", 50)])
    chosen = focus.choose(timings)
    assert {"rare", "c"} <= set(chosen) and "dear" not in chosen and len(chosen) <= 3


def test_the_focus_has_the_largest_size_that_is_quick():
    timings = dict(timing(f"sum[{size}]", 8000 * size, "add") for size in (10, 100, 1000, 10_000, 100_000))
    assert focus.choose(timings) == ["sum[1000]"]


def test_a_lone_slow_benchmark_is_still_the_focus():
    assert focus.choose(dict([timing("dear", 9e9)])) == ["dear"]


def test_the_cheapest_of_each_sort_goes_on_guarding():
    timings = dict(timing(f"many[{n}]", 1e7) for n in range(100)) | dict([timing("one", 1e8)])
    dropped = focus.too_slow_to_guard(timings)
    assert "one" not in dropped and 50 < len(dropped) < 100


@pytest.mark.parametrize("bits", range(1, 32))
def test_patterns_match_the_names_that_they_were_made_from(bits):
    names = [name for place, name in enumerate(IDS) if bits >> place & 1]
    written = focus.patterns(names, IDS)
    assert matching(IDS, written) == names
    assert matching(IDS, ["*", *(f"!{pattern}" for pattern in written)]) == [name for name in IDS if name not in names]


def of_tool(name, call_ns=500, *reach, file="lib_test.go", seconds=0.04):
    return {name: BenchmarkTiming(f"{file}::{name}", call_ns, reach=set(reach), command_seconds=seconds)}


def test_a_tools_focus_has_whole_operations_rather_than_their_parts():
    timings = {}
    for letter in "ABCDEFGHIJKLMNOPQRST":
        timings |= of_tool(f"BenchmarkMatch{letter}", 200, "Match", letter)
        timings |= of_tool(f"BenchmarkIndex{letter}", 200, f"Index{letter}", file=f"match/{letter}_test.go")
    assert sum("Index" in name for name in tool_focus.choose(timings)) <= 3


def test_with_no_reach_the_focus_is_spread_by_the_names():
    timings = {}
    for operation in ("parse", "stringify", "merge"):
        for size in range(30):
            timings |= of_tool(f"{operation} {size} items", 50 + 100 * size, file="bench.js")
    operations = [name.split()[0] for name in tool_focus.choose(timings)]
    assert [operations.count(each) for each in ("parse", "stringify", "merge")] == [4, 4, 4]


def test_of_dear_benchmarks_the_one_in_the_score_is_no_reference_version():
    timings = of_tool("BenchmarkTrivialEncode", 9000, seconds=9) | of_tool("BenchmarkFastEncode", 900, seconds=9)
    assert tool_focus.choose(timings) == ["BenchmarkFastEncode"]


def test_emptied_idle_and_parallel_benchmarks_are_not_scored():
    timings = of_tool("Sum", 9000) | of_tool("SumParallel", 9000) | of_tool("OnlyParallel") | of_tool("NoCorpus", 3)
    timings |= of_tool("Tiny", 3, file="tiny_test.go")
    assert tool_focus.minor(timings) == ["SumParallel", "NoCorpus"]
    assert tool_focus.emptied(timings | of_tool("Add", 0.3)) == ["Add"] and not tool_focus.emptied(of_tool("Add", 0.3))
