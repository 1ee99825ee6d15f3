"""Words another tool's results for the agent, and draws from them which way the metric is meant to go."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from upnotch.core import secrets
from upnotch.core.config import Direction
from upnotch.core.text import clip, count, one_line, some
from upnotch.setup.layouts.base import Layout, PastResult

_LONGEST_DESCRIPTION = 140
# The instructions list experiments up to this many characters, and the lessons name this many of each sort.
_LIST_CHARACTERS = 5_000
_ITEMS_IN_LESSON = 3
_MOST_SKIPPED_LINES_NAMED = 3
# A comma before exactly three digits may also set off the thousands, so such a value is left out.
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d{1,2}|\d{4,})$")
_FAILURES = ("crash", "error", "timeout")


def result(description: object, status: object, value: object) -> PastResult:
    """Return a result from a log's fields, whatever their types. The tools log a crash as 0, which is no value."""
    word = "_".join(str(status or "unknown").lower().split())
    word = {"kept": "keep", "discarded": "discard", "crashed": "crash"}.get(word, word)
    try:
        number = float(_DECIMAL_COMMA.sub(r"\1.\2", str(value)))
    except ValueError:
        number = math.nan
    has_value = math.isfinite(number) and word not in _FAILURES
    return PastResult(str(description or ""), word, number if has_value else None)


def note_on_damage(log: str, line_numbers: Sequence[int]) -> list[str]:
    if not line_numbers:
        return []
    lines = some(map(str, line_numbers), _MOST_SKIPPED_LINES_NAMED)
    return [f"{count(len(line_numbers), 'line')} of {log} could not be read, and did not come along: line {lines}."]


def direction(results: Sequence[PastResult]) -> Direction | None:
    """Return the way in which the kept values went, if they all went the same way."""
    kept = [past.value for past in results if past.status == "keep" and past.value is not None]
    rises = {after > before for before, after in pairwise(kept) if after != before}
    if len(rises) != 1:
        return None
    return "higher" if rises.pop() else "lower"


def listing(layout: Layout) -> str:
    """Return the experiments as a Markdown list, oldest first. Of a long log it has the latest, and keeps first."""
    results = layout.past_results
    lines = [f"- {_item(layout, past)}" for past in results]
    keeps = [index for index in reversed(range(len(results))) if results[index].status == "keep"]
    chosen: set[int] = set()
    room = _LIST_CHARACTERS
    # The keeps may take half of the room, so that the agent also learns what has lost.
    for indices, reserve in ((keeps, _LIST_CHARACTERS // 2), (list(reversed(range(len(results)))), 0)):
        for index in indices:
            if index not in chosen and room - len(lines[index]) >= reserve:
                chosen.add(index)
                room -= len(lines[index])
    left_out = f"\n\n{len(results) - len(chosen)} more are in {layout.log}." if len(chosen) < len(results) else ""
    return f"{_caveat(layout)}\n\n" + "\n".join(lines[index] for index in sorted(chosen)) + left_out


def lesson(tool: str, layout: Layout) -> str:
    """Return an entry for the lessons file, with its heading."""
    keeps = [past for past in layout.past_results if past.status == "keep"]
    others = [past for past in layout.past_results if past.status != "keep"]
    fields = {"Conditions": _caveat(layout)}
    for name, results in (("Latest keeps", keeps), ("Latest others", others)):
        if results:
            fields[name] = "; ".join(_item(layout, past) for past in results[-_ITEMS_IN_LESSON:])
    return f"## Before upnotch, with {tool}\n\n" + "".join(f"- **{name}:** {text}\n" for name, text in fields.items())


def _caveat(layout: Layout) -> str:
    statuses = Counter(_text(past.status) for past in layout.past_results)
    tally = some(f"{times} {status}" for status, times in statuses.most_common())
    return (
        f"{layout.log} has {count(len(layout.past_results), 'result')}: {tally}. They are not verified by upnotch, "
        "and a small difference may be noise."
    )


def _item(layout: Layout, past: PastResult) -> str:
    """Quote the description as code, so that it cannot become a link or a tag."""
    value = "" if past.value is None else f", {_text(layout.metric) or 'value'} {past.value:.7g}"
    return f"`{_text(past.description) or 'no description'}` ({_text(past.status)}{value})"


def _text(text: str) -> str:
    return clip(secrets.hide(one_line(text)), _LONGEST_DESCRIPTION).replace("`", "'")
