"""Finds a hold-out whose data is also in files that are not withheld, where every experiment can be tuned on it."""

import codecs
import filecmp
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from upnotch.core.errors import UsageError

# A few small files, such as a list of class names, may well be the same in two sets of data. So this share of the
# hold-out's bytes has to be in copies.
_COPIED_SHARE = 0.5
# Fewer different lines than this could be anywhere, as the labels 0 and 1 are.
_FEWEST_LINES = 10
# Short lines, such as small numbers, could be too.
_SHORTEST_MEAN_LINE = 8
_LARGEST_BYTES = 50_000_000


def check(folder: Path, withheld: Collection[str], every: Iterable[str], read_by_measure: Collection[str]) -> None:
    """Refuse the hold-out if most of it has a copy among `every` file of the checkout in `folder`.

    The files that the measure reads are also searched for its lines, in any order and with any line ends.
    """
    sizes = {path: (folder / path).stat().st_size for path in {*withheld, *every} if (folder / path).is_file()}
    hidden = [path for path in withheld if sizes.get(path)]
    others = sorted(sizes.keys() - set(withheld))
    by_size = defaultdict[int, list[str]](list)
    for path in others:
        by_size[sizes[path]].append(path)
    copies = {}
    for path in hidden:
        alike = (other for other in by_size[sizes[path]] if filecmp.cmp(folder / path, folder / other, shallow=False))
        if copy := next(alike, None):
            copies[path] = copy
    searched = [path for path in others if path in read_by_measure and sizes[path] <= _LARGEST_BYTES]
    copies |= _with_same_lines(folder, [path for path in hidden if sizes[path] <= _LARGEST_BYTES], searched)
    if sum(sizes[path] for path in copies) > _COPIED_SHARE * sum(sizes[path] for path in hidden):
        path = max(copies, key=sizes.__getitem__)
        raise UsageError(
            f"The hold-out's data in {path} is also in {copies[path]}, so it is not held out. If the measure does not "
            "need that file, add it to `files` under [holdout]. Otherwise give the hold-out data of its own."
        )


def _with_same_lines(folder: Path, hidden: Iterable[str], searched: Iterable[str]) -> dict[str, str]:
    """Map each hidden file whose lines are all in one of the searched files to that file."""
    place_of = {line: path for path in searched for line in _lines(folder / path)}
    found = {}
    for path in hidden:
        lines = _lines(folder / path)
        is_telling = len(lines) >= _FEWEST_LINES and sum(map(len, lines)) >= _SHORTEST_MEAN_LINE * len(lines)
        if is_telling and lines <= place_of.keys():
            found[path] = place_of[max(lines)]
    return found


def _lines(file: Path) -> set[bytes]:
    return {line.strip() for line in file.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()} - {b""}
