"""Keeps the compiler off the clock: what the measured command would build on first use is built beforehand."""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from upnotch import build
from upnotch.errors import UsageError
from upnotch.job import Revision
from upnotch.measure import compilers
from upnotch.process import shell
from upnotch.repo import manifest
from upnotch.repo.git import LINK, SUBMODULE
from upnotch.repo.patterns import Paths
from upnotch.rig import Rig, Side
from upnotch.text import clip, some

_FIX = (
    "Take the compiling out of the measured command and its scripts, and set it as `build` under [gates]. "
    "If the build's time is meant to count, set `times_build = true` under [measure]."
)


class Commands:
    """A commit's files, as far as they show what a command does."""

    def __init__(self, rig: Rig, revision: Revision) -> None:
        self._rig = rig
        self.tree = revision.tree
        self.files = rig.source.files(revision.tree)
        self.editable = list(filter(Paths(rig.config).editable, self.files))
        self.read = functools.cache(self._read)

    def _read(self, path: str) -> str:
        if path not in self.files or self.files[path].mode in (LINK, SUBMODULE):
            return ""
        return self._rig.source.text(self.files[path])

    def steps(self, command: str) -> list[shell.Step]:
        return compilers.all_steps(command, self.read)

    def scripts(self, command: str) -> list[str]:
        """Return the shell scripts that the command itself names."""
        return [path for step in shell.steps(command) if (path := compilers.script(step, self.read))]

    def timed_steps(self) -> list[shell.Step]:
        measure = self._rig.config.measure
        command = self._rig.facts.implied_command or measure.command
        if measure.times_build or measure.kind not in ("time", "metric"):
            return []
        if measure.kind == "time":
            return self.steps(command)
        return compilers.on_the_clock(self.steps(command), "\n".join([command, *map(self.read, self.scripts(command))]))


def plan(rig: Rig, commands: Commands) -> None:
    """Record what has to run after the build gate, so that the measured command finds its program built."""
    config, facts = rig.config, rig.facts
    facts.implied_build = facts.implied_command = ""
    if not compilers.compiles_for_work(commands.timed_steps(), commands.editable):
        return
    found = compilers.split(config.measure.command, commands.read, commands.editable)
    if found and config.measure.kind == "time":
        facts.implied_build = "" if found.build == config.gates.build else found.build
        facts.implied_command = "" if found.command == config.measure.command else found.command
    elif not config.gates.build:
        # Nothing says how to build but the command itself.
        facts.implied_build = config.measure.command


def remarks(rig: Rig) -> list[str]:
    facts = rig.facts
    if facts.implied_build == rig.config.measure.command != "":
        return [
            "The command compiles on first use, so it is run once more for each candidate, off the clock. A `build` "
            "under [gates] saves that run. If the build's time is meant to count, set `times_build = true` under "
            "[measure]."
        ]
    if not (facts.implied_build or facts.implied_command):
        return []
    return [
        f"The compiler is kept off the clock: `{facts.implied_build or rig.config.gates.build}` is the build, and "
        f"`{facts.implied_command or rig.config.measure.command}` is timed. If the build's time is meant to count, "
        "set `times_build = true` under [measure]."
    ]


def check_steps(commands: Commands) -> None:
    """Refuse a script that compiles each time that it runs."""
    steps = commands.timed_steps()
    if compilers.compiles_for_work(steps, commands.editable) and (
        step := compilers.always_compiling(steps, commands.editable)
    ):
        raise UsageError(
            f"The measure runs `{clip(str(step), 100)}` on the clock, so a slower program that compiles sooner "
            f"would be kept. {_FIX}"
        )


def check_runs(side: Side, commands: Commands, since_ns: int, log: str) -> list[str]:
    """Refuse a command that has compiled again since the build. `log` has what it printed in that time."""
    steps = commands.timed_steps()
    if steps and re.search(r"\bok\s+\S+\s+\(cached\)", log):
        raise UsageError("`go test` answers from its cache, so no test is timed. Add `-count=1` to the command.")
    if not compilers.compiles_for_work(steps, commands.editable):
        return []
    if not (compiled := _compiled_since(side.path, since_ns)):
        return []
    what = f"The measured command compiles {some(compiled, 3)} again each time that it runs"
    roles = [compilers.role(step, commands.editable) for step in steps]
    if next(role for role in roles if role >= compilers.Role.BUILDS) is compilers.Role.WORKS:
        # It may be the work that writes the source, and then compiling is a part of it.
        return [f"{what}, and that is timed too. {_FIX}"]
    raise UsageError(f"{what}, so a slower program that compiles sooner would be kept. {_FIX}")


def _compiled_since(checkout: Path, since_ns: int) -> Collection[str]:
    files = (path for path, entry in manifest.walk(checkout) if entry.is_file(follow_symlinks=False))
    recent = (path for path in files if (checkout / path).stat().st_mtime_ns > since_ns)
    return [path for path in recent if build.is_compiled(checkout / path)]
