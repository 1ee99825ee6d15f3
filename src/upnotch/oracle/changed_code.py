"""Finds the functions that a diff changes, and those that reach them, so that they get most of the derived inputs.

It goes by indentation and by names, in any language, so it may count a function too many or too few. That only shifts
the budget: every recorded function is still compared.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from upnotch.execution.side import Side

# No more source than this is searched for callers. The changed files come first, and then their neighbours.
_MOST_SOURCE_BYTES = 2_000_000
_OLD_FILE_OR_HUNK = re.compile(r"^--- (?:a/)?([^\t\n]+)|^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)
# A name in a docstring or a comment is no use of it.
_PROSE = re.compile(r'""".*?"""|(?<!\S)(?:#|//)[ /!][^\n]*', re.DOTALL)
_MODIFIERS = r"(?:(?:export|default|async|pub(?:\(\w+\))?|unsafe|const|let|var|static) )*"
_FUNCTION = re.compile(rf"{_MODIFIERS}(?:def|fn|function\*?|func(?: \([^)]*\))?) (\w+)")
_CLASS = re.compile(rf"{_MODIFIERS}(?:class|struct|type) (\w+)")
_VARIABLE = re.compile(rf"{_MODIFIERS}(\w+)(?::[^=]+)? = ")
_NAME = re.compile(r"[^\W\d]\w*")
# This matches both of them in Rust's `Builder<&[u8]>::onto<Vec<u8>>`.
_GENERIC_ARGUMENTS = re.compile(r"(?<=\w)<.*?>(?=::\w+(?:<|$)|$)")


def find(parent: Side, diff: str) -> dict[str, int]:
    """Return the `distances` for a diff against the commit that `parent` holds."""
    changed = [PurePosixPath(path) for path in _changed_lines(diff)]
    suffixes, folders = {path.suffix for path in changed}, {path.parent for path in changed}
    paths = parent.context.paths(parent.facts.survey.files)
    alike = [path for path in map(PurePosixPath, parent.checkout.tracked()) if path.suffix in suffixes]
    sources = {}
    bytes_left = _MOST_SOURCE_BYTES
    for path in sorted(alike, key=lambda path: (path not in changed, path.parent not in folders)):
        file = parent.path / path
        if bytes_left > 0 and paths.editable(str(path)) and file.is_file():
            sources[str(path)] = file.read_text(errors="replace")
            bytes_left -= len(sources[str(path)])
    return distances(sources, diff)


def distances(sources: Mapping[str, str], diff: str) -> dict[str, int]:
    """Return 0 for the name of each changed definition, 1 for those that use one of them, and so on.

    `sources` has the text of each file before the change, and `diff` has no lines of context.
    """
    changed_lines = _changed_lines(diff)
    users = defaultdict(set)
    nearest = set()
    for path, source in sources.items():
        for number, (owner, line) in enumerate(_owned_lines(source), start=1):
            if number in changed_lines.get(path, ()):
                nearest.add(owner)
            for name in _NAME.findall(line):
                users[name].add(owner)
    found: dict[str, int] = {}
    distance = 0
    while nearest := nearest - found.keys() - {""}:
        found |= dict.fromkeys(nearest, distance)
        nearest = {user for name in nearest for user in users[name]}
        distance += 1
    return found


def of_recorded(functions: Iterable[str], by_name: Mapping[str, int]) -> dict[str, int]:
    """Return the distance of each recorded function that has one. `Cart.total` is as near as `Cart` is."""
    found = {}
    for function in functions:
        names = _NAME.findall(_GENERIC_ARGUMENTS.sub("", function))[-2:]
        if known := [by_name[name] for name in names if name in by_name]:
            found[function] = min(known)
    return found


def _changed_lines(diff: str) -> dict[str, set[int]]:
    """Return the numbers of the lines that are replaced, or after which some are added, by their file."""
    lines: dict[str, set[int]] = {}
    numbers: set[int] = set()
    for path, start, count in _OLD_FILE_OR_HUNK.findall(diff):
        if path:
            numbers = lines.setdefault(path, set())
        else:
            numbers.update(range(int(start), int(start) + max(int(count or 1), 1)))
    return lines


def _owned_lines(source: str) -> Iterator[tuple[str, str]]:
    """Yield each line's code, with the name of the outermost function that it is in, or else its class or variable.

    A special method such as `__init__` is not called by its name, so its lines are those of its class.
    """
    code = _PROSE.sub(lambda prose: "\n" * prose.group().count("\n"), source)
    # Each open definition has its indentation, its name, and whether it is a class.
    enclosing: list[tuple[int, str, bool]] = []
    for line in code.split("\n"):
        text = line.lstrip()
        indentation = len(line) - len(text)
        # A closing bracket still belongs to what it closes.
        while text and text[0] not in ")]}" and enclosing and enclosing[-1][0] >= indentation:
            enclosing.pop()
        if not enclosing or enclosing[-1][2]:
            if named := _CLASS.match(text):
                enclosing.append((indentation, named[1], True))
            elif named := _FUNCTION.match(text) or (None if enclosing else _VARIABLE.match(text)):
                is_special = enclosing and named[1].startswith("__") and named[1].endswith("__")
                enclosing.append((indentation, enclosing[-1][1] if is_special else named[1], False))
        yield (enclosing[-1][1] if enclosing else ""), text
