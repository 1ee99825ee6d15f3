"""A `Tool` is a formatter, linter or type checker as upnotch knows it. A `Linter` is one as a project uses it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from upnotch.repo.patterns import Patterns

# In a command, this stands for the files to look at.
FILES = "{files}"
# In the value of a variable, this stands for a folder that outlives the command.
CACHE = "{cache}"


class Tool(NamedTuple):
    """What a language knows of one tool."""

    # These words start it, such as "ruff check".
    name: str
    suffixes: tuple[str, ...]
    # With these options it reports its findings. A formatter has none: its findings are what it would rewrite.
    check: str | None = ""
    # With these options it rewrites files. They are None if it cannot.
    fix: str | None = None
    # It gets these arguments where the project has no command of its own for it.
    arguments: str = FILES
    # This matches the options of a project's command that choose between checking and rewriting, or a form of output.
    modes: str = ""
    # This matches the ways to start it, where there is more than its name.
    spellings: str = ""
    # These are the ids of its hooks for pre-commit, and the arguments that those have by default.
    hooks: tuple[str, ...] = ()
    hook_arguments: str = ""
    # A project has set it up if a file that matches one of these patterns has the regular expression beside it.
    settings: Mapping[str, str] = {}
    # This command fails if it is not installed. By default, that asks for its version.
    probe: str = ""
    env: Mapping[str, str] = {}
    # Whether its fixes may rewrite an algorithm, and so undo a gain. Only those that move the layout are then taken.
    may_undo_gains: bool = False

    @property
    def program(self) -> str:
        return self.name.split()[0]


class Linter(NamedTuple):
    """One way in which a project runs a tool. At least one of `check` and `fix` is a shell line."""

    name: str
    check: str
    fix: str
    # It is about the files that have one of these endings, and that `only` matches and `excluded` does not.
    suffixes: tuple[str, ...] = ("",)
    only: str = ""
    excluded: str = "^$"
    # It runs in this folder, which has a final slash, and is empty for the root.
    folder: str = ""
    # Whether the project is seen to run it, in a hook, a script or its CI. Otherwise it has only its settings.
    is_enforced: bool = True
    probe: str = "true"
    # This is the command that installs it, and the version that the project asks for, if any.
    install: str = ""
    pinned: str = ""
    # This is the id of the hook of pre-commit that it stands for, and the folder in which pre-commit has installed it.
    hook: str = ""
    environment: str = ""
    # Its program is looked for in these folders, if it is not on the PATH.
    spare_folders: Sequence[str] = ()
    env: Mapping[str, str] = {}
    may_undo_gains: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        """What tells it from the project's other linters."""
        return self.check, self.fix, self.folder, self.only

    def covers(self, path: str) -> bool:
        """Whether it is about this file."""
        is_chosen = re.search(self.only, path) and not re.search(self.excluded, path)
        return bool(path.startswith(self.folder) and path.endswith(self.suffixes) and is_chosen)

    def is_among(self, names: Sequence[str]) -> bool:
        """Whether one of these patterns matches its name, or that of its program."""
        return any(name in Patterns(names) for name in (self.name, self.name.split()[0]))


def linter_of(tool: Tool, arguments: str, variables: Sequence[str] = ()) -> Linter:
    """Return the tool as it is run with these arguments, and with assignments such as `A=1` before it."""

    def command(options: str | None) -> str:
        return "" if options is None else " ".join(filter(None, [*variables, tool.name, options, arguments]))

    return Linter(
        tool.name,
        command(tool.check),
        command(tool.fix),
        tool.suffixes,
        probe=tool.probe or f"{tool.program} --version",
        env=tool.env,
        may_undo_gains=tool.may_undo_gains,
    )
