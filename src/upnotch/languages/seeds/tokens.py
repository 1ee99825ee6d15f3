"""Cuts a source or config file into plain tokens, without its comments, so that all languages can be read alike."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

OPENING = ("(", "[", "{")
CLOSING = (")", "]", "}")
# A token is a line break with its indent, a string of one word, a number, a name, or an operator. The words of any
# longer string are tokens like others, since a command line or JSON may stand in it.
_TOKEN = re.compile(r"""\n[ \t]*|"[\w.-]*"|'[\w.-]*'|\d[\w.]*|\w+|:=|:-|::|<-|=>|[=!<>+*^-]=|--|\?\?|\|\||\S""")
_BLANK_LINE = re.compile(r"\n\s*(?=\n)")
# After one of these, a string that looks like a docstring is a value.
_BEFORE_A_VALUE = (*OPENING, ",", "=", "+", "%")


def tokens_of(path: str, source: str) -> list[str]:
    """Return the file's tokens. They start and end with a line break."""
    code = "".join(_without_comments(path, source.removeprefix("\ufeff").replace("\r\n", "\n")))
    tokens = []
    depth = 0
    for token in _TOKEN.findall(_BLANK_LINE.sub("", f"\n{code}\n")):
        depth = max(0, depth + (token in ("(", "[")) - (token in (")", "]")))
        # Inside round and square brackets, a line break is only layout.
        if not (depth and is_line_break(token)):
            tokens.append(token)
    return tokens


def is_line_break(token: str) -> bool:
    return token.startswith("\n")


def expression_end(tokens: Sequence[str], start: int) -> int:
    """Return the place after the expression that begins at `start`."""
    depth = 0
    for place in range(start, len(tokens)):
        token = tokens[place]
        if not depth and (token in (*CLOSING, ",", ";", "--") or is_line_break(token)):
            return place
        depth += (token in OPENING) - (token in CLOSING)
    return len(tokens)


def items(tokens: Sequence[str], opening: int) -> Iterator[range]:
    """Yield the places of each argument or list item after the bracket at `opening`."""
    start = opening + 1
    while start < len(tokens):
        end = expression_end(tokens, start)
        yield range(start, end)
        if tokens[end : end + 1] != [","]:
            return
        start = end + 1


def line_at(tokens: Sequence[str], place: int) -> Sequence[str]:
    """Return the tokens of the line that holds this place."""
    start, end = place, place
    while start > 0 and not is_line_break(tokens[start - 1]):
        start -= 1
    while end < len(tokens) and not is_line_break(tokens[end]):
        end += 1
    return tokens[start:end]


def _without_comments(path: str, source: str) -> Iterator[str]:
    # Pygments is slow to import, and most commands never read a change.
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Comment, String
    from pygments.util import ClassNotFound

    try:
        lexer: Any = get_lexer_for_filename(path)
    except ClassNotFound:
        yield source
        return
    previous = ""
    for type_, text in lexer.get_tokens(source):
        is_comment = type_ in Comment and type_ not in Comment.Preproc and type_ not in Comment.PreprocFile
        if is_comment or (type_ in String.Doc and previous not in _BEFORE_A_VALUE):
            yield "\n" if text.endswith("\n") else ""
        else:
            previous = text.strip() or previous
            yield text
