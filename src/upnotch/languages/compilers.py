"""Finds the compiling that a measured command would put on the clock, and takes it out into a build.

The time of `make && ./app` would include the compiler's, so the command is split into a build and the rest. A step is
one simple command of a shell line, and the work is what the user wants measured. Throughout, `sources` are the files
that an experiment may edit, and `read` returns the text of a tracked file. A step's role says whether it sets up the
shell (`CONTEXT`), builds, works, or does both of the last two.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch import languages
from upnotch.execution import shell
from upnotch.execution.shell import Step
from upnotch.languages.build_tools import ReadTracked
from upnotch.languages.step_roles import StepRole, compiler_of, package_script, role

# This word holds the place of the part of a line that cannot be taken apart.
_PLACEHOLDER = "rest-of-the-line"
_READS_CLOCK = re.compile(r"date \+|SECONDS|EPOCHREALTIME")
_TIMING_WORDS = {"time", "/usr/bin/time"}
_CONDITION_PROGRAMS = ("[", "[[", "test")


class Split(NamedTuple):
    """A command's compiling, and what is left of the command without it."""

    build: str
    command: str


def tracks_dependencies(commands: str) -> bool:
    """Whether the commands build with a tool that works out for itself what an edit affects."""
    names = [name for tools in languages.all_build_tools() for name in tools.dependency_trackers]
    return bool(re.search(rf"\b({'|'.join(map(re.escape, names))}) ", commands))


def cached_answer(output: str) -> str:
    """Return what to tell the user if the output shows that a tool did no work, since it had the answer cached."""
    for tools in languages.all_build_tools():
        for pattern, message in tools.cached_answers.items():
            if re.search(pattern, output):
                return message
    return ""


def compiles_for_work(steps: Sequence[Step], sources: Collection[str]) -> bool:
    """Whether something is built and then run. A command that ends with its build is there to time the build."""
    roles = [role(step, sources) for step in steps]
    # The roles are ordered, so this leaves out the steps that only set up the shell or move files.
    main_roles = [step_role for step_role in roles if step_role >= StepRole.BUILDS]
    if StepRole.BUILDS_AND_WORKS in main_roles:
        return True
    return StepRole.BUILDS in main_roles and main_roles[-1] is StepRole.WORKS


def always_compiling(steps: Sequence[Step], sources: Collection[str]) -> Step | None:
    """Return the first step that compiles every time that it is run, with no condition before it.

    The search ends at the first step of the work, since compiling after that may be a part of the work.
    """
    follows_condition = False
    for step in steps:
        compiler = compiler_of(step, sources)
        # `leading` has the words before the step's program, and `ending` is the operator after the step.
        is_conditional = follows_condition or "then" in step.leading or "else" in step.leading
        # An incremental compiler, such as make, has nothing left to do when it is run again.
        if compiler and not compiler.is_incremental and not is_conditional:
            return step
        if role(step, sources) is StepRole.WORKS:
            break
        follows_condition = step.ending == "||" or step.program in _CONDITION_PROGRAMS
    return None


def on_the_clock(steps: Sequence[Step], text: str) -> list[Step]:
    """Return the steps that a script times by itself. `text` is the command with its scripts.

    That is every step if hyperfine is used. Otherwise it is the steps between the first and the last reading of a
    clock, and the steps that run under `time`.
    """
    if "hyperfine" in text:
        return list(steps)
    readings = [index for index, step in enumerate(steps) if _READS_CLOCK.search(str(step))]
    between_readings = steps[readings[0] : readings[-1]] if readings else []
    return [*between_readings, *(step for step in steps if _TIMING_WORDS.intersection(step.leading))]


def split(command: str, read: ReadTracked, sources: Collection[str]) -> Split | None:
    """Take the compiling out of a command. Return None where it has none, or has it in a script."""
    steps = shell.steps(command)
    is_one_plain_step = len(steps) == 1 and steps[0].words and not steps[0].leading
    # A step such as `npm run bench` is replaced by the line that it stands for, which is then split.
    if is_one_plain_step and (script := package_script(steps[0], read)):
        redirected = " ".join([script.line, *steps[0].redirections])
        # The prelude sets the variables that the package manager would, such as its PATH.
        return split(f"{script.prelude} && {redirected}", read, sources)
    if not compiles_for_work(steps, sources):
        return None
    # A sequence has only simple commands and pipes, with no loop, subshell or `&`, so its steps can be moved.
    if shell.is_sequence(command):
        return _split_sequence(steps, sources)
    return _split_before_compound(command, read, sources)


def _split_before_compound(command: str, read: ReadTracked, sources: Collection[str]) -> Split | None:
    """Split a line whose build comes before a loop, a subshell or the like. That part is left as it is.

    A placeholder stands in for it, and counts as the work, while the head is split.
    """
    # A joint is where a command starts after `&&`, `;` or a new line. The longest head that can be split wins.
    for joint in reversed(shell.joints(command)):
        head, rest = command[:joint], command[joint:]
        if shell.is_sequence(head) and (parts := split(f"{head} {_PLACEHOLDER}", read, sources)):
            return Split(parts.build, parts.command.replace(_PLACEHOLDER, rest.strip()))
    return None


def _split_sequence(steps: Sequence[Step], sources: Collection[str]) -> Split | None:
    """Split simple commands that run one after the other. Steps such as `cd` go into both halves."""
    pipelines = list(_pipelines(steps))
    # The roles are ordered, and a pipeline has the highest role of its steps.
    roles = [max(role(step, sources) for step in pipeline) for pipeline in pipelines]
    moved_count = _leading_build_length(roles)
    build = [_line(pipeline) for pipeline in pipelines[:moved_count]]
    kept = [pipelines[index] for index in range(moved_count) if roles[index] is StepRole.CONTEXT]
    # These are steps such as `cd` that the build needs only if another building step follows them.
    pending_context: list[str] = []
    for pipeline, pipeline_role in zip(pipelines[moved_count:], roles[moved_count:], strict=True):
        if pipeline_role is StepRole.CONTEXT:
            pending_context.append(_line(pipeline))
        builds, work = _separate(pipeline, sources)
        if builds:
            build += [*pending_context, *builds]
            pending_context = []
        kept.append(work)
    return Split(" && ".join(build), _sequence(kept)) if build else None


def _leading_build_length(roles: Sequence[StepRole]) -> int:
    """Return how many pipelines there are up to the last one that builds before any work is done."""
    length = 0
    for number, pipeline_role in enumerate(roles, start=1):
        if pipeline_role >= StepRole.WORKS:
            break
        if pipeline_role is StepRole.BUILDS:
            length = number
    return length


def _separate(pipeline: Sequence[Step], sources: Collection[str]) -> tuple[list[str], list[Step]]:
    """Return the commands that build what the pipeline's steps would build and run, and the steps that then run it.

    `cargo run`, say, gives the build `cargo build`. A step's `assignments`, such as `CC=clang`, go to its build too.
    """
    builds, work = [], []
    for step in pipeline:
        compiler = compiler_of(step, sources)
        if compiler and compiler.separate and role(step, sources) is StepRole.BUILDS_AND_WORKS:
            words = compiler.separate(step)
            builds.append(" ".join([*step.assignments, *words.build]))
            work.append(replace(step, words=list(words.run)))
        else:
            work.append(step)
    return builds, work


def _pipelines(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Group the steps that pipes join."""
    pipeline: list[Step] = []
    for step in steps:
        pipeline.append(step)
        if not step.ending.startswith("|"):
            yield pipeline
            pipeline = []


def _line(pipeline: Sequence[Step]) -> str:
    """Return the shell text of one pipeline, without the operator that follows it."""
    return "".join(f"{step} {step.ending} " for step in pipeline[:-1]) + str(pipeline[-1])


def _sequence(pipelines: Sequence[Sequence[Step]]) -> str:
    """Return the shell line that runs the pipelines in turn."""
    line = ""
    for pipeline in pipelines:
        line += _line(pipeline)
        line += " && " if pipeline[-1].ending == "&&" else "; "
    return line.removesuffix("; ")
