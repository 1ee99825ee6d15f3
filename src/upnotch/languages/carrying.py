"""Proposes `carry`: the files that git ignores, and that a checkout needs all the same.

upnotch runs the project in fresh checkouts, which have only what git tracks. The patterns under `carry` in the config
name what they also get from the user's working tree, such as data or installed packages. A path is `in` a `Patterns`
object if it matches one of its gitignore patterns.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from upnotch.languages import layout
from upnotch.languages.detection import Project
from upnotch.languages.source_files import PRODUCT_FOLDERS, Trait
from upnotch.repo.artifacts import COMPILED, environments, is_program
from upnotch.repo.patterns import CACHES, Patterns

NODE_MODULES = "node_modules/"
_BY_PRODUCTS = Patterns(["*.egg-info/", "*.log", "*.swp", "*~", "*.orig", "*.pyc", ".coverage*", "build/", "target/"])
_CYTHON_OUTPUT_SUFFIXES = (".c", ".cpp", ".html")
# Up to this many files with one suffix are listed by name. More get a pattern with a wildcard.
_MOST_FILES_BY_NAME = 3
# A file or folder of this size or more is not carried into every checkout unasked.
_MOST_CARRIED_BYTES = 500 * 2**20


def is_by_product(path: str) -> bool:
    """Whether the path is something that tools leave behind or install, and never a project's own data.

    `CACHES` and `COMPILED` are patterns for tools' caches and for compiled files.
    """
    return "/site-packages/" in path or path in CACHES or path in COMPILED or path in _BY_PRODUCTS


def may_carry(root: Path, path: str) -> bool:
    """Whether a file or a folder may be carried unasked. A hidden one may not, as it may hold keys."""
    place = root / path
    if place.name.startswith(".") or is_by_product(path):
        return False
    files = (file for file in (place, *place.rglob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files) < _MOST_CARRIED_BYTES


def patterns(project: Project, wanted: Patterns, commands: str = "") -> list[str]:
    """Return patterns for node_modules, and for the ignored files that match `wanted` or that `commands` names."""
    ignored = project.git.paths("ls-files", "--others", "--ignored", "--exclude-standard")
    outside_node_modules = [path for path in ignored if "node_modules" not in path.split("/")]
    has_node_modules = len(outside_node_modules) < len(ignored)
    carry = [NODE_MODULES] if has_node_modules else []

    by_top_and_suffix: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for path in _needed(project, outside_node_modules, wanted, commands):
        file = PurePosixPath(path)
        by_top_and_suffix[file.parts[0], file.suffix].append(path)
    for paths in by_top_and_suffix.values():
        carry += _group_patterns(paths)
    return carry


def _needed(project: Project, ignored: list[str], wanted: Patterns, commands: str) -> Iterator[str]:
    """Yield the files to carry. What a build has made is left out, as a copy would never show an edit of its source."""
    # These are Python's virtual and conda environments at the top of the repository.
    environment_folders = tuple(f"{folder.name}/" for folder in environments(project.root))
    named = {word.removeprefix("./").rstrip("/") for word in re.findall(r"[\w./-]+", commands)}
    for path in ignored:
        if path.startswith(environment_folders) or is_by_product(path):
            continue
        # The last of the parents is ".", which is left out.
        folders = map(str, PurePosixPath(path).parents[:-1])
        is_named = path in named or not named.isdisjoint(folders)
        if (is_named or path in wanted) and not _is_built(project, path):
            yield path


def _is_built(project: Project, path: str) -> bool:
    """Whether the file is a program, a bundle, or what Cython or TypeScript has put beside its source."""
    file = project.root / path
    if file.suffix in _CYTHON_OUTPUT_SUFFIXES and file.with_suffix(".pyx").exists():
        return True
    # Bundled suffixes, such as `.js`, serve for source and product alike, so the file's place has to decide.
    if file.suffix in project.suffixes(Trait.BUNDLED):
        return path in PRODUCT_FOLDERS or (file.suffix == ".js" and file.with_suffix(".ts").exists())
    return file.suffix == ".class" or is_program(file)


def _group_patterns(paths: list[str]) -> list[str]:
    """Return patterns for files with one suffix: each by its name, or many by the folder that they share."""
    first = PurePosixPath(paths[0])
    if len(paths) > _MOST_FILES_BY_NAME:
        for folder in first.parents:
            if all(path.startswith(f"{folder}/") for path in paths):
                return [f"{layout.pattern(str(folder))}/**/*{first.suffix}"]
    return [layout.pattern(path) for path in paths]
