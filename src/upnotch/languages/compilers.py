"""Tells the steps of a measured command that compile from those that do the work."""

import enum
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from upnotch.execution import shell
from upnotch.execution.shell import Step
from upnotch.languages.source_files import COMPILED_SOURCE, JVM_SOURCE, NATIVE_SOURCE, WEB_SOURCE

# Gives the text of a tracked file, and nothing for any other path.
Read = Callable[[str], str]

WITH_PACKAGES = 'export PATH="$PWD/node_modules/.bin:$PATH"'
_GO_PROGRAM = "./.go-program"
# Stands for the part of a line that cannot be taken apart.
_REST = "rest-of-the-line"
_DEEPEST = 4


class Role(enum.IntEnum):
    """A pipeline has the highest role of its steps."""

    # It only acts on the shell, as `cd` does, so both the build and the work need it.
    CONTEXT = enum.auto()
    CHORE = enum.auto()
    BUILDS = enum.auto()
    WORKS = enum.auto()
    BUILDS_AND_WORKS = enum.auto()


class _Tool(NamedTuple):
    # Matches from the program's name on.
    builds: str
    # The source that it compiles. With none of that in scope, the tool may well be the work, as `make report` is.
    endings: tuple[str, ...]
    # Whether it has nothing left to do when it is run again.
    is_incremental: bool
    builds_and_works: str = "$^"


_RUNS = r"[\w:-]*(run|bench|perf|test|check|jmh|exec)[\w:-]*"
_TOOLS = (
    _Tool(r"cargo (\+\S+ )?(build|b|clean)", (".rs",), True, r"cargo (\+\S+ )?(run|r|test|bench)"),
    _Tool(r"go (build|install|generate)", (".go",), True, "go test"),
    _Tool("$^", (".go",), False, "go run"),
    _Tool("g?make|ninja", COMPILED_SOURCE, True, rf"(g?make|ninja)( \S+)*(?<! -[Cf]) (?!-){_RUNS}"),
    _Tool(r"cmake|configure|meson (setup|compile)|python[\d.]* setup.py build\w*", NATIVE_SOURCE, True),
    _Tool("gradlew?|mvnw?", JVM_SOURCE, True, rf"(gradle|mvn)w?( \S+)*(?<! -x) (?!-){_RUNS}"),
    _Tool("(dotnet|swift|bazel|zig|cabal) build", COMPILED_SOURCE, True, "(dotnet|swift|bazel|zig build|cabal) run"),
    _Tool(r"(gcc|g\+\+|cc|c\+\+|clang(\+\+)?)(-\d+)?|nvcc|gfortran|ghc|rustc|javac|kotlinc", COMPILED_SOURCE, False),
    _Tool(
        r"tsc|tsup|webpack|rollup|esbuild|vite build|(npm|pnpm|yarn|bun)( run| -\S+)* (build|compile)\S*",
        WEB_SOURCE,
        False,
    ),
)
_CONTEXT = ("", "cd", "export", "set", "unset", ".", "source", "ulimit")
_CHORES = (
    *("echo", "printf", "mkdir", "rm", "cp", "mv", "ln", "chmod", "touch", "strip", "tar", "ls", "du", "wc", "cat"),
    *("tee", "tail", "head", "grep", "date", "test", "[", "[[", "true", "exit", "trap", "fi", "done", "for", "}"),
)
_SHELLS = ("sh", "bash", "dash", "zsh", ".", "source")
_PACKAGE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run| run-script| -s| --silent)* ([\w:.-]+)(?: -s| --silent)?")
_JVM_FLAGS_WITH_VALUE = ("-x", "-p", "-pl", "-P", "-f")
_GO_FLAGS_WITH_VALUE = ("-tags", "-ldflags", "-gcflags", "-mod", "-pgo", "-p")


def _spelled(step: Step) -> str:
    return " ".join([step.program, *step.words[1:]])


def _starts_with(pattern: str, step: Step) -> bool:
    return bool(step.words and re.match(f"(?:{pattern})(?: |$)", _spelled(step)))


def _tool(step: Step, sources: Collection[str]) -> _Tool | None:
    # A type check makes nothing that a later step could run.
    if "--noEmit" in step.words:
        return None
    for tool in _TOOLS:
        if _starts_with(f"{tool.builds}|{tool.builds_and_works}", step):
            return tool if any(path.endswith(tool.endings) for path in sources) else None
    return None


def role(step: Step, sources: Collection[str]) -> Role:
    """`sources` are the files that an experiment may edit."""
    if tool := _tool(step, sources):
        works = _starts_with(tool.builds_and_works, step) and "--no-run" not in step.words
        return Role.BUILDS_AND_WORKS if works else Role.BUILDS
    if step.program in _CONTEXT:
        return Role.CONTEXT
    return Role.CHORE if step.program in _CHORES and not step.words[0].startswith("./") else Role.WORKS


def script(step: Step, read: Read) -> str:
    """Return the tracked shell script that this step runs, if it runs one."""
    words = [shell.unquoted(word).removeprefix("./") for word in step.words]
    if step.program in _SHELLS:
        return next((word for word in words[1:] if read(word)), "")
    is_script = words and (words[0].endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", read(words[0])))
    return words[0] if is_script and read(words[0]) and step.program not in ("configure", "gradlew", "mvnw") else ""


def _package_script(step: Step, read: Read) -> str:
    """Return the line that `npm run NAME` stands for."""
    if not (called := _PACKAGE_SCRIPT.fullmatch(_spelled(step))) or re.match("build|compile", called[1]):
        return ""
    try:
        scripts = json.loads(read("package.json"))["scripts"]
        return " && ".join(scripts[name] for name in (f"pre{called[1]}", called[1]) if name in scripts)
    except (ValueError, KeyError, TypeError):
        return ""


def all_steps(text: str, read: Read, depth: int = 0) -> list[Step]:
    """Return the steps of a command, with those of the scripts that it calls in their place."""
    found = []
    for step in shell.steps(text):
        inner = read(script(step, read)) or _package_script(step, read)
        if step.program in _SHELLS and step.words[1:2] == ["-c"]:
            inner = shell.unquoted("".join(step.words[2:3]))
        elif step.program == "hyperfine":
            inner = shell.unquoted(step.words[-1])
        if depth < _DEEPEST and (inner_steps := all_steps(inner, read, depth + 1)):
            if step.ending == "&":
                inner_steps[-1].ending = "&"
            found += inner_steps
        else:
            found.append(step)
    return found


def compiles_for_work(steps: Sequence[Step], sources: Collection[str]) -> bool:
    """Whether something is built and then run. A command that ends with its build is there to time the build."""
    roles = [found for step in steps if (found := role(step, sources)) >= Role.BUILDS]
    return Role.BUILDS_AND_WORKS in roles or (Role.BUILDS in roles and roles[-1] is Role.WORKS)


def always_compiling(steps: Sequence[Step], sources: Collection[str]) -> Step | None:
    """Return a step that compiles however often it is run. One that follows the work may be a part of it."""
    is_conditional = False
    for step in steps:
        tool = _tool(step, sources)
        if tool and not tool.is_incremental and not is_conditional and not {"then", "else"} & {*step.leading}:
            return step
        if role(step, sources) is Role.WORKS:
            break
        is_conditional = step.ending == "||" or step.program in ("[", "[[", "test")
    return None


def on_the_clock(steps: Sequence[Step], text: str) -> list[Step]:
    """Return the steps that a script times by itself. `text` is the command with its scripts."""
    if "hyperfine" in text:
        return list(steps)
    readings = [n for n, step in enumerate(steps) if re.search(r"date \+|SECONDS|EPOCHREALTIME", str(step))]
    between = steps[readings[0] : readings[-1]] if readings else []
    return [*between, *(step for step in steps if {"time", "/usr/bin/time"} & {*step.leading})]


class Split(NamedTuple):
    build: str
    command: str


def split(command: str, read: Read, sources: Collection[str]) -> Split | None:
    """Take the compiling out of a command. None where it has none, or has it in a script that cannot be changed."""
    steps = shell.steps(command)
    if len(steps) == 1 and steps[0].words and (inner := _package_script(steps[0], read)) and not steps[0].leading:
        redirected = " ".join([inner, *steps[0].redirections])
        return split(f"{WITH_PACKAGES} && {redirected}", read, sources)
    if not compiles_for_work(steps, sources):
        return None
    if not shell.is_sequence(command):
        return _split_before_compound(command, read, sources)
    pipelines = list(_pipelines(steps))
    roles = [max(role(step, sources) for step in pipeline) for pipeline in pipelines]
    first_work = next(n for n, found in enumerate(roles) if found >= Role.WORKS)
    moved = max((n + 1 for n in range(first_work) if roles[n] is Role.BUILDS), default=0)
    build = [_line(pipeline) for pipeline in pipelines[:moved]]
    context: list[str] = []
    kept = ""
    for number, pipeline in enumerate(pipelines):
        if number >= moved and roles[number] is Role.CONTEXT:
            context.append(_line(pipeline))
        for step in pipeline:
            if role(step, sources) is Role.BUILDS_AND_WORKS and (compiling := _take_out_build(step)):
                build += [*context, " ".join([*step.assignments, *compiling])]
                context = []
        if number >= moved or roles[number] is Role.CONTEXT:
            kept += _line(pipeline) + (" && " if pipeline[-1].ending == "&&" else "; ")
    return Split(" && ".join(build), kept.removesuffix("; ")) if build else None


def _split_before_compound(command: str, read: Read, sources: Collection[str]) -> Split | None:
    """Split a line whose build comes before a loop, a subshell or the like. That part is left as it is."""
    for joint in reversed(shell.joints(command)):
        head, rest = command[:joint], command[joint:]
        if shell.is_sequence(head) and (found := split(f"{head} {_REST}", read, sources)):
            return Split(found.build, found.command.replace(_REST, rest.strip()))
    return None


def _pipelines(steps: Sequence[Step]) -> Iterator[list[Step]]:
    pipeline: list[Step] = []
    for step in steps:
        pipeline.append(step)
        if not step.ending.startswith("|"):
            yield pipeline
            pipeline = []


def _line(pipeline: Sequence[Step]) -> str:
    return "".join(f"{step} {step.ending} " for step in pipeline[:-1]) + str(pipeline[-1])


def _take_out_build(step: Step) -> list[str]:
    """Return the words that only build what this step runs. A `go run` is changed to run the program so built."""
    if step.program == "cargo":
        return _cargo_build(step.words)
    if step.program in ("mvn", "mvnw", "gradle", "gradlew"):
        return _jvm_build(step)
    if not _starts_with("go run", step):
        return []
    words, end = step.words, 2
    while end < len(words) and words[end].startswith("-"):
        end += 2 if words[end] in _GO_FLAGS_WITH_VALUE else 1
    end += 1
    while end < len(words) and words[end - 1].endswith(".go") and words[end].endswith(".go"):
        end += 1
    step.words = [_GO_PROGRAM, *words[end:]]
    return [words[0], "build", "-o", _GO_PROGRAM, *words[2:end]]


def _jvm_build(step: Step) -> list[str]:
    """Put the goal that compiles in the place of each that runs a program or tests."""
    program, tests = ("compile", "test-compile") if step.program.startswith("mvn") else ("classes", "testClasses")
    words = step.words[:1]
    for before, word in itertools.pairwise(step.words):
        if {before, word} & {"--args", "--tests"} or word.startswith(("--args=", "--tests=", "-Dexec.", "-Dtest=")):
            continue
        if word.startswith("-") or before in _JVM_FLAGS_WITH_VALUE or not re.fullmatch(_RUNS, word):
            words.append(word)
        elif (goal := tests if "test" in word else program) not in words:
            words.append(goal)
    return words


def _cargo_build(words: list[str]) -> list[str]:
    verb = 2 if words[1].startswith("+") else 1
    options = words[verb + 1 : words.index("--") if "--" in words else None]
    if words[verb] in ("test", "bench"):
        return [*words[: verb + 1], "--no-run", *options]
    # The first word that is neither an option nor an option's value starts the program's own arguments.
    takes_value = re.compile(r"--(bin|example|package|features|profile|target|target-dir|manifest-path|jobs)|-[pFj]")
    for number, word in enumerate(options):
        if not word.startswith("-") and not (number and takes_value.fullmatch(options[number - 1])):
            return [*words[:verb], "build", *options[:number]]
    return [*words[:verb], "build", *options]
