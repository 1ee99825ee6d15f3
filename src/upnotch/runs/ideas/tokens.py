"""Splits a source file into the words and signs that give it its meaning. Comments and layout are left out.

One expression serves all languages. Pygments would be more exact, but takes ten times as long.
"""

import functools
import re
from pathlib import PurePosixPath

_SLASH_COMMENT = r"//[^\n]*|/\*.*?\*/"
_HASH_COMMENT = r"(?<!\S)#[^\n]*"
_PYTHON_COMMENT = r"#[^\n]*|\\\n"
_COMMENTS = {
    _SLASH_COMMENT: ".c .h .cc .cpp .cxx .hpp .cu .cuh .cs .go .rs .java .kt .scala .swift .zig .php "
    ".js .mjs .cjs .jsx .ts .mts .tsx",
    _HASH_COMMENT: ".sh .bash .rb .pl .r .jl .ex .toml .yaml .yml .cfg .ini .cmake .mk",
    _PYTHON_COMMENT: ".py .pyx .pyi",
    r"--[^\n]*": ".sql .lua .hs",
}
_COMMENT_BY_SUFFIX = {suffix: comment for comment, suffixes in _COMMENTS.items() for suffix in suffixes.split()}
_NO_COMMENT = r"(?!)"
_INDENTED_SUFFIXES = (".py", ".pyx", ".pyi", ".yaml", ".yml")

_LONG_STRING = r'"""(?:\\.|[^\\])*?"""' + r"|'''(?:\\.|[^\\])*?'''"
_STRING = r'"(?:\\.|[^"\\\n])*"' + r"|'(?:\\.|[^'\\\n])*'"
NUMBER = re.compile(r"(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?(?!\w)")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_INDENT, _DEDENT = "<indent>", "<dedent>"


def of_source(path: str, source: str) -> list[str]:
    """Return the file's tokens. Where indentation has a meaning, each step in or out is a token."""
    suffix = PurePosixPath(path).suffix.lower()
    tokens: list[str] = []
    indents = [0]
    depth = 0
    # This is the indentation of the current line, until its first token has come.
    new_indent: int | None = 0
    for match in _pattern(suffix).finditer(source.removeprefix("\ufeff")):
        kind, text = match.lastgroup, match[0]
        if kind == "newline":
            new_indent = len(text.expandtabs()) - 1 if not depth else None
            continue
        is_docstring = kind == "long_string" and new_indent is not None and suffix.startswith(".py")
        if kind == "comment" or is_docstring or text == ";":
            continue
        if new_indent is not None and suffix in _INDENTED_SUFFIXES:
            tokens += _steps_to(new_indent, indents)
        new_indent = None
        if text in _OPENING:
            depth += 1
        elif text in _CLOSING:
            depth = max(depth - 1, 0)
            # A formatter adds a comma after the last item when it spreads a list over several lines.
            if tokens[-1:] == [","]:
                tokens.pop()
        tokens.append(_in_one_spelling(kind, text))
    return tokens + _steps_to(0, indents)


@functools.cache
def _pattern(suffix: str) -> re.Pattern[str]:
    kinds = {
        "newline": r"\n[ \t]*",
        "comment": _COMMENT_BY_SUFFIX.get(suffix, _NO_COMMENT),
        "long_string": _LONG_STRING,
        "string": _STRING,
        "number": NUMBER.pattern,
        "other": r"\w+|\S",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)


def _steps_to(indent: int, indents: list[int]) -> list[str]:
    """Return the steps that lead to this indentation, and update `indents`, those of the blocks that are open."""
    steps = []
    while indent < indents[-1]:
        indents.pop()
        steps.append(_DEDENT)
    if indent > indents[-1]:
        indents.append(indent)
        steps.append(_INDENT)
    return steps


def _in_one_spelling(kind: str | None, text: str) -> str:
    """Write 'a' as "a", and 1e-3 as 0.001."""
    if kind == "string":
        return f'"{text[1:-1]}"'
    if kind == "number":
        digits = text.replace("_", "")
        return digits if digits.isdigit() else repr(float(digits))
    return text
