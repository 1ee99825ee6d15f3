"""Finds the command that measures an experiment in the instructions for another tool's agent, in any language."""

import re

from upnotch.languages import layout
from upnotch.setup.layouts import documents
from upnotch.setup.layouts.base import Folder

_INTERPRETERS = (r"python[\d.]*", "(?:ba|z)?sh", "torchrun", "node", "tsx", "bun", "Rscript", "julia", "ruby", "perl")
# Each of these tools runs what its file describes, so its command names no script.
_TASKS = {
    r"(?:npm|pnpm|yarn|bun) run .+": "package.json",
    r"cargo run\b.*": "Cargo.toml",
    r"go run .+": "go.mod",
    r"make [\w-]+(?: \w+=\S+)*": "Makefile",
}
_TOOLS = ("npx", "deno", "npm", "pnpm", "yarn", "cargo", "go", "make")
# This matches "uv run train.py > run.log 2>&1".
_LOGGED = re.compile(r"(?:^|`)[ \t]*(?:\$ )?([\w./][^`\n>|]*?)\s*(?:2>&1\s*)?(?:&?>|\| *tee)\s*run\.log", re.M)
# Words such as "make" and "node" are plain English too, so they have to start a line or a piece of code.
_START = rf"\./|(?:{'|'.join([*_INTERPRETERS, *_TOOLS])}) "
# A command ends before its redirection, its pipe or its comment.
_PLAIN = re.compile(rf"(?:\b(?:uv run|python3?) |(?:^ *|(?<=`)|(?<=\$ ))(?:{_START}))(?:(?![2&]>)[^`\n>|#])*", re.M)
_LOOP_TITLE = re.compile(r"loop|workflow|cycle", re.IGNORECASE)
_CHORE = re.compile(
    r"\b(?:log|plot|record|analy|report|visuali)\w*\.(?:py|[cm]?js|ts|sh|R|jl|rb|pl)\b"
    r"|(?:run|make) (?:build|clean|format|install|lint|test)$"
)


def logged(folder: Folder, program: str) -> str:
    """Return the command whose output the instructions send to run.log, if it runs something of this folder."""
    return next(iter(_usable(folder, _LOGGED.findall(program))), "")


def usual(folder: Folder, program: str, preparation: str) -> str:
    """Return the command that the instructions give as a step of their loop, or else the one that they give most.

    `preparation` is the script that is run once, to make the data, unless it is the only one that is run.
    """
    sections = documents.sections(program)
    steps = [section.text for section in sections if _LOOP_TITLE.search(" ".join([*section.parents, section.title]))]
    for text in ("\n".join(steps), program):
        given = [command for command in map(str.strip, _PLAIN.findall(text)) if not _CHORE.search(command)]
        usable = _usable(folder, given)
        usable = [command for command in usable if scripts(folder, command) != [preparation]] or usable
        # A task beside a script is more likely a step that builds or checks.
        usable = [command for command in usable if scripts(folder, command)] or usable
        if command := most_frequent({command: given.count(command) for command in usable}):
            return command
    return ""


def most_frequent(counts: dict[str, int]) -> str:
    """Return the key that is counted most often, or "" if no single one is."""
    highest = max(counts.values(), default=0)
    leaders = [key for key, count in counts.items() if count == highest]
    return leaders[0] if highest and len(leaders) == 1 else ""


def scripts(folder: Folder, command: str) -> list[str]:
    """Return the names of the files that the command runs."""
    present = {word.removeprefix("./") for word in command.split() if folder.has(word)}
    tracked = {path.removeprefix(folder.prefix) for path in folder.tracked if path.startswith(folder.prefix)}
    return layout.scripts(command, present | tracked, [*_INTERPRETERS, "run", "npx", "deno"])


def _usable(folder: Folder, commands: list[str]) -> list[str]:
    """Return the commands that run a script or a task of this folder, and have no gap to fill in, such as "<tag>"."""
    whole = [command for command in dict.fromkeys(map(str.strip, commands)) if not re.search("[<{]", command)]
    return [command for command in whole if scripts(folder, command) or _runs_a_task(folder, command)]


def _runs_a_task(folder: Folder, command: str) -> bool:
    return any(re.fullmatch(task, command) and folder.has(name) for task, name in _TASKS.items())
