"""Verdicts and tables as plain text."""

from collections.abc import Collection, Sequence

from upnotch.core.text import clip, count, one_line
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
    change = str(row.change) if _is_proven(row) else "~"
    return clip(row.name, 60), quantity(row.base, row.unit), quantity(row.candidate, row.unit), change


def headline(verdict: Verdict) -> str:
    return f"{verdict.status} {verdict.reason}: {verdict.message}"


def precision(verdict: Verdict) -> str:
    change = verdict.scored()
    span = "exact" if change.is_exact else change.interval
    return ", ".join(filter(None, [span, count(verdict.pairs, "pair")]))


def checks(verdict: Verdict, in_full: bool = False) -> list[str]:
    """Most reasons hold for the whole run, so as a rule the unchecked are only named."""
    if not verdict.checks:
        return ["This verdict has no record of its checks."] if in_full and verdict.pairs else []
    names = ", ".join(check.label for check in verdict.checks if check.has_passed)
    lines = [f"Passed: {names}."] if names else []
    others = [check for check in verdict.checks if not check.has_passed]
    if in_full:
        return lines + [f"Unchecked, {check.label}: {one_line(check.why)}" for check in others]
    if others:
        lines.append(f"Unchecked: {', '.join(check.label for check in others)}.")
    return [" ".join(lines)]


def verdict(verdict: Verdict, in_full: bool = False) -> str:
    lines = [headline(verdict)]
    if verdict.pairs:
        largest = sorted(verdict.benchmarks, key=lambda row: (not _is_proven(row), -abs(row.pct_change)))[:_SHOWN]
        rows = [_row(row) for row in verdict.benchmarks if row in largest] + [_row(row) for row in verdict.metrics]
        lines += ["", table(("", "before", "after", "change"), rows, right=(1, 2, 3))]
        if hidden := len(verdict.benchmarks) - len(largest):
            lines.append(f"and {hidden} more, which moved less or not provably")
        unproven = " ~ marks a difference that is not proven." if any(row[3] == "~" for row in rows) else ""
        how = precision(verdict)
        lines += ["", f"{how[0].upper()}{how[1:]}, {verdict.seconds:.1f} s.{unproven}"]
    if in_full or verdict.status == "KEEP":
        lines += checks(verdict, in_full)
    return "\n".join(lines + [f"warning: {warning}" for warning in verdict.warnings])
