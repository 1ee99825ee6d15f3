"""Verdicts and tables as plain text, for a terminal or for an agent to read.

A verdict is the judgement of a change, with a row for each benchmark and each further metric. A pair is one measurement
of the old and the new code, and a keep is a verdict that accepts the change. Its checks are what was examined besides
the measurement, such as the tests, or could not be.
"""

from collections.abc import Collection, Sequence

from upnotch.core.text import clip, count, one_line
from upnotch.report import cases
from upnotch.verdict.result import Benchmark, Verdict

# This stands in a table in place of a change that is not proven.
UNPROVEN = "~"

_MOST_BENCHMARKS = 20
_LONGEST_NAME = 60
# The larger units of time, each with its size in nanoseconds.
_TIME_UNITS = {"s": 1e9, "ms": 1e6, "µs": 1e3}
# Numbers between these two sizes are written with all their whole digits.
_IN_FULL_FROM = 1e7
_IN_FULL_UNDER = 1e15
# A change that has no interval counts as proven at this p-value or below.
_USUAL_ALPHA = 0.05


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int]) -> str:
    """Lay out cells in columns. `right` has the indexes of the columns that are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = [cell.rjust(widths[n]) if n in right else cell.ljust(widths[n]) for n, cell in enumerate(row)]
        return "  ".join(cells).rstrip()

    return "\n".join(line(row) for row in (header, *rows))


def quantity(value: float, unit: str) -> str:
    """Write a value with its unit. A time gets four digits in a unit that suits it, and any other number eight."""
    if unit != "ns":
        # A size in bytes or a count reads better in full than with an exponent.
        digits = f"{value:.0f}" if _IN_FULL_FROM <= abs(value) < _IN_FULL_UNDER else f"{value:.8g}"
        return f"{digits} {unit}".rstrip()
    for name, nanoseconds in _TIME_UNITS.items():
        if value >= nanoseconds:
            return f"{value / nanoseconds:.4g} {name}"
    return f"{value:.4g} ns"


def headline(verdict: Verdict) -> str:
    return f"{verdict.status} {verdict.reason}: {verdict.message}"


def precision(verdict: Verdict) -> str:
    """Say how sure the score is, as in "-3.10% to -2.40%, 6 pairs" or "exact, 2 pairs"."""
    # `scored()` is the change in the number that decides the verdict. An exact number has no noise, as a size has none.
    change = verdict.scored()
    interval = "exact" if change.is_exact else change.interval
    pairs = count(verdict.pairs, "pair")
    return f"{interval}, {pairs}" if interval else pairs


def verdict(verdict: Verdict, in_full: bool = False) -> str:
    """Return a whole verdict. Only a keep lists its checks, unless `in_full` asks for them, with all their reasons."""
    lines = [headline(verdict)]
    if verdict.pairs:
        lines += _measurement_lines(verdict)
    if verdict.cases:
        lines += cases.of_verdict(verdict.cases, in_full)
    if in_full:
        lines += _checks_in_full(verdict)
    elif verdict.status == "KEEP" and verdict.checks:
        lines.append(_checks_in_brief(verdict))
    return "\n".join(lines + [f"warning: {warning}" for warning in verdict.warnings])


def _measurement_lines(verdict: Verdict) -> list[str]:
    """Return the table of benchmarks and further metrics, and a line on its precision.

    If there are too many benchmarks, only the largest changes are shown, proven ones before others, in the verdict's
    order.
    """
    ranked = sorted(verdict.benchmarks, key=lambda row: (not _is_proven(row), -abs(row.pct_change)))
    largest = ranked[:_MOST_BENCHMARKS]
    shown = [*(row for row in verdict.benchmarks if row in largest), *verdict.metrics]
    lines = ["", table(("", "before", "after", "change"), [_cells(row) for row in shown], right=(1, 2, 3))]
    if hidden := len(ranked) - len(largest):
        lines.append(f"and {hidden} more, which moved less or not provably")
    footer = f"{precision(verdict)}, {verdict.seconds:.1f} s."
    if not all(_is_proven(row) for row in shown):
        footer += f" {UNPROVEN} marks a difference that is not proven."
    return [*lines, "", footer[0].upper() + footer[1:]]


def _is_proven(row: Benchmark) -> bool:
    """Whether a row's change is exact, or has an interval that leaves out zero, or else has a small p-value."""
    # An exact number has no p-value.
    if row.p is None:
        return True
    low, high = row.pct_interval
    if low is None or high is None:
        return row.p <= _USUAL_ALPHA
    return not low <= 0 <= high


def _cells(row: Benchmark) -> tuple[str, ...]:
    change = str(row.change) if _is_proven(row) else UNPROVEN
    return clip(row.name, _LONGEST_NAME), quantity(row.base, row.unit), quantity(row.candidate, row.unit), change


def _passed_lines(verdict: Verdict) -> list[str]:
    labels = [check.label for check in verdict.checks if check.has_passed]
    return [f"Passed: {', '.join(labels)}."] if labels else []


def _checks_in_brief(verdict: Verdict) -> str:
    """Name the checks on one line. Why a check was not made is left out, as that mostly holds for the whole run."""
    sentences = _passed_lines(verdict)
    if unchecked := [check.label for check in verdict.checks if not check.has_passed]:
        sentences.append(f"Unchecked: {', '.join(unchecked)}.")
    return " ".join(sentences)


def _checks_in_full(verdict: Verdict) -> list[str]:
    if verdict.pairs and not verdict.checks:
        return ["This verdict has no record of its checks."]
    unchecked = [check for check in verdict.checks if not check.has_passed]
    return _passed_lines(verdict) + [f"Unchecked, {check.label}: {one_line(check.why)}" for check in unchecked]
