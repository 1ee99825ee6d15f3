"""Verdicts as Markdown.

Foreign text goes in code spans and blocks. Escapes would not do: GitHub finds @mentions, addresses and "Fixes #1" in
the rendered text, and passes over code alone.
"""

import re
from collections.abc import Iterable, Sequence

from upnotch.report.terminal import quantity
from upnotch.text import clip, count, one_line, percent, plain
from upnotch.verdict.result import Benchmark, Verdict

# GitHub takes 65,536 characters in a pull request or a comment.
_MOST_ROWS, _MOST_WARNINGS = 60, 10
_TITLES = {
    "improved": "better",
    "improvement_below_min_effect": "slightly better",
    "no_significant_improvement": "no regression past the guards",
    "guard_regression": "regression",
    "overfit_to_benchmark": "better on the benchmarks' own inputs only",
}


def _ticks(text: str, fewest: int) -> str:
    return "`" * max(fewest, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str, limit: int = 200) -> str:
    text = clip(one_line(text), limit) or " "
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def block(text: str, language: str = "text") -> str:
    text = plain(text).strip("\n")
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _span(row: Benchmark) -> str:
    low, high = row.pct_interval
    return "exact" if row.p is None else "unknown" if low is None or high is None else f"{low:+.2f}% to {high:+.2f}%"


def _is_proven(row: Benchmark) -> bool:
    low, high = row.pct_interval
    return row.p is None or (low is not None and high is not None and not low <= 0 <= high)


def _row(row: Benchmark, tripped: bool) -> list[str]:
    change = f"{row.pct_change:+.2f}%"
    change = f"**{change}**, past the guard" if tripped else change if _is_proven(row) else "~"
    return [code(row.name), quantity(row.base, row.unit), quantity(row.candidate, row.unit), change, _span(row)]


def headline(verdict: Verdict) -> str:
    """A difference that is not proven gets its interval, and no number of its own."""
    low, high = verdict.interval
    proven = low is not None and high is not None and not low <= 1 <= high
    # Where higher is better the score is turned over, and the benchmark's own change reads more plainly.
    if len(verdict.benchmarks) == 1 and (only := verdict.benchmarks[0]).score == verdict.score:
        name, change, span = code(only.name), f"{only.pct_change:+.2f}%", _span(only)
    else:
        name, change = "The geometric mean of the scored benchmarks", percent(verdict.score)
        span = "unknown" if low is None or high is None else f"{percent(low)} to {percent(high)}"
    finding = f"changes by **{change}**" if proven else "shows no proven change"
    return f"{name} {finding} ({'interval ' * (span != 'exact')}{span}, {count(verdict.pairs, 'pair')})."


def benchmarks(verdict: Verdict) -> str:
    tripped = {row.name: row for row in verdict.regressions}
    every = [tripped.get(row.name, row) for row in (*verdict.benchmarks, *verdict.metrics)]
    shown = sorted(every, key=lambda row: (row.name not in tripped, -abs(row.pct_change)))[:_MOST_ROWS]
    rows = [_row(row, row.name in tripped) for row in every if row in shown]
    notes = ["`~` marks a difference that is not proven."] * any(row[3] == "~" for row in rows)
    notes += [f"Not shown: {len(every) - len(rows)} more, which changed less."] * (len(rows) < len(every))
    return "\n\n".join([table(("benchmark", "before", "after", "change", "interval"), rows), *notes])


def warnings(found: Sequence[str]) -> list[str]:
    lines = [clip(one_line(warning), 600) for warning in found[:_MOST_WARNINGS]]
    lines += [f"And {len(found) - len(lines)} more."] * (len(lines) < len(found))
    return ["Warnings:", block("\n".join(lines))] * bool(lines)


def comparison(verdict: Verdict, old: str, new: str) -> str:
    title = _TITLES.get(verdict.reason, f"failed ({code(verdict.reason)})")
    parts = [f"### upnotch: {title}", f"{code(new)} against {code(old)}."]
    if verdict.pairs:
        # Measuring ends when a guard trips, which may be before the score says anything.
        worse = ", ".join(f"{code(row.name)} {row.pct_change:+.2f}%" for row in verdict.regressions[:_MOST_ROWS])
        parts += [f"Past the guard: {worse}." if worse else headline(verdict), benchmarks(verdict)]
    if not verdict.pairs or verdict.reason == "overfit_to_benchmark":
        parts.append(block(clip(verdict.message, 10_000)))
    return "\n\n".join(parts + warnings(verdict.warnings))
