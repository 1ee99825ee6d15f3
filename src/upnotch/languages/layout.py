"""Reads a project's layout from the names of its files, and writes paths as the patterns and commands of a config.

`init` uses these helpers to propose a config. The patterns are those of gitignore, and a path is `in` a `Patterns`
object if it matches. The scope is the list of patterns for the files that experiments may edit.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from upnotch.repo.patterns import Patterns, literal

# These parts of a project are hardly ever the code that is to get faster.
SIDELINES = Patterns(["/.*", "/doc/", "/docs/", "/examples/", "/scripts/", "/tools/", "/README*", "/LICEN[CS]E*"])
_COMMAND_SEPARATORS = ("&&", "||", ";", "|")
_MOST_FILES_BY_NAME = 20


def pattern(path: str) -> str:
    """Return the pattern for a path as a person would write it, with no leading slash where it can do without."""
    # `literal` escapes the path's special characters, and puts a slash before it.
    if path[0].isalnum() or path[0] == "_":
        return literal(path).removeprefix("/")
    return literal(path)


def grouped_patterns(paths: Iterable[str]) -> list[str]:
    """Return patterns for these paths. Many files with one suffix in one folder share a pattern."""
    groups: dict[tuple[str, str], list[str]] = {}
    for path in paths:
        groups.setdefault((folders_above(path)[0], PurePosixPath(path).suffix), []).append(path)
    patterns: list[str] = []
    for (folder, suffix), group in groups.items():
        is_many = folder and suffix and len(group) > _MOST_FILES_BY_NAME
        patterns += [f"{pattern(folder)}*{suffix}"] if is_many else map(pattern, group)
    return patterns


def anchored(patterns: Iterable[str], paths: Collection[str]) -> list[str]:
    """Tie to the root each pattern for an entry there that would match a deeper path too, as `utils.py` may."""
    deeper = {part for path in paths for part in path.split("/")[1:]}
    return [f"/{entry}" if entry.rstrip("/") in deeper else entry for entry in patterns]


def top_patterns(paths: Iterable[str], folder: str = "") -> list[str]:
    """Return patterns for the entries of a folder that are or hold these paths. The folder has a final slash."""
    entries = set()
    for path in paths:
        name, slash, _ = path.removeprefix(folder).partition("/")
        entries.add(name + slash)
    return [pattern(folder + entry) for entry in sorted(entries)]


def source_scope(editable: Collection[str], suffixes: tuple[str, ...]) -> list[str]:
    """Return patterns for the top-level folders and files that hold source code.

    `SIDELINES` are left out unless nothing else is editable. Where no file has one of the `suffixes`, all count.
    """
    main = [path for path in editable if path not in SIDELINES] or list(editable)
    sources = [path for path in main if path.endswith(suffixes)] or main
    return top_patterns(sources)


def folders_above(path: str) -> list[str]:
    """Return the folders above a path, the closest first. Each has a final slash, and the root is an empty string."""
    return [f"{parent}/".removeprefix("./") for parent in PurePosixPath(path).parents]


def nearest(path: str, manifest: str, tracked: Collection[str]) -> str | None:
    """Return the closest of the `folders_above` a path that holds a tracked file with the manifest's name."""
    return next((folder for folder in folders_above(path) if folder + manifest in tracked), None)


def inside(folder: str, command: str) -> str:
    """Return the shell line that runs a command in a folder. An empty command stays empty."""
    return f"cd {shlex.quote(posixpath.normpath(folder))} && {command}" if folder and command else command


def scripts(command: str, tracked: Collection[str], interpreters: Iterable[str]) -> list[str]:
    """Return the tracked files that a shell line runs. `interpreters` are patterns for programs that take a script."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&`")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    interpreter = re.compile("|".join(interpreters))
    files = []
    # This tells whether the next word stands where a program or an interpreter's script does.
    is_run = True
    for word in words:
        if is_run:
            path = word.removeprefix("./")
            # `python -m tools.score` names its file as a module.
            files += [name for name in (path, f"{path.replace('.', '/')}.py") if name in tracked]
        # Options and assignments may come before the word that is run.
        still_awaits_it = is_run and (word.startswith("-") or "=" in word)
        is_interpreter = bool(interpreter.fullmatch(posixpath.basename(word)))
        is_run = still_awaits_it or is_interpreter or word in _COMMAND_SEPARATORS
    return files
