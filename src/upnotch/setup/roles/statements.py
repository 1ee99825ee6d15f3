"""Reads what a project's own documents say may be edited, and what may not.

People who set a project up for an agent write that down, as in "Modify `train.py`; `prepare.py` is read-only". Only
sentences and list items that name a file of the project count.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from upnotch.setup import files as setup_files
from upnotch.setup.roles.references import Files

# These tell an agent what to do in the experiments, so a plain "Edit X" counts there.
_INSTRUCTIONS = ("program.md", "autoresearch.md")
# These also tell people how to use the project. "Edit eval.py to add a case" gives no file to an agent.
_OTHER_DOCUMENTS = ("readme.md", "readme", "readme.txt", "readme.rst", "agents.md", "claude.md")

_EDIT = r"(?:edit|modif|chang|touch|alter|tun[ei]|optimi[sz]|improv)\w*"
_FORBIDS = re.compile(
    rf"(?:\b(?:not|never|cannot|no)|n['\u2019]t)\s+(?:be\s+|to\s+|ever\s+|allowed to\s+)?{_EDIT}|read.only|\bfrozen"
    r"|immutable|off.limits|out of scope|\bis fixed\b|^\W*fixed\b|\bcan(?:not|['\u2019]t) do\b|^not\b",
    re.IGNORECASE,
)
# This gives a file to the agent in so many words.
_GIVES = re.compile(
    rf"\b(?:only|single|one)\s+(?:\w+\s+){{0,4}}{_EDIT}|\bagents?\s+(?:only\s+|may\s+|can\s+)?{_EDIT}"
    rf"|\bfiles? you {_EDIT}|\bmutable|\beditable|{_EDIT}[\s*(:]+only\b|{_EDIT} by the agent",
    re.IGNORECASE,
)
_ORDERS = re.compile(rf"^\W*(?:\d+\W+)?(?:you (?:may|can)\s+)?{_EDIT}\s+(?:the\s+)?\W*[\w/-]+[./]", re.IGNORECASE)
_HEADING_GIVES = re.compile(
    rf"in.scope|target files?|files? to {_EDIT}|\byou (?:can|may) (?:do|{_EDIT})", re.IGNORECASE
)
_HEADING = re.compile(r"\s*(?:#+ .*|\*\*[^*]+\*\*:?|[A-Z][^.`]{0,60}:)\s*")
_CLAUSE_END = re.compile(r"(?<=[.!;])\s+|,?\s+(?:and|but)\s+(?=never|not|do|leave|keep|only)|,\s+(?=not|never)")
# In "edit `a.py` only, and run `python b.py`" nothing is said about editing the script that is run.
_COMMAND = re.compile(r"`(?:uv run|python3?|bash|sh|node) [^`\n]*`")
_WORD = re.compile(r"[\w./*-]+")
# This matches the files with which a list item or a table's row begins, and the mark that sets them off.
_SUBJECT = re.compile(
    r"[\s|>*+│├└─-]*+(?:\d+\.\s)?((?:[*`]*+[\w./-]++[*`]*+(?:,\s*+|\s+and\s+)?)++)\s*(?:[—\u2013:|(#←]|-+\s|$)"
)


class Statements(NamedTuple):
    """The files and folders that the documents speak of, each with the document that does."""

    editable: dict[str, str]
    read_only: dict[str, str]


class _Claim(NamedTuple):
    path: str
    is_editable: bool
    # An outright claim, such as "the only file you edit", holds although another sentence forbids a part of the file.
    is_outright: bool = False


def documents(files: Files) -> list[str]:
    """Return the user's documents at the root, the instructions first."""
    by_name = {path.lower(): path for path in files if "/" not in path}
    found = [by_name[name] for name in (*_INSTRUCTIONS, *_OTHER_DOCUMENTS) if name in by_name]
    return [path for path in found if not setup_files.is_own_program(files.read(path))]


def read(files: Files, used: Collection[str]) -> Statements:
    """Return what the documents say. Where they disagree on a file, the first one holds.

    A document that is not written for the experiments may mean something else by "read-only". So it counts only for the
    files at the root that the command has `used`, unless it gives one of the used files to the agent.
    """
    statements = Statements({}, {})
    for document in documents(files):
        is_instructions = document.lower() in _INSTRUCTIONS
        claims = list(_claims(files.read(document), files, is_instructions))
        if not is_instructions:
            claims = [claim for claim in claims if claim.path in used]
            if not any(claim.is_editable for claim in claims):
                claims = [claim for claim in claims if "/" not in claim.path]
        for claim in sorted(claims, key=lambda claim: (not claim.is_outright, claim.is_editable)):
            if claim.path not in statements.editable and claim.path not in statements.read_only:
                (statements.editable if claim.is_editable else statements.read_only)[claim.path] = document
    return statements


def forbids_edits(header: str) -> bool:
    """Whether the first lines of a file say that it has to stay as it is."""
    return bool(
        re.search(r"\b(?:do not|don't|never) (?:edit|modify)(?: this file)?\s*(?:[^\w\s`]|$)", header, re.I | re.M)
    )


def _claims(text: str, files: Files, is_instructions: bool) -> Iterator[_Claim]:
    heading = ""
    for line in _COMMAND.sub("it", text).splitlines():
        if _HEADING.fullmatch(line) and not _paths(line, files):
            heading = line
            continue
        # A paragraph that starts with a bold label has left the list under the last heading.
        if line.startswith("**") and not _paths(line.split("**")[1], files):
            heading = line.split("**")[1]
        subject = _SUBJECT.match(line)
        subjects = _paths(subject[1], files) if subject else []
        is_item = bool(re.match(r"\s*(?:[-*+]\s|[|`]|\d+\.)", line))
        paths: list[str] = []
        for clause in _CLAUSE_END.split(line[subject.end() :] if subject and subjects else line):
            # "It is read-only" speaks of the files of the sentence before.
            paths = subjects or _paths(clause, files) or paths
            if _FORBIDS.search(clause) or (is_item and _FORBIDS.search(heading)):
                yield from (_Claim(path, is_editable=False) for path in paths)
            elif _GIVES.search(clause):
                yield from (_Claim(path, is_editable=True, is_outright=True) for path in paths)
            elif is_instructions and (_ORDERS.search(clause) or (subjects and _HEADING_GIVES.search(heading))):
                yield from (_Claim(path, is_editable=True) for path in paths)


def _paths(text: str, files: Files) -> list[str]:
    words = (re.sub(r"^\*\*(?!/)|(?<!/)\*\*$", "", word.rstrip(".")).rstrip(".") for word in _WORD.findall(text))
    return [path for word in words if re.search(r"\w[./]|[./]\w", word) for path in files.find(word, [""])]
