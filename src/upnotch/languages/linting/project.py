"""Reads a commit of a project for the commands that it runs: those of its CI, its Makefile and its scripts."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.text import plain
from upnotch.execution import shell
from upnotch.execution.shell import Step
from upnotch.languages.linting import pre_commit
from upnotch.repo.git import LINK, SUBMODULE, Git

_WORKFLOWS = (
    *(".github/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", ".gitlab-ci.yml", ".travis.yml"),
    *(".circleci/config.yml", "azure-pipelines.yml"),
)
# In a workflow, these keys hold shell lines.
_COMMAND_KEYS = ("run", "script", "command")
_RECIPES = ("Makefile", "GNUmakefile", "[Jj]ustfile")
_SCRIPTS = tuple(
    folder + name
    for folder in ("", "scripts/", "script/", "ci/", ".ci/", "tools/")
    for name in ("lint", "lint.sh", "check", "check.sh", "format", "format.sh")
)
# This matches a variable of a Makefile, such as `sources = src tests`.
_MAKE_VARIABLE = re.compile(r"(?m)^(\w+) *[:?]?= *(.*)")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")


class Command(NamedTuple):
    """One simple command that the project runs, with its folder. That has a final slash, or is empty for the root."""

    step: Step
    folder: str = ""


class LintedProject:
    """The files of one commit or tree. Nothing of it is run."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self.files = git.files(tree)
        self._texts: dict[str, str] = {}

    @property
    def root(self) -> Path:
        """The user's working tree."""
        return self._git.root

    def text(self, path: str) -> str:
        """Return a file's text. It is empty if there is no such file."""
        if path not in self._texts:
            self._texts[path] = plain(self.exact_text(path)).removeprefix("\ufeff")
        return self._texts[path]

    def exact_text(self, path: str) -> str:
        """Return a file's text with its own line ends, decoded so that every byte can be written back."""
        entry = self.files.get(path)
        is_file = entry and entry.mode not in (LINK, SUBMODULE)
        return self._git.exact_text(entry) if entry and is_file else ""

    def matching(self, *patterns: str) -> list[str]:
        """Return the files that these paths stand for. Only the last part of each may have wildcards."""
        found = []
        for folder, name in map(posixpath.split, patterns):
            found += [posixpath.join(folder, each) for each in fnmatch.filter(self._names.get(folder, ()), name)]
        return found

    @functools.cached_property
    def _names(self) -> dict[str, list[str]]:
        """The names of the files in each folder."""
        names: dict[str, list[str]] = {}
        for folder, name in map(posixpath.split, self.files):
            names.setdefault(folder, []).append(name)
        return names

    @functools.cached_property
    def hooks(self) -> list[pre_commit.Hook]:
        return pre_commit.hooks(self.text(pre_commit.CONFIG))

    @functools.cached_property
    def commands(self) -> list[Command]:
        """The commands of the workflows, then those of the Makefile, and then those of the scripts."""
        found: list[Command] = []
        for path in self.matching(*_WORKFLOWS):
            found += _of_workflow(pre_commit.yaml_of(self.text(path)), "", set())
        for path in self.matching(*_RECIPES):
            found += _of_recipes(self.text(path))
        for path in _SCRIPTS:
            found += commands_in(self.text(path))
        return found

    def pinned_version(self, package: str, further_files: Collection[str]) -> str:
        """Return the version in a requirement such as `ruff==0.4.1`, in the workflows or in these files."""
        for path in self.matching(*further_files, *_WORKFLOWS):
            if pin := re.search(rf"(?<![\w-]){re.escape(package)} ?== ?(\d[\d.]*\d)", self.text(path)):
                return pin[1]
        return ""


def commands_in(script: str, folder: str = "") -> list[Command]:
    """Return the simple commands of a shell script that starts in this folder, with those inside `$(...)`."""
    found = []
    for step in shell.steps("\n".join([script, *_SUBSTITUTION.findall(script)])):
        if step.program == "cd" and len(step.words) > 1:
            folder = _folder(posixpath.join(folder, shell.unquoted(step.words[1])))
        elif step.words:
            found.append(Command(step, folder))
    return found


def _folder(path: str) -> str:
    """Return a folder as `Command` has it. One that is named by a variable is taken for the root."""
    path = posixpath.normpath(path or ".")
    return "" if path == "." or "$" in path else f"{path}/"


def _of_workflow(node: Any, folder: str, seen: set[int]) -> Iterator[Command]:
    """Yield the commands below a node of a workflow, but for those that are allowed to fail."""
    # YAML can name a node twice, or inside itself.
    if not isinstance(node, dict | list) or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, dict):
        if node.get("continue-on-error") is True or node.get("allow_failure") is True:
            return
        match node:
            case {"working-directory": str(own)} | {"defaults": {"run": {"working-directory": str(own)}}}:
                folder = _folder(own)
        for key in _COMMAND_KEYS:
            lines = node[key] if isinstance(node.get(key), list) else [node.get(key)]
            yield from commands_in("\n".join(line for line in lines if isinstance(line, str)), folder)
    for child in node.values() if isinstance(node, dict) else node:
        yield from _of_workflow(child, folder, seen)


def _of_recipes(text: str) -> Iterator[Command]:
    """Yield the commands of a Makefile, with its plain variables filled in."""
    text = text.replace("\\\n", " ")
    values = {name: value for name, value in _MAKE_VARIABLE.findall(text) if "$" not in value}
    for line in re.findall(r"(?m)^[\t ]+@?(\S.*)", text):
        filled = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[0]), line)
        yield from commands_in(filled.replace("$$", "$"))
