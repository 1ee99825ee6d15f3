"""Turns a package's scripts into gates, and into the arguments of `vitest bench`.

A *gate* is a command that every change has to pass: the build, the type check, the lint or the tests. `upnotch init`
writes them into the config, and an empty command means no gate. A *step* is one of the commands that a script joins
with `&&`.
"""

import contextlib
import itertools
import re
import shlex
from collections.abc import Callable, Iterable

from upnotch.languages.detection import Project
from upnotch.languages.javascript import node
from upnotch.languages.javascript.package import Package
from upnotch.languages.layout import inside

# This matches vitest in a step such as `TZ=UTC vitest run --coverage`.
_VITEST = re.compile(r"(?:^|\s)vitest(?= |$)(?: (?:run|watch|dev)\b)?(?P<arguments>.*)")
# Coverage only costs time, `--run` is implied by `vitest run`, and the others would wait for a person or rewrite
# snapshots.
_UNWANTED_OPTIONS = re.compile(r" (--coverage\S*( true| false)?|--(no-)?watch\S*|--ui|--run|-w|-u|--update)(?= |$)")
_CONFIG_OPTION = re.compile(r"--(config|project|root|dir|mode|environment)(=.*)?|-[cr]")
_REWRITING_OPTIONS = re.compile(r" --(fix|write|apply)\S*")
_OTHER_TEST_RUNNER = re.compile(r"\b(jest|mocha|ava|uvu|tap|tape|node .*--test)\b")
_TYPECHECK_SCRIPTS = ("typecheck", "type-check", "test:types", "check:types", "types:check", "test:typecheck")


def in_each(packages: Iterable[Package], command_of: Callable[[Package], str]) -> str:
    """Return the shell line that runs each package's command, if it has one, in that package's folder."""
    commands = [(package.folder, command_of(package)) for package in packages]
    lines = [(folder, inside(folder, command)) for folder, command in commands if command]
    # A subshell keeps one package's `cd` from the next.
    return " && ".join(f"({line})" if folder and len(lines) > 1 else line for folder, line in lines)


def build(package: Package) -> str:
    return package.command("build")


def lint(package: Package) -> str:
    """Return the package's lint script, without the options that would rewrite the source."""
    return _REWRITING_OPTIONS.sub("", package.command("lint"))


def typecheck(project: Project, package: Package) -> str:
    """Return the package's own script that checks types, or else a run of TypeScript's compiler if it is set up."""
    if script := package.command(*_TYPECHECK_SCRIPTS):
        return script
    is_configured = f"{package.folder}tsconfig.json" in project.tracked
    return "tsc --noEmit" if is_configured and node.is_installed(project.root, package.folder, "typescript") else ""


def test(package: Package) -> str:
    """Return the command that runs the package's tests.

    That is the vitest step of its test script, without any lint or build around it. With no such step, it is the whole
    script if that uses another known runner, and else a plain `vitest run`.
    """
    for script in ("test", "test:unit", "test:run"):
        for step in package.steps(script):
            vitest = _VITEST.search(step)
            if vitest and "bench" not in vitest["arguments"].split():
                return f"{step[: vitest.start()]} vitest run{_UNWANTED_OPTIONS.sub('', vitest['arguments'])}".strip()
    command = package.command("test")
    return command if _OTHER_TEST_RUNNER.search(command) else "vitest run"


def bench_arguments(package: Package) -> list[str]:
    """Return the options that choose a config in the package's own `vitest bench`.

    If several scripts run that, the script with the shortest name is taken.
    """
    for script in sorted(package.table("scripts"), key=len):
        for step in package.steps(script):
            vitest = _VITEST.search(step)
            if vitest and vitest["arguments"].split()[:1] == ["bench"]:
                # A step with an open quote is passed over.
                with contextlib.suppress(ValueError):
                    return _config_options(shlex.split(vitest["arguments"]))
    return []


def _config_options(arguments: list[str]) -> list[str]:
    """Return the options among `arguments` that choose a config, each followed by its value as a word of its own."""
    words = [part for argument in arguments for part in argument.split("=", 1)]
    chosen = []
    for option, value in itertools.pairwise(words):
        if _CONFIG_OPTION.fullmatch(option):
            chosen += [option, value]
    return chosen
