import pytest

from upnotch.measure.pace import Pace, ThreadActivity, choose
from upnotch.measure.selection import is_left_out, matching
from upnotch.measure.turns import CommandRun


def test_a_runners_time_is_cut_to_the_turns_that_it_had():
    # Two seconds of work, a pause of two, two of work; it prints at 1 and at 6.
    ran = CommandRun(wall=[0, 2, 4, 6], own=[0, 2, 2, 4], marks=[(10, 1), (20, 6)])
    assert ran.share() == pytest.approx(4 / 6)
    assert ran.share(0.5, until=9) == 1
    assert ran.share(1, until=10) == 1
    assert ran.share(4, until=19) == 0.5


def busy(**changes):
    return ThreadActivity(**{"looks": 400, "wall": 1.0, "used": 1.0} | changes)


@pytest.mark.parametrize(
    ("base", "candidate", "pace"),
    [
        (busy(), busy(waiting=3), Pace.CORE),
        (busy(used=0.3), busy(used=0.4), Pace.CORE),
        (busy(waiting=60), busy(waiting=70), Pace.CORE),
        (busy(), busy(waiting=40), Pace.APART),
        (busy(waiting=40), busy(), Pace.APART),
        (busy(waiting=300), busy(waiting=300), Pace.APART),
        (busy(), busy(used=1.9), Pace.SHARED),
        (busy(used=1.3), busy(), Pace.SHARED),
        (busy(used=0.6, crowded=0.9), busy(used=0.6), Pace.SHARED),
    ],
)
def test_the_pace_goes_by_what_both_sides_do(base, candidate, pace):
    assert choose([base, candidate], 0.4) is pace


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
