"""Reads the files of Go's CPU profiler, to show which of the project's lines a benchmark spends its time in.

`go tool pprof` could read them, but Go takes a minute to build that tool.
"""

import gzip
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from upnotch.languages.go.protobuf import ProtoMessage
from upnotch.measure.worker import Stacks

# These are the numbers of the fields in pprof's profile.proto, each named for its message and then for itself.
_PROFILE_SAMPLES = 2
_PROFILE_LOCATIONS = 4
_PROFILE_FUNCTIONS = 5
_PROFILE_STRINGS = 6
_SAMPLE_LOCATION_IDS = 1
_SAMPLE_VALUES = 2
_LOCATION_ID = 1
_LOCATION_LINES = 4
_LINE_FUNCTION_ID = 1
_LINE_NUMBER = 2
_FUNCTION_ID = 1
_FUNCTION_NAME = 2
_FUNCTION_FILE = 4
_FUNCTION_FIRST_LINE = 5

# A path in the checkout, and a line in that file.
_Place = tuple[str, int]
# The name and the first line of the function around each place.
_FunctionByPlace = dict[_Place, tuple[str, int]]


class CpuProfile(NamedTuple):
    """The part of a profile that lies in the project's own files."""

    # Each stack is a sample's nanoseconds, with its places from the innermost call outwards.
    stacks: Stacks
    functions: _FunctionByPlace


def read(file: Path, root: Path) -> CpuProfile:
    """Read a profile, and keep of each stack the lines in files below `root`."""
    profile = ProtoMessage(gzip.decompress(file.read_bytes()))
    # Names and paths are given as indexes into this table.
    strings = profile.texts(_PROFILE_STRINGS)
    function_by_id = {function.integer(_FUNCTION_ID): function for function in profile.messages(_PROFILE_FUNCTIONS)}
    # A location has several lines where calls were inlined.
    places_by_location = defaultdict[int, list[_Place]](list)
    functions: _FunctionByPlace = {}
    for location in profile.messages(_PROFILE_LOCATIONS):
        for line in location.messages(_LOCATION_LINES):
            function = function_by_id[line.integer(_LINE_FUNCTION_ID)]
            path = Path(strings[function.integer(_FUNCTION_FILE)])
            if path.is_relative_to(root):
                place = (str(path.relative_to(root)), line.integer(_LINE_NUMBER))
                places_by_location[location.integer(_LOCATION_ID)].append(place)
                name = _short_name(strings[function.integer(_FUNCTION_NAME)])
                functions[place] = (name, function.integer(_FUNCTION_FIRST_LINE))
    stacks = []
    for sample in profile.messages(_PROFILE_SAMPLES):
        # The values are a count of samples, and then their nanoseconds.
        ns = sample.integers(_SAMPLE_VALUES)[-1]
        location_ids = sample.integers(_SAMPLE_LOCATION_IDS)
        stacks.append((ns, [place for location_id in location_ids for place in places_by_location[location_id]]))
    return CpuProfile(stacks, _with_first_lines(functions))


def _short_name(full_name: str) -> str:
    """Return `Sum` for `example.com/sums.Sum[go.shape.int]`."""
    without_type_arguments = full_name.partition("[")[0]
    package_and_name = without_type_arguments.rpartition("/")[2]
    return package_and_name.partition(".")[2]


def _with_first_lines(functions: _FunctionByPlace) -> _FunctionByPlace:
    """Return `functions` with a first line for each. Where that is missing, the lowest sampled line stands in.

    Before Go 1.20, a profile does not say where a function starts.
    """
    first_lines: dict[tuple[str, str], int] = {}
    completed = {}
    for (path, line), (name, first_line) in sorted(functions.items()):
        completed[path, line] = (name, first_lines.setdefault((path, name), first_line or line))
    return completed
