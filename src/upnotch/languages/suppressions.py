"""Finds the marks in a source file that make a linter, a type checker or a coverage tool look away.

Most are comments, and tools word them alike, so a project's own tool is often covered too. A mark is only a suspect:
`judge/suppressions.py` measures what it hides.
"""

import re
from collections import Counter
from collections.abc import Container

_COMMENT = r"#|//|/\*|<!--|-- "
# This matches the telling word, as in `# type: ignore`, `// eslint-disable-next-line` and `/* c8 ignore next */`.
_WORD = re.compile(
    r"(?i)\bno(?:qa|sec|lint|sonar|semgrep|check|cov|[ -]cover|[ -]branch)"
    r"|(?:(?<=[:@-])|(?<=: )|(?<=istanbul )|(?<=[cv]8 )|(?<=shellcheck ))[\"']?"
    r"(?:ignore|disable|suppress|skip|expect-error|off\b)"
)
# These marks are code. Each has what stands in its place once it is switched off.
_IN_CODE = (
    (re.compile(r"(#!?\[)(?:allow|expect)\("), r"\1warn("),
    (re.compile(r"@Suppress\w*\([^()]*\)"), ""),
    (re.compile(r"#\s*pragma\s+(?:\w+ diagnostic ignored|warning\s*\(\s*disable).*"), ""),
)
# A mark that lists no rules, or that speaks for a whole file, hides more than any list does.
_LISTS_RULES = re.compile(r"[:=\[(]\s*[\w\"']|\s+[\w@]+[-/]\w")
_WHOLE_FILE = re.compile(r"file|nocheck|ignore-errors|#!\[|(?:ruff|flake8):|disable(?![-\w]|\s*=)")
_BLANKET_REACH, _FILE_REACH = 20, 400


def marks(text: str) -> Counter[str]:
    """Return how far the text's marks reach, by the code that stands before each. Only a rise or a fall has meaning."""
    found: Counter[str] = Counter()
    for line in text.split("\n"):
        if _switched_off(line) != line:
            found[_code_of(line)] += _reach(line)
    return found


def without_marks(text: str, beside: Container[str] | None = None) -> str:
    """Return the text with its marks switched off: all of them, or those beside this code, as `marks` gives it."""
    lines = text.split("\n")
    return "\n".join(_switched_off(line) if beside is None or _code_of(line) in beside else line for line in lines)


def _split(line: str) -> tuple[str, str]:
    start = re.search(_COMMENT, line)
    return (line[: start.start()], line[start.start() :]) if start else (line, "")


def _code_of(line: str) -> str:
    return _split(line)[0].strip()


def _switched_off(line: str) -> str:
    for mark, replacement in _IN_CODE:
        line = mark.sub(replacement, line)
    code, comment = _split(line)
    # The length stays, since a tool may count long lines or bytes.
    return code + _WORD.sub(lambda word: re.sub("[A-Za-z]", "x", word[0]), comment)


def _reach(line: str) -> int:
    comment = _split(line)[1] or line
    if _WHOLE_FILE.search(comment):
        return _FILE_REACH + comment.count(",")
    word = _WORD.search(comment)
    return 1 + comment.count(",") if not word or _LISTS_RULES.search(comment, word.end()) else _BLANKET_REACH
