"""Tells whether an edit stays inside the blocks that a file marks as editable.

The config's `scope_markers` has two words. A line that starts with the first, after any comment sign, opens a block,
and one that starts with the second closes it. A file that has no block may be edited as a whole.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest


def has_blocks(text: str, markers: Sequence[str]) -> bool:
    start, end = markers
    return any(_is_marker(line, start, end) for line in text.splitlines())


def first_edit_outside(old: str, new: str, markers: Sequence[str]) -> str | None:
    """Return the first line outside the blocks that was changed, added or removed, if there is one."""
    if not has_blocks(old, markers):
        return None
    for old_line, new_line in zip_longest(_outside(old, markers), _outside(new, markers)):
        if old_line != new_line:
            return new_line or old_line
    return None


def _outside(text: str, markers: Sequence[str]) -> list[str]:
    """Return the markers and the lines outside the blocks. What an editor does to white space is no edit."""
    start, end = markers
    lines = []
    is_inside = False
    for line in text.removeprefix("\ufeff").splitlines():
        if not is_inside and _is_marker(line, start, end):
            is_inside = True
            lines.append(line.strip())
        elif is_inside and _is_marker(line, end, start):
            is_inside = False
            lines.append(line.strip())
        elif not is_inside and line.strip():
            lines.append(line.rstrip())
    return lines


def _is_marker(line: str, marker: str, other_marker: str) -> bool:
    """Whether the line is this marker. One that names both markers only explains them."""
    return bool(re.match(rf"\W*{re.escape(marker)}", line)) and other_marker not in line
