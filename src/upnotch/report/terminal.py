"""Verdicts and tables as plain text."""

from collections.abc import Collection, Sequence

from upnotch.text import clip, count, percent
from upnotch.verdict.result import Benchmark, Verdict

_SHOWN = 20


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(cell.rjust(widths[n]) if n in right else cell.ljust(widths[n]) for n, cell in enumerate(row)).rstrip()
        for row in (header, *rows)
    )


def quantity(value: float, unit: str) -> str:
    if unit == "ns":
        for size, name in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")):
            if value >= size:
                return f"{value / size:.4g} {name}"
    return f"{value:.{4 if unit == 'ns' else 8}g} {unit}".rstrip()


def _is_proven(row: Benchmark) -> bool:
    low, high = row.pct_interval
    if row.p is None or low is None or high is None:
        return row.p is None or row.p <= 0.05
    return not low <= 0 <= high


def _row(row: Benchmark) -> tuple[str, ...]:
    change = f"{row.pct_change:+.2f}%" if _is_proven(row) else "~"
    return clip(row.name, 60), quantity(row.base, row.unit), quantity(row.candidate, row.unit), change


def headline(verdict: Verdict) -> str:
    return f"{verdict.status} {verdict.reason}: {verdict.message}"


def precision(verdict: Verdict) -> str:
    low, high = verdict.interval
    span = "" if low is None or high is None else "exact, " if low == high else f"{percent(low)} to {percent(high)}, "
    return span + count(verdict.pairs, "pair")


def verdict(verdict: Verdict) -> str:
    lines = [headline(verdict)]
    if verdict.pairs:
        largest = sorted(verdict.benchmarks, key=lambda row: (not _is_proven(row), -abs(row.pct_change)))[:_SHOWN]
        rows = [_row(row) for row in verdict.benchmarks if row in largest] + [_row(row) for row in verdict.metrics]
        lines += ["", table(("", "before", "after", "change"), rows, right=(1, 2, 3))]
        if hidden := len(verdict.benchmarks) - len(largest):
            lines.append(f"and {hidden} more, which moved less or not provably")
        unproven = " ~ marks a difference that is not proven." if any(row[3] == "~" for row in rows) else ""
        lines += ["", f"{precision(verdict).capitalize()}, {verdict.seconds:.1f} s.{unproven}"]
    return "\n".join(lines + [f"warning: {warning}" for warning in verdict.warnings])
