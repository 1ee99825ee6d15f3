"""Reads a repository's JavaScript and TypeScript: which packages it has, and what its files import.

`detect.py` follows the imports of the benchmarks with this, to propose which files an experiment may edit.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from upnotch.core.errors import UsageError
from upnotch.languages.detection import Project
from upnotch.languages.javascript.package import Package
from upnotch.languages.layout import nearest
from upnotch.repo.patterns import Patterns

# An import without a suffix is tried with each of these, in this order.
CODE_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte")
_VITEST_CONFIG_NAME = re.compile(r"vite(st)?\.(config|workspace|projects)\.\w+")
# This finds the path in `from "x"`, `import "x"`, `import("x")` and `require("x")`.
_IMPORTED = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']""")


class Imports(NamedTuple):
    """All that some files import, directly or not."""

    # These are the tracked files that are imported, together with the files that the search started from.
    files: set[str]
    # These imported paths lead to nothing that git has, as a path into a build's output does.
    absent_paths: set[str]
    # These packages are imported by name.
    package_names: set[str]


class Modules:
    """The tracked code of a repository. A package's folder has a final slash, and is empty for the root."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.code = sorted(
            path for path in project.tracked if path.endswith(CODE_SUFFIXES) and "node_modules/" not in path
        )
        self._tests = Patterns(project.test_patterns)

    def is_test(self, path: str) -> bool:
        """Whether the path matches a pattern for tests and benchmarks."""
        return path in self._tests

    def package_folder(self, path: str) -> str | None:
        """Return the folder of the package that a path belongs to."""
        return nearest(path, "package.json", self.project.tracked)

    def is_package(self, folder: str) -> bool:
        return f"{folder}package.json" in self.project.tracked

    def package(self, folder: str) -> Package:
        return Package.read(self.project.root, folder)

    def packages_by_name(self) -> dict[str, Package]:
        manifests = (path for path in self.project.tracked if posixpath.basename(path) == "package.json")
        packages: dict[str, Package] = {}
        for folder in sorted(path.removesuffix("package.json") for path in manifests if "node_modules/" not in path):
            # A fixture's package.json may well be broken.
            with contextlib.suppress(UsageError):
                package = self.package(folder)
                packages.setdefault(package.name, package)
        return packages

    def vitest_configs(self, folder: str) -> list[str]:
        """Return the files directly in this folder that configure vitest."""
        inside = (path for path in self.project.tracked if path.startswith(folder))
        return [path for path in inside if _VITEST_CONFIG_NAME.fullmatch(path.removeprefix(folder))]

    def resolve(self, path: str) -> str | None:
        """Return the tracked file that an import of this path loads. TypeScript imports `a.ts` as `a.js`."""
        stems = (re.sub(r"\.[cm]?jsx?$", "", path), f"{path}/index".removeprefix("./"))
        candidates = (path, *(stem + suffix for stem in stems for suffix in CODE_SUFFIXES))
        return next((candidate for candidate in candidates if candidate in self.project.tracked), None)

    def imports(self, files: Iterable[str]) -> Imports:
        """Return all that `files` import. Relative imports are followed, and imports of packages are only noted."""
        unread = list(files)
        imports = Imports(set(unread), set(), set())
        while unread:
            file = unread.pop()
            if not file.endswith(CODE_SUFFIXES):
                continue
            for imported in _IMPORTED.findall(self.project.read(file)):
                if not imported.startswith("."):
                    imports.package_names.add(_package_name(imported))
                    continue
                # Vite lets a query follow the path, as in `./data.txt?raw`.
                path = beside(file, imported.partition("?")[0])
                resolved = self.resolve(path)
                if not resolved:
                    imports.absent_paths.add(path)
                elif resolved not in imports.files:
                    imports.files.add(resolved)
                    unread.append(resolved)
        return imports


def beside(file: str, relative_path: str) -> str:
    """Return the path, from the repository's root, that a file means by a relative path."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), relative_path))


def _package_name(imported: str) -> str:
    """Return `lodash` for `lodash/fp`, and `@scope/name` for `@scope/name/part`."""
    parts = imported.split("/")
    return "/".join(parts[:2]) if imported.startswith("@") else parts[0]
