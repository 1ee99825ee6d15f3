"""Proves at the baseline that the tests and the measure run the checkout's code, and that a timed command waits for it.

Otherwise a candidate's edits would never show. As a rule, the files that a command opens settle that, at no cost. Where
they do not, a canary does: the checkout's code is taken away, and the command has to notice.

In `Opened`, `own` has the checkout's editable files and build products that were opened, and `theirs` those opened in
the user's working tree instead. `is_complete` is false if the system could not watch every file.

A side is the checkout, and the scope is the files that a candidate may edit. The kind is the config's way to measure:
one that `is_command` runs a single command, which `times_command` if its running time is the number. `causes.find`
words what a command runs in place of the checkout's code, or returns None.
"""

import re

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution import toolchains
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.judge.proof import canary, causes, compiling
from upnotch.judge.proof.causes import NAMED_FILES
from upnotch.judge.proof.commands import Commands
from upnotch.judge.proof.watching import Files, Opened, watching
from upnotch.languages.source_files import Trait
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed


class NotReachedError(UsageError):
    """A command runs something other than the checkout's code."""


class Reach:
    """Judges what the tests and the measure have opened in one checkout. Each check refuses, or returns warnings."""

    def __init__(self, side: Side, commands: Commands, files: Files) -> None:
        self._side = side
        self._commands = commands
        self._files = files
        self._kind = languages.kind_of(side.config)
        self._scope = some(side.config.scope, NAMED_FILES)

    def check_tests(self, opened: Opened) -> list[str]:
        """Check that the test gate tests the checkout."""
        line = self._side.config.gates.test or self._side.config.gates.quick_test
        if not (line and opened.is_complete and self._commands.editable):
            return []
        is_reached = bool(opened.own - self._launchers(line))
        if cause := causes.find(self._side, self._commands, self._files, line, opened, is_reached):
            raise NotReachedError(f"The test gate does not test the checkout, so a wrong change would pass. {cause}")
        if opened.own or not self._commands.has_programs:
            return []
        return [
            f"The test gate opens no file in {self._scope}, nor anything built from it, so it would pass any change. "
            "If it tests an installed copy, make it test the checkout."
        ]

    def check_measure(self, opened: Opened, usual: Finished | None = None) -> list[str]:
        """Check that the measure runs the checkout's code. `usual` is a run of the command, if the caller has one."""
        if not self._commands.editable:
            return []
        # This refuses a command that has compiled while it was timed.
        warnings = compiling.check_runs(self._side, self._commands, opened.began_ns, opened.output)
        if self._kind.times_command and opened.runs:
            warnings += self._check_waits(opened.runs[-1])
        is_reached = self._is_reached_by_measure(opened, usual)
        line = self._side.config.measure.command
        may_be_reached = is_reached or not opened.is_complete
        if cause := causes.find(self._side, self._commands, self._files, line, opened, may_be_reached):
            raise NotReachedError(f"The measure does not run the checkout's code, so no change would show. {cause}")
        if opened.theirs:
            warnings += self._check_stray_reads(opened.theirs)
        # Without a complete watch, only a command's canary can show that the code goes unused.
        if not is_reached and (opened.is_complete or self._kind.is_command):
            warnings.append(self._check_unused_scope(opened))
        return warnings

    def _is_reached_by_measure(self, opened: Opened, usual: Finished | None) -> bool:
        """Whether the measure has opened some of the checkout's code, or else notices when that code is taken away."""
        launchers = self._launchers(self._side.config.measure.command)
        evidence = opened.own - launchers
        # A prebuilt kind runs a program that the build has made. upnotch itself opens the source to name the
        # benchmarks, so that proves nothing.
        if self._kind.is_prebuilt:
            evidence = {path for path in evidence if not path.endswith(languages.suffixes(Trait.COMPILED))}
        if evidence:
            return True
        # A command may measure a size or a count of files, and open none of them.
        return self._kind.is_command and canary.notices(self._side, self._files.own - launchers, usual)

    def _check_unused_scope(self, opened: Opened) -> str:
        """Refuse a measure that surely makes no use of the files in scope. If that is not sure, return a warning."""
        unused = f"The measure makes no use of the files in {self._scope}, nor of anything built from them"
        fix = (
            "If it runs an installed copy or an old build, make it run the checkout's code, and set `build` under "
            "[gates] to what builds that. Otherwise correct `scope`."
        )
        is_sure = opened.is_complete and (self._kind.is_prebuilt or (self._kind.is_command and not opened.own))
        # Two cases stay in doubt. A scope with no programs may hold optional settings, and git reads a file from its
        # own objects without opening it.
        uses_git = any(step.program == "git" for step in self._commands.steps(self._side.config.measure.command))
        if is_sure and self._commands.has_programs and not uses_git:
            raise NotReachedError(f"{unused}, so no change would show. {fix}")
        but_for = f", but for {some(sorted(opened.own))}" if opened.own else ""
        return f"{unused}{but_for}. {fix}"

    def _check_stray_reads(self, paths: set[str]) -> list[str]:
        """Refuse the measure if it reads these files of the user's working tree in a second run too.

        The first time, it may have been an editor that opened them. A measure that cannot be repeated quickly only gets
        a warning.
        """
        if not (self._kind.is_command and canary.is_quick(self._side)):
            return [
                f"While the measure ran, something read {some(sorted(paths), NAMED_FILES)} in your working tree and "
                "not in the checkout. If that was the measure and not your editor, no change to that will show."
            ]
        with watching(self._side.unlogged(), self._files) as (watched, again):
            command.run(watched, fresh_seed())
        if read_again := sorted(paths & again.theirs):
            raise NotReachedError(
                f"The measure reads {some(read_again, NAMED_FILES)} in your working tree and not in the checkout, so "
                f"no change to that would show. {causes.USE_RELATIVE_PATH}"
            )
        return []

    def _check_waits(self, done: Finished) -> list[str]:
        """Refuse a timed command that ends before its work does."""
        line = command.line(self._side)
        steps = self._commands.steps(line)
        has_background = any(step.ending == "&" for step in steps)
        ends_in_background = bool(steps) and steps[-1].ending == "&"
        # A server that has just been told to stop may well outlive the script.
        stops_server = any(re.search(r"\bp?kill\b", str(step)) for step in steps)
        if not ends_in_background and (stops_server or not done.left_running):
            return []
        # Unless the line ends with `&`, a process that has outlived the command may be the work or a mere server.
        if ends_in_background or self._ignores_its_code(line, done, compare_stderr=not has_background):
            raise UsageError(
                "The measured command ends while its work is still running, so the work is not timed. Take out the "
                "`&` or add `wait`. In a script that sh runs, `&> FILE` means `&` too: write `> FILE 2>&1`."
            )
        if not has_background:
            return []
        return ["The measured command leaves a process running. What that does after the command's end is not timed."]

    def _ignores_its_code(self, line: str, usual: Finished, compare_stderr: bool) -> bool:
        """Whether the command ends as in the `usual` run when its code is taken away, and so does not wait for it.

        A command that does its work and merely leaves a server behind would fail, or print something else.
        """
        code = self._files.own - self._launchers(line)
        return canary.is_quick(self._side) and not canary.notices(self._side, code, usual, compare_stderr)

    def _launchers(self, line: str) -> set[str]:
        """Return the scripts that the line names, if the scope has other code too.

        Such a script may only start other code, so its being opened does not show that the checkout's code runs.
        """
        scripts = set(self._commands.scripts(line))
        has_other_code = any(
            path.endswith((*languages.program_suffixes(), ".sh")) for path in self._files.own - scripts
        )
        return scripts if has_other_code else set()


def advice(context: Context, commands: Commands) -> str:
    """Return a further line for a failed baseline's message, if a command names the working tree by its absolute path.

    The sandbox hides that tree, so this may be the cause. Otherwise the result is empty.
    """
    naming = causes.absolute_path(context, commands, toolchains.commands(context.config))
    return f"\n{naming}" if naming else ""
