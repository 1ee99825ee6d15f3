"""Finds the values of secrets in variables, URLs, dotenv files and tools' login files.

upnotch hides those values in all that it stores, shows or sends to an agent. `names` tells which names mark a secret.
"""

import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from upnotch.core.secrets import names

# A shorter value would be found in innocent text too often.
_SHORTEST_SECRET = 8
# From this length on, a value is unlikely to turn up by chance even if it has only letters.
_LONG_SECRET = 20
# Only this many characters at the start of a file are searched.
_MOST_CHARACTERS = 200_000
# A line of .pgpass reads host:port:database:user:password.
_PGPASS_FIELDS = 5
# Everybody knows these default passwords, and they are words that logs and descriptions need.
_DEFAULTS = ("password", "postgres", "changeme", "database", "rabbitmq", "minioadmin", "development", "production")
_NUMBER = re.compile(r"[-+]?[\d.,_]+([eE][-+]?\d+)?")
_WORD = re.compile(r"[A-Za-z_]+")
# The user and the password in a URL, as in postgres://user:password@host.
_LOGIN_IN_URL = re.compile(r"://([^\s:/@]*)(?::([^\s]+))?@")
# A name and its value, as INI, YAML, JSON, XML, netrc, a query and a connection string write them.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?(?:[ \t]*[=:>][ \t]*|(?<=password)[ \t]+)"""
    r"""(?=(?:Bearer |Basic )?("[^"\n]*"|'[^'\n]*'|[^\s"'<;&,]+))"""
)
# `NAME=value` or `export NAME=value`. The groups are the name, and the value in double, single or no quotes.
_DOTENV_LINE = re.compile(
    r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))"""
)
# A long run of letters and digits that has both, as a generated key does.
_RANDOM = re.compile(rf"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{{{_LONG_SECRET}}}")
# A line of base64, as in the body of a private key.
_KEY_LINE = re.compile(r"(?m)^[A-Za-z\d+/=]{40,}$")


class Secrets:
    """Collects the values of secrets. They are sorted by the surroundings in which a value counts as a leak."""

    def __init__(self) -> None:
        # These are secrets wherever they stand.
        self.anywhere: set[str] = set()
        # These are plain words, and so count only where they are no part of a longer name.
        self.words: set[str] = set()
        # Numbers and well-known defaults count only after their name. Each entry is a name and its value.
        self.named: set[tuple[str, str]] = set()
        # The passwords of URLs, however short, count before the `@` of a URL.
        self.in_urls: set[str] = set()

    def add_variable(self, name: str, value: str) -> None:
        """Add a variable's value if its name marks it as a secret, and any logins and settings inside the value."""
        self._add_urls(value)
        self._add_settings(value)
        # Of a URL only the login is secret, but the whole address of a webhook is.
        is_address = "://" in value and "WEBHOOK" not in name.upper()
        if names.is_secret(name) and not is_address:
            self._add(name, value)

    def add_file(self, path: str) -> None:
        """Add the secrets in a file, whose format is told by its name. A file that cannot be read is skipped."""
        # Some secret managers put a pipe there, and reading that would block.
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_CHARACTERS)
        name = os.path.basename(path).lower()
        if name == ".pgpass":
            self._add_pgpass(text)
        elif name.endswith("token"):
            self._add(name, text)
        elif "env" in name:
            self._add_dotenv(text)
        else:
            self.add_text(text)

    def add_text(self, text: str) -> None:
        """Add the secrets in a file of settings, whatever its format."""
        self._add_urls(text)
        self._add_settings(text)
        self.anywhere.update(_KEY_LINE.findall(text))

    def _add_pgpass(self, text: str) -> None:
        for line in text.splitlines():
            fields = line.split(":", _PGPASS_FIELDS - 1)
            if len(fields) == _PGPASS_FIELDS:
                self._add("password", fields[-1])

    def _add_dotenv(self, text: str) -> None:
        for name, value in parse_dotenv(text):
            self.add_variable(name, value)
            # People put secrets in such a file under any name.
            if _RANDOM.search(value) and "://" not in value:
                self._add(name, value)

    def _add_urls(self, text: str) -> None:
        """Add the password of each URL, and its user too where that looks like a token."""
        for user, password in _LOGIN_IN_URL.findall(text):
            if password:
                self.in_urls.add(password)
                self._add("password", password)
                self._add("password", unquote(password))
            if _RANDOM.search(user) or (not password and len(user) >= _LONG_SECRET):
                self._add("token", user)

    def _add_settings(self, text: str) -> None:
        for name, value in _SETTING.findall(text):
            if names.is_secret(name) and "://" not in value:
                self._add(name, value.strip("\"'"))

    def _add(self, name: str, value: str) -> None:
        """Put a value in the set that fits it, unless it is short, a key's header, a placeholder or a path."""
        # Output is quoted line by line, so each line of a private key is a secret of its own.
        for line in map(str.strip, value.splitlines()):
            if len(line) < _SHORTEST_SECRET or line.startswith(("-----", "${")) or _is_path(line):
                continue
            is_word = len(line) < _LONG_SECRET and _WORD.fullmatch(line)
            if _NUMBER.fullmatch(line) or line.lower() in _DEFAULTS:
                self.named.add((name, line))
            elif not is_word:
                self.anywhere.add(line)
            # A plain word is a secret only under a name that surely marks one, such as DB_PASSWORD and not LOOKUP_KEY.
            elif names.is_password(name):
                self.words.add(line)


def parse_dotenv(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and value in a dotenv file, without the value's quotes or a comment after it."""
    for name, double_quoted, single_quoted, bare in _DOTENV_LINE.findall(text):
        unescaped = double_quoted.replace("\\n", "\n").replace('\\"', '"').replace("\\\\", "\\")
        yield name, unescaped or single_quoted or re.sub(r"\s+#.*", "", bare).strip()


def _is_path(value: str) -> bool:
    """Whether a value is a path. A random key may begin with a slash too, but its folder does not exist."""
    if value.startswith(("~/", "./")):
        return True
    folder = os.path.dirname(value)
    return value.startswith("/") and (os.path.exists(value) or (folder != "/" and os.path.isdir(folder)))


def spellings(value: str) -> set[str]:
    """Return the value as it is, and as JSON, Python and a URL escape it."""
    escaped = {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    return escaped | {quote(value, safe="", errors="replace")}
