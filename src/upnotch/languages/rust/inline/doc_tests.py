"""Finds the examples in Rust's doc comments that run as tests.

`refusals.py` compares them before and after a change, so that no change can edit or drop such a test.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upnotch.languages.rust.syntax.items import Source
from upnotch.languages.rust.syntax.tokens import DocComment, Words, tokenize, unformatted

# A Markdown block between two fences of backticks or tildes. It may stand in a quote, and may lack its last fence.
_FENCED_BLOCK = re.compile(
    r"^[ >]*(?P<fence>```+|~~~+)(?P<flags>[^\n]*)\n(?P<code>.*?)(?:^[ >]*(?P=fence)|\Z)", re.MULTILINE | re.DOTALL
)
# A Markdown block that is indented by four spaces, after an empty line.
_INDENTED_BLOCK = re.compile(r"(?:\A|\n\n)((?:    .*\n+)+)")
_LINE_ENDS_LIKE_CODE = re.compile(r"[;)]$", re.MULTILINE)
# A block is still Rust with any of these words after its fence. Another word, such as `text`, names its language.
_RUSTDOC_FLAG = re.compile(
    r"rust|should_panic|no_run|compile_fail|test_harness|standalone_crate|edition\d+|E\d+|ignore-\S+"
)
# rustdoc does not show a line that starts with `# `, but runs it.
_HIDING_MARK = re.compile(r"^[ >]*#(?: |$)", re.MULTILINE)
# The column of stars down the side of a `/** */` comment.
_LEADING_STAR = re.compile(r"^\s*\*(?: |$)", re.MULTILINE)


class DocTest(NamedTuple):
    """One example that runs as a test."""

    # Two examples are the same test if these are equal: the words after the fence, and the code's tokens, unformatted.
    identity: Words
    text: str


def doc_tests(source: Source) -> Iterator[DocTest]:
    """Yield the examples in a parsed file that rustdoc runs: those that are Rust and are not marked `ignore`."""
    for comments in source.doc_comments:
        for flags, code in _code_blocks(_markdown(comments)):
            is_rust = "rust" in flags or all(_RUSTDOC_FLAG.fullmatch(flag) for flag in flags)
            if is_rust and "ignore" not in flags:
                tokens = tokenize(_HIDING_MARK.sub("", code)).tokens
                yield DocTest((*sorted(flags - {"rust"}), *unformatted(tokens)), code)


def _markdown(comments: Sequence[DocComment]) -> str:
    """Return the text of a run of doc comments."""
    lines = []
    for comment in comments:
        text = _LEADING_STAR.sub("", comment.text) if comment.is_block else comment.text
        lines.append(text.removeprefix(" ").rstrip() + "\n")
    return "".join(lines).replace("\r", "")


def _code_blocks(markdown: str) -> Iterator[tuple[set[str], str]]:
    """Yield the flags and the code of each block. The flags are the words after its opening fence."""
    for block in _FENCED_BLOCK.finditer(markdown):
        yield set(re.findall(r"[\w-]+", block["flags"])), block["code"]
    for code in _INDENTED_BLOCK.findall(_FENCED_BLOCK.sub("", markdown)):
        # A paragraph in a list is indented too, so an indented block counts only if a line of it looks like code.
        if _LINE_ENDS_LIKE_CODE.search(code):
            yield set(), code
