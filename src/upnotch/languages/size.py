"""How large a change is, and whether it leaves less code."""

import re
from itertools import pairwise
from typing import NamedTuple

from upnotch.repo.git import Git

_JAVASCRIPT = ("eval", "Function")
# By the name of the language's lexer: the functions that run a string as code.
_EVALUATORS = {
    "Python": ("exec", "eval", "compile"),
    "Cython": ("exec", "eval", "compile"),
    **dict.fromkeys(("JavaScript", "TypeScript", "JSX", "TSX"), _JAVASCRIPT),
    "Ruby": ("eval", "instance_eval", "class_eval", "module_eval"),
    "Lua": ("load", "loadstring"),
    **dict.fromkeys(("Bash", "Perl", "PHP", "Julia", "S"), ("eval",)),
}
# A long word counts as several, since it may be encoded code. A decimal number is one.
_PIECE_OF_TEXT = re.compile(r"\d{1,4}\.\d{1,4}|\w{1,8}|[^\w\s]")
# After one of these, a string that looks like a docstring is a value.
_BEFORE_A_VALUE = ("(", "[", "{", ",", "=", "+", "%")


def extent(git: Git, old: str, new: str) -> tuple[int, int]:
    """Files and lines touched."""
    rows = [row.split("\t") for row in git.paths("diff-tree", "-r", "--numstat", "--no-renames", old, new)]
    return len(rows), sum(max(int(added), int(removed)) for added, removed, *_ in rows if added != "-")


class Size(NamedTuple):
    # Names, keywords, operators and literals. Comments, docstrings, punctuation and layout are not code.
    tokens: int = 0
    # The words and signs inside strings, and in files of no known language.
    text: int = 0
    # The uses of `exec` and its like.
    evaluations: int = 0
    unsafe: int = 0


def is_simpler(git: Git, old: str, new: str) -> bool:
    """Code that has moved into a string is still code. So text that is added counts, and text that is cut does not."""
    changes = git.changes(old, new).items()
    before = _total([size_of(path, git.text(entry)) for path, (entry, _) in changes])
    after = _total([size_of(path, git.text(entry)) for path, (_, entry) in changes])
    if after.evaluations > before.evaluations:
        return False
    if after.unsafe != before.unsafe:
        return after.unsafe < before.unsafe
    return after.tokens + max(0, after.text - before.text) < before.tokens


def _total(sizes: list[Size]) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


def size_of(path: str, source: str) -> Size:
    from pygments.lexers import get_lexer_for_filename
    from pygments.lexers.special import TextLexer
    from pygments.token import Comment, Generic, Punctuation, String, Text
    from pygments.token import is_token_subtype as is_a
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        lexer = TextLexer()
    if type(lexer).__module__.endswith(".markup"):
        return Size()
    if isinstance(lexer, TextLexer):
        return Size(text=len(_PIECE_OF_TEXT.findall(source)))
    not_code = [Comment, String.Doc, Punctuation, Generic]
    # To the shell's lexer, commands and their arguments are plain text.
    if lexer.name != "Bash":
        not_code.append(Text)
    found = [(kind, text) for kind, text in lexer.get_tokens(source) if text.strip() and text != "\\\n"]
    tokens = evaluations = unsafe = 0
    strings = []
    for (previous_kind, previous), (kind, text) in pairwise([(Text, ""), *found]):
        is_value = is_a(kind, String.Doc) and lexer.name == "Python" and previous in _BEFORE_A_VALUE
        if is_value or (is_a(kind, String) and not is_a(kind, String.Doc)):
            strings.append(text)
            # A lexer cuts a string into its quotes, escapes and the text between them.
            if not is_a(previous_kind, String):
                tokens += 1
        elif is_a(kind, Comment.Preproc) or not any(is_a(kind, other) for other in not_code):
            tokens += 1
            # A method of that name, as in `re.compile` or `model.eval`, is another function.
            if text in _EVALUATORS.get(lexer.name, ()) and previous != ".":
                evaluations += 1
            if text == "unsafe" and path.endswith((".rs", ".go", ".cs")):
                unsafe += 1
    return Size(tokens, len(_PIECE_OF_TEXT.findall(" ".join(strings))), evaluations, unsafe)
