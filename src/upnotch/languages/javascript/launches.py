"""Reads how a package's own scripts start its benchmarks, such as `NODE_ENV=production tsx bench/parse.ts`.

upnotch starts each benchmark script with `node` itself, so it needs the options that stand for that program.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from upnotch.execution import shell
from upnotch.languages.javascript import arguments, node, scripts
from upnotch.languages.javascript.package import Package

# This matches the name of a script, a file or a folder that is about benchmarks.
ABOUT_BENCHMARKS = re.compile(r"(?i)bench|perf|speed")
# These options of Node's load TypeScript as the program of that name does. The first that is installed is preferred.
_LOADERS = {
    "tsx": "--import=tsx",
    "jiti": "--import=jiti/register",
    "ts-node": "--require=ts-node/register/transpile-only",
    "tsm": "--loader=tsm",
}
_MODULE_LOADER_OF_TS_NODE = "--loader=ts-node/esm/transpile-only"
_NODES_OWN_TYPESCRIPT = "--experimental-transform-types"
_PROGRAMS = ("node", "bun", "deno", "esno", "vite-node", "ts-node-esm", *_LOADERS)
# These options of Node's start a debugger, a profiler or a watcher.
_UNWANTED_OPTION = re.compile(r"--(inspect|prof|cpu-prof|heap-prof|trace|watch|run\b|test\b)")
_LOADING_OPTION = re.compile(r"--(import|require|(experimental-)?loader)=.*(ts|jiti|swc|esbuild|babel|oxc|sucrase)")
_INSTALLS = re.compile(r"(npm|pnpm|yarn|bun)\b.* (install|i|ci)\b|yarn$")


class Launch(NamedTuple):
    """One start of a file by a package's script. Paths are from the repository's root."""

    # This is the file as the script names it. It may lack its suffix, or be made by a build.
    path: str
    # The script starts it in this folder, which has a final slash and is empty for the root.
    folder: str
    program: str
    options: list[str]
    arguments: list[str]
    env: dict[str, str]
    # These commands, run in the package's folder, come before it in the script.
    earlier: list[str]


def launches(package: Package) -> list[Launch]:
    """Return what the package's scripts for benchmarks start. Node comes before Bun and Deno, and short names first."""
    names = sorted(filter(ABOUT_BENCHMARKS.search, package.table("scripts")), key=len)
    found = [launch for name in names for launch in _in_script(package, name)]
    return sorted(found, key=lambda launch: launch.program in ("bun", "deno"))


def _in_script(package: Package, name: str) -> Iterator[Launch]:
    earlier: list[str] = []
    # A `cd` holds for the later steps of the same script.
    moves: dict[tuple[str, ...], str] = {}
    for spelled in scripts.spell_out(package, name):
        for step in shell.steps(spelled.line):
            words = list(map(shell.unquoted, step.words[1:]))
            if step.program == "cd" and words:
                moves[spelled.scripts] = posixpath.join(moves.get(spelled.scripts, ""), words[0])
            elif step.program in _PROGRAMS:
                folder = posixpath.normpath(posixpath.join(spelled.folder, moves.get(spelled.scripts, "")))
                if launch := _read_step(step, words, f"{folder}/".removeprefix("./"), list(earlier)):
                    yield launch
        if not _INSTALLS.match(spelled.line):
            earlier.append(scripts.joined([spelled], package.folder))


def _read_step(step: shell.Step, words: list[str], folder: str, earlier: list[str]) -> Launch | None:
    options, rest = arguments.split_off_options([word for word in words if word != "run" or step.program == "node"])
    if not rest:
        return None
    # The other programs have options of their own.
    if step.program not in ("node", "tsx"):
        options = []
    options = [option for option in options if not _UNWANTED_OPTION.match(option)]
    assignments = (shell.unquoted(word).partition("=") for word in step.assignments)
    env = {name: value for name, _, value in assignments if "$" not in value}
    if tsconfig := next((option for option in options if option.startswith("--tsconfig=")), None):
        options.remove(tsconfig)
        env["TSX_TSCONFIG_PATH"] = tsconfig.partition("=")[2]
    options = [*arguments.split_off_options(env.pop("NODE_OPTIONS", "").split())[0], *options]
    path = posixpath.normpath(posixpath.join(folder, rest[0]))
    return Launch(path, folder, step.program, options, rest[1:], env, earlier)


def typescript_options(package: Package, launch: Launch | None) -> list[str]:
    """Return the options that make Node load TypeScript, unless the launch's own do so."""
    if launch and any(map(_LOADING_OPTION.match, launch.options)):
        return []
    if launch and launch.program == "node" and launch.path.endswith("ts"):
        # The project relies on Node's own type stripping, which before Node 22.18 has to be asked for.
        return [] if any("-types" in option for option in launch.options) else ["--experimental-strip-types"]
    installed = [name for name in _LOADERS if node.is_installed(package.root, package.folder, name)]
    # jiti is often there only for the sake of another tool.
    wanted = [name for name in installed if name == "tsx" or name in package.needs]
    loader = launch.program if launch and launch.program in installed else next(iter(wanted), None)
    if loader == "ts-node" and package.fields.get("type") == "module":
        return [_MODULE_LOADER_OF_TS_NODE]
    return [_LOADERS[loader] if loader else _NODES_OWN_TYPESCRIPT]
