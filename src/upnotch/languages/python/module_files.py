"""Finds the project's files that some Python code imports, without running it.

The text may be a module, or a shell line with `python -c CODE` or `python -m MODULE`. So it is searched, not parsed.
"""

import posixpath
import re
from collections.abc import Collection, Iterator

from upnotch.languages.layout import folders_above

# This matches `import a.b, c as d` and `from .a import (b, c)`, at the start of a line or of a quoted program.
_IMPORT = re.compile(
    r"""(?:^|[;:'"])[ \t]*(?:from[ \t]+(?P<package>[\w.]+)[ \t]+)?import[ \t]+(?P<names>\([^)]*\)|[\w., \t*]+)""",
    re.MULTILINE,
)
# This matches `-m a.b` in a command, and `import_module("a.b")`.
_MODULE_BY_NAME = re.compile(r"""(?:\s-m\s+|["']-m["'],\s*["']|(?:import_module|__import__)\(["'])([\w.]+)""")
# Packages are often kept in these folders, which installing the project puts on the import path.
_SOURCE_FOLDERS = ("src/", "lib/", "python/")


def imported(text: str, folder: str, files: Collection[str]) -> Iterator[str]:
    """Yield the files that the text imports. `folder` is where it stands, with a final slash, or empty for the root."""
    for name in _MODULE_BY_NAME.findall(text):
        yield from _find(f"{name}.__main__", folder, files) or _find(name, folder, files)
    for statement in _IMPORT.finditer(text):
        package = statement["package"]
        listed = re.sub(r"#.*", "", statement["names"]).strip("()").split(",")
        for name in (item.split()[0] for item in listed if item.strip()):
            if not package:
                yield from _find(name, folder, files)
                continue
            # The name is either a module of the package, or something that the package defines.
            submodule = package + name if package.endswith(".") else f"{package}.{name}"
            yield from _find(submodule, folder, files) or _find(package, folder, files)


def _find(module: str, folder: str, files: Collection[str]) -> list[str]:
    """Return the module's file, or nothing if it is not the project's."""
    name = module.lstrip(".")
    dots = len(module) - len(name)
    # A script may put any folder above it on the import path.
    roots = [folder + "../" * (dots - 1)] if dots else [*folders_above(f"{folder}_"), *_SOURCE_FOLDERS]
    for root in roots:
        place = root + name.replace(".", "/")
        for path in map(posixpath.normpath, (f"{place}.py", posixpath.join(place, "__init__.py"))):
            if path in files:
                return [path]
    return []
