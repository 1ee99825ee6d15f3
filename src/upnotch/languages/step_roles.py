"""Reads a measured command, with the scripts that it calls, and tells the steps that compile from those that work.

upnotch needs that to keep a compiler's time out of a measurement. A step is one simple command of a shell line, and the
work is what the user wants measured. Throughout, `sources` are the files that an experiment may edit, and `read`
returns the text of a tracked file, or an empty string for any other path.
"""

import enum
import re
from collections.abc import Collection

from msgspec.structs import replace

from upnotch import languages
from upnotch.execution import shell
from upnotch.execution.shell import Step
from upnotch.languages.build_tools import Compiler, PackageScript, ReadTracked
from upnotch.languages.source_files import Trait

# Scripts may call each other in a circle, so they are followed only this deep.
_DEEPEST_SCRIPT = 4
_SHELLS = ("sh", "bash", "dash", "zsh", ".", "source")
_SHELL_SHEBANG = re.compile(r"#!.*\b(ba|da|z)?sh\b")
# A step with no program only sets variables.
_CONTEXT_PROGRAMS = ("", "cd", "export", "set", "unset", ".", "source", "ulimit")
_CHORE_PROGRAMS = (
    *("echo", "printf", "mkdir", "rm", "cp", "mv", "ln", "chmod", "touch", "strip", "tar", "ls", "du", "wc", "cat"),
    *("tee", "tail", "head", "grep", "date", "test", "[", "[[", "true", "exit", "trap", "fi", "done", "for", "}"),
)


class StepRole(enum.IntEnum):
    """What a step is there for. A pipeline has the highest role of its steps."""

    # It only acts on the shell, as `cd` does, so both the build and the work need it.
    CONTEXT = enum.auto()
    # It moves or shows files, and is neither the build nor the work.
    CHORE = enum.auto()
    BUILDS = enum.auto()
    WORKS = enum.auto()
    BUILDS_AND_WORKS = enum.auto()


def role(step: Step, sources: Collection[str]) -> StepRole:
    """Return what the step does, where `sources` are the files that an experiment may edit."""
    if compiler := compiler_of(step, sources):
        # `builds_and_runs` is a regular expression for the uses of the compiler that also run what they build.
        goes_on_to_run = _starts_with(compiler.builds_and_runs, step) and compiler.build_only_option not in step.words
        return StepRole.BUILDS_AND_WORKS if goes_on_to_run else StepRole.BUILDS
    if step.program in _CONTEXT_PROGRAMS:
        return StepRole.CONTEXT
    # `./test` is the project's own program, and not the shell's.
    if step.program in _CHORE_PROGRAMS and not step.words[0].startswith("./"):
        return StepRole.CHORE
    return StepRole.WORKS


def compiler_of(step: Step, sources: Collection[str]) -> Compiler | None:
    """Return the compiler that the step runs, if it makes something from one of the sources."""
    for tools in languages.all_build_tools():
        for compiler in tools.compilers:
            if _starts_with(compiler.builds, step) or _starts_with(compiler.builds_and_runs, step):
                # With its `check_only_option`, as in `tsc --noEmit`, a compiler only checks.
                makes_something = compiler.check_only_option not in step.words
                return compiler if makes_something and _compiles_any(compiler, sources) else None
    return None


def _compiles_any(compiler: Compiler, sources: Collection[str]) -> bool:
    suffixes = languages.suffixes(compiler.compiles) if isinstance(compiler.compiles, Trait) else compiler.compiles
    return any(path.endswith(suffixes) for path in sources)


def _starts_with(pattern: str, step: Step) -> bool:
    """Whether the pattern matches the step's first words, whatever folder its program is in."""
    if not pattern or not step.words:
        return False
    return bool(re.match(f"(?:{pattern})(?: |$)", " ".join([step.program, *step.words[1:]])))


def script(step: Step, read: ReadTracked) -> str:
    """Return the path of the tracked shell script that this step runs, or an empty string."""
    if not step.words:
        return ""
    program, *arguments = (shell.unquoted(word).removeprefix("./") for word in step.words)
    if step.program in _SHELLS:
        return next((argument for argument in arguments if read(argument)), "")
    # A wrapper such as `gradlew` counts as a compiler, so its text is not read.
    if any(step.program in tools.wrapper_scripts for tools in languages.all_build_tools()):
        return ""
    text = read(program)
    return program if text and (program.endswith(".sh") or _SHELL_SHEBANG.match(text)) else ""


def package_script(step: Step, read: ReadTracked) -> PackageScript | None:
    """Return what the step stands for, if it calls a script that a package's manifest defines."""
    for tools in languages.all_build_tools():
        if tools.expand_script and (expanded := tools.expand_script(step, read)):
            return expanded
    return None


def all_steps(text: str, read: ReadTracked, depth: int = 0) -> list[Step]:
    """Return the steps of a command, with those of the scripts that it calls in their place."""
    steps = []
    for step in shell.steps(text):
        inner_steps = all_steps(_called_text(step, read), read, depth + 1) if depth < _DEEPEST_SCRIPT else []
        if not inner_steps:
            steps.append(step)
        elif step.ending == "&":
            # The script runs in the background, and its last step takes over the `&` that shows this.
            steps += [*inner_steps[:-1], replace(inner_steps[-1], ending="&")]
        else:
            steps += inner_steps
    return steps


def _called_text(step: Step, read: ReadTracked) -> str:
    """Return the shell text that the step only passes on to be run, or an empty string."""
    if step.program in _SHELLS and step.words[1:2] == ["-c"]:
        return shell.unquoted(step.words[2]) if len(step.words) > 2 else ""
    if step.program == "hyperfine":
        return shell.unquoted(step.words[-1])
    if text := read(script(step, read)):
        return text
    expanded = package_script(step, read)
    return expanded.line if expanded else ""
