import pytest

from upnotch.measure.selection import is_left_out, matching


def test_a_pattern_takes_a_benchmark_with_all_that_it_holds():
    ids = {name: f"a/b_test.go::{name}" for name in ("BenchmarkA/1.5", "BenchmarkA/x/y", "BenchmarkAB")}
    assert matching(ids, ["BenchmarkA"]) == ["BenchmarkA/1.5", "BenchmarkA/x/y"]
    assert matching(ids, ["*", "!BenchmarkA/1.5"]) == ["BenchmarkA/x/y", "BenchmarkAB"]
    assert matching(ids, ["a"]) == []


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [(["*"], False), (["*", "!BenchmarkA"], True), (["!a_test.go"], True), (["!BenchmarkA/x"], False),
     (["BenchmarkB"], True), (["BenchmarkA/x"], False), (["*/small"], False)],
)  # fmt: skip
def test_a_benchmark_is_not_run_where_nothing_in_it_can_match(patterns, left_out):
    assert is_left_out("a_test.go::BenchmarkA", patterns) is left_out
