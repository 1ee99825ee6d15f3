"""Turns a package's scripts into gates, and into the arguments of `vitest bench`."""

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
# Coverage only costs time, and the others would wait for a person or rewrite snapshots.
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
    """Return the package's own script for that, or else a run of TypeScript's compiler if it is set up."""
    if script := package.command(*_TYPECHECK_SCRIPTS):
        return script
    is_configured = f"{package.folder}tsconfig.json" in project.tracked
    return "tsc --noEmit" if is_configured and node.is_installed(project.root, package.folder, "typescript") else ""


def test(package: Package) -> str:
    """Return vitest as the package's script runs it, without the lint and the build around it, or another runner."""
    for script in ("test", "test:unit", "test:run"):
        for step in package.steps(script):
            vitest = _VITEST.search(step)
            if vitest and "bench" not in vitest["arguments"].split():
                return f"{step[: vitest.start()]} vitest run{_UNWANTED_OPTIONS.sub('', vitest['arguments'])}".strip()
    command = package.command("test")
    return command if _OTHER_TEST_RUNNER.search(command) else "vitest run"


def bench_arguments(package: Package) -> list[str]:
    """Return the options that choose a config in the package's own `vitest bench`. The shortest script name wins."""
    for script in sorted(package.table("scripts"), key=len):
        for step in package.steps(script):
            vitest = _VITEST.search(step)
            if vitest and vitest["arguments"].split()[:1] == ["bench"]:
                # A step with an open quote is passed over.
                with contextlib.suppress(ValueError):
                    return _config_options(shlex.split(vitest["arguments"]))
    return []


def _config_options(arguments: list[str]) -> list[str]:
    words = [part for argument in arguments for part in argument.split("=", 1)]
    chosen = []
    for option, value in itertools.pairwise(words):
        if _CONFIG_OPTION.fullmatch(option):
            chosen += [option, value]
    return chosen
