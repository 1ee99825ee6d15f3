"""Puts a varied input in the place of a timed command's own. A side is a checkout in which the command runs."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.measure import command
from upnotch.oracle.command_input import texts
from upnotch.oracle.command_input.texts import Texts
from upnotch.verdict.facts import VariedInput


def read(side: Side, varied: VariedInput) -> Texts:
    """Read the input files on this side. The words of the command, and of the code in scope, count as keywords."""
    paths = side.context.paths()
    line = command.line(side)
    code = [path for path in side.checkout.tracked() if paths.editable(path) or path in line.split()]
    keywords = texts.words_in(line)
    for path in set(code) - set(varied.files):
        if (side.path / path).is_file():
            keywords |= texts.words_in(_text(side.path / path))
    return Texts({path: _text(side.path / path) for path in varied.files}, keywords)


def _text(file: Path) -> str:
    return file.read_bytes().decode(errors="surrogateescape")


def with_sizes(side: Side, varied: VariedInput) -> Side:
    """Return a side whose command draws its sizes from the seed, if those may vary."""
    if "sizes" not in varied.changes:
        return side
    return side.with_facts(replace(side.facts, implied_command=texts.with_other_sizes(command.line(side))))


@contextlib.contextmanager
def placed(sides: Iterable[Side], contents: Mapping[str, str]) -> Iterator[None]:
    """Have these texts in the sides' files for the length of the block.

    The old files are moved aside and never written to, since a large one is a hard link that all checkouts share.
    """
    with contextlib.ExitStack() as restoring:
        for side in sides:
            for number, (path, text) in enumerate(contents.items()):
                file = side.path / path
                aside = file.replace(side.path / f".git/upnotch-input-{number}")
                restoring.callback(aside.replace, file)
                file.write_bytes(text.encode(errors="surrogateescape"))
                file.chmod(aside.stat().st_mode)
        yield
