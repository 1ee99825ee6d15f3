import pytest

from upnotch.core.text import quote, quote_failure, trouble


def test_a_failed_tap_test_is_quoted_and_not_the_passing_ones_after_it():
    output = "ok 1 a\nnot ok 2 parses numbers\n" + "ok 3 b\n" * 50
    assert trouble(output).startswith("\n  | not ok 2 parses numbers")


@pytest.mark.parametrize("quoting", [quote, quote_failure, trouble])
def test_a_line_of_minified_code_does_not_hide_those_before_it(quoting):
    assert "| TypeError: no function\n" in quoting("TypeError: no function\n" + "a=1;" * 80_000)


@pytest.mark.parametrize(
    "line",
    [
        "AssertionError: 3 != 4",
        "E       assert 3 == 4",
        "FAIL: test_empty (tests.Parse)",
        "TypeError [ERR_INVALID_ARG_TYPE]: no string",
        "  ✕ parses numbers",
        "Error: wrong total",
        "main: main.c:9: Assertion `n > 0' failed.",
    ],
)
def test_cut_output_keeps_its_failing_line(line):
    output = "a step has passed\n" * 30 + f"{line}\n" + "tidying up\n" * 3000 + "FAILED (failures=1)\n"
    for quoted in (quote_failure(output), trouble(output)):
        assert f"| {line}\n  | …\n" in quoted and quoted.endswith("(failures=1)") and quoted.count("\n") <= 13
    ends_with_it = "0 errors so far\n" * 30 + line
    assert quote_failure(ends_with_it) == quote(ends_with_it)
