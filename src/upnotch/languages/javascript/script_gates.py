"""Turns a package's scripts into gates, and into the arguments of `vitest bench`.

A *gate* is a command that every change has to pass: the build, the type check, the lint or the tests. `upnotch init`
writes them into the config, and an empty command means no gate. A *step* is one of the commands that a script joins
with `&&`.
"""

import contextlib
import itertools
import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from upnotch.core.text import some
from upnotch.languages.detection import Detection, Project, with_gates
from upnotch.languages.javascript import node, npm_test
from upnotch.languages.javascript.package import Package
from upnotch.languages.layout import inside

# This matches vitest in a step such as `TZ=UTC vitest run --coverage`.
_VITEST = re.compile(r"(?:^|\s)vitest(?= |$)(?: (?:run|watch|dev)\b)?(?P<arguments>.*)")
_CONFIG_OPTION = re.compile(r"--(config|project|root|dir|mode|environment)(=.*)?|-[cr]")
_REWRITING_OPTIONS = re.compile(r" --(fix|write|apply)\S*")
_TYPECHECK_SCRIPTS = ("typecheck", "type-check", "test:types", "check:types", "types:check", "test:typecheck")


def in_each(packages: Iterable[Package], command_of: Callable[[Package], str]) -> str:
    """Return the shell line that runs each package's command, if it has one, in that package's folder."""
    commands = [(package.folder, command_of(package)) for package in packages]
    lines = [(folder, inside(folder, command)) for folder, command in commands if command]
    # A subshell keeps one package's `cd` from the next.
    return " && ".join(f"({line})" if folder and len(lines) > 1 else line for folder, line in lines)


def build(package: Package) -> str:
    """Return the package's build script, or else the steps that build it before it is published."""
    return package.command("build", "compile") or npm_test.build_before_publishing(package)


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
    """Return the command that runs the package's tests, without any lint or build around it. It may be empty."""
    return next(iter(npm_test.find(package).commands), "")


def with_tests(detection: Detection, packages: Sequence[Package]) -> Detection:
    """Give the detection these packages' tests as its gate, and raise `UsageError` if their runner is not installed.

    What a test script builds first goes into the build gate. Its other steps, such as a linter, are named in a note.
    """
    found = {package.folder: npm_test.find(package) for package in packages}
    packages = [package for package in packages if found[package.folder].commands]
    if not packages:
        return replace(detection, config=with_gates(detection.config, test=""), fallback_tests=())
    build = detection.config.gates.build
    for package in packages:
        tests = found[package.folder]
        node.require_installed(package, f"{tests.build} && {tests.commands[0]}")
        if tests.build not in build:
            # The scripts for benchmarks and for tests often both begin by building the package.
            own = tests.build if package.folder else _without_shared_start(tests.build, build)
            build = " && ".join(filter(None, [_enclosed(build), _enclosed(inside(package.folder, own))]))

    def command(rank: int) -> str:
        return in_each(packages, lambda package: found[package.folder].commands[: rank + 1][-1])

    gate, *fallbacks = map(command, range(max(len(tests.commands) for tests in found.values())))
    notes = list(detection.notes)
    gates = detection.config.gates
    steps = (step for tests in found.values() for step in tests.left_out)
    if left_out := [f"`{step}`" for step in dict.fromkeys(steps) if step not in gates.lint + gates.typecheck]:
        notes.append(f"The test gate leaves out these steps of the test script: {some(left_out)}.")
    config = with_gates(detection.config, build=build, test=gate)
    return replace(detection, config=config, notes=notes, fallback_tests=fallbacks)


def _without_shared_start(line: str, earlier: str) -> str:
    """Drop a line's first step if the earlier line began with it too, and it is one simple command."""
    first, _, rest = line.partition(" && ")
    is_simple = not re.search(r"""^(cd|export) |["'()]""", first)
    return rest if is_simple and earlier.startswith(f"{first} && ") else line


def _enclosed(line: str) -> str:
    """Put a line that changes its folder into a subshell."""
    return f"({line})" if line.startswith("cd ") else line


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
