"""How large a change is, and whether it leaves less code.

A change that gains nothing may still be kept for being simpler, so the count must be hard to game. It counts tokens and
not lines, and notices code that is hidden in a string. `old` and `new` name git trees.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from upnotch import languages
from upnotch.languages.source_files import Trait
from upnotch.repo.git import Git

# A piece is a decimal number, up to eight letters, or one sign. A long word counts as several,
# since it may be encoded code.
_PIECE_OF_TEXT = re.compile(r"\d{1,4}\.\d{1,4}|\w{1,8}|[^\w\s]")
# After one of these tokens, a string that looks like a docstring is a value.
_BEFORE_A_VALUE = ("(", "[", "{", ",", "=", "+", "%")
_LINE_CONTINUATION = "\\\n"


class Extent(NamedTuple):
    """How much a change touches. A line that is replaced counts once, and a binary file has no lines."""

    files: int
    lines: int


class Size(NamedTuple):
    """How much code there is in some files."""

    # Names, keywords, operators and literals are tokens. Comments, docstrings, punctuation and layout are not.
    tokens: int = 0
    # This counts the words and signs inside strings, and in files of no known language.
    text: int = 0
    # These count the calls that run a string as code, such as `exec`, and the uses of the keyword `unsafe`.
    evaluations: int = 0
    unsafe: int = 0


def extent(git: Git, old: str, new: str) -> Extent:
    """Return how many files and lines differ between two trees."""
    rows = git.paths("diff-tree", "-r", "--numstat", "--no-renames", old, new)
    lines = 0
    for row in rows:
        added, removed, *_ = row.split("\t")
        # git writes a dash for a binary file.
        if added != "-":
            lines += max(int(added), int(removed))
    return Extent(len(rows), lines)


def is_simpler(git: Git, old: str, new: str) -> bool:
    """Whether the new tree has fewer uses of `unsafe` than the old one, or as many and less code.

    Code that has moved into a string is still code. So text that is added counts, and text that is cut does not. A
    change that adds a call such as `exec` is never simpler.
    """
    changes = git.changes(old, new).items()
    before = _total(size_of(path, git.text(old_entry)) for path, (old_entry, _) in changes)
    after = _total(size_of(path, git.text(new_entry)) for path, (_, new_entry) in changes)
    if after.evaluations > before.evaluations:
        return False
    if after.unsafe != before.unsafe:
        return after.unsafe < before.unsafe
    added_text = max(0, after.text - before.text)
    return after.tokens + added_text < before.tokens


def _total(sizes: Iterable[Size]) -> Size:
    """Add up the sizes, field by field."""
    return Size(*(sum(counts) for counts in zip(*sizes, strict=True)))


def size_of(path: str, source: str) -> Size:
    """Return the size of one file, whose name shows its language. Prose, such as Markdown, has none."""
    # Pygments is slow to import, and most commands never size a change.
    from pygments.lexers import get_lexer_for_filename
    from pygments.lexers.special import TextLexer
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        lexer = TextLexer()
    if type(lexer).__module__.endswith(".markup"):
        return Size()
    if isinstance(lexer, TextLexer):
        return Size(text=_count_pieces(source))
    return _size_of_code(source, lexer, has_unsafe=path.endswith(languages.suffixes(Trait.HAS_UNSAFE)))


def _size_of_code(source: str, lexer: Any, has_unsafe: bool) -> Size:
    """Count what a Pygments lexer finds in the source. Its token types nest, and `in` asks for a subtype."""
    from pygments.token import Comment, Generic, Punctuation, String, Text

    not_code = [Comment, String.Doc, Punctuation, Generic]
    # To the shell's lexer, commands and their arguments are plain text.
    if lexer.name != "Bash":
        not_code.append(Text)
    evaluators = [name for language in languages.every() for name in language.evaluators.get(lexer.name, ())]
    visible = [(type_, text) for type_, text in lexer.get_tokens(source) if text.strip() and text != _LINE_CONTINUATION]
    tokens = evaluations = unsafe = 0
    strings = []
    # The empty token in front gives the first real token a predecessor.
    for (previous_type, previous_text), (type_, text) in pairwise([(Text, ""), *visible]):
        # Python's lexer takes any string with triple quotes at the start of a line for a docstring.
        is_value = lexer.name == "Python" and previous_text in _BEFORE_A_VALUE
        if type_ in String and (type_ not in String.Doc or is_value):
            strings.append(text)
            # A lexer cuts a string into its quotes, its escapes and the text between them.
            if previous_type not in String:
                tokens += 1
        elif type_ in Comment.Preproc or not any(type_ in other for other in not_code):
            tokens += 1
            # A method of that name, as in `re.compile` or `model.eval`, is another function.
            if text in evaluators and previous_text != ".":
                evaluations += 1
            if text == "unsafe" and has_unsafe:
                unsafe += 1
    return Size(tokens, _count_pieces(" ".join(strings)), evaluations, unsafe)


def _count_pieces(text: str) -> int:
    return len(_PIECE_OF_TEXT.findall(text))
