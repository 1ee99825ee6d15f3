"""The project's interpreter as a toolchain: how it is made to import a checkout's code, and to run upnotch's probes.

A toolchain tells upnotch which variables and folders a language needs to run in a sandboxed checkout. A `Site` is that
checkout, with the config and what the baseline has proved. A probe is a script in `probes/`, which runs in the
project's interpreter.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file, state_folder
from upnotch.core.text import some
from upnotch.execution import toolchains
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.execution.toolchains import Installation, Site, Toolchain
from upnotch.languages.base import Search
from upnotch.languages.python import interpreter, tools
from upnotch.languages.python.interpreter import Interpreter
from upnotch.oracle import portable

Answer = TypeVar("Answer")

PROBES = Path(__file__).parent / "probes"
# The probes import these modules of the oracle.
PORTABLE = Path(portable.__file__).parent
# This is the default of `measure.python`: whichever interpreter is on the PATH, if there is one.
_ANY_PYTHON = "python"
# Project code does not inherit these. The first two decide where bytecode is kept, and pytest sets the third.
_DROPPED_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTEST_CURRENT_TEST")
# `uv run` would otherwise point the user's environment, which every checkout links to, at that checkout.
_NO_SYNC = {"UV_NO_SYNC": "1"}
# These are set unless `measure.env` sets them.
_DEFAULT_VARIABLES = {"PYTHONHASHSEED": "0", **_NO_SYNC}
# It matches a path in the source of an editable install's import hook, such as `'/home/ann/shop/src'`.
_QUOTED_ABSOLUTE_PATH = re.compile(r"'(/[^']+)'")
# This script stands in for uv. The real program's path goes between the braces.
_UV_WITHOUT_SYNC = """\
#!/bin/sh
# Every checkout shares the user's environment, so none may sync it.
[ "$1" = sync ] || exec {} "$@"
"""


@dataclass(frozen=True)
class PythonToolchain(Toolchain):
    """The project's interpreter, with the variables and folders that it needs in a checkout."""

    # A project in another language may have no interpreter.
    python: Interpreter | None = None
    # This has the folder with the packages that upnotch lends to the project, if there are any.
    borrowed: Sequence[Path] = ()
    # This has the folder with upnotch's stand-in for uv, if the project uses uv.
    shims: Sequence[Path] = ()

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        """Return the environment in which Python imports the checkout's code, and `python` is the project's own."""
        measure = site.config.measure
        env = {name: value for name, value in env.items() if name not in _DROPPED_VARIABLES or name in measure.env}
        env |= {name: value for name, value in _DEFAULT_VARIABLES.items() if name not in measure.env}
        env |= self._import_variables(env, site)
        program_folders = list(self.shims)
        if self.python and self.python.is_environment and measure.python != _ANY_PYTHON:
            program_folders.append(Path(self.python.executable).parent)
            env.setdefault("UV_PROJECT_ENVIRONMENT", str(self.python.prefix))
        return env | {"PATH": _path_starting_with(program_folders, env)}

    def _import_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        """Return the variables that put the checkout's packages ahead of whatever is installed.

        `import_roots` are the folders that the project is imported from, such as `src`, and `packages` are the names of
        its top-level packages.
        """
        variables = {}
        roots = [str(site.checkout / root) for root in site.facts.import_roots]
        if self.python and self.python.has_import_hook and site.facts.packages:
            # An editable install's import hook would load the packages from the user's working tree. The sitecustomize
            # in this folder keeps the hook away from the packages that the variable names.
            roots.insert(0, str(PROBES / "start"))
            variables["UPNOTCH_PACKAGES"] = "\n".join([f"{site.root}/", str(site.checkout), *site.facts.packages])
        entries = [entry for entry in (*roots, env.get("PYTHONPATH"), *map(str, self.borrowed)) if entry]
        if entries:
            variables["PYTHONPATH"] = os.pathsep.join(entries)
        return variables

    def agent_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        """Return the variables under which an agent's own commands import the code in its workspace."""
        # `environment([], site)` has the variables that project code gets before any language has adjusted them.
        import_variables = self._import_variables(toolchains.environment([], site), site)
        # The agent's workspace links to the user's virtual environment, as the other checkouts do.
        return import_variables | _NO_SYNC | {"PATH": _path_starting_with(self.shims, env)}

    def identity(self) -> list[str]:
        """Return what tells this interpreter from another."""
        return [self.python.executable, self.python.version] if self.python else []

    def executables(self) -> list[str]:
        return [self.python.executable] if self.python else []

    def library_folders(self) -> list[Path]:
        """Return the folders that the interpreter imports from, and so has to be able to read in the sandbox."""
        if not self.python:
            return []
        folders = list(map(Path, self.python.path))
        if self.python.is_environment:
            folders.append(self.python.prefix)
        # An editable install that works through an import hook keeps its folders in that hook's source.
        for site_folder in self.python.site_folders:
            for hook in site_folder.glob("_*editable*.py"):
                folders += map(Path, _QUOTED_ABSOLUTE_PATH.findall(hook.read_text(errors="replace")))
        return folders

    def supplied_folders(self) -> list[Path]:
        """Return the folders of upnotch's own that project code has to be able to read."""
        return [*self.borrowed, *self.shims]

    def warmable_folders(self) -> list[Path]:
        """Return the folders where Python may keep bytecode, as it would outside a sandbox: libraries and probes."""
        return [*self.python.site_folders, PROBES, PORTABLE] if self.python else []

    def installed_packages(self) -> list[str]:
        """Return the names of the entries in `site-packages`."""
        if not self.python:
            return []
        return [name for folder in self.python.site_folders for name in os.listdir(folder)]


def _path_starting_with(folders: Sequence[Path], env: Mapping[str, str]) -> str:
    return os.pathsep.join([*map(str, folders), env.get("PATH", os.defpath)])


def python_of(context: Context) -> Interpreter | None:
    """Return the project's interpreter, if it has one."""
    return context.toolchain(PythonToolchain).python


def probe(side: Side, name: str, *arguments: str) -> list[str]:
    """Return the command that runs one of the probes in the project's interpreter."""
    python = python_of(side.context)
    assert python
    return [python.executable, str(PROBES / "launch.py"), name, *arguments]


def probe_answer(finished: Finished, answer_type: type[Answer]) -> Answer:
    """Decode the JSON on the last line that a probe has printed. The project's code may have printed the others."""
    last_line = finished.stdout.strip().rpartition("\n")[2]
    return msgspec.json.decode(last_line, type=answer_type)


def find(search: Search, installation: Installation, is_required: bool) -> PythonToolchain:
    """Find the interpreter, and fetch the packages that the config borrows if they are not there yet.

    A missing interpreter is an error only if it `is_required`, or if the config names one.

    `search` has the config and the repository's root. `installation` lists the places where Python may be installed,
    which the sandbox has to show.
    """
    measure = search.config.measure
    shims = _make_shims(search)
    try:
        python = interpreter.describe(measure.python, search.root)
    except UsageError:
        if is_required or measure.python != _ANY_PYTHON:
            raise
        return PythonToolchain(installation, shims=shims)
    borrowed = []
    if measure.borrow:
        borrowed.append(_borrow(search, python))
        python = msgspec.structs.replace(python, has=[*python.has, *measure.borrow])
    return PythonToolchain(installation, version=python.version, python=python, borrowed=borrowed, shims=shims)


def _borrow(search: Search, python: Interpreter) -> Path:
    """Return the folder with the packages in `measure.borrow`, and fetch them first if it does not exist."""
    wanted = search.config.measure.borrow
    folder = tools.folder_for(state_folder(search.root), python, wanted)
    if not folder.exists():
        search.transcript.step(f"fetching {some(wanted)}")
        with tools.draft_of(folder) as draft:
            tools.fetch(python, wanted, draft)
    return folder


def _make_shims(search: Search) -> list[Path]:
    """Write a stand-in for uv that ignores `uv sync`, if the project uses uv. Return its folder, for the PATH."""
    uv = shutil.which("uv")
    if not (uv and (search.root / "uv.lock").exists()):
        return []
    shim = search.folder / "shims" / "uv"
    script = _UV_WITHOUT_SYNC.format(shlex.quote(uv)).encode()
    if not (os.access(shim, os.X_OK) and shim.read_bytes() == script):
        replace_file(shim, script)
        shim.chmod(0o700)
    return [shim.parent]
