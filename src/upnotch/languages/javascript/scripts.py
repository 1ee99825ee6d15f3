"""Spells a package's scripts out as commands that need no package manager.

`upnotch init` puts these commands into the config, and they later run in a sandbox with no network. A package manager
would try to check or fetch something there. A *step* is one of the commands that a script joins with `&&`.
"""

import fnmatch
import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

from upnotch.languages.layout import inside

# This matches one step. An `&&` in quotes or in brackets does not end it.
_STEP = re.compile(r"""((?:"(?:\\.|[^"\\])*"|'[^']*'|\([^()]*\)|(?!&&).)+)(?:&&)?""", re.DOTALL)
# This matches a call of another script, such as `TZ=UTC npm run -s types -- --pretty`.
_SCRIPT_CALL = re.compile(
    r"(?P<variables>(?:\w+=\S* )*)"
    r"(?:npm(?: -s| --silent)? run(?:-script)?|(?:pnpm|yarn)(?: run)?|bun run|node --run|npm(?= test))"
    r"(?: -s| --silent| --if-present)* (?P<script>\S+)(?: -s| --silent)?(?: --(?= |$))?(?P<arguments>.*)"
)
# This matches a call of several scripts, such as `run-s lint test:*` or `concurrently "npm:test:*"`.
_SCRIPTS_CALL = re.compile(r"(?:run-[sp]|npm-run-all2?|concurrently(?=.*npm:)) (?P<words>.*)")
# This matches a command that runs a script in the packages of a workspace.
_WORKSPACE_CALL = re.compile(
    r"(?:turbo|lerna run|nx run-many|yarn workspaces?) "
    r"|pnpm (?:.* )?(?:-r|--recursive|--filter|-F)\b|npm .*(?:--workspaces?|-ws?)\b"
)
# This finds the packages that such a command is limited to.
_WORKSPACE_FILTER = re.compile(r"""(?:--filter|-F|--scope|--workspace|-w|^yarn workspace)[ =]["']?([^\s"']+)""")
# This matches what stands before an installed program, such as `npx `, `pnpm exec -- ` or `cross-env `.
_PROGRAM_LAUNCHER = re.compile(r"^(?:npx(?: --no-install| --no| -y)?|(?:pnpm|yarn|npm) exec|cross-env)(?: --)? (?!-)")
# Scripts may call each other in a circle, so they are followed only this deep.
_DEEPEST_SCRIPT = 6
_MANAGER_VERBS = ("install", "i", "add", "audit", "dlx", "pack", "publish", "link", "dedupe", "version", "rebuild")


class Scripted(Protocol):
    """What this module needs of a `Package`."""

    @property
    def folder(self) -> str: ...

    @property
    def name(self) -> str: ...

    def table(self, key: str) -> dict[str, str]: ...

    def members(self) -> Sequence[Self]: ...


class ScriptStep(NamedTuple):
    """One command of a script."""

    line: str
    # This is the folder of the package in which it runs.
    folder: str
    # These are the scripts through which it is reached, from the outermost in.
    scripts: tuple[str, ...]


def spell_out(package: Scripted, script: str, callers: tuple[str, ...] = ()) -> list[ScriptStep]:
    """Return the steps of a script, after those of its `pre` script and before those of its `post` script."""
    scripts = package.table("scripts")
    if not scripts.get(script, "").strip():
        return []
    return [
        step
        for name in (f"pre{script}", script, f"post{script}")
        for line in _STEP.findall(scripts.get(name, ""))
        for step in spell_step(package, line.strip(), (*callers, name))
    ]


def spell_step(package: Scripted, line: str, callers: tuple[str, ...]) -> list[ScriptStep]:
    """Return the steps of the scripts that this step calls, or else the step itself."""
    line = _PROGRAM_LAUNCHER.sub("", line)
    if not line:
        return []
    if len(callers) < _DEEPEST_SCRIPT and (called := _called_steps(package, line, callers)):
        return called
    # pnpm and yarn run an installed program where there is no script of its name.
    call = _SCRIPT_CALL.fullmatch(line)
    is_program = call and call["script"] not in (*package.table("scripts"), *_MANAGER_VERBS)
    if call and is_program and re.match(r"(\w+=\S* )*(pnpm|yarn) (run )?\w", line):
        line = call["variables"] + call["script"] + call["arguments"]
    return [ScriptStep(line, package.folder, callers)]


def _called_steps(package: Scripted, line: str, callers: tuple[str, ...]) -> list[ScriptStep]:
    if _WORKSPACE_CALL.match(line):
        return _workspace_steps(package, line, callers)
    if several := _SCRIPTS_CALL.fullmatch(line):
        words = [word.strip("\"'").rpartition("npm:")[2] for word in several["words"].split()]
        names = [name for word in words for name in fnmatch.filter(package.table("scripts"), word)]
        return [step for name in names for step in spell_out(package, name, callers)]
    call = _SCRIPT_CALL.fullmatch(line)
    if not call:
        return []
    steps = []
    for name in _scripts_named(package, call["script"].strip("\"'"), callers):
        called = spell_out(package, name, callers)
        # The arguments go to the script itself, and not to its `post` script.
        own = [index for index, step in enumerate(called) if step.scripts[len(callers)] == name]
        for index, step in enumerate(called):
            arguments = call["arguments"] if index in own[-1:] else ""
            steps.append(step._replace(line=call["variables"] + step.line + arguments))
    return steps


def _scripts_named(package: Scripted, name: str, callers: tuple[str, ...]) -> list[str]:
    """Return the scripts that a name stands for. pnpm takes a regular expression between slashes."""
    if not (name.startswith("/") and name.endswith("/")):
        return [name]
    try:
        return [
            script for script in package.table("scripts") if re.search(name[1:-1], script) and script not in callers
        ]
    except re.error:
        return []


def _workspace_steps(package: Scripted, line: str, callers: tuple[str, ...]) -> list[ScriptStep]:
    """Return the steps of a command such as `pnpm -r test`, in each member of the workspace that it names."""
    filters = [word.strip(".{}").strip("/") for word in _WORKSPACE_FILTER.findall(line)]
    members = package.members()
    chosen = [
        member
        for member in members
        for names in [(member.name, member.folder.removeprefix(package.folder).rstrip("/"))]
        if any(fnmatch.filter(names, pattern) for pattern in filters)
    ]
    words = re.split(r"[\s=,]+", _WORKSPACE_FILTER.sub("", line))
    return [
        step
        for name in dict.fromkeys(words)
        for member in chosen or members
        for step in spell_out(member, name, callers)
    ]


def joined(steps: Iterable[ScriptStep], folder: str) -> str:
    """Return the shell line that runs the steps in turn, when it is started in this folder."""
    lines = []
    for own_folder, group in itertools.groupby(steps, lambda step: step.folder):
        line = " && ".join(step.line for step in group)
        # A subshell keeps one package's `cd` from the next.
        relative = posixpath.relpath(own_folder or ".", folder or ".")
        lines.append(line if own_folder == folder else f"({inside(relative, line)})")
    return " && ".join(lines)
