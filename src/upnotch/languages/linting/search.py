"""Finds out which of a language's tools a project uses, and how.

What the project is seen to run counts first: its hooks of pre-commit, and its commands, with their own arguments. A
tool that it has only set up, as by a table in a file of settings, gets the usual arguments.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from upnotch.execution import shell
from upnotch.languages.layout import folders_above
from upnotch.languages.linting.project import Command, LintedProject
from upnotch.languages.linting.tools import FILES, Linter, Tool, linter_of

# A matrix of jobs may run a tool in many ways, and only the first few are taken.
_MOST_WAYS = 3
# This matches what may stand before a tool's name: `python -m `, `uv run --frozen `, `npx `, a folder or a variable.
_LAUNCHER = (
    r"(?:(?:\S+ -m|(?:uv(?: tool)?|poetry|pdm|pipenv|pixi|rye|pipx|hatch) run|\w+ exec|uvx|bunx|go tool)"
    r"(?: (?:--(?:with|group|only-group|extra|python|from|spec|package)[\w-]*|-[pe]) \S+| -\S+)*+ )?"
    r"(?:\S*/|\$\{\w+\})?"
)
# With these options a tool has no findings to report, or never fails for them.
_NO_CHECK = re.compile(r"--(version|help|exit-zero|init|install-types)|-[hV]")


def find(
    project: LintedProject, paths: Collection[str], tools: Iterable[Tool], further: Sequence[Command] = ()
) -> list[Linter]:
    """Return the ways in which the project uses these tools. `further` has commands that only the language can find.

    Settings are looked for in the folders above `paths`.
    """
    linters = []
    for tool in tools:
        ways = [*_in_hooks(project, tool), *_in_commands([*project.commands, *further], tool)]
        distinct = {way.key: way for way in reversed(ways)}
        linters += list(reversed(distinct.values()))[:_MOST_WAYS] or _in_settings(project, paths, tool)
    return linters


def arguments_of(step: shell.Step, tool: Tool) -> list[str] | None:
    """Return the arguments that a command gives to the tool, or None if it does not run that tool."""
    spellings = tool.spellings or re.escape(tool.name)
    call = re.fullmatch(rf"{_LAUNCHER}(?:{spellings})(?:@\S+)?(?P<arguments> .*)?", " ".join(step.words))
    if not call or "install" in step.words:
        return None
    # The first word only makes a command of the arguments, so that they are split as the shell would.
    return shell.steps(f"tool {call['arguments'] or ''}")[0].words[1:]


def _without_modes(tool: Tool, arguments: str) -> str:
    return re.sub(rf"(?:^| )(?:{tool.modes or '(?!)'})(?= |$)", "", arguments).strip()


def _in_hooks(project: LintedProject, tool: Tool) -> Iterator[Linter]:
    for hook in project.hooks:
        # A hook that the project has written itself may have any id, and names its tool in its entry.
        in_entry = next((arguments_of(step, tool) for step in shell.steps(hook.entry)), None)
        if hook.id not in tool.hooks and in_entry is None:
            continue
        own = hook.arguments("" if hook.entry else tool.hook_arguments)
        arguments = _without_modes(tool, " ".join([*(in_entry or ()), own]))
        if FILES not in tool.arguments:
            arguments = arguments or tool.arguments
        elif hook.takes_files:
            arguments = f"{arguments} {FILES}".strip()
        yield hook.applied_to(linter_of(tool, arguments))


def _in_commands(commands: Iterable[Command], tool: Tool) -> Iterator[Linter]:
    for step, folder in commands:
        words = arguments_of(step, tool)
        if words is None or any(map(_NO_CHECK.fullmatch, words)):
            continue
        arguments = _without_modes(tool, " ".join(words))
        # What a variable holds is known only where the command really runs.
        if re.search(r"[$`]", arguments):
            arguments = tool.arguments
        variables = [assignment for assignment in step.assignments if "$" not in assignment]
        yield linter_of(tool, arguments, variables)._replace(folder=folder)


def _in_settings(project: LintedProject, paths: Collection[str], tool: Tool) -> list[Linter]:
    """Return a linter for each folder that is the nearest one above a path to have the tool's settings."""

    def is_set_up(folder: str) -> bool:
        return any(
            re.search(sign, project.text(path), re.MULTILINE)
            for pattern, sign in tool.settings.items()
            for path in project.matching(folder + pattern)
        )

    chains = {tuple(folders_above(path)) for path in paths if path.endswith(tool.suffixes)}
    set_up = set(filter(is_set_up, {folder for chain in chains for folder in chain}))
    nearest = {next((folder for folder in chain if folder in set_up), None) for chain in chains}
    linter = linter_of(tool, tool.arguments)._replace(is_enforced=False)
    return [linter._replace(folder=folder) for folder in sorted(set_up & nearest)]
