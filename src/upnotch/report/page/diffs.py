"""The diffs of keeps, cut to what a page can hold."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core import secrets
from upnotch.core.text import clip
from upnotch.ledger.records import Attempt
from upnotch.repo.git import Git

_LINES, _CHARACTERS, _WIDTH = 600, 40_000, 500
# git takes a larger file for binary, and never reads it into a diff.
_LARGEST_FILE = "2m"
# Shown by their codes: a reviewer has to see what could disguise a line.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069]")
_KINDS = {"+": "add", "-": "del", "@": "hunk", "\\": "hunk"}


class Diff(NamedTuple):
    # Each with its kind: file, note, hunk, add, del or same.
    lines: list[tuple[str, str]]
    added: int
    removed: int
    left_out: int


def of(git: Git, keeps: Sequence[Attempt]) -> list[Diff]:
    """From one process, since a long run has thousands."""
    request = "".join(f"{keep.kept_commit} {keep.base_commit}\n" for keep in keeps)
    settings = ("-c", f"core.bigFileThreshold={_LARGEST_FILE}", "-c", "core.quotePath=false")
    output = git.read(*settings, "diff-tree", "--stdin", "--always", "-p", "-M", stdin=request)
    _, *parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", secrets.hide(output.decode(errors="replace")))
    texts = dict(zip(parts[::2], parts[1::2], strict=True))
    return [parse(texts.get(keep.kept_commit or "", "")) for keep in keeps]


def parse(text: str) -> Diff:
    found, in_header = [], False
    for line in text.split("\n")[:-1]:
        if line.startswith("diff --git "):
            in_header = True
            both = line.removeprefix("diff --git ")
            half = both[len(both) // 2 + 1 :]
            found.append(("file", half[2:] if both == f"a{half[1:]} {half}" else both))
        elif not in_header or line.startswith("@@"):
            in_header = False
            found.append((_KINDS.get(line[:1], "same"), line.removesuffix("\r")))
        elif line.startswith("Binary files"):
            found.append(("note", "A binary file, or one of over 2 MB. Its content is not shown."))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            found.append(("note", line))
    shown, room = [], _CHARACTERS
    for kind, line in found[:_LINES]:
        shown.append((kind, _INVISIBLE.sub(lambda hit: f"<U+{ord(hit[0]):04X}>", clip(line, _WIDTH))))
        if (room := room - len(shown[-1][1])) < 0:
            break
    added, removed = (sum(kind == wanted for kind, _ in found) for wanted in ("add", "del"))
    return Diff(shown, added, removed, len(found) - len(shown))
