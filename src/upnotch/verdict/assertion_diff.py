"""Tells from the text of test files alone whether assertions were simply taken out, in any language.

Text cannot show what runs. So this finds only the plain case, in which nothing was written that could take their place.
"""

import re
from collections import Counter
from collections.abc import Iterable

_COMMENT = re.compile(r"(?ms)^[ \t]*/\*.*?\*/|(?:^|[ \t])(?://|#(?![\[{!]))[^\n]*")
# This matches `assert_eq!(`, `EXPECT_EQ(`, `expect(`, `assert.equal(`, `assert_equal 1`, `require.NoError(` and
# `t.Fatalf(`. Rust's `.expect("...")` only unwraps a value.
_ASSERTION = re.compile(
    r"(?<![.\w])(?:(?i:assert|refute)[\w.]*(?:!?\s*\(| +[^\s=,}])|expect\s*[({]|(?:EXPECT_\w+|CHECK|REQUIRE)\s*\("
    r"|require\.[A-Z]\w*\(|t\.(?:Error|Fatal|is|equal|deepEqual)\w*\()|\.assert\w*\("
)
_IMPORT = re.compile(r"\s*(?:import|use|using|from)\b")
# This matches an assertion of literals, such as `expect(true).toBe(true)`.
_OF_A_LITERAL = re.compile(r"[\w.!]+\s*\(\s*(?:(?:[Tt]rue|\d+)[\s,=]*)+\)(?:\.\w+\((?:[Tt]rue|\d*)\))*")
_WORD = re.compile(r"[^\W\d]\w*")


def removed(before: Iterable[str], after: Iterable[str]) -> str:
    """Return an assertion that is gone from these files' texts with nothing in its place, or else nothing."""
    old, new = _code_lines(before), _code_lines(after)
    # A word that has become more frequent may be a helper or a loop that now does the checking.
    if Counter(_WORD.findall("\n".join(new))) - Counter(_WORD.findall("\n".join(old))):
        return ""
    old_count, new_count = (sum(len(_ASSERTION.findall(line)) for line in lines) for lines in (old, new))
    remaining = set(new)
    gone = [line for line in old if _ASSERTION.search(line) and line not in remaining]
    return gone[0] if gone and new_count < old_count else ""


def _code_lines(texts: Iterable[str]) -> list[str]:
    lines = (
        line for text in texts for line in _OF_A_LITERAL.sub(_unless_assertion, _COMMENT.sub("", text)).split("\n")
    )
    return [line.strip() for line in lines if not _IMPORT.match(line)]


def _unless_assertion(match: re.Match[str]) -> str:
    return "" if _ASSERTION.match(match[0]) else match[0]
