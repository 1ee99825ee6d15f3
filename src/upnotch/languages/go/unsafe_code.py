"""Names the uses of package `unsafe` that a change adds or edits, since no test can show them to be sound."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from upnotch.core.text import one_line, some
from upnotch.verdict.checks import Check, unchecked

_USE = re.compile(r"\bunsafe\.[A-Z]|^//go:linkname ")


def check(before: Mapping[str, str], after: Mapping[str, str]) -> list[Check]:
    """Return a check that names the new uses, or none. The mappings hold the changed files' texts by path."""
    new = Counter(code for _, code in _uses(after)) - Counter(code for _, code in _uses(before))
    if not (places := [place for place, code in _uses(after) if code in new]):
        return []
    return [unchecked("unsafe", f"New or edited `unsafe` code, which no check can show to be sound: {some(places)}.")]


def _uses(texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the place and the code of each line that has a use."""
    for path, text in texts.items():
        for number, line in enumerate(text.split("\n") if path.endswith(".go") else (), start=1):
            if _USE.search(line) and not line.lstrip().startswith("// "):
                yield f"{path}:{number}", one_line(line)
