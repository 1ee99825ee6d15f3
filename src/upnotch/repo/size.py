"""How large a change is, and whether it leaves less code."""

from itertools import groupby

from upnotch.repo.git import Git


def extent(git: Git, old: str, new: str) -> tuple[int, int]:
    """Files and lines touched."""
    rows = [row.split("\t") for row in git.paths("diff-tree", "-r", "--numstat", "--no-renames", old, new)]
    return len(rows), sum(max(int(added), int(removed)) for added, removed, *_ in rows if added != "-")


def is_simpler(git: Git, old: str, new: str) -> bool:
    tokens = unsafe = 0
    for path, (before, after) in git.changes(old, new).items():
        for sign, entry in ((-1, before), (1, after)):
            words = code_tokens(path, git.text(entry))
            tokens += sign * len(words)
            unsafe += sign * words.count("unsafe") * path.endswith((".rs", ".go", ".cs"))
    return unsafe < 0 or (tokens < 0 and unsafe == 0)


def code_tokens(path: str, source: str) -> list[str]:
    """Names, keywords, operators and literals. Comments, docstrings, punctuation and layout are not code."""
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Comment, Generic, Punctuation, String, Text, is_token_subtype
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        return []
    if type(lexer).__module__.endswith(".markup"):
        return []
    # To the shell's lexer, commands and their arguments are plain text.
    not_code = [Comment, String.Doc, Punctuation, Generic, *[Text] * (lexer.name != "Bash")]
    found = [(kind, text) for kind, text in lexer.get_tokens(source) if text != "\\\n"]
    tokens: list[str] = []
    for is_string, run in groupby(found, lambda token: is_token_subtype(token[0], String)):
        code = [
            text
            for kind, text in run
            if is_token_subtype(kind, Comment.Preproc) or not any(is_token_subtype(kind, no) for no in not_code)
        ]
        tokens += code[:1] if is_string else filter(str.strip, code)
    return tokens
