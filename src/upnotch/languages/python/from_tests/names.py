"""Chooses the names in a written file of benchmarks, and checks each name that comes from a recording.

`init --from-tests` writes that file from calls that were recorded in the project's process, so a recorded name may be
anything.
"""

import builtins
import keyword
import re
from collections.abc import Container

from upnotch.languages.python.patterns import TESTS
from upnotch.languages.source_files import TEST_FOLDERS
from upnotch.repo.patterns import Patterns

_TEST_FILES = Patterns([*TEST_FOLDERS, *TESTS])
# It matches the start of `_cache` or `__cache`, but not of `__len__`.
_PRIVATE_NAME = re.compile("_(?!_.*__$)")
# It matches between the words of `parseURL` or of `HTTPServer`.
_WORD_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_MOST_NAME_CHARACTERS = 60


class UnwritableError(Exception):
    """A recorded call cannot be written as source, or should not be."""


def is_identifier(name: str) -> bool:
    """Whether `name` can stand as a name in source, and is in ASCII."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def public(dotted_name: str) -> str:
    """Return the name, or raise `UnwritableError` unless each of its parts is a public identifier.

    Experiments may not edit a benchmark, so it would pin a private name that they should be free to change.
    """
    for part in dotted_name.split("."):
        if not is_identifier(part) or _PRIVATE_NAME.match(part):
            raise UnwritableError
    return dotted_name


def snake_case(name: str) -> str:
    """Return the name in small letters and digits, with an underscore between its words."""
    words = re.findall(r"[a-z\d]+", _WORD_BOUNDARY.sub("_", name).lower())
    return "_".join(words)[:_MOST_NAME_CHARACTERS]


def numbered(name: str, *taken: Container[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is in none of `taken`."""
    choice = name
    number = 1
    while any(choice in names for names in taken):
        number += 1
        choice = f"{name}_{number}"
    return choice


class FileNamespace:
    """Collects what one file imports, under names that clash with nothing else in it."""

    def __init__(self) -> None:
        # No variable and no further import may have one of these names.
        self.reserved = {*dir(builtins), *keyword.kwlist, "benchmark", "calls", "drained"}
        # These are the local variables of all functions so far. No import may have one of their names.
        self.variables: set[str] = set()
        # The file's name for each import, by its package and its own name. A top-level module has the package "".
        self._aliases: dict[tuple[str, str], str] = {}

    def refer_to(self, module: str, name: str) -> str:
        """Return an expression for something in a module, and note the import. An empty name is the module itself."""
        if name:
            public(name)
            if module == "builtins":
                return name
        # A benchmark may not import from the tests. `in` matches the module's path against their patterns.
        is_test_code = f"{module.replace('.', '/')}.py" in _TEST_FILES
        if is_test_code or not all(is_identifier(part) for part in module.split(".")):
            raise UnwritableError
        package, _, last_part = module.rpartition(".")
        if not name:
            return self._import(package, last_part)
        if not package:
            return f"{self._import('', module)}.{name}"
        # `import a.b` would not do: in `a`, the name `b` may well be a function.
        first, dot, rest = name.partition(".")
        return self._import(module, first) + dot + rest

    def _import(self, package: str, name: str) -> str:
        """Note the import `from package import name`, and return the name that it has in the file."""
        if (package, name) not in self._aliases:
            alias = numbered(name, self.reserved, self.variables)
            self._aliases[package, name] = alias
            self.reserved.add(alias)
        return self._aliases[package, name]

    def import_statements(self) -> list[str]:
        statements = []
        for (package, name), alias in self._aliases.items():
            statement = f"from {package} import {name}" if package else f"import {name}"
            statements.append(statement if alias == name else f"{statement} as {alias}")
        return statements
