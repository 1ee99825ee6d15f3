"""The build gate `build = "auto"`, which compiles a project's extension modules with the project's own backend.

A side is the checkout that is built. The backend is called by the probe `build`, a script of upnotch's that runs in the
project's interpreter.
"""

import os
from pathlib import Path

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.home import state_folder
from upnotch.core.text import trouble
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.python import backend, tools
from upnotch.languages.python.backend import BuildSystem
from upnotch.languages.python.built_modules import built_modules
from upnotch.languages.python.interpreter import Interpreter
from upnotch.languages.python.toolchain import probe, probe_answer, python_of


def run(side: Side) -> Finished:
    """Build with the tools that the project's environment has.

    If that fails or yields no compiled module, fetch the tools that the project asks for, and build again.
    """
    python = python_of(side.context)
    system = backend.read(side.path, side.facts.import_roots) if python else None
    if not python or not system:
        raise UsageError('`build = "auto"` needs Python, and a pyproject.toml or setup.py. Write the build command.')
    tools_folder = tools.folder_for(state_folder(side.context.source.root), python, system.requires)
    first_try = _run_build_probe(side, "build", system, tools_folder)
    # A folder that exists has the tools already. And nothing is fetched for a changed commit that is being judged
    # (`is_on_trial`).
    if tools_folder.exists() or side.is_on_trial:
        return first_try
    if first_try.ok and built_modules(side):
        return first_try

    side.transcript.step("fetching the project's build tools")
    try:
        _fetch_build_tools(side, python, system, tools_folder)
    except UsageError as error:
        message = f"The build failed.{trouble(first_try.output)}\n{error.message}"
        # "typecheck_failed" is the reason code for a failed build too.
        raise side.failure("typecheck_failed", message, first_try.output) from None
    return _run_build_probe(side, "build", system, tools_folder)


def _fetch_build_tools(side: Side, python: Interpreter, system: BuildSystem, tools_folder: Path) -> None:
    """Fetch what pyproject.toml requires, and then whatever more the backend asks for once it can run."""
    # `draft` is a temporary folder, which is renamed to `tools_folder` once the block has succeeded.
    with tools.draft_of(tools_folder) as draft:
        tools.fetch(python, system.requires, draft)
        asked = _run_build_probe(side, "requires", system, draft)
        if asked.ok:
            tools.fetch(python, probe_answer(asked, list[str]), draft)


def _run_build_probe(side: Side, action: str, system: BuildSystem, tools_folder: Path) -> Finished:
    """Run the probe's action, "build" or "requires", with the fetched tools if there are any.

    "requires" prints the further packages that the backend needs. `readable` has the folders that the sandbox has to
    let the build read.
    """
    env = {}
    readable = []
    if tools_folder.exists():
        search_path = side.environment().get("PATH", os.defpath)
        env = {"PYTHONPATH": str(tools_folder), "PATH": f"{tools_folder}/bin:{search_path}"}
        readable = [tools_folder]
    argv = probe(side, "build", action, msgspec.json.encode(system).decode())
    return side.record("build", side.run("build", argv, env, readable=readable))
