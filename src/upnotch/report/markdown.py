"""Verdicts as Markdown.

Foreign text goes in code spans and blocks. Escapes would not do: GitHub finds @mentions, addresses and "Fixes #1" in
the rendered text, and passes over code alone.
"""

import re
from collections.abc import Iterable, Sequence

from upnotch.core import secrets
from upnotch.core.text import clip, count, one_line, plain
from upnotch.report.terminal import quantity
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check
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
    text = clip(secrets.hide(one_line(text)), limit) or " "
    ticks, space = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def block(text: str, language: str = "text") -> str:
    text = plain(text).strip("\n")
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _span(change: Change) -> str:
    return "exact" if change.is_exact else change.interval or "unknown"


def _row(row: Benchmark, tripped: bool) -> list[str]:
    change = row.change
    if tripped:
        moved = f"**{change}**, past the guard"
    elif change.is_exact or change.is_proven:
        moved = str(change)
    else:
        moved = "~"
    return [code(row.name), quantity(row.base, row.unit), quantity(row.candidate, row.unit), moved, _span(change)]


def headline(verdict: Verdict) -> str:
    """A difference that is not proven gets its interval, and no number of its own."""
    change = verdict.scored()
    is_alone = len(verdict.benchmarks) == 1
    name = code(verdict.benchmarks[0].name) if is_alone else "The geometric mean of the scored benchmarks"
    finding = f"changes by **{change}**" if change.is_proven else "shows no proven change"
    span = _span(change) if change.is_exact else f"interval {_span(change)}"
    return f"{name} {finding} ({span}, {count(verdict.pairs, 'pair')})."


def checks(found: Sequence[Check]) -> str:
    lines = []
    if names := [check.label for check in found if check.has_passed]:
        lines.append(f"- Passed: {', '.join(names)}.")
    lines += [f"- **Unchecked**, {check.label}: {code(check.why, 600)}" for check in found if not check.has_passed]
    return "\n".join(lines)


def benchmarks(verdict: Verdict) -> str:
    tripped = {row.name: row for row in verdict.regressions}
    every = [tripped.get(row.name, row) for row in (*verdict.benchmarks, *verdict.metrics)]
    shown = sorted(every, key=lambda row: (row.name not in tripped, -abs(row.pct_change)))[:_MOST_ROWS]
    rows = [_row(row, row.name in tripped) for row in every if row in shown]
    notes = ["`~` marks a difference that is not proven."] if any(row[3] == "~" for row in rows) else []
    if len(rows) < len(every):
        notes.append(f"Not shown: {len(every) - len(rows)} more, which changed less.")
    return "\n\n".join([table(("benchmark", "before", "after", "change", "interval"), rows), *notes])


def warnings(found: Sequence[str]) -> list[str]:
    lines = [clip(one_line(warning), 600) for warning in found[:_MOST_WARNINGS]]
    if len(lines) < len(found):
        lines.append(f"And {len(found) - len(lines)} more.")
    return ["Warnings:", block("\n".join(lines))] if lines else []


def comparison(verdict: Verdict, old: str, new: str) -> str:
    title = _TITLES.get(verdict.reason, f"failed ({code(verdict.reason)})")
    parts = [f"### upnotch: {title}", f"{code(new)} against {code(old)}."]
    if verdict.pairs:
        # Measuring ends when a guard trips, which may be before the score says anything.
        worse = ", ".join(f"{code(row.name)} {row.change}" for row in verdict.regressions[:_MOST_ROWS])
        parts += [f"Past the guard: {worse}." if worse else headline(verdict), benchmarks(verdict)]
    # The table does not say which limit a guarded metric has passed.
    is_past_limit = any(row in verdict.metrics for row in verdict.regressions)
    if not verdict.pairs or verdict.reason == "overfit_to_benchmark" or is_past_limit:
        parts.append(block(clip(verdict.message, 10_000)))
    if verdict.checks:
        parts.append(checks(verdict.checks))
    reasons = {check.why for check in verdict.checks}
    return "\n\n".join(parts + warnings([warning for warning in verdict.warnings if warning not in reasons]))
