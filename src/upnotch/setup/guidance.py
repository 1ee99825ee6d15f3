"""Picks out of an agent's instructions, such as program.md, the guidance that applies while upnotch runs the loop.

Such a file is written for an agent that leads the loop itself. Its *orders* say when to run `upnotch try`, or another
tool's steps, and would contradict the brief. They go sentence by sentence, so that what a user has added stays.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from markdown_it import MarkdownIt

from upnotch import languages
from upnotch.core.config import Config, Nature
from upnotch.languages.source_files import GENERAL_IDEAS
from upnotch.setup import files
from upnotch.setup.layouts import documents

_PARSER = MarkdownIt("commonmark").enable("table")
_EARLIER_ORDERS = Path(__file__).with_name("templates") / "earlier_orders.md"
_IDEAS_HEADING = "\n## Ideas\n"
_TEMPLATE_TITLES = (
    "Setup",
    "What you may touch",
    "The loop",
    "Verdicts",
    "Stopping",
    "Ideas",
    "How experiments work here",
)
# These sentences of the templates have parts that vary, or that the config may have changed since.
_VARYING_ORDER = re.compile(
    r"Read the code in scope, and what is measured: the (?:benchmarks in|wall time of|number that) `.*`(?: prints)?\."
    r"|(?:Read )?`[^`]+`(?:, to see| has) what has been tried\."
    r"|(?:The whole transcript|What the tests and the measure printed) is in `[^`]+`\."
    r"|(?:`[^`]+`,? )+(?:is|are) frozen too\."
    r"|Read `HARNESS.md` at the repository's root first: it has the loop and the verdicts\."
)
# These are orders in anyone's words. A sentence that only mentions a command is none.
_ORDER = re.compile(
    r"(?<!you )\b(?:run|call|use) `?upnotch (?:try|eval|baseline|status|profile|report|stop)\b"
    r"|(?:^|→|->|&&|\b(?:then|and|you) )(?:(?:run|use|do) )?\W*git (?:commit|reset|revert|checkout)\b"
    r"|\b(?:(?:log|record|append|write)\b.*\b(?:to|in)|initiali[sz]e|create|update) `?results\.tsv"
    r"|(?:> ?|\b(?:grep|tail|read)\b.*)run\.log|autoresearch\.jsonl"
    r"|\b(?:init|run|log)_experiment\b|\bloop forever\b|^\W*never stop(?:\W*$|\W*:| by yourself| unless| until)",
    re.IGNORECASE,
)
# A document that has several of these was written for another tool's loop.
_FOREIGN_SIGNS = (
    r"(?:loop|repeat) forever|^#+ .*(?:experiment|research)\w* loop",
    r"results\.tsv|autoresearch\.jsonl",
    r"run\.log",
    r"\b(?:init|run)_experiment\b",
    r"\blog_experiment\b",
    r"git commit",
    r"git (?:reset|checkout)",
)
_FEWEST_FOREIGN_SIGNS = 3
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+")
_LIST_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?")

_IsOrder = Callable[[str], bool]


def of(document: str, config: Config, nature: Nature, benchmark_files: Sequence[str]) -> str:
    """Return the document without its orders, and with no heading of the top level. `nature` is that of the run."""
    own_orders = _template_orders(config, nature, benchmark_files) if "upnotch" in document or config.targets else set()

    def is_own_order(sentence: str) -> bool:
        return sentence in own_orders or bool(_VARYING_ORDER.fullmatch(sentence))

    document = _without(document, is_own_order, config.goal)
    if sum(bool(re.search(f"(?im){sign}", document)) for sign in _FOREIGN_SIGNS) >= _FEWEST_FOREIGN_SIGNS:
        document = documents.without_orders(document, top_level=1)
    return _without(document, lambda sentence: bool(_ORDER.search(sentence)), config.goal)


def _template_orders(config: Config, nature: Nature, benchmark_files: Sequence[str]) -> set[str]:
    """Return all sentences of upnotch's templates but the ideas that suit this nature. The brief says the rest anew."""
    programs = {each: files.program_text(config, benchmark_files, GENERAL_IDEAS, each) for each in get_args(Nature)}
    texts = [*programs.values(), files.harness_text(), _EARLIER_ORDERS.read_text(encoding="utf-8")]
    if nature != "time":
        texts += [sources.ideas.read_text(encoding="utf-8") for sources in languages.sources()]
    ideas = programs[nature].partition(_IDEAS_HEADING)[2]
    return {sentence for text in texts for sentence in _all_sentences(text)} - set(_all_sentences(ideas))


def _all_sentences(document: str) -> Iterator[str]:
    lines = document.split("\n")
    for token in _PARSER.parse(document):
        if token.type == "paragraph_open" and token.map:
            yield from _split("\n".join(lines[token.map[0] : token.map[1]]))[1]
        elif token.type == "tr_open" and token.map:
            yield _one_spaced(lines[token.map[0]])


def _without(document: str, is_order: _IsOrder, goal: str) -> str:
    """Drop the orders, and the headings that they leave with nothing to say."""
    parts = []
    for section in documents.sections(document):
        text = "\n".join(_lines_without(section.text, is_order)).strip("\n")
        is_emptied = not text.strip() and (section.text.strip() or section.title in (goal, *_TEMPLATE_TITLES))
        is_users_title = section.level == 1 and section.title not in (goal, *_TEMPLATE_TITLES)
        if section.title and section.title != goal and (is_users_title or not is_emptied):
            parts.append(f"{'#' * max(section.level, 2)} {_one_spaced(section.title)}")
        if text.strip():
            parts.append(text)
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(parts))


def _lines_without(text: str, is_order: _IsOrder) -> list[str]:
    """Drop each sentence, row of a table and line of code that is an order."""
    lines = text.split("\n")
    # Blocks are replaced from the last to the first, so that the numbers of the earlier lines hold.
    for token in reversed(_PARSER.parse(text)):
        if not token.map:
            continue
        start, end = token.map
        block = lines[start:end]
        if token.type == "paragraph_open":
            marker, sentences = _split("\n".join(block))
            kept = [sentence for sentence in sentences if not is_order(sentence)]
            if kept != sentences:
                lines[start:end] = [marker + " ".join(kept)] if kept else []
        elif token.type == "table_open":
            rows = [row for row in block[2:] if not is_order(_one_spaced(row))]
            lines[start:end] = [*block[:2], *rows] if rows else []
        elif token.type in ("fence", "code_block"):
            has_more = any(line.strip() and not is_order(_one_spaced(line)) for line in token.content.splitlines())
            lines[start:end] = [line for line in block if not is_order(_one_spaced(line))] if has_more else []
    return lines


def _split(paragraph: str) -> tuple[str, list[str]]:
    """Return a paragraph's list marker, if it has one, and its sentences."""
    marker = next(_LIST_MARKER.finditer(paragraph))[0]
    return marker, _SENTENCE_END.split(_one_spaced(paragraph.removeprefix(marker)))


def _one_spaced(text: str) -> str:
    return " ".join(text.split())
