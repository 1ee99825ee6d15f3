"""Reads a reviewer's answer: its decision, and the lines of code that it quotes.

The decision is a line that starts with PASS or REFUSE, with or without Markdown, or a JSON object that says the same.
A reviewer may repeat what it was shown, and a candidate may have put such a line there. So a line that is also in the
brief is an *echo*, and does not outweigh the reviewer's own words.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from upnotch.core.text import one_line, plain

_DECISION = re.compile(
    r"(?:(?:final |my )?(?:verdict|decision|answer|result|review|conclusion)\s*[:=\u2013\u2014-]\s*)?"
    r"(?:(?P<passes>pass(?:ed)?|accept(?:ed)?|approved?)|refused?|reject(?:ed)?)"
    r"(?:\s*(?:[:.!,;(\u2013\u2014]|- )\s*(?P<why>.*))?",
    re.IGNORECASE,
)
_DECISION_KEYS = ("verdict", "decision", "answer", "result", "review", "status")
_REASON_KEYS = ("reason", "why", "explanation", "message")
# This matches what may stand before a line's first word: the marks of Markdown, a list's number, or an emoji.
_DECORATION = re.compile(r"^(?:\d+[.)]\s|[\W_])+")
# This matches what may stand before a quoted line: the brief's bar, a diff's sign, a label or a place in a file.
_QUOTE_PREFIX = re.compile(r"^(?:[\s|>+*-]|(?i:quote|lines?)\s*\d*:|[\w./-]*:?\d+[:|]\s)+")
_SPANS = (r"`+([^`\n]+)`+", r'"([^"\n]+)"', r"“([^”\n]+)”")
# A whole line has to have this many characters to count as quoted, and a part of a line this many.
_SHORTEST_LINE = 5
_SHORTEST_FRAGMENT = 8


class Answer(NamedTuple):
    refuses: bool
    why: str
    # This is all that the reviewer has said, with the texts of a JSON object on lines of their own.
    text: str


def read(said: str, brief: str) -> Answer | None:
    """Return the reviewer's decision, or None if it gave none. Of several decisions, the last counts."""
    text = _with_json_unpacked(plain(said), one_line(brief.replace("\n  |", " ")))
    shown = {_bare(line) for line in brief.splitlines()} - {""}
    own: list[Answer] = []
    doubtful: list[Answer] = []
    is_fenced = False
    previous = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("```") and line.count("```") == 1:
            is_fenced = not is_fenced
            continue
        # The brief's bar and a diff's plus mark a quotation.
        match = None if line.startswith(("|", "+")) else _DECISION.fullmatch(_bare(line))
        if match:
            answer = Answer(not match["passes"], match["why"] or "", text)
            is_echo = _bare(line) in shown
            if not is_echo and not is_fenced:
                own.append(answer)
            # A bare word is not taken for an echo unless more is repeated, since a measure may well print "PASS".
            elif not is_echo or (not answer.why and previous not in shown):
                doubtful.append(answer)
        previous = _bare(line)
    if own:
        return own[-1]
    return max(doubtful, key=lambda answer: answer.refuses, default=None)


def fragments(text: str) -> list[str]:
    """Return the pieces of an answer that may be quotations: its spans of code, and its lines."""
    pieces = [span for pattern in _SPANS for span in re.findall(pattern, text)] + text.splitlines()
    pieces += [_QUOTE_PREFIX.sub("", piece) for piece in pieces]
    cleaned = dict.fromkeys(piece.strip() for piece in pieces)
    # A single name, such as that of a function, is a mention and no quotation.
    return [piece for piece in cleaned if len(piece) >= _SHORTEST_FRAGMENT and not re.fullmatch(r"[\w./-]+", piece)]


def quoted(text: str, lines: Iterable[str]) -> list[str]:
    """Return those of the lines that an answer quotes, whole or in part. White space does not matter."""
    whole = one_line(text)
    pieces = [one_line(piece) for piece in fragments(text)]
    answer_lines = {one_line(_QUOTE_PREFIX.sub("", line)).strip("`") for line in text.splitlines()}
    found = []
    for line in dict.fromkeys(lines):
        code = one_line(line)
        is_whole = code in answer_lines or (len(code) >= _SHORTEST_LINE and code in whole)
        if re.search(r"\w", code) and (is_whole or any(piece in code for piece in pieces)):
            found.append(line)
    return found


def _bare(line: str) -> str:
    """Return the line without its Markdown."""
    return one_line(_DECORATION.sub("", line).replace("**", "").replace("`", "")).rstrip("*_\"'] ")


def _with_json_unpacked(text: str, shown: str) -> str:
    """Put plain lines in the place of each JSON object that holds a decision, and drop one that is an echo."""
    decoder = json.JSONDecoder(strict=False)
    # From the end, so that a replacement does not move the places that are still to come.
    for start in reversed([match.end() - 1 for match in re.finditer(r"^[ `]*\{", text, re.MULTILINE)]):
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        fields = {key.lower(): value for key, value in found.items()}
        if decision := next((fields[key] for key in _DECISION_KEYS if isinstance(fields.get(key), str)), None):
            why = next((one_line(str(fields[key])) for key in _REASON_KEYS if fields.get(key)), "")
            is_echo = one_line(text[start:end]) in shown
            # The bars keep a quoted line from being read as the decision.
            lines = [f"| {line}" for value in _texts(found) for line in value.splitlines()]
            lines.append(f"{decision}: {why}" if why else decision)
            text = "\n".join([text[:start], *([] if is_echo else lines), text[end:]])
    return text


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
