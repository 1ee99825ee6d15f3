"""Finds the regular expressions in JavaScript source, and makes texts that are likely to match one.

A change that drops or rewrites an expression goes wrong on what that matched. The texts are only inputs to try, so one
that does not match does no harm.
"""

import contextlib
import random
import re

# A slash starts an expression where no value comes before it. The groups are any name that it is given, and its source.
_LITERAL = re.compile(r"(?:([\w$]+)\s*=|[(,:!&|?]|\breturn)\s*/(?![/*])((?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+)/")
_ESCAPE = r"\\(?:u\{[\da-fA-F]+\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|[pP]\{[^}]*\}|k<\w+>|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:[^\]\\]|\\.)*\]|\((?:\?(?:<?[=!]|:|<\w+>))?|(?:[*+?]|\{{\d+,?\d*\}})\??|.")
_CLASS_ITEM = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?")
_QUANTIFIER = re.compile(r"[*+?]|\{(\d+)(,?)(\d*)\}")
_ANY = "aZ7 -_.é中"
# Each of these escapes stands for one of the characters beside it.
_SAMPLES = {
    "d": "0179",
    "w": "aZ7_",
    "s": " \t\n\r\v\f\xa0\u2003\u2028\ufeff",
    "D": "a-é",
    "W": " -é!",
    "S": "a-é",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "f": "\f",
    "v": "\v",
    "0": "\0",
    "p": "aZéΩ中٣\u0301😀",
    "P": " -1a",
}
_MOST_FURTHER_REPEATS = 3
_MOST_REPEATS = 300


def find(source: str) -> list[tuple[str, str]]:
    """Return the name, if it has one, and the source of each regular expression."""
    return _LITERAL.findall(source)


def sample(pattern: str, rng: random.Random) -> str:
    """Return a text that is likely to match. Anchors, lookarounds and back references are passed over."""
    # An expression that is not valid may well have been taken from a comment.
    with contextlib.suppress(ValueError, IndexError, OverflowError):
        return _drawn(_parsed(_TOKEN.findall(pattern)[::-1]), rng)
    return ""


# A group is a list of alternatives. Each is a list of items: a token or a group, and the bounds on its repeats.
_Group = list[list[tuple["str | _Group", int, int]]]


def _parsed(tokens: list[str]) -> _Group:
    """Take tokens off the end of the list, up to the one that closes the group."""
    group: _Group = [[]]
    while tokens and (token := tokens.pop()) != ")":
        if token == "|":
            group.append([])
        elif token.startswith("("):
            inner = _parsed(tokens)
            group[-1].append(([[]] if token[-1] in "=!" else inner, 1, 1))
        elif group[-1] and (quantifier := _QUANTIFIER.match(token)):
            group[-1][-1] = (group[-1][-1][0], *_bounds(quantifier))
        else:
            group[-1].append((token, 1, 1))
    return group


def _bounds(quantifier: re.Match[str]) -> tuple[int, int]:
    fewest, comma, most = quantifier.groups()
    if not fewest:
        return {"?": (0, 1), "*": (0, _MOST_FURTHER_REPEATS), "+": (1, _MOST_FURTHER_REPEATS)}[quantifier.group()]
    lowest = min(int(fewest), _MOST_REPEATS)
    return lowest, min(int(most or lowest + _MOST_FURTHER_REPEATS), _MOST_REPEATS) if comma else lowest


def _drawn(group: _Group, rng: random.Random) -> str:
    items = (item for item, fewest, most in rng.choice(group) for _ in range(rng.randint(fewest, most)))
    return "".join(_character(item, rng) if isinstance(item, str) else _drawn(item, rng) for item in items)


def _character(token: str, rng: random.Random) -> str:
    if token in ("^", "$", r"\b", r"\B") or re.match(r"\\[1-9k]", token):
        return ""
    if token == "." or token.startswith("[^"):
        return rng.choice(_ANY)
    if not token.startswith("["):
        return _unescaped(token, rng)
    first, last = (_unescaped(each, rng) if each else "" for each in rng.choice(_CLASS_ITEM.findall(token[1:-1])))
    # Code that stands in for a range goes wrong at its ends.
    return rng.choice((first, last, chr(rng.randint(*sorted((ord(first), ord(last))))))) if last else first


def _unescaped(token: str, rng: random.Random) -> str:
    if len(token) == 1:
        return token
    if token[1] in "ux" and len(token) > len(r"\u"):
        return chr(int(token[2:].strip("{}"), 16))
    return rng.choice(_SAMPLES.get(token[1], token[1]))
