"""Finds the project's files that a command runs, imports and names, without running anything.

A *script* is a file that the command starts, directly or through shell scripts, a Makefile or a package's scripts. A
file *uses* those that it imports, and those whose path it spells out. A folder's path ends with a slash.
"""

import dataclasses
import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator

from upnotch import languages
from upnotch.execution import shell
from upnotch.languages import layout, step_roles
from upnotch.languages.detection import Project
from upnotch.languages.source_files import Trait
from upnotch.setup.roles import makefile, names

# Of a longer file, only this much is read.
_MOST_CHARACTERS = 500_000
_LONGEST_PATTERN = 80
_QUOTED_TEXT = re.compile(r"""'([^'\n]{1,200})'|"([^"\n]{1,200})"|`([^`\n]{1,200})`""")
# This matches the joint in `Path("data") / "val.csv"` and in `join("data", "val.csv")`.
_PATH_JOINT = re.compile(r"""["']\)?\s*[,/]\s*f?["']""")
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|%s")
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?!include)|//).*", re.MULTILINE)
# These end one command of a shell text, also inside `$(…)`.
_COMMAND_END = re.compile(r"[;&|\n`]|\$\((?!\w+\))")
# This matches the start of a path that a shell works out, as in `$ROOT/` or `$(dirname "$0")/`.
_COMPUTED_FOLDER = re.compile(r"""(?:\$\{?\w+\}?|\$\([^()]*\))["']?/""")
# This matches a variable with a default, as in `${MODEL:-models/small.py}`. The group is the default.
_DEFAULT_VALUE = re.compile(r"\$\{\w+:?[-=]([^{}$]*)\}")
_SHELL_WORD = re.compile(r"""[^\s"'=<>(),]+""")
_HAS_MAIN = re.compile(r"\b(?:fn|func|int|void)\s+main\s*\(")


class Files:
    """The files of the working tree that git tracks, those that someone has yet to commit, and their folders."""

    def __init__(self, project: Project) -> None:
        self.project = project
        # Any other untracked file may be what an earlier run of the command has written.
        untracked = project.git.untracked()
        by_hand = (path for path in untracked if path.endswith(languages.suffixes()) or names.is_made_by_hand(path))
        self.paths = dict.fromkeys([*project.tracked, *by_hand])
        self.folders = {folder for path in self.paths for folder in layout.folders_above(path)} - {""}
        self.read = functools.cache(self._read)
        self.uses = functools.cache(self._uses)

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def _read(self, path: str) -> str:
        file = self.project.root / path
        if path not in self.paths or not file.is_file():
            return ""
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(_MOST_CHARACTERS)

    def is_code(self, path: str) -> bool:
        return path.endswith(languages.suffixes()) or (not posixpath.splitext(path)[1] and self.read(path)[:2] == "#!")

    def is_shell(self, path: str) -> bool:
        return self.is_code(path) and bool(step_roles.script(shell.Step([], [f"./{path}"], [], ""), self.read))

    def below(self, folder: str) -> list[str]:
        return [path for path in self.paths if path.startswith(folder)]

    def find(self, word: str, folders: Iterable[str]) -> list[str]:
        """Return the file or the folder that a word names from one of these folders, or the files that it matches."""
        for folder in folders:
            path = posixpath.normpath(posixpath.join(folder, word))
            if path in self.paths:
                return [path]
            if f"{path}/" in self.folders:
                return [f"{path}/"]
            # A pattern that is hardly more than a star would match the whole project.
            if (
                "*" in path
                and len(word) < _LONGEST_PATTERN
                and re.search(r"\w\w", word)
                and (matches := fnmatch.filter(self.paths, path))
            ):
                return [match for match in matches if "**" in path or match.count("/") == path.count("/")]
        return []

    def _uses(self, path: str) -> list[str]:
        """Return what a source file imports, and the files and folders that its quoted texts name."""
        text, folder = _COMMENT_LINE.sub("", self.read(path)), folder_of(path)
        found = languages.imported(text, folder, self, path)
        for word in quoted_paths(text):
            found += self.find(word, [folder, ""]) or self._find_module(word, folder, path)
        # A compiled program's files need not name each other. Those beside it that are named for scoring belong to it.
        if path.endswith(languages.suffixes(Trait.COMPILED)) and has_main(text):
            beside = (other for other in self.below(folder) if folder_of(other) == folder)
            found += [other for other in beside if names.says_judge(other) and self.is_code(other)]
        return [used for used in dict.fromkeys(found) if used != path and not names.is_document(used)]

    def _find_module(self, word: str, folder: str, importer: str) -> list[str]:
        """Find a relative path that leaves its suffix out, or has that of the compiled file, as `./score.js` may."""
        if not word.startswith(("./", "../")):
            return self.find(word + posixpath.splitext(importer)[1], [folder]) if word.isidentifier() else []
        suffixes = (posixpath.splitext(importer)[1], *languages.suffixes(Trait.BUNDLED))
        stems = (word, posixpath.splitext(word)[0])
        return next(filter(None, (self.find(stem + suffix, [folder]) for stem in stems for suffix in suffixes)), [])


def folder_of(path: str) -> str:
    """Return the folder that holds a file or a folder, with a final slash. The root is an empty string."""
    return layout.folders_above(path)[0]


def quoted_paths(text: str) -> list[str]:
    """Return the quoted texts of some code that could be paths. A placeholder, as in `{split}.csv`, becomes a star."""
    words: list[str] = []
    for variant in (_PATH_JOINT.sub("/", text), text):
        for match in _QUOTED_TEXT.finditer(variant):
            parts = _PLACEHOLDER.sub("*", match[match.lastindex or 0]).removeprefix("*/").split()
            # Of a sentence or a command, only the words with a suffix count.
            words += parts if len(parts) == 1 else [part for part in parts if "." in part.strip(".")]
    return [word.lstrip("/") for word in dict.fromkeys(words) if word.strip("./")]


@dataclasses.dataclass
class Started:
    """What a command starts and names."""

    # These only start other programs: shell scripts and Makefiles.
    launchers: list[str] = dataclasses.field(default_factory=list)
    # These are the launchers that a shell script calls in its turn.
    nested: list[str] = dataclasses.field(default_factory=list)
    scripts: list[str] = dataclasses.field(default_factory=list)
    # These files and folders are only handed to some program, as `src/` is in `ruff check src`.
    named: list[str] = dataclasses.field(default_factory=list)
    # Whether a build tool goes on to run what it has built, as `cargo run` does.
    runs_a_build: bool = False


def started_by(command: str, files: Files) -> Started:
    """Follow a shell line through all that it calls."""
    started = Started()
    _follow(command, [""], files, started, set())
    started.scripts = list(dict.fromkeys(started.scripts))
    started.named = [
        path for path in dict.fromkeys(started.named) if path not in (*started.scripts, *started.launchers)
    ]
    return started


def _follow(text: str, folders: list[str], files: Files, started: Started, seen: set[str]) -> None:
    """Add what a shell text starts. Its paths begin at one of the `folders`."""
    if text in seen:
        return
    seen.add(text)
    text = _DEFAULT_VALUE.sub(r"\1", _COMMENT_LINE.sub("", text).replace("\\\n", " "))
    text = _COMPUTED_FOLDER.sub("", text)
    for step in shell.steps(text):
        started.runs_a_build |= step_roles.role(step, files) is step_roles.StepRole.BUILDS_AND_WORKS
        if step.program == "cd" and step.words[1:]:
            folders = [*files.find(shell.unquoted(step.words[1]), folders), *folders]
    for folder in dict.fromkeys(folders):
        # This finds `-m MODULE`, and the imports of code that the text itself holds.
        started.scripts += languages.imported(text, folder, files)
    for line in _COMMAND_END.split(text):
        for called in _called_texts(line, folders, files, started):
            _follow(called, folders, files, started, seen)
        for path, is_run in _paths_in(line, folders, files):
            if is_run and files.is_shell(path):
                started.launchers += [path] if path not in started.launchers else []
                known = len(started.launchers)
                _follow(files.read(path), [*folders, folder_of(path)], files, started, seen)
                started.nested += filter(files.is_shell, started.launchers[known:])
            elif not names.is_document(path):
                (started.scripts if is_run else started.named).append(path)


def _called_texts(line: str, folders: list[str], files: Files, started: Started) -> Iterator[str]:
    """Yield the shell texts that a simple command stands for: a package's script, or a Makefile's recipes."""
    for step in shell.steps(line):
        if expanded := step_roles.package_script(step, lambda path: files.read(folders[0] + path)):
            yield expanded.line
        found = [path for name in makefile.NAMES for path in files.find(name, folders)]
        if step.program == "make" and found and (recipes := makefile.recipes(files.read(found[0]), step.words[1:])):
            started.launchers += [found[0]] if found[0] not in started.launchers else []
            yield recipes


def _paths_in(line: str, folders: list[str], files: Files) -> Iterator[tuple[str, bool]]:
    """Yield the project's paths in a simple command, each with whether the command runs it."""
    interpreter = re.compile("|".join([*languages.interpreters(), r"\.|source|\$\{?\w+\}?"]))
    steps = shell.steps(line.strip().strip("\"')"))
    program = shell.unquoted(steps[0].words[0]) if steps and steps[0].words else ""
    if program in ("echo", "printf", "cd", "mkdir", "rm"):
        return
    awaits_script = False
    previous = ""
    for word in _SHELL_WORD.findall(line):
        # `-m` is followed by a module, which `languages.imported` has found.
        found = [] if previous == "-m" else files.find(word, folders)
        if (awaits_script or word == program) and len(found) == 1 and files.is_code(found[0]):
            awaits_script = False
            yield found[0], True
        elif (awaits_script or word == program) and (sources := _program_sources(word, files)):
            awaits_script = False
            yield from ((source, True) for source in sources)
        else:
            yield from ((path, False) for path in found)
            is_interpreter = interpreter.fullmatch(posixpath.basename(word)) and (word == program or word[0].isalpha())
            awaits_script = bool(is_interpreter) or (awaits_script and previous != "-m")
        previous = word


def _program_sources(word: str, files: Files) -> list[str]:
    """Return the main file of a compiled program that the word names, as `--bin score` or `./cmd/score` does."""
    name = posixpath.basename(word.rstrip("/"))
    compiled = languages.suffixes(Trait.COMPILED)
    named = (path for path in files if name in path and name in (names.stem(path), names.stem(folder_of(path))))
    return [path for path in named if name and path.endswith(compiled) and has_main(files.read(path))]


def has_main(text: str) -> bool:
    """Whether compiled code is a program of its own."""
    return bool(_HAS_MAIN.search(text))
