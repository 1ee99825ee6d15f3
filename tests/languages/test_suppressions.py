"""The marks that make a tool look away, as the tools' manuals write them."""

import pytest

from upnotch.languages.suppressions import marks, without_marks


@pytest.mark.parametrize(
    "line",
    [
        "import os  # noqa: F401",
        "x = f()  # type: ignore[arg-type]",
        "x = f()  # type:ignore",
        "# pylint: disable=too-many-locals",
        "# mypy: ignore-errors",
        "run(command, shell=True)  # nosec",
        "if debug:  # pragma: no cover",
        "// eslint-disable-next-line no-console",
        '/* eslint no-console: "off" */',
        "// @ts-expect-error",
        "// @ts-nocheck",
        "/* c8 ignore next */",
        "// biome-ignore lint/style/noVar: old code",
        "defer f.Close() //nolint:errcheck",
        "int x; // NOLINT",
        "# shellcheck disable=SC2086",
        "<!-- markdownlint-disable MD013 -->",
        "#[allow(dead_code)]",
        "#![allow(clippy::all)]",
        '@SuppressWarnings("unchecked")',
        '#pragma GCC diagnostic ignored "-Wunused"',
    ],
)
def test_a_mark_is_found_and_switched_off(line):
    assert marks(line)
    assert not marks(without_marks(line))


@pytest.mark.parametrize("line", ["# Ignore blank lines, and skip the header.", 'decode(errors="ignore")', "noqa = 1"])
def test_prose_and_code_are_no_marks(line):
    assert not marks(line)
    assert without_marks(line) == line


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("x  # noqa: E1", "x  # noqa: E1, E2"),
        ("x  # type: ignore[a, b]", "x  # type: ignore"),
        ("// eslint-disable-next-line no-var", "/* eslint-disable no-var */"),
    ],
)
def test_only_a_wider_mark_is_new(narrow, wide):
    assert marks(wide) - marks(narrow)
    assert not marks(narrow) - marks(wide)


def test_the_other_marks_and_the_line_ends_stay():
    assert without_marks("a  # noqa\r\nb  # noqa\r\n", beside={"b"}) == "a  # noqa\r\nb  # xxxx\r\n"
