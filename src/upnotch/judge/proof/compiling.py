"""Keeps the compiler off the clock: what the measured command would build on first use is built beforehand.

If a command such as `make && ./bench` were timed whole, a slower program that compiles sooner could win. So at the
baseline, `plan` splits it into an implied build and an implied command, and the two checks refuse a measure that still
compiles. A step is one simple command of a shell line, and the work is the step that runs the program.

The build gate is the config's own `build` command. A side is upnotch's checkout, and its facts hold what `plan` has
returned. `commands.editable` lists the source files that a candidate may edit.
"""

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

    The result's `build` is empty if nothing more has to be built, and its `command` if the command stays as it is.
    """
    gates = commands.config.gates
    command = commands.config.measure.command
    # This asks whether the timed steps build something and then run it.
    if not compilers.compiles_for_work(commands.timed_steps(), commands.editable):
        return compilers.Split("", "")
    split = compilers.split(command, commands.read, commands.editable)
    # `split` is None if the compiling cannot be taken out, as when it is inside a script. It is used only where upnotch
    # times the command as a whole.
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
    """Refuse a measure with a timed step that compiles each time that it runs. This only reads the commands."""
    steps = commands.timed_steps(side.facts.implied_command)
    if not compilers.compiles_for_work(steps, commands.editable):
        return
    if step := compilers.always_compiling(steps, commands.editable):
        raise UsageError(
            f"The measure runs `{clip(str(step), 100)}` on the clock, so a slower program that compiles sooner "
            f"would be kept. {_FIX}"
        )


def check_runs(side: Side, commands: Commands, since_ns: int, output: str) -> list[str]:
    """Refuse a measured command that has compiled again since the time `since_ns`, or return warnings.

    `output` is what it has printed since then. The command is also refused if that shows that a tool answered from its
    cache.
    """
    steps = commands.timed_steps(side.facts.implied_command)
    if steps and (message := compilers.cached_answer(output)):
        raise UsageError(message)
    if not compilers.compiles_for_work(steps, commands.editable):
        return []
    if not (compiled := _compiled_since(side.path, since_ns)):
        return []
    what = f"The measured command compiles {some(compiled, 3)} again each time that it runs"
    roles = [step_roles.role(step, commands.editable) for step in steps]
    # The roles are ordered. Those below BUILDS are chores such as `cd` or `cp`, which are passed over.
    first_role = next(role for role in roles if role >= step_roles.StepRole.BUILDS)
    if first_role is step_roles.StepRole.WORKS:
        # The work comes before any build. It may write the source, and then compiling is a part of it.
        return [f"{what}, and that is timed too. {_FIX}"]
    raise UsageError(f"{what}, so a slower program that compiles sooner would be kept. {_FIX}")


def _compiled_since(checkout: Path, since_ns: int) -> Collection[str]:
    """Return the compiled files in the checkout that were written after the time `since_ns`."""
    files = (path for path, entry in manifest.walk(checkout) if entry.is_file(follow_symlinks=False))
    recent = (path for path in files if (checkout / path).stat().st_mtime_ns > since_ns)
    return [path for path in recent if source_files.is_compiled(checkout / path)]
