from upnotch.core.text import trouble


def test_a_failed_tap_test_is_quoted_and_not_the_passing_ones_after_it():
    output = "ok 1 a\nnot ok 2 parses numbers\n" + "ok 3 b\n" * 50
    assert trouble(output).startswith("\n  | not ok 2 parses numbers")
