"""The one place that hides the user's secrets. All text that is stored, shown or sent to an agent passes `hide`."""

import functools
import os
import re
from collections.abc import Iterable, Mapping

from upnotch.core.secrets import names
from upnotch.core.secrets.finding import Secrets, parse_dotenv, spellings
from upnotch.core.secrets.names import is_key, is_secret_file

__all__ = [
    "HIDDEN",
    "hide",
    "is_key",
    "is_secret_file",
    "learn",
    "learn_files",
    "learn_repository",
    "parse_dotenv",
    "values",
]

HIDDEN = "[key hidden]"
# The keys of Anthropic, OpenAI, OpenRouter, Google and GitHub, which an agent may have read from any file.
_SHAPE = re.compile(r"\b(?:sk-[\w-]{32,}|AIza[\w-]{35}|gh[oprsu]_[A-Za-z\d]{36,}|github_pat_\w{50,})")
_ELLIPSIS = re.compile(r"(\.\.\.|…)")
# Of a secret that a test runner has cut short, a piece of this length is hidden too.
_SHORTEST_PIECE = 5

_variables: set[tuple[str, str]] = set()
_files: set[str] = set()
_repositories: set[str] = set()


def learn(variables: Mapping[str, object]) -> None:
    """From now on, hide the secrets among these variables too."""
    _variables.update((name, str(value)) for name, value in variables.items())
    _hider.cache_clear()


def learn_files(paths: Iterable[str]) -> None:
    """From now on, hide the secrets in these files too. The files that are known already are read again."""
    _files.update(paths)
    _hider.cache_clear()


def learn_repository(root: str) -> None:
    """From now on, hide the secrets in this repository's dotenv files too."""
    _repositories.add(root)
    _hider.cache_clear()


def values() -> list[str]:
    """Return the values that are secrets wherever they stand, the longest first."""
    return sorted(_hider().secrets.anywhere, key=len, reverse=True)


def hide(text: str) -> str:
    return _hider().hide(text)


def _dotenv_files(root: str) -> list[str]:
    """A folder below the root may hold a million files, so there only the usual names are looked for."""
    folders = [os.path.join(root, name) for name in os.listdir(root)] if os.path.isdir(root) else []
    return names.secret_files(root) + [f"{folder}/{name}" for folder in folders for name in (".env", ".env.local")]


# A secret that has been changed or deleted may still be in a log, so none is ever forgotten.
_secrets = Secrets()


@functools.cache
def _hider() -> "_Hider":
    for name, value in [*os.environ.items(), *_variables]:
        _secrets.add_variable(name, value)
    home = os.path.expanduser("~")
    logins = [os.path.join(home, name) for name in names.LOGIN_FILES] + names.secret_files(home)
    for path in [*logins, *_files, *(path for root in _repositories for path in _dotenv_files(root))]:
        _secrets.add_file(path)
    return _Hider(_secrets)


class _Hider:
    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        forms = {form for value in secrets.anywhere for form in spellings(value)}
        self._anywhere = sorted(forms, key=len, reverse=True)
        # Each value with a pattern, whose group is what stands before the value and has to stay.
        self._in_context = [
            *((word, rf"(\\n|^|[^\w./:\[-]){word}(?![\w/\]-]|\.\w|\"?:)") for word in secrets.words),
            *(
                (value, rf"(?i)({re.escape(name)}[\\\"' ]*[=:][\\\"' ]*){re.escape(value)}\b")
                for name, value in secrets.named
            ),
            *((password, rf"(://[^\s:/@]*:){re.escape(password)}(?=@)") for password in secrets.in_urls),
        ]

    def hide(self, text: str) -> str:
        for form in self._anywhere:
            text = text.replace(form, HIDDEN)
        for value, pattern in self._in_context:
            if value in text:
                text = re.sub(pattern, rf"\1{HIDDEN}", text)
        if self._anywhere and ("..." in text or "…" in text):
            text = self._hide_pieces(text)
        return _SHAPE.sub(HIDDEN, text)

    def _hide_pieces(self, text: str) -> str:
        """Hide the start of a secret before an ellipsis, and the end of one after it."""
        parts = _ELLIPSIS.split(text)
        for ellipsis in range(1, len(parts), 2):
            before, after = parts[ellipsis - 1], parts[ellipsis + 1]
            if length := max(_overlap(before, form) for form in self._anywhere):
                parts[ellipsis - 1] = before[:-length] + HIDDEN
            if length := max(_overlap(form, after) for form in self._anywhere):
                parts[ellipsis + 1] = HIDDEN + after[length:]
        return "".join(parts)


def _overlap(left: str, right: str) -> int:
    """Return the length of the longest end of `left` that `right` starts with, or 0 if that could be chance."""
    start = left.find(right[:_SHORTEST_PIECE], max(0, len(left) - len(right)))
    while start >= 0 and len(left) - start >= _SHORTEST_PIECE:
        piece = left[start:]
        # A piece that is only a number or a short word may well be a metric's value or part of a test's name.
        if right.startswith(piece) and not re.fullmatch(r"[\d.]+|[a-z_]{,12}", piece):
            return len(piece)
        start = left.find(right[:_SHORTEST_PIECE], start + 1)
    return 0
