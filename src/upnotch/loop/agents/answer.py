"""Finds the description of a change in what a model said last."""

import re

from upnotch.core.text import one_line, plain

# A code block, with the file name that aider's edit formats put above it.
_BLOCK = re.compile(r"^(?:[\w./-]*[\w/]\n)? *(`{3,}).*\n((?:.*\n)*?) *\1 *$", re.MULTILINE)
_MARKER = re.compile(r"^(?:(?:#+|>|[-*+•]|\d+[.)]) )+")
_LABEL = re.compile(r"^(?:one-line |final |change )?(?:description|summary|change)(?: of the change)?: *", re.I)
_CODE = re.compile(r"`+([^`]+)`+")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)(.+?)(?<=\S)\*\*(?![\w*])")
_WRAPPED = re.compile(r"([*_\"'])((?:(?!\1).)+)\1")


def describe(text: str) -> str:
    """The last line of prose, less its markdown. A code block counts only if it has a single line."""
    prose = _BLOCK.sub(lambda block: block[2] if block[2].count("\n") == 1 else "", plain(text[-20_000:]))
    for line in reversed(prose.splitlines()):
        line = _LABEL.sub("", _CODE.sub(r"\1", _BOLD.sub(r"\1", _MARKER.sub("", one_line(line)))))
        if wrapped := _WRAPPED.fullmatch(line):
            line = wrapped[2]
        if re.search(r"[^\W_]", line):
            return line
    return "a change that the agent did not describe"
