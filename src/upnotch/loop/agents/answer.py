"""Finds the description of a change in what a model said last.

An agent is asked to end its output with one line that describes its change. Models often wrap that line in Markdown or
put code after it. The plain line becomes the experiment's description.
"""

import re

from upnotch.core.text import one_line, plain
from upnotch.loop.agents.base import TAIL_CHARACTERS, Turn
from upnotch.runs import proposals

# This matches a fenced code block, with the file name that aider's edit formats put on the line above it.
_CODE_BLOCK = re.compile(
    r"^(?:[\w./-]*[\w/]\n)? *(?P<fence>`{3,}).*\n(?P<body>(?:.*\n)*?) *(?P=fence) *$", re.MULTILINE
)
# This matches what starts a heading, a quotation or a list item: "## ", "> ", "- " or "1. ".
_LINE_MARKERS = re.compile(r"^(?:(?:#+|>|[-*+•]|\d+[.)]) )+")
# This matches a label such as "Summary: " or "One-line description of the change: ".
_LABEL = re.compile(r"^(?:one-line |final |change )?(?:description|summary|change|what)(?: of the change)?: *", re.I)
_INLINE_CODE = re.compile(r"`+([^`]+)`+")
# This matches "**bold**", but not the powers in "a**2 + b**2".
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)(.+?)(?<=\S)\*\*(?![\w*])")
# This matches a text inside one pair of quotation marks, asterisks or underscores.
_WRAPPED = re.compile(r"(?P<mark>[*_\"'])(?P<inside>(?:(?!(?P=mark)).)+)(?P=mark)")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def result_of(turn: Turn, last_message: str) -> str:
    """Return what an agent's `take` returns: the description, or the whole message after a read-only turn."""
    turn.last_message = plain(last_message[-TAIL_CHARACTERS:]).strip()
    return turn.last_message if turn.is_read_only else describe(last_message)


def describe(text: str) -> str:
    """Return the last line of prose in a model's answer, without its Markdown."""
    prose = _CODE_BLOCK.sub(_body_if_one_line, plain(text[-TAIL_CHARACTERS:]))
    for line in reversed(up_to_description(prose)):
        description = _without_markdown(line)
        if _LETTER_OR_DIGIT.search(description):
            return description
    return "a change that the agent did not describe"


def up_to_description(text: str) -> list[str]:
    """Return an answer's lines, so that the last describes the change. If reasons end it, that is its subject."""
    lines = text.strip().split("\n")
    if not proposals.is_labelled(lines[-1]):
        return lines
    subject = proposals.words_in(text).get("subject")
    return [subject] if subject else [line for line in lines if line and not proposals.is_labelled(line)] or lines


def _body_if_one_line(block: re.Match[str]) -> str:
    """Return what stands in for a code block. A single line may be the description. More lines are code."""
    body = block["body"]
    return body if body.count("\n") == 1 else ""


def _without_markdown(line: str) -> str:
    line = _LINE_MARKERS.sub("", one_line(line))
    line = _BOLD.sub(r"\1", line)
    line = _INLINE_CODE.sub(r"\1", line)
    line = _LABEL.sub("", line)
    wrapped = _WRAPPED.fullmatch(line)
    return wrapped["inside"] if wrapped else line
