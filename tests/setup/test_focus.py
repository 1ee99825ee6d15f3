import pytest

from upnotch.languages.timing import BenchmarkTiming
from upnotch.measure.selection import matching
from upnotch.setup import focus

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


def test_with_no_reach_the_focus_favours_the_top_folder_and_leaves_out_emptied_calls():
    files = {f"Whole{n}": "glob_test.go" for n in range(20)} | {f"Part{n}": f"match/{n}_test.go" for n in range(20)}
    timings = {name: BenchmarkTiming(f"{file}::{name}", 50) for name, file in files.items()}
    timings["Emptied"] = BenchmarkTiming("other_test.go::Emptied", 0.3)
    chosen = focus.choose(timings)
    assert sum(name.startswith("Whole") for name in chosen) >= 9 and "Emptied" not in chosen
