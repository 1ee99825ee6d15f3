"""Reads the diffs of experiments from git, and cuts them to what a page can hold.

The page is a run's HTML report. An experiment's parent, `base_commit`, is the commit that it was measured against.
"""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from upnotch.core import secrets
from upnotch.core.text import clip
from upnotch.ledger.records import Attempt
from upnotch.repo.git import Git

# The limits of one diff on the page.
_MOST_LINES = 600
_MOST_CHARACTERS = 40_000
_LONGEST_LINE = 500
# git takes a file that is larger than this for binary, and never reads it into a diff.
_LARGEST_FILE = "2m"
# `git diff-tree --stdin` repeats any line that names no commit. No line of a diff starts like this one.
_SEPARATOR = "=\n"
# Control characters, and those that have no width or turn the direction of text. They are shown by their codes, since a
# reviewer has to see what could disguise a line.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069]")
_STYLE_BY_FIRST_CHARACTER = {"+": "add", "-": "del", "@": "hunk", "\\": "hunk"}
# The commonest styles have an element of their own, which keeps the page small. The others are a class.
_ELEMENTS = {"add": "ins", "del": "del", "same": "div"}


class DiffLine(NamedTuple):
    # This is file, note, hunk, add, del or same.
    style: str
    text: str

    @property
    def html(self) -> str:
        text = html.escape(self.text, quote=False)
        if element := _ELEMENTS.get(self.style):
            return f"<{element}>{text}</{element}>"
        return f'<div class="{self.style}">{text}</div>'


class Diff(NamedTuple):
    """The lines to show of a diff. The counts of added and removed lines include those that are left out."""

    lines: list[DiffLine]
    added: int
    removed: int
    left_out: int

    @property
    def html(self) -> Markup:
        """The lines as HTML. A template would take several times as long, as it cleans each line once more."""
        return Markup("".join(line.html for line in self.lines))


def of_rows(git: Git, rows: Sequence[Attempt]) -> list[Diff]:
    """Return each experiment's diff against its parent, which is empty if git no longer has the commits.

    All come from one git process, since a long run has thousands.
    """
    request = "".join(f"{row.kept_commit or row.candidate_commit} {row.base_commit}\n{_SEPARATOR}" for row in rows)
    settings = ("-c", f"core.bigFileThreshold={_LARGEST_FILE}", "-c", "core.quotePath=false")
    output = git.run(*settings, "diff-tree", "--stdin", "--no-commit-id", "-p", "-M", stdin=request).stdout
    texts = re.split(f"(?m)^{_SEPARATOR}", secrets.hide(output.decode(errors="replace")))
    # git gives up at a parent that is gone.
    texts += [""] * len(rows)
    return [parse(text) for text in texts[: len(rows)]]


def parse(text: str) -> Diff:
    """Turn the text of a git diff into the lines to show."""
    lines = list(_styled_lines(text))
    shown = []
    room = _MOST_CHARACTERS
    for line in lines[:_MOST_LINES]:
        visible = _INVISIBLE.sub(_code_of, clip(line.text, _LONGEST_LINE))
        shown.append(DiffLine(line.style, visible))
        room -= len(visible)
        if room < 0:
            break
    styles = [line.style for line in lines]
    return Diff(shown, added=styles.count("add"), removed=styles.count("del"), left_out=len(lines) - len(shown))


def _code_of(character: re.Match[str]) -> str:
    return f"<U+{ord(character[0]):04X}>"


def _styled_lines(text: str) -> Iterator[DiffLine]:
    """Yield a diff's lines with their styles. Of each file's header, only the name and any notes are kept."""
    in_header = False
    for line in text.split("\n")[:-1]:
        if line.startswith("diff --git "):
            in_header = True
            yield DiffLine("file", _file_name(line.removeprefix("diff --git ")))
        elif not in_header or line.startswith("@@"):
            in_header = False
            yield DiffLine(_STYLE_BY_FIRST_CHARACTER.get(line[:1], "same"), line.removesuffix("\r"))
        elif line.startswith("Binary files"):
            yield DiffLine("note", "A binary file, or one of over 2 MB. Its content is not shown.")
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield DiffLine("note", line)


def _file_name(both_paths: str) -> str:
    """Shorten "a/NAME b/NAME" to NAME, and leave the paths of a renamed file as they are."""
    # A name may hold spaces, so the second path is found from the middle.
    second_path = both_paths[len(both_paths) // 2 + 1 :]
    name = second_path.removeprefix("b/")
    return name if both_paths == f"a/{name} b/{name}" else both_paths
