"""Keeps the compiler off the clock: what the measured command would build on first use is built beforehand."""

from collections.abc import Collection
from pathlib import Path

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, some
from upnotch.execution.side import Side
from upnotch.judge.proof.commands import Commands
from upnotch.languages import compilers, source_files, step_roles
from upnotch.repo import manifest

_FIX = (
    "Take the compiling out of the measured command and its scripts, and set it as `build` under [gates]. "
    "If the build's time is meant to count, set `times_build = true` under [measure]."
)


def plan(commands: Commands) -> compilers.Split:
    """Return what has to run after the build gate, and what is then left of the measured command.

    Each is empty where the config needs no such addition.
    """
    gates, command = commands.config.gates, commands.config.measure.command
    if not compilers.compiles_for_work(commands.timed_steps(), commands.editable):
        return compilers.Split("", "")
    split = compilers.split(command, commands.read, commands.editable)
    if split and languages.kind_of(commands.config).times_command:
        return compilers.Split(
            build="" if split.build == gates.build else split.build,
            command="" if split.command == command else split.command,
        )
    # Without a build gate, nothing says how to build but the command itself.
    return compilers.Split("" if gates.build else command, "")


def remarks(side: Side) -> list[str]:
    """Tell the user what `plan` has made of their command."""
    facts = side.facts
    if facts.implied_build and facts.implied_build == side.config.measure.command:
        return [
            "The command compiles on first use, so it is run once more for each candidate, off the clock. A `build` "
            "under [gates] saves that run. If the build's time is meant to count, set `times_build = true` under "
            "[measure]."
        ]
    if not (facts.implied_build or facts.implied_command):
        return []
    return [
        f"The compiler is kept off the clock: `{facts.implied_build or side.config.gates.build}` is the build, and "
        f"`{facts.implied_command or side.config.measure.command}` is timed. If the build's time is meant to count, "
        "set `times_build = true` under [measure]."
    ]


def check_steps(side: Side, commands: Commands) -> None:
    """Refuse a script that compiles each time that it runs."""
    steps = commands.timed_steps(side.facts.implied_command)
    if not compilers.compiles_for_work(steps, commands.editable):
        return
    if step := compilers.always_compiling(steps, commands.editable):
        raise UsageError(
            f"The measure runs `{clip(str(step), 100)}` on the clock, so a slower program that compiles sooner "
            f"would be kept. {_FIX}"
        )


def check_runs(side: Side, commands: Commands, since_ns: int, output: str) -> list[str]:
    """Refuse a command that has compiled again since the build. `output` has what it printed in that time."""
    steps = commands.timed_steps(side.facts.implied_command)
    if steps and (message := compilers.cached_answer(output)):
        raise UsageError(message)
    if not compilers.compiles_for_work(steps, commands.editable):
        return []
    if not (compiled := _compiled_since(side.path, since_ns)):
        return []
    what = f"The measured command compiles {some(compiled, 3)} again each time that it runs"
    roles = [step_roles.role(step, commands.editable) for step in steps]
    first_role = next(role for role in roles if role >= step_roles.StepRole.BUILDS)
    if first_role is step_roles.StepRole.WORKS:
        # The work comes before any build. It may write the source, and then compiling is a part of it.
        return [f"{what}, and that is timed too. {_FIX}"]
    raise UsageError(f"{what}, so a slower program that compiles sooner would be kept. {_FIX}")


def _compiled_since(checkout: Path, since_ns: int) -> Collection[str]:
    """Return the compiled files in the checkout that were written after this time."""
    files = (path for path, entry in manifest.walk(checkout) if entry.is_file(follow_symlinks=False))
    recent = (path for path in files if (checkout / path).stat().st_mtime_ns > since_ns)
    return [path for path in recent if source_files.is_compiled(checkout / path)]
