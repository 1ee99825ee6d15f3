"""Words what a verdict or a whole run has found of the cases, for a terminal.

A case is one item that a measured command scores. Its name and its text come from that command's output.
"""

from upnotch.core.text import clip, count, one_line
from upnotch.verdict.cases.changes import Case, CaseChanges, Listed

# Unless a verdict is shown in full, each of its lists has at most this many cases.
_MOST_IN_BRIEF = 8
_LONGEST_NAME = 80
_LONGEST_TEXT = 160
_MOST_KEEPS = 30


def of_verdict(changes: CaseChanges, in_full: bool) -> list[str]:
    """Return a line for each changed case, and a count of all. `in_full` adds the cases that still fail."""
    lines = []
    for verb, listed in changes.moved:
        shown = listed.first if in_full else listed.first[:_MOST_IN_BRIEF]
        has_texts = in_full or listed is changes.broke
        lines += [f"{verb} {_name(case)}: {case.move}{_text(case) if has_texts else ''}" for case in shown]
        lines += _rest(listed, len(shown))
    lines.append(changes.totals)
    if in_full:
        word = "fails" if changes.can_fail else "worst"
        lines += [f"{word} {_name(case)}: {case.result}{_text(case)}" for case in changes.failing.first]
    return lines


def of_run(by_keep: dict[int, CaseChanges], latest: CaseChanges) -> str:
    """Return a paragraph on what each keep has fixed and broken, and on the cases that fail after the `latest`."""
    lines = [f"Experiment {iteration} {changes.in_brief}." for iteration, changes in by_keep.items() if changes.moved]
    lines = lines[-_MOST_KEEPS:]
    if latest.can_fail:
        names = f": {latest.failing.names}" if latest.failing.count else ""
        lines.append(f"Failing now, {latest.failing.count} of {count(latest.total, 'case')}{names}.")
    else:
        lines.append(f"The worst of {count(latest.total, 'case')} now: {latest.failing.names}.")
    return "\n".join(lines)


def _name(case: Case) -> str:
    return clip(one_line(case.name), _LONGEST_NAME)


def _text(case: Case) -> str:
    """Return the case's text on a line of its own, behind a bar, so that no reader takes it for upnotch's words."""
    return f"\n  | {clip(one_line(case.text), _LONGEST_TEXT)}" if case.text else ""


def _rest(listed: Listed, shown: int) -> list[str]:
    return [f"and {listed.count - shown} more"] if listed.count > shown else []
