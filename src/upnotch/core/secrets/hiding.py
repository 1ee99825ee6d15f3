"""Replaces known secrets in a text, however they are escaped or cut short."""

import re
from typing import NamedTuple

from upnotch.core.secrets.finding import Secrets, spellings

HIDDEN = "[key hidden]"
# The keys of Anthropic, OpenAI, OpenRouter, Google and GitHub, which an agent may have read from any file.
_KNOWN_KEY_SHAPE = re.compile(r"\b(?:sk-[\w-]{32,}|AIza[\w-]{35}|gh[oprsu]_[A-Za-z\d]{36,}|github_pat_\w{50,})")
_ELLIPSIS = re.compile(r"(\.\.\.|…)")
# A test runner may cut a secret short, as in "sk-abc12...". A piece of at least this length is hidden too.
_SHORTEST_PIECE = 5
# A piece that is only a number or a short word may well be a metric's value or part of a test's name.
_INNOCENT_PIECE = re.compile(r"[\d.]+|[a-z_]{,12}")


class _SecretInContext(NamedTuple):
    """A value that is a secret only in certain surroundings."""

    value: str
    # It matches the value in those surroundings. Its group is what stands before the value, and has to stay.
    pattern: str


class Hider:
    """Hides the secrets that were known when it was made."""

    def __init__(self, secrets: Secrets) -> None:
        forms = {form for value in secrets.anywhere for form in spellings(value)}
        # The longest go first, since one secret may hold another.
        self._anywhere = sorted(forms, key=len, reverse=True)
        # These values are too common to hide everywhere: plain words, numbers or default passwords, and the passwords
        # of URLs, however short.
        self._in_context = [
            *(_as_whole_word(word) for word in secrets.words),
            *(_after_name(name, value) for name, value in secrets.named),
            *(_in_url(password) for password in secrets.in_urls),
        ]

    def hide(self, text: str) -> str:
        for form in self._anywhere:
            text = text.replace(form, HIDDEN)
        for secret in self._in_context:
            if secret.value in text:
                text = re.sub(secret.pattern, rf"\1{HIDDEN}", text)
        if self._anywhere and ("..." in text or "…" in text):
            text = self._hide_pieces(text)
        return _KNOWN_KEY_SHAPE.sub(HIDDEN, text)

    def _hide_pieces(self, text: str) -> str:
        """Hide the start of a secret before an ellipsis, and the end of one after it."""
        # The split keeps the ellipses, so every second part is one.
        parts = _ELLIPSIS.split(text)
        for ellipsis in range(1, len(parts), 2):
            before, after = parts[ellipsis - 1], parts[ellipsis + 1]
            if length := max(_overlap(before, form) for form in self._anywhere):
                parts[ellipsis - 1] = before[:-length] + HIDDEN
            if length := max(_overlap(form, after) for form in self._anywhere):
                parts[ellipsis + 1] = HIDDEN + after[length:]
        return "".join(parts)


def _as_whole_word(word: str) -> _SecretInContext:
    """Match a word unless it is part of a longer name, a path or an address, or is the name before a colon."""
    return _SecretInContext(word, rf"(\\n|^|[^\w./:\[-]){word}(?![\w/\]-]|\.\w|\"?:)")


def _after_name(name: str, value: str) -> _SecretInContext:
    """Match a value where it follows its name, as in `NAME=value` or `"name": "value"`."""
    return _SecretInContext(value, rf"(?i)({re.escape(name)}[\\\"' ]*[=:][\\\"' ]*){re.escape(value)}\b")


def _in_url(password: str) -> _SecretInContext:
    """Match a password in the login of a URL, as in `://user:password@`."""
    return _SecretInContext(password, rf"(://[^\s:/@]*:){re.escape(password)}(?=@)")


def _overlap(left: str, right: str) -> int:
    """Return the length of the longest end of `left` that `right` starts with, or 0 if that could be chance."""
    start = left.find(right[:_SHORTEST_PIECE], max(0, len(left) - len(right)))
    while start >= 0 and len(left) - start >= _SHORTEST_PIECE:
        piece = left[start:]
        if right.startswith(piece) and not _INNOCENT_PIECE.fullmatch(piece):
            return len(piece)
        start = left.find(right[:_SHORTEST_PIECE], start + 1)
    return 0
