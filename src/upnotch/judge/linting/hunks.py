"""Takes from a formatter's work only what concerns a change, in a file that was not formatted before either."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator

_Lines = tuple[str, ...]


def without_old_edits(old: str, old_fixed: str, new: str, new_fixed: str) -> str:
    """Return the text `new` with those of the formatter's edits that it does not make in the text `old` too."""
    old_edits = {(before, after) for before, after in _hunks(old, old_fixed) if before != after}
    return "".join(line for hunk in _hunks(new, new_fixed) for line in (hunk[0] if hunk in old_edits else hunk[1]))


def has_same_words(text: str, other: str) -> bool:
    """Whether two texts differ only in their layout, their punctuation and the order of their words."""
    return Counter(re.findall(r"\w+", text)) == Counter(re.findall(r"\w+", other))


def _hunks(text: str, fixed: str) -> Iterator[tuple[_Lines, _Lines]]:
    """Yield each stretch of the text's lines, with the lines that stand for it in the fixed text."""
    lines, fixed_lines = (tuple(each.splitlines(keepends=True)) for each in (text, fixed))
    matcher = difflib.SequenceMatcher(None, lines, fixed_lines, autojunk=False)
    for action, start, end, fixed_start, fixed_end in matcher.get_opcodes():
        before, after = lines[start:end], fixed_lines[fixed_start:fixed_end]
        if action == "replace" and len(before) == len(after):
            # An old line may stand right beside a new one.
            yield from (((line,), (fixed_line,)) for line, fixed_line in zip(before, after, strict=True))
        else:
            yield before, after
