"""Reads the Markdown documents in which people instruct another tool's agent.

Such a document mixes two things: knowledge of the project, and *orders* on how to run the other tool's loop, such as
when to commit, reset and log. upnotch runs the loop itself, so only the knowledge is passed on.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

from upnotch.core.config import Direction

_PARSER = MarkdownIt("commonmark").enable("table")
_ORDER = re.compile(
    r"\bgit (?:add|commit|reset|checkout|switch|revert|restore|stash|push|pull|clean|branch|tag|merge)\b"
    r"|results\.tsv|run\.log|(?:autoresearch|log)\.jsonl|\b(?:init|run|log)_experiment\b|\bthe tsv\b"
    r"|\bloop forever\b|\bnever stop\b|\bcontinue indefinitely\b|\brun tag\b|\bdo not stop\b|\byour very first run\b"
    r"|\b(?:commit|revert|reset) (?:it|the changes?|your changes?|and|after|each|every)\b"
    r"|\b(?:update|append\b.* to) (?:this (?:file|section|document)|\S*(?:ideas|autoresearch|prompt)\.md)",
    re.IGNORECASE,
)
# A section with such a title goes as a whole if it has an order, as the steps around that make no sense alone.
_PROCEDURE_TITLE = re.compile(
    r"set ?up|loop|logging|output|how to run|resum|protocol|workflow|procedure|cycle|tsv|\bgit\b|stop", re.IGNORECASE
)
_KNOWLEDGE_TITLE = re.compile(r"idea|tried|\bwins?\b|lesson|dead.end|insight|finding|constraint|goal", re.IGNORECASE)
# A section with such a title is nothing but orders.
_ORDER_TITLE = re.compile(r"never stop|loop forever|stop conditions|termination|how to run", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+")
_LIST_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?")
_PRIMARY = re.compile(r"\bprimary\b", re.IGNORECASE)
_SECONDARY = re.compile(r"\bsecondary\b", re.IGNORECASE)
# This matches what follows "primary" in "**Primary metric**: `total_ms`".
_LABELLED_NAME = re.compile(r"(?: metric)?\**(?:\s*[:|\n]| {2})[-*\s]*(`?)(?:METRIC )?([\w.µ]*\w)( \()?", re.IGNORECASE)
_OTHER_METRIC = re.compile(r"\bsecondary\b|\b[a-z]\w*_\w+`?\**\s*\(", re.IGNORECASE)
_LINES_ON_METRIC = 4
_LOWER = r"lower|lowest|smaller|smallest|less|fewer|minimi[sz]\w+|reduce|decrease"
_HIGHER = r"higher|highest|larger|largest|bigger|greater|more|maximi[sz]\w+|increase"
_DIRECTION_WORD = rf"\b(?:(?P<lower>{_LOWER})|{_HIGHER})\b"


class Section(NamedTuple):
    """A heading and the text up to the next one. The text before the first heading has the level 0."""

    level: int
    title: str
    text: str
    # These are the titles of the sections that it is a part of.
    parents: tuple[str, ...] = ()


def sections(document: str) -> list[Section]:
    lines = document.split("\n")
    tokens = _PARSER.parse(document)
    headings = [
        (int(token.tag[1]), tokens[index + 1].content, token.map)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    ends = [*(first for _, _, (first, _) in headings), len(lines)]
    found = [Section(0, "", "\n".join(lines[: ends[0]]))]
    above: list[Section] = []
    for (level, title, (_, start)), end in zip(headings, ends[1:], strict=True):
        above = [section for section in above if section.level < level]
        # The document's own title says nothing about a section.
        parents = tuple(section.title for section in above if section.level > 1)
        found.append(Section(level, title, "\n".join(lines[start:end]), parents))
        above.append(found[-1])
    return found


def without_orders(document: str, top_level: int) -> str:
    """Return the document without its orders, and with its headings moved down to start below `top_level`."""
    parts = []
    all_sections = sections(document)
    for section in all_sections:
        has_order = _ORDER.search(f"{section.title}\n{section.text}")
        titles = " ".join([*section.parents, section.title]) if section.level > 1 else ""
        is_procedure = _PROCEDURE_TITLE.search(titles) and not _KNOWLEDGE_TITLE.search(section.title)
        if _ORDER_TITLE.search(section.title) or (has_order and is_procedure):
            continue
        text = "\n".join(_lines_without_orders(section.text)).strip("\n")
        if not text.strip("-\n "):
            continue
        heading = f"{'#' * min(top_level + max(section.level - 1, 1), 6)} {section.title}\n\n" if section.title else ""
        parts.append(heading + text)
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(parts))


def _lines_without_orders(text: str) -> Iterator[str]:
    """Drop each sentence, block of code and row of a table that has an order."""
    lines: list[str | None] = list(text.split("\n"))
    for token in _PARSER.parse(text):
        if token.type not in ("paragraph_open", "fence", "code_block", "tr_open", "html_block") or not token.map:
            continue
        start, end = token.map
        block = "\n".join(line or "" for line in lines[start:end])
        if not _ORDER.search(" ".join(block.split())):
            continue
        lines[start:end] = [None] * (end - start)
        if token.type == "paragraph_open":
            lines[start] = _paragraph_without_orders(block)
    return (line for line in lines if line is not None)


def _paragraph_without_orders(paragraph: str) -> str | None:
    marker = next(_LIST_MARKER.finditer(paragraph))[0]
    sentences = _SENTENCE_END.split(" ".join(paragraph.removeprefix(marker).split()))
    # What follows an order goes on about it.
    kept = []
    for sentence in sentences:
        if _ORDER.search(sentence):
            break
        kept.append(sentence)
    return marker + " ".join(kept) if kept else None


def direction_in(text: str) -> Direction | None:
    """Return the direction that a remark on one metric gives, as in "(ms, lower is better)" or "(ms, lower)"."""
    text = re.sub(r"[*`]", "", text)
    for ending in (r"\s*(?:is|are|=)?\s*better", r"\s*[),]"):
        if match := re.search(_DIRECTION_WORD + ending, text, re.IGNORECASE):
            return "lower" if match["lower"] else "higher"
    return None


def direction_of(metric: str, document: str) -> Direction | None:
    """Return the direction that the document gives for this metric, as in "get the lowest val_bpb"."""
    name = rf"(?<!\w){re.escape(metric)}(?!\w)"
    lines = [line for line in re.sub(r"[*`]", "", document).splitlines() if re.search(name, line)]
    aim = rf"\b(?:(?P<lower>lowest|smallest|minimi[sz]e)|highest|largest|maximi[sz]e)\s+(?:the\s+|possible\s+)?{name}"
    for line in lines:
        if match := re.search(aim, line, re.IGNORECASE):
            return "lower" if match["lower"] else "higher"
    return next(filter(None, (direction_in(_remark(re.split(name, line)[1])) for line in lines)), None)


def _remark(after_name: str) -> str:
    """Return what the text after a metric's name says about that metric. It ends where another one is named."""
    return _OTHER_METRIC.split(after_name)[0]


def primary_metric(text: str, printed: Sequence[str]) -> tuple[str, str] | None:
    """Return the name in a passage such as "Primary: `total_ms` (ms, lower is better)", and what follows it there.

    `printed` has the names that the script is known to print.
    """
    for match in _PRIMARY.finditer(text):
        # Under a heading, the name stands on one of the next lines.
        after = _SECONDARY.split("\n".join(text[match.end() :].split("\n")[:_LINES_ON_METRIC]))[0]
        if labelled := _LABELLED_NAME.match(after):
            quote, name, bracket = labelled.groups()
            # A plain word may be the start of a sentence.
            if quote or bracket or "_" in name or name in printed:
                return name, _remark(after[labelled.end(2) :])
        line = text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
        named = [name for name in printed if re.search(rf"\b{re.escape(name)}\b", line)]
        if len(named) == 1:
            return named[0], line.partition(named[0])[2]
    return None
