"""Colours the words that matter in upnotch's output. It writes ANSI codes itself, since rich is slow to import."""

import os
import re

# The parameters of a terminal's codes for bold green, bold red, yellow, dim and bold.
_GOOD = "1;32"
_BAD = "1;31"
_DOUBT = "33"
_DIM = "2"
_BOLD = "1"

# In each pattern, the second group is coloured and the first is what has to stand before it. That way a word is
# coloured only where upnotch itself puts it, such as at the start of a verdict or after a row's number, and not inside
# a description.
_STYLES = (
    (r"^( *(?:\d+  )?)(KEEP)\b", _GOOD),
    (r"^( *(?:\d+  )?)(FAIL|CRASH|ABORTED)\b", _BAD),
    (r"^( *(?:\d+  )?)(DISCARD)\b", _DOUBT),
    (r"^( *)(warning(?: sign)?:)", _DOUBT),
    (r"^()(\[\d+[^\]\n]*\]|Verified score \S+)", _BOLD),  # an experiment's label, such as [12], and the final score
    (r"^()(─+)", _DIM),  # the rule above the progress display
    (r"( )(~)$", _DIM),  # the mark of a difference that is not proven
    (r"( )(■+)", _GOOD),  # the progress marks, one for each finished measurement
)


def coloured(text: str) -> str:
    """Return the text with colour codes in it, unless the user has set NO_COLOR."""
    if os.environ.get("NO_COLOR"):
        return text
    for pattern, style in _STYLES:
        text = re.sub(pattern, f"\\1\x1b[{style}m\\2\x1b[0m", text, flags=re.MULTILINE)
    return text
