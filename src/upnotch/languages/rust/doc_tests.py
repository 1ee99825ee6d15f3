"""The examples in Rust's doc comments that run as tests. No I/O."""

import re
from collections.abc import Iterator

from upnotch.languages.rust.syntax import Source, Words, unformatted

_FENCED = re.compile(r"^[ >]*(```+|~~~+)([^\n]*)\n(.*?)(?:^[ >]*\1|\Z)", re.MULTILINE | re.DOTALL)
_INDENTED = re.compile(r"(?:\A|\n\n)((?:    .*\n+)+)")
_RUST = re.compile(r"rust|should_panic|no_run|compile_fail|test_harness|standalone_crate|edition\d+|E\d+|ignore-\S+")
_HIDDEN = re.compile(r"^[ >]*#(?: |$)", re.MULTILINE)


def of(source: Source) -> Iterator[tuple[Words, str]]:
    """For each: its flags and code, which formatting does not change, and its text."""
    for comments in source.docs.values():
        lines = (re.sub(r"(?m)^\s*\*(?: |$)", "", doc[3:-2]) if doc[1] == "*" else doc[3:] for _, doc in comments)
        text = "".join(line.removeprefix(" ").rstrip() + "\n" for line in lines).replace("\r", "")
        blocks = [(re.findall(r"[\w-]+", info), code) for _, info, code in _FENCED.findall(text)]
        # A paragraph in a list is indented too.
        blocks += [([], code) for code in _INDENTED.findall(_FENCED.sub("", text)) if re.search(r"[;)]$", code, re.M)]
        for flags, code in blocks:
            if "ignore" not in flags and ("rust" in flags or all(map(_RUST.fullmatch, flags))):
                yield (*sorted(set(flags) - {"rust"}), *unformatted(Source(_HIDDEN.sub("", code)).words)), code
