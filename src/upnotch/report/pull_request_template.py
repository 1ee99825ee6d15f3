"""Fits upnotch's sections of a pull request into the project's own template.

The sections are Summary, Measurement and Authorship. Each goes under the template's heading that asks for it, which is
found by key words. `AI.pattern` matches words such as "AI" and "LLM".
"""

import itertools
import re

from markdown_it import MarkdownIt

from upnotch.report.contribution_rules import AI

# Each of upnotch's sections, with patterns for the headings of a template that ask for it, the best first.
# A heading takes one section at most, and the sections choose in this order.
_HEADING_PATTERNS = {
    "Authorship": (AI.pattern, "disclos|authorship"),
    "Measurement": (
        r"benchmark|performance|measure",
        r"\btest(s|ed|ing)?\b(?!.*check ?list)|verif|validat|evidence",  # "How was it tested?", not "Test checklist"
    ),
    "Summary": (
        r"summary|descri|overview",
        r"^\W*what\b(?! (type|kind))|^\W*(proposed )?changes?\b",  # "What does it do?", not "What type of change?"
        "motivation|purpose",
    ),
}
# The YAML between two lines of dashes at the top of a template, which is meant for the forge.
_FRONT_MATTER = r"\A---\n(?:\w+:.*\n|[ -].*\n)+?---\n"
# A line that is all in bold, such as "**What does this do?**". Many templates use one as a heading.
_BOLD_LINE = r"\*\*[^*]+\*\*:?"
# Such a line waits for words or a number that upnotch does not have: a bare bullet, or "Fixes #".
_EMPTY_LINE = r"(?im)^(?:[-*+]|(?:[-*+] )?(?:fixes|closes|resolves):? *#(?: *[(<]issue[\w ]*[)>])?)[ \t]*(?:\n|\Z)"


def fill(template: str, sections: dict[str, list[str]]) -> str:
    """Return the template with each section's paragraphs at the end of the part that asks for them. No box is ticked.

    A section that no part asks for gets its own heading: the summary above the template, and any other below it.
    A template that asks for none of them comes last, so that it does not part them.
    """
    template = re.sub(_EMPTY_LINE, "", re.sub(_FRONT_MATTER, "", template))
    lines = template.split("\n")
    insertion_lines = _insertion_lines(_headings(template), len(lines))
    # Going from the bottom up keeps the numbers of the lines above valid.
    for name, line in sorted(insertion_lines.items(), key=lambda item: -item[1]):
        lines[line:line] = ["", "\n\n".join(sections[name]), ""]
    above: list[str] = []
    below: list[str] = []
    for name, paragraphs in sections.items():
        if name not in insertion_lines:
            place = above if name == "Summary" else below
            place += [f"## {name}", *paragraphs]
    filled = "\n".join(lines).strip("\n")
    parts = [*above, filled, *below] if insertion_lines or not filled else [*above, *below, "---", filled]
    return "\n\n".join(part for part in parts if part) + "\n"


def _headings(template: str) -> dict[int, str]:
    """Return the text of each heading by the index of its line, except in comments, code, lists or quotes.

    In a template with no heading, a line that ends with a colon serves as one.
    """
    headings, labels = {}, {}
    # The token after one that opens a heading or a paragraph holds its text.
    for token, inside in itertools.pairwise(MarkdownIt().parse(template)):
        # `map` is the range of a token's lines, and a `level` above 0 means that it is nested, as in a list.
        if not token.map or token.level > 0:
            continue
        first_line = inside.content.split("\n")[0]
        start, _ = token.map
        if token.type == "heading_open" or (token.type == "paragraph_open" and re.fullmatch(_BOLD_LINE, first_line)):
            headings[start] = first_line
        elif token.type == "paragraph_open" and inside.content == first_line and first_line.endswith(":"):
            labels[start] = first_line
    return headings or labels


def _insertion_lines(headings: dict[int, str], line_count: int) -> dict[str, int]:
    """For each section that a heading asks for, return the line of the next heading, or the end of the template."""
    free = dict(headings)
    insertion_lines = {}
    for name, patterns in _HEADING_PATTERNS.items():
        chosen = _best_heading(free, patterns)
        if chosen is not None:
            del free[chosen]
            insertion_lines[name] = min((line for line in headings if line > chosen), default=line_count)
    return insertion_lines


def _best_heading(headings: dict[int, str], patterns: tuple[str, ...]) -> int | None:
    """Return the line of the first heading that matches the earliest of the patterns, if any matches."""
    for pattern in patterns:
        for line, text in headings.items():
            if re.search(pattern, text, re.IGNORECASE):
                return line
    return None
