"""Reads from JavaScript source which inputs are worth trying: its strings, its patterns and the keys that it names."""

import random
import re
from collections.abc import Iterable
from typing import NamedTuple

from upnotch.languages.javascript.calls import patterns

# This matches a comment, a `throw` statement or an import, which are passed over, or else a string.
_LITERAL = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|\bthrow\b.*|\b(?:from|require\()\s*["'].*|(["'`])((?:(?!\1)[^\\\n]|\\.)*)\1"""
)
_COMMENT = re.compile(r"(?<![:\\])//.*|/\*[\s\S]*?\*/")
_PROPERTY = re.compile(r"(?<!\.)\.([A-Za-z_$][\w$]*)")
# This matches the names in `const { strict, limit = 1 } = options`, or in such a parameter.
_DESTRUCTURED = re.compile(r"(?:\b(?:const|let|var)|[(,])\s*\{([^{}]*)\}\s*[=:,)]")
_FIRST_NAME = re.compile(r"(?:^|,)\s*([A-Za-z_$][\w$]*)")
_OPTION = re.compile(r"(?i:opt\w*|config|settings)\??\.([A-Za-z_$][\w$]*)(?![\w$(])")
_PERCENT_ESCAPES = re.compile(r"""decodeURI|\bunescape\b|["'`/]%|===? *(37|0x25)\b""")
_MOST_PATTERNS = 12
_SAMPLES_PER_PATTERN = 6
_MOST_LITERALS = 60
_LONGEST_LITERAL = 30


class Clues(NamedTuple):
    """What the scope's source and a candidate's diff show. The last two lists are of the changed files alone."""

    # The source reads these keys of objects, and the second lot from objects that hold options.
    names: frozenset[str] = frozenset()
    options: tuple[str, ...] = ()
    literals: tuple[str, ...] = ()
    reads_percent_escapes: bool = False
    changed_literals: tuple[str, ...] = ()
    # These texts match the regular expressions.
    matches: tuple[str, ...] = ()


def literals(sources: Iterable[str]) -> list[str]:
    """Return the distinct strings in the sources, less documentation, imports and error messages."""
    return list(dict.fromkeys(text for source in sources for _, text in _LITERAL.findall(source) if text))


def read(sources: dict[str, str], diff: str, rng: random.Random) -> Clues:
    """Return the clues in the baseline commit's `sources`, which are by their path, and in the diff."""
    code = _COMMENT.sub("", "\n".join(sources.values()))
    changed_lines = "\n".join(line[1:] for line in diff.splitlines() if line.startswith(("+", "-")))
    changed = [changed_lines, *(source for path, source in sources.items() if f"--- a/{path}" in diff)]
    destructured = [name for names in _DESTRUCTURED.findall(code) for name in _FIRST_NAME.findall(names)]
    short = [text for text in literals(changed) if len(text) <= _LONGEST_LITERAL]
    return Clues(
        names=frozenset([*_PROPERTY.findall(code), *destructured]),
        options=tuple(dict.fromkeys([*_OPTION.findall(code), *destructured])),
        literals=tuple(literals(sources.values())),
        reads_percent_escapes=bool(_PERCENT_ESCAPES.search(code)),
        changed_literals=tuple(short[:_MOST_LITERALS]),
        matches=_matches("\n".join(changed), changed_lines, rng),
    )


def _matches(source: str, changed_lines: str, rng: random.Random) -> tuple[str, ...]:
    """Return texts for the regular expressions that the diff changes or names, and then for others of its files."""
    found = patterns.find(source)
    rng.shuffle(found)
    found.sort(key=lambda each: not (each[1] in changed_lines or (each[0] and each[0] in changed_lines)))
    chosen = list(dict.fromkeys(pattern for _name, pattern in found))[:_MOST_PATTERNS]
    texts = (patterns.sample(pattern, rng) for _ in range(_SAMPLES_PER_PATTERN) for pattern in chosen)
    return tuple(text for text in dict.fromkeys(texts) if text)
