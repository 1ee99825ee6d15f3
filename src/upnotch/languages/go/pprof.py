"""Reads Go's CPU profiles. `go tool pprof` could, but Go takes a minute to build it."""

import gzip
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

from upnotch.measure.worker import Stacks

# The numbers of the fields in profile.proto.
_SAMPLE, _LOCATION, _FUNCTION, _STRING = 2, 4, 5, 6
_ID, _LOCATIONS, _VALUES, _LINES, _LINE, _NAME, _FILE, _FIRST_LINE = 1, 1, 2, 4, 2, 2, 4, 5


def _number(stream: io.BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    stream, found = io.BytesIO(message), defaultdict[int, list[Any]](list)
    while stream.tell() < len(message):
        key, value = _number(stream), _number(stream)
        found[key >> 3].append(stream.read(value) if key & 7 == 2 else value)
    return found


def _numbers(values: list[Any]) -> list[int]:
    """A list may be packed."""
    if not values or isinstance(values[0], int):
        return values
    stream = io.BytesIO(values[0])
    return [_number(stream) for byte in values[0] if byte < 128]


def read(file: Path, root: Path) -> tuple[Stacks, dict[tuple[str, int], tuple[str, int]]]:
    """The stacks of lines below `root`, and the function of each line."""
    profile = _fields(gzip.decompress(file.read_bytes()))
    texts = [text.decode(errors="replace") for text in profile[_STRING]]
    by_id = {function[_ID][0]: function for function in map(_fields, profile[_FUNCTION])}
    places, functions = defaultdict[int, list[tuple[str, int]]](list), {}
    for location in map(_fields, profile[_LOCATION]):
        for line in map(_fields, location[_LINES]):
            function, number = by_id[line[_ID][0]], sum(line[_LINE])
            if (path := Path(texts[sum(function[_FILE])])).is_relative_to(root):
                places[location[_ID][0]].append(place := (str(path.relative_to(root)), number))
                name = texts[sum(function[_NAME])].partition("[")[0].rpartition("/")[2].partition(".")[2]
                functions[place] = name, sum(function[_FIRST_LINE])
    # Before Go 1.20, a profile does not say where a function starts.
    firsts: dict[tuple[str, str], int] = {}
    for (path_name, number), (name, first) in sorted(functions.items()):
        functions[path_name, number] = name, firsts.setdefault((path_name, name), first or number)
    stacks = [
        (_numbers(sample[_VALUES])[-1], [place for at in _numbers(sample[_LOCATIONS]) for place in places[at]])
        for sample in map(_fields, profile[_SAMPLE])
    ]
    return stacks, functions
