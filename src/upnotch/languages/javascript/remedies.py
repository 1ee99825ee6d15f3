"""Says what mends a benchmark script that does not load, or that measures none of the project."""

import contextlib
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages import layout
from upnotch.languages.carrying import NODE_MODULES
from upnotch.languages.javascript import arguments, node
from upnotch.languages.javascript.package import Package

_MISSING_PACKAGE = re.compile(r"Cannot find (?:module|package) '([^'./][^']*)'")
_MISSING_FILE = re.compile(r"Cannot find module '[./]")
_NEEDS_LOADER = re.compile(
    r'Unknown file extension "\.[cm]?tsx?"|ERR_\w+_TYPESCRIPT_SYNTAX|bad option: --experimental-\w+-types'
)
# The work of a project with such files may be done where V8 does not see it.
_NATIVE_SUFFIXES = (".c", ".cc", ".cpp", ".rs", ".zig", ".wat", ".wasm")


def how_to_get(root: Path, folder: str, name: str) -> str:
    """Name the command that installs a package for the code in this folder, whether or not a package.json lists it."""
    for place in layout.folders_above(f"{folder}package.json"):
        with contextlib.suppress(OSError, UsageError):
            if name in Package.read(root, place).needs:
                return node.not_installed(root, place, name)
    wanted = _alias_in_workflows(root, name) or name
    return f"No package.json lists {name}. Run `npm install --save-dev {wanted}` in {root / folder}, and try again."


def _alias_in_workflows(root: Path, name: str) -> str:
    """Return `chalk5@npm:chalk@5` if CI installs chalk5 so. The package of that name would be a stranger's."""
    for workflow in sorted(root.glob(".github/workflows/*.y*ml")):
        text = re.sub("[\"']", "", workflow.read_text(errors="replace"))
        if alias := re.search(rf"(?<!\S){re.escape(name)}@npm:[\w@/.^~-]+", text):
            return alias[0]
    return ""


def for_script(side: Side, file: str, error: str) -> str:
    """Return the next step for a script that has ended with this error before its first benchmark."""
    root = side.context.source.root
    folder = f"{posixpath.dirname(file)}/".removeprefix("/")
    if missing := _MISSING_PACKAGE.search(error):
        name = node.package_name(missing[1])
        if not node.is_installed(root, folder, name):
            return how_to_get(root, folder, name)
        if NODE_MODULES not in side.config.carry:
            return f'Add "{NODE_MODULES}" to `carry` in {CONFIG_FILE}.'
    if _NEEDS_LOADER.search(error):
        return "Node cannot load this TypeScript alone. Run `npm install --save-dev tsx`, then `upnotch init --force`."
    see_it = f"`{arguments.by_hand(side.config.measure, file)}` runs it without upnotch."
    if _MISSING_FILE.search(error):
        return f"If a build makes that file, put its command in `gates.build` in {CONFIG_FILE}. {see_it}"
    return f"{see_it} If it is out of date, `upnotch init --force --from-tests` builds benchmarks from the tests."


def require_own_code(side: Side, files: Collection[str]) -> None:
    """Raise `UsageError` for scripts none of whose benchmarks was seen to run the source, unless it may run unseen."""
    tracked = side.context.source.paths("ls-files")
    # A script that git lacks is made by a build, which may have bundled the source into it.
    if not set(files) <= set(tracked) or any(path.endswith(_NATIVE_SUFFIXES) for path in tracked):
        return
    raise UsageError(
        f"No benchmark in {some(files)} runs any of the project's source, so no change could make one faster. If they "
        "load a copy of the project from node_modules, link the project there with `npm install PATH_OF_THE_PROJECT`. "
        "Or build benchmarks from the tests with `upnotch init --from-tests`."
    )
