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
from upnotch.languages.javascript.node import package_name
from upnotch.languages.javascript.package import Package, in_build_order
from upnotch.languages.layout import nearest
from upnotch.languages.loose_tests import is_loose_test
from upnotch.languages.source_files import PRODUCT_FOLDERS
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

    def packages(self) -> list[Package]:
        """Return the repository's packages, each after those that it needs."""
        manifests = (path for path in self.project.tracked if posixpath.basename(path) == "package.json")
        packages = []
        for folder in sorted(path.removesuffix("package.json") for path in manifests if "node_modules/" not in path):
            # A fixture's package.json may well be broken.
            with contextlib.suppress(UsageError):
                packages.append(self.package(folder))
        return in_build_order(packages)

    def packages_by_name(self) -> dict[str, Package]:
        """Return the packages by name. Of two with the same name, the one whose folder sorts first is taken."""
        by_folder = sorted(self.packages(), key=lambda package: package.folder, reverse=True)
        return {package.name: package for package in by_folder}

    def tests_of(self, packages: Iterable[Package]) -> list[str]:
        """Return the files below these packages that are tests or benchmarks, going by their paths."""
        folders = tuple(package.folder for package in packages)
        return [path for path in self.code if path.startswith(folders) and (self.is_test(path) or is_loose_test(path))]

    def lacks(self, entry: str) -> bool:
        """Whether git lacks this entry of a package, so that a build has to make it."""
        return "*" not in entry and entry not in self.project.tracked

    def product_folders(self, package: Package) -> list[str]:
        """Return the folders such as dist/ that git tracks, although the package's build makes them from its src/."""
        has_source = any(path.startswith(f"{package.folder}src/") for path in self.code)
        if not (has_source and package.command("build", "compile")):
            return []
        tops = {entry.removeprefix(package.folder).partition("/")[0] + "/" for entry in package.entries}
        folders = [package.folder + top for top in sorted(tops) if top in PRODUCT_FOLDERS]
        return [folder for folder in folders if any(path.startswith(folder) for path in self.code)]

    def vitest_configs(self, folder: str) -> list[str]:
        """Return the files directly in this folder that configure vitest."""
        inside = (path for path in self.project.tracked if path.startswith(folder))
        return [path for path in inside if _VITEST_CONFIG_NAME.fullmatch(path.removeprefix(folder))]

    def resolve(self, path: str) -> str | None:
        """Return the tracked file that an import of this path loads. TypeScript imports `a.ts` as `a.js`."""
        if (main := self._main(path)) and (resolved := self._resolve_file(main)):
            return resolved
        return self._resolve_file(path)

    def _main(self, path: str) -> str | None:
        """Return what `require("..")` loads, if the path is the folder of a package that names its main file."""
        folder = f"{path}/".removeprefix("./")
        with contextlib.suppress(UsageError):
            if self.is_package(folder) and (main := self.package(folder).fields.get("main")):
                return posixpath.normpath(f"{folder}{main}")
        return None

    def _resolve_file(self, path: str) -> str | None:
        stems = (re.sub(r"\.[cm]?jsx?$", "", path), f"{path}/index".removeprefix("./"))
        candidates = (path, *(stem + suffix for stem in stems for suffix in CODE_SUFFIXES))
        return next((candidate for candidate in candidates if candidate in self.project.tracked), None)

    def imports(self, files: Iterable[str]) -> Imports:
        """Return all that `files` import. Relative imports are followed, and imports of packages are only noted."""
        unread = list(files)
        imports = Imports(set(unread), set(), set())
        while unread:
            file = unread.pop()
            if not (file.endswith(CODE_SUFFIXES) and (self.project.root / file).is_file()):
                continue
            for imported in _IMPORTED.findall(self.project.read(file)):
                if not imported.startswith("."):
                    imports.package_names.add(package_name(imported))
                    continue
                # Vite lets a query follow the path, as in `./data.txt?raw`.
                path = beside(file, imported.partition("?")[0])
                resolved = self.resolve(path)
                if not resolved:
                    imports.absent_paths.add(self._main(path) or path)
                elif resolved not in imports.files:
                    imports.files.add(resolved)
                    unread.append(resolved)
        return imports


def beside(file: str, relative_path: str) -> str:
    """Return the path, from the repository's root, that a file means by a relative path."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), relative_path))
