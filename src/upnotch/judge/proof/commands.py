"""Reads the config's commands, with the scripts that they call, from the files of one commit.

Nothing is run. The proof of a baseline uses this to tell whether a measure compiles, and which scripts only start other
code. A step is one simple command of a shell line, such as `make` in `make && ./bench`.
"""

import functools

from upnotch import languages
from upnotch.execution import shell
from upnotch.execution.context import Context
from upnotch.languages import compilers, step_roles
from upnotch.repo.git import LINK, SUBMODULE
from upnotch.repo.revision import Revision


class Commands:
    """A commit's files, as far as they show what a command does."""

    def __init__(self, context: Context, revision: Revision) -> None:
        self.config = context.config
        self._source = context.source
        self.tree = revision.tree
        self.files = context.source.files(revision.tree)
        # These are the files that an experiment may edit.
        self.editable = list(filter(context.paths().editable, self.files))
        self.read = functools.cache(self._read)

    def _read(self, path: str) -> str:
        """Return the text of a tracked file. Any other path gives an empty text."""
        if path not in self.files or self.files[path].mode in (LINK, SUBMODULE):
            return ""
        return self._source.text(self.files[path])

    def steps(self, command: str) -> list[shell.Step]:
        """Return the steps of a command, with those of the scripts that it calls in their place."""
        return step_roles.all_steps(command, self.read)

    def scripts(self, command: str) -> list[str]:
        """Return the shell scripts that the command itself names."""
        scripts = (step_roles.script(step, self.read) for step in shell.steps(command))
        return [path for path in scripts if path]

    def timed_steps(self, implied_command: str = "") -> list[shell.Step]:
        """Return the steps of the measured command that are timed, by upnotch or by a script's own clock.

        `implied_command` is what is left of the command once its build has been split off, if that was done. No steps
        are returned where compiling is no concern, as when the config's `times_build` says that it is meant to count.
        """
        # The kind is the config's way to measure: a timed command, benchmarks, or a command that prints a number.
        kind = languages.kind_of(self.config)
        command = implied_command or self.config.measure.command
        if self.config.measure.times_build:
            return []
        # upnotch times the command as a whole.
        if kind.times_command:
            return self.steps(command)
        # Benchmarks and harnesses time their own work, and never the compiler.
        if kind.is_time:
            return []
        # The command prints a number of its own, which may or may not be a time. `on_the_clock` picks the steps that it
        # times by itself, as under `time` or between two readings of a clock.
        with_scripts = "\n".join([command, *map(self.read, self.scripts(command))])
        return compilers.on_the_clock(self.steps(command), with_scripts)

    @functools.cached_property
    def has_programs(self) -> bool:
        """Whether an experiment may edit code, and not only data or settings."""
        return any(path.endswith(languages.program_suffixes()) for path in self.editable)
