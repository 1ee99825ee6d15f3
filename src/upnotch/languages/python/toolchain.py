"""The project's interpreter as a toolchain: how it is made to import a checkout's code, and to run upnotch's probes."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file, state_folder
from upnotch.core.text import some
from upnotch.execution import toolchains
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.execution.toolchains import Installation, Site, Toolchain
from upnotch.languages.base import Search
from upnotch.languages.python import interpreter, tools
from upnotch.languages.python.interpreter import Interpreter
from upnotch.oracle import portable

PROBES = Path(__file__).parent / "probes"
# The probes import these modules of the oracle.
PORTABLE = Path(portable.__file__).parent
_DROPPED_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTEST_CURRENT_TEST")
# `uv run` would otherwise point the user's environment, which every checkout links to, at that checkout.
_NO_SYNC = {"UV_NO_SYNC": "1"}
_UV_WITHOUT_SYNC = """\
#!/bin/sh
# Every checkout shares the user's environment, so none may sync it.
[ "$1" = sync ] || exec {} "$@"
"""


@dataclass(frozen=True)
class PythonToolchain(Toolchain):
    # A project in another language may have no interpreter.
    python: Interpreter | None = None
    # The folder with the packages that upnotch lends to the project, and the one with its stand-in for uv.
    borrowed: Sequence[Path] = ()
    shims: Sequence[Path] = ()

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        measure = site.config.measure
        env = {name: value for name, value in env.items() if name not in _DROPPED_VARIABLES or name in measure.env}
        env |= {name: value for name, value in {"PYTHONHASHSEED": "0", **_NO_SYNC}.items() if name not in measure.env}
        env |= self._import_variables(env, site)
        programs = list(map(str, self.shims))
        if self.python and self.python.is_environment and measure.python != "python":
            bin_folder = Path(self.python.executable).parent
            programs.append(str(bin_folder))
            env.setdefault("UV_PROJECT_ENVIRONMENT", str(bin_folder.parent))
        return env | {"PATH": os.pathsep.join([*programs, env.get("PATH", os.defpath)])}

    def _import_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        """Return the variables that put the checkout's packages ahead of whatever is installed."""
        variables = {}
        roots = [str(site.checkout / root) for root in site.facts.import_roots]
        if self.python and self.python.has_import_hook and site.facts.packages:
            roots.insert(0, str(PROBES / "start"))
            variables["UPNOTCH_PACKAGES"] = "\n".join([f"{site.root}/", str(site.checkout), *site.facts.packages])
        entries = [entry for entry in (*roots, env.get("PYTHONPATH"), *map(str, self.borrowed)) if entry]
        if entries:
            variables["PYTHONPATH"] = os.pathsep.join(entries)
        return variables

    def agent_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        # The agent's workspace links to the user's virtual environment, as the other checkouts do.
        search_path = os.pathsep.join([*map(str, self.shims), env.get("PATH", os.defpath)])
        return self._import_variables(toolchains.environment([], site), site) | _NO_SYNC | {"PATH": search_path}

    def identity(self) -> list[str]:
        return [self.python.executable, self.python.version] if self.python else []

    def executables(self) -> list[str]:
        return [self.python.executable] if self.python else []

    def library_folders(self) -> list[Path]:
        if not self.python:
            return []
        folders = list(map(Path, self.python.path))
        if self.python.is_environment:
            folders.append(Path(self.python.executable).parent.parent)
        # An editable install that works through an import hook keeps its folders in that hook's source.
        for hook in (file for folder in self.python.site_folders for file in folder.glob("_*editable*.py")):
            folders += map(Path, re.findall(r"'(/[^']+)'", hook.read_text(errors="replace")))
        return folders

    def supplied_folders(self) -> list[Path]:
        return [*self.borrowed, *self.shims]

    def warmable_folders(self) -> list[Path]:
        """Python may keep the bytecode of libraries and probes, as it would outside a sandbox."""
        return [*self.python.site_folders, PROBES, PORTABLE] if self.python else []

    def installed_packages(self) -> list[str]:
        return [name for folder in self.python.site_folders for name in os.listdir(folder)] if self.python else []


def python_of(context: Context) -> Interpreter | None:
    """Return the project's interpreter, if it has one."""
    return context.toolchain(PythonToolchain).python


def probe(side: Side, name: str, *arguments: str) -> list[str]:
    """Return the command that runs one of the probes in the project's interpreter."""
    python = python_of(side.context)
    assert python
    return [python.executable, str(PROBES / "launch.py"), name, *arguments]


def find(search: Search, installation: Installation, is_required: bool) -> PythonToolchain:
    """Find the interpreter, and fetch the packages that the config borrows if they are not there yet."""
    measure, shims = search.config.measure, _make_shims(search)
    try:
        python = interpreter.describe(measure.python, search.root)
    except UsageError:
        if is_required or measure.python != "python":
            raise
        return PythonToolchain(installation, shims=shims)
    borrowed = []
    if measure.borrow:
        borrowed.append(_borrow(search, python))
        python = msgspec.structs.replace(python, has=[*python.has, *measure.borrow])
    return PythonToolchain(installation, version=python.version, python=python, borrowed=borrowed, shims=shims)


def _borrow(search: Search, python: Interpreter) -> Path:
    wanted = search.config.measure.borrow
    folder = tools.place(state_folder(search.root), python, wanted)
    if not folder.exists():
        search.transcript.step(f"fetching {some(wanted)}")
        with tools.filling(folder) as draft:
            tools.fetch(python, wanted, draft)
    return folder


def _make_shims(search: Search) -> list[Path]:
    """Return the folders that go first on the PATH. A script that begins with `uv sync` then syncs nothing."""
    uv = shutil.which("uv")
    if not (uv and (search.root / "uv.lock").exists()):
        return []
    shim, script = search.folder / "shims" / "uv", _UV_WITHOUT_SYNC.format(shlex.quote(uv)).encode()
    if not (os.access(shim, os.X_OK) and shim.read_bytes() == script):
        replace_file(shim, script)
        shim.chmod(0o700)
    return [shim.parent]
