"""Verdicts as Markdown, for a CI summary, a comment or a pull request.

A verdict is the judgement of a change, with a row for each benchmark and each further metric. A pair is one measurement
of the old and the new code. A guard limits how much worse a row may get, and `verdict.regressions` has the rows that
are past theirs.

Text from a user or an agent goes in code spans and blocks. Escapes would not do: GitHub finds @mentions, addresses and
"Fixes #1" in the rendered text, and skips only code. In `prose`, plain words alone stay outside of code.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from upnotch.core import secrets
from upnotch.core.text import clip, count, one_line, plain
from upnotch.report.terminal import UNPROVEN, quantity
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.change import Change
from upnotch.verdict.checks import Check
from upnotch.verdict.result import Benchmark, Verdict

# These limits keep a text within the 65,536 characters that GitHub takes in a pull request or a comment.
_MOST_ROWS = 60
_MOST_WARNINGS = 10
_LONGEST_NAME = 200
_LONGEST_REMARK = 600
_LONGEST_MESSAGE = 10_000
# A plain word is of letters, or is a short number. No renderer or forge makes anything else of it.
_PLAIN_WORD = re.compile(
    r"""[("]?(?:[A-Za-z][a-z]*(?:['-][A-Za-z]+)*|[A-Z]+s?|\d{1,6}(?:\.\d+|-[a-z]+)?%?)[)".,;:!?]*"""
)

# The title of a comparison, by its reason code.
_TITLES = {
    "improved": "better",
    "improvement_below_min_effect": "slightly better",
    "no_significant_improvement": "no regression past the guards",
    "not_measured": "no benchmark runs the changed code",
    "guard_regression": "regression",
    "overfit_to_benchmark": "better by luck, or on the benchmarks' own inputs only",
}


def comparison(verdict: Verdict, old: str, new: str) -> str:
    """Return the whole verdict on the revision `new` against the revision `old`."""
    title = _TITLES.get(verdict.reason, f"failed ({code(verdict.reason)})")
    paragraphs = [f"### upnotch: {title}", f"{code(new)} against {code(old)}."]
    # A verdict with no pairs was reached before anything was measured.
    if verdict.pairs:
        # Measuring ends as soon as a guard trips, so the score may mean little. Those rows then replace the headline.
        worse = ", ".join(f"{code(row.name)} {row.change}" for row in verdict.regressions[:_MOST_ROWS])
        paragraphs += [f"Past the guard: {worse}." if worse else headline(verdict), benchmarks(verdict)]
    # The verdict's message is added where the table does not tell the story: nothing was measured, the gain vanished on
    # unseen inputs, or a metric or a case has passed a limit that the table does not name.
    is_past_limit = any(row in verdict.metrics for row in verdict.regressions)
    has_broken_case = verdict.reason == "guard_regression" and not verdict.regressions
    if not verdict.pairs or verdict.reason == "overfit_to_benchmark" or is_past_limit or has_broken_case:
        paragraphs.append(block(clip(verdict.message, _LONGEST_MESSAGE)))
    if verdict.checks:
        paragraphs.append(checks(verdict.checks))
    # A warning that only repeats why a check was not made is left out.
    said_of_checks = {check.why for check in verdict.checks}
    paragraphs += warnings([warning for warning in verdict.warnings if warning not in said_of_checks])
    return "\n\n".join(paragraphs)


def headline(verdict: Verdict) -> str:
    """Return a sentence on the score. A difference that is not proven gets its interval, and no number of its own."""
    # This is the change in the score. It is proven if its interval leaves out zero, and exact if it has no noise.
    change = verdict.scored()
    is_alone = len(verdict.benchmarks) == 1
    name = code(verdict.benchmarks[0].name) if is_alone else "The geometric mean of the scored benchmarks"
    finding = f"changes by **{change}**" if change.is_proven else "shows no proven change"
    interval = "exact" if change.is_exact else f"interval {_interval(change)}"
    return f"{name} {finding} ({interval}, {count(verdict.pairs, 'pair')})."


def benchmarks(verdict: Verdict, in_bold: Collection[str] = ()) -> str:
    """Return the table of benchmarks and metrics, and that of the cases which have changed.

    If there are too many rows, it shows the rows that are past a guard, and then the largest changes.
    """
    tripped = {row.name: row for row in verdict.regressions}
    all_rows = [tripped.get(row.name, row) for row in (*verdict.benchmarks, *verdict.metrics)]
    largest = sorted(all_rows, key=lambda row: (row.name not in tripped, -abs(row.pct_change)))[:_MOST_ROWS]
    rows = [_cells(row, row.name in tripped, row.name in in_bold) for row in all_rows if row in largest]
    paragraphs = [_table(("benchmark", "before", "after", "change", "interval"), rows)]
    if any(UNPROVEN in cells for cells in rows):
        paragraphs.append(f"`{UNPROVEN}` marks a difference that is not proven.")
    if len(rows) < len(all_rows):
        paragraphs.append(f"Not shown: {len(all_rows) - len(rows)} more, which changed less.")
    if verdict.cases:
        paragraphs += _cases(verdict.cases)
    return "\n\n".join(paragraphs)


def _cases(changes: CaseChanges) -> list[str]:
    rows = [[code(case.name), verb, case.move] for verb, listed in changes.moved for case in listed.first]
    return [changes.totals, _table(("case", "change", "result"), rows)] if rows else [changes.totals]


def checks(recorded: Sequence[Check]) -> str:
    """Return a list with one item for all the passed checks together, and one for each check that was not made."""
    lines = []
    if passed := [check.label for check in recorded if check.has_passed]:
        lines.append(f"- Passed: {', '.join(passed)}.")
    for check in recorded:
        if not check.has_passed:
            lines.append(f"- **Unchecked**, {check.label}: {code(check.why, _LONGEST_REMARK)}")
    return "\n".join(lines)


def warnings(texts: Sequence[str]) -> list[str]:
    """Return the paragraphs that list some warnings, or none if there are none."""
    if not texts:
        return []
    lines = [clip(one_line(text), _LONGEST_REMARK) for text in texts[:_MOST_WARNINGS]]
    if len(texts) > _MOST_WARNINGS:
        lines.append(f"And {len(texts) - _MOST_WARNINGS} more.")
    return ["Warnings:", block("\n".join(lines))]


def code(text: str, limit: int = _LONGEST_NAME) -> str:
    """Return any text as a code span on one line."""
    text = clip(secrets.hide(one_line(text)), limit) or " "
    fence = _fence(text, shortest=1)
    # A space keeps a backtick at either end of the text apart from the fence.
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def prose(text: str, limit: int = _LONGEST_REMARK) -> str:
    """Return any text as running prose, in which every word but a plain one is a code span."""
    words = []
    for word in clip(secrets.hide(one_line(text)), limit).split():
        # The punctuation around a name stays outside its span.
        name = word.rstrip(".,;:") or word
        start = "(" if name.startswith("(") and name.count("(") > name.count(")") else ""
        name = name.removesuffix(")") if name.count(")") > name.count("(") else name
        span = start + code(name.removeprefix(start).strip("`")) + word.removeprefix(name)
        words.append(word if _PLAIN_WORD.fullmatch(word) else span)
    return " ".join(words)


def block(text: str, language: str = "text") -> str:
    """Return any text as a code block."""
    text = plain(text).strip("\n")
    fence = _fence(text, shortest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    """Return a run of backticks that is longer than any in the text, so that the text cannot close it."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest_run + 1)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table in which every column but the first is aligned to the right."""
    alignments = ["---", *("---:" for _ in header[1:])]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, alignments, *rows)]
    return "\n".join(f"| {line} |" for line in lines)


def _interval(change: Change) -> str:
    if change.is_exact:
        return "exact"
    return change.interval or "unknown"


def _cells(row: Benchmark, is_past_guard: bool, is_bold: bool) -> list[str]:
    """Return a benchmark's cells: its name, its values before and after, the change, and the change's interval."""
    change = row.change
    if is_past_guard:
        moved = f"**{change}**, past the guard"
    elif change.is_exact or change.is_proven:
        moved = str(change)
    else:
        moved = UNPROVEN
    name = f"**{code(row.name)}**" if is_bold else code(row.name)
    return [name, quantity(row.base, row.unit), quantity(row.candidate, row.unit), moved, _interval(change)]
