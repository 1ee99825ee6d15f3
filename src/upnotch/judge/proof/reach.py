"""Proves that a command runs the checkout's code, and waits for it.

The files that the command opens settle that as a rule, at no cost. Where they do not, a canary does: the checkout's
code is taken away, and the command has to notice.
"""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from upnotch import languages
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import some
from upnotch.execution import opens, shell, toolchains
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.side import Observer, Side
from upnotch.judge import build
from upnotch.judge.proof import compiling
from upnotch.judge.proof.compiling import Commands
from upnotch.languages import products
from upnotch.languages.source_files import Trait
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.repo import manifest, packages
from upnotch.repo.artifacts import environments

# A command that misses its code fails at once, so a long one need not be waited for.
_CANARY_SECONDS = 20
_RELATIVE = "Commands start at the root of upnotch's own checkout, so write the path from there."


class NotReachedError(UsageError):
    """A command runs something other than the checkout's code."""


@dataclass
class Opened:
    """The files that were opened while a command ran, by their paths in the repository."""

    # In the checkout: what an experiment may edit, and what the build has made.
    own: set[str] = field(default_factory=set)
    carried: set[str] = field(default_factory=set)
    # Editable or built files that were opened in the user's working tree, and not in the checkout.
    theirs: set[str] = field(default_factory=set)
    # Without this, more may have been opened.
    is_complete: bool = False
    # When the watch began, and the commands that have run since.
    began_ns: int = field(default_factory=time.time_ns)
    runs: list[Finished] = field(default_factory=list)

    @property
    def output(self) -> str:
        return "\n".join(done.output for done in self.runs)


class Files(NamedTuple):
    """The files of a checkout that show which code a command runs."""

    # What an experiment may edit, and what the build has made.
    own: set[str]
    # The products of the user's own build that `carry` has copied.
    carried: set[str]


def find_files(side: Side, commands: Commands) -> Files:
    """The side has just been built."""
    own = {*commands.editable, *build.products(side, commands.files)}
    carried = (path for path in side.context.store.files() - own if not packages.top(path))
    return Files(own, {path for path in carried if products.looks_built(side.path, path)})


@contextlib.contextmanager
def watching(side: Side, files: Files) -> Iterator[tuple[Side, Opened]]:
    """Yield a side whose commands are watched, and what they open. That is filled in when the block ends."""
    ours = _places(side.path, files.own | files.carried)
    theirs = _places(side.context.source.root, files.own)
    opened = Opened()
    with opens.Watch([*ours, *theirs]) as watch:
        # The watch begins with the first command. Before that, upnotch itself may search the source for benchmarks.
        yield replace(side, observer=Observer(watch.start, opened.runs.append)), opened
    here = {ours[file] for file in watch.opened() if file in ours}
    there = {theirs[file] for file in watch.opened() if file in theirs}
    opened.own, opened.carried, opened.theirs = here & files.own, here & files.carried, there - here
    opened.is_complete = watch.is_complete


class Reach:
    """Judges what the gates and the measure have opened."""

    def __init__(self, side: Side, commands: Commands, files: Files) -> None:
        self._side, self._commands, self._files = side, commands, files
        self._own = files.own
        self._kind = languages.kind_of(side.config)
        self._measure_seconds = side.transcript.longest_seconds().get("measure", 0)

    def check_tests(self, opened: Opened) -> list[str]:
        """Refuse the test gate, or return warnings."""
        gates = self._side.config.gates
        if not (line := gates.test or gates.quick_test) or not (opened.is_complete and self._commands.editable):
            return []
        is_reached = bool(opened.own - self._launchers(line))
        if cause := self._cause(line, opened, is_reached):
            raise NotReachedError(f"The test gate does not test the checkout, so a wrong change would pass. {cause}")
        if opened.own or not self._has_programs():
            return []
        return [
            f"The test gate opens no file in {self._scope()}, nor anything built from it, so it would pass any change. "
            "If it tests an installed copy, make it test the checkout."
        ]

    def check_measure(self, opened: Opened, done: Finished | None = None) -> list[str]:
        """Refuse the measure, or return warnings. `done` is a run of the measured command, if the caller has one."""
        measure = self._side.config.measure
        if not self._commands.editable:
            return []
        warnings = compiling.check_runs(self._side, self._commands, opened.began_ns, opened.output)
        if self._kind.times_command and opened.runs:
            warnings += self._check_waits(opened.runs[-1])
        launchers = self._launchers(measure.command)
        evidence = opened.own - launchers
        if self._kind.is_prebuilt:
            evidence = {path for path in evidence if not path.endswith(languages.suffixes(Trait.COMPILED))}
        is_reached = bool(evidence)
        # A size or a count of files needs none of them opened.
        if not is_reached and self._kind.is_command:
            is_reached = self._notices(self._own - launchers, done)
        if cause := self._cause(measure.command, opened, is_reached or not opened.is_complete):
            raise NotReachedError(f"The measure does not run the checkout's code, so no change would show. {cause}")
        if opened.theirs:
            warnings += self._check_strays(opened.theirs)
        if is_reached or not (opened.is_complete or self._kind.is_command):
            return warnings
        unread = f"The measure makes no use of the files in {self._scope()}, nor of anything built from them"
        fix = (
            "If it runs an installed copy or an old build, make it run the checkout's code, and set `build` under "
            "[gates] to what builds that. Otherwise correct `scope`."
        )
        is_sure = opened.is_complete and (self._kind.is_prebuilt or (self._kind.is_command and not opened.own))
        # Settings may be optional, and git reads a file from its own objects.
        uses_git = any(step.program == "git" for step in self._commands.steps(measure.command))
        if is_sure and self._has_programs() and not uses_git:
            raise NotReachedError(f"{unread}, so no change would show. {fix}")
        but_for = f", but for {some(sorted(opened.own))}" if opened.own else ""
        return [*warnings, f"{unread}{but_for}. {fix}"]

    def _check_strays(self, paths: set[str]) -> list[str]:
        """These files of the user's were opened, perhaps by an editor. If a second run opens them too, it was not."""
        if self._kind.is_command and self._is_quick():
            with watching(self._side.unlogged(), self._files) as (watched, again):
                command.run(watched, fresh_seed())
            if paths := paths & again.theirs:
                raise NotReachedError(
                    f"The measure reads {some(sorted(paths), 3)} in your working tree and not in the checkout, so no "
                    f"change to that would show. {_RELATIVE}"
                )
            return []
        return [
            f"While the measure ran, something read {some(sorted(paths), 3)} in your working tree and not in the "
            "checkout. If that was the measure and not your editor, no change to that will show."
        ]

    def _check_waits(self, done: Finished) -> list[str]:
        line = command.line(self._side)
        steps = self._commands.steps(line)
        has_background = any(step.ending == "&" for step in steps)
        ends_in_background = bool(steps) and steps[-1].ending == "&"
        # A server that has just been told to stop may well outlive the script.
        stops_server = any(re.search(r"\bp?kill\b", str(step)) for step in steps)
        if not ends_in_background and (stops_server or not done.left_running):
            return []
        # An honest command may leave a server or a build daemon behind. It then fails or says so without the code.
        code = self._own - self._launchers(line)
        if ends_in_background or (self._is_quick() and not self._notices(code, done, not has_background)):
            raise UsageError(
                "The measured command ends while its work is still running, so the work is not timed. Take out the "
                "`&` or add `wait`. In a script that sh runs, `&> FILE` means `&` too: write `> FILE 2>&1`."
            )
        if has_background:
            return [
                "The measured command leaves a process running. What that does after the command's end is not timed."
            ]
        return []

    def _launchers(self, line: str) -> set[str]:
        """Return the command's own scripts, where they may only be there to start the code in scope."""
        scripts = set(self._commands.scripts(line))
        others = (path for path in self._own - scripts if path.endswith((*languages.program_suffixes(), ".sh")))
        return scripts if any(others) else set()

    def _is_quick(self) -> bool:
        return self._measure_seconds < _CANARY_SECONDS / 2

    def _has_programs(self) -> bool:
        return any(path.endswith(languages.program_suffixes()) for path in self._commands.editable)

    def _scope(self) -> str:
        return some(self._side.config.scope, 3)

    def _cause(self, line: str, opened: Opened, is_reached: bool) -> str:
        """Say what the command runs in place of the checkout's code, if that is known."""
        # An editor may open a file in the working tree at any time, so that alone proves nothing.
        if opened.theirs or not is_reached:
            naming = names_working_tree(self._side.context, self._commands, line) or self._leads_to(opened.theirs)
            if opened.theirs and (naming or not is_reached):
                return f"It reads {some(sorted(opened.theirs), 3)} in your working tree. {naming or _RELATIVE}"
            if naming and not opened.own:
                return naming
        unread = {
            PurePosixPath(path).stem for path in self._commands.editable if path.endswith(languages.program_suffixes())
        }
        unread -= {PurePosixPath(path).stem for path in opened.own}
        stale = [path for path in opened.carried if not is_reached or PurePosixPath(path).stem in unread]
        if stale and self._has_programs():
            return (
                f"It runs {some(sorted(stale), 3)}, which `carry` copies from your working tree and no build makes "
                "afresh. Take that out of `carry`, and set `build` under [gates] to the command that makes it."
            )
        if not is_reached and (installed := self._installed_copy(line)):
            return (
                f"It runs the installed {installed}. Name the program by its path in the repository, and set `build` "
                "under [gates] if it has to be built."
            )
        return ""

    def _leads_to(self, paths: Collection[str]) -> str:
        """Name a link in the checkout, or a variable, through which these files of the user's are reached."""
        root, checkout = self._side.context.source.root, self._side.path
        places = {place for path in paths for place in (root / path, *(root / path).parents)} - {*root.parents}
        for path, entry in manifest.walk(checkout):
            if entry.is_symlink() and Path(os.path.realpath(entry)) in places:
                return f"The link {path} leads there. Make it a relative link."
        for name, value in self._side.environment().items():
            if name.endswith(("PATH", "LIB")) and places & {*map(Path, value.split(os.pathsep))}:
                return f"The variable {name} leads there. Give it a relative path in `env` under [measure]."
        return ""

    def _installed_copy(self, line: str) -> str:
        """Return a program from outside the checkout that has the name of the project, or of one of its files."""
        names = {self._side.context.source.root.name, *(PurePosixPath(path).stem for path in self._own)}
        search = self._side.environment().get("PATH")
        for step in self._commands.steps(line):
            word = os.path.expanduser(shell.unquoted(step.words[0])) if step.words else ""
            if PurePosixPath(word).stem in names and ("/" not in word or word.startswith("/")):
                found = shutil.which(word, path=search)
                if found and not found.startswith(("/bin/", "/usr/bin/", f"{self._side.path}/")):
                    return found
        return ""

    def _notices(self, paths: Collection[str], usual: Finished | None, on_stderr: bool = False) -> bool:
        """Whether the measured command fails without these files, or gives another answer."""
        timeout = min(_CANARY_SECONDS, 3 + 5 * self._measure_seconds)
        side, survey = self._side.unlogged().with_timeout("measure", timeout), self._side.facts.survey
        is_quick = self._is_quick()
        with _taken_away(side, paths):
            side.transcript.step("checking that the command needs the checkout's code")
            done = command.run(side, fresh_seed())
            if not done.ok:
                return is_quick or not done.timed_out
            if usual:
                return done.stdout != usual.stdout or (on_stderr and done.stderr != usual.stderr)
            if not survey.values.keys() & survey.exact:
                return False
            try:
                return self._kind.survey(side).values != survey.values
            except ReasonError:
                return True


def names_working_tree(context: Context, commands: Commands, line: str) -> str:
    """Say where a command or a script has the absolute path of the user's working tree, if one does."""
    root = context.source.root
    spellings = [str(root)]
    if root.is_relative_to(Path.home()) and root != Path.home():
        spellings += [f"{home}/{root.relative_to(Path.home())}" for home in ("~", "$HOME", "${HOME}")]
    # A virtual environment is used where it is.
    shared = "".join(f"(?!/{re.escape(folder.name)}/)" for folder in environments(root))
    path = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, spellings))})(?![\w.-]){shared}")
    texts = {"The command": line, "`measure.env`": "\n".join(map(str, context.config.measure.env.values()))}
    patterns = [word for spelling in spellings for word in ("-e", spelling)]
    listed = os.fsdecode(context.source.run("grep", "-lzIF", *patterns, commands.tree).stdout).split("\0")[:-1]
    for file in (name.partition(":")[2] for name in listed):
        if file.endswith((*languages.program_suffixes(), ".sh", "akefile", "package.json")) or file in commands.scripts(
            line
        ):
            texts[file] = commands.read(file)
    if place := next((place for place, text in texts.items() if path.search(text)), ""):
        return f"{place} names your working tree, {root}, by its absolute path. {_RELATIVE}"
    return ""


def advice(context: Context, commands: Commands) -> str:
    """Return a line for a baseline that has failed, since the sandbox hides the working tree."""
    naming = names_working_tree(context, commands, toolchains.commands(context.config))
    return f"\n{naming}" if naming else ""


def _places(root: Path, paths: Iterable[str]) -> dict[Path, str]:
    """Return the files to watch, with the path that each stands for. Python opens bytecode in place of its source."""
    found = {root / path: path for path in paths}
    for folder in {file.parent for file in found if file.suffix == ".py"}:
        for bytecode in folder.glob("__pycache__/*.pyc"):
            if source := found.get(folder / f"{bytecode.name.partition('.')[0]}.py"):
                found[bytecode] = source
    return found


@contextlib.contextmanager
def _taken_away(side: Side, paths: Collection[str]) -> Iterator[None]:
    """Move files out of the checkout and back. They keep their times, so nothing has to be built again."""
    aside = side.path.with_suffix(".aside")
    manifest.remove_folder(aside)
    aside.mkdir()
    places = {side.path / path: aside / str(number) for number, path in enumerate(paths)}
    moved = {file: file.rename(place) for file, place in places.items() if file.is_file() or file.is_symlink()}
    try:
        yield
    finally:
        side.sweep()
        for file, place in moved.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            place.replace(file)
        aside.rmdir()
