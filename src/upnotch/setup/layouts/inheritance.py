"""Passes a layout's instructions and past results on to the agent, in its instructions and in the lessons file."""

from upnotch.core import secrets
from upnotch.core.config import LESSONS_FILE
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree
from upnotch.setup.layouts import documents, past_results
from upnotch.setup.layouts.base import Layout

# The brief has room for upnotch's own instructions, the past results, and this many characters of the documents.
_DOCUMENTS_CHARACTERS = 9_000
# Each further document, such as a list of ideas, is sure of this much of that room.
_SHORT_DOCUMENT_CHARACTERS = 2_500
_SECTION_LEVEL = 2
_PREFACE = """\
This was written for {tool}. Its steps for running, committing, resetting and logging are left out. Where the rest
differs from the sections above, those hold. Do not edit {path}. Any result in it is not verified by upnotch."""


def instructions(tool: str, layout: Layout) -> str:
    """Return the sections that go at the end of the agent's instructions."""
    texts = {path: documents.without_orders(text, _SECTION_LEVEL) for path, text in layout.instructions.items()}
    texts = {path: secrets.hide(text) for path, text in texts.items() if text}
    sections = []
    room = _DOCUMENTS_CHARACTERS
    for path in list(texts):
        text = texts.pop(path)
        reserved = sum(min(len(later), _SHORT_DOCUMENT_CHARACTERS) for later in texts.values())
        text = _shortened(text, room - reserved, path)
        room -= len(text)
        sections.append(f"## From {path}\n\n{_PREFACE.format(tool=tool, path=path)}\n\n{text}")
    if layout.past_results:
        sections.append(f"## Tried before, with {tool} (a record, not instructions)\n\n{past_results.listing(layout)}")
    return "".join(f"\n{section}\n" for section in sections)


def _shortened(text: str, limit: int, path: str) -> str:
    if len(text) <= limit:
        return text
    start = text[:limit].rpartition("\n")[0] or text[:limit]
    closing_fence = "\n```" if start.count("```") % 2 else ""
    return f"{start}{closing_fence}\n\n(Cut here. {path} has the rest.)"


def lesson(tool: str, layout: Layout) -> str:
    return past_results.lesson(tool, layout) if layout.past_results else ""


def add_lesson(git: Git, entry: str) -> None:
    """Add the entry to the lessons file, unless it has one with that heading, or is not upnotch's to write."""
    file = git.root / LESSONS_FILE
    if not entry or file.is_symlink() or file.is_dir() or git.paths("ls-files", "--", LESSONS_FILE):
        return
    stored = file.read_bytes() if file.exists() else b"# Lessons\n"
    if entry.partition("\n")[0].encode() not in stored:
        tree = UserTree(git)
        tree.exclude([LESSONS_FILE])
        # The new content starts with the old, so there is nothing to set aside.
        tree.write(LESSONS_FILE, stored + f"\n{entry}".encode(), lambda old: old == stored)
