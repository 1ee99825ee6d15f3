"""Compiled extension modules: their build, and the proof that each side loads those built from its own source."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from upnotch.core.config import AUTO_BUILD
from upnotch.core.errors import UsageError
from upnotch.core.home import state_folder
from upnotch.core.text import quote, some, trouble
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.python import backend, tools
from upnotch.languages.python.toolchain import probe, python_of
from upnotch.repo import manifest
from upnotch.repo.artifacts import compiled_in_place
from upnotch.repo.patterns import CACHES


def build(side: Side, command: str, changed: Collection[str]) -> None:
    python, natives = python_of(side.context), side.facts.natives
    if natives and python and python.series != side.facts.compiled_for:
        raise UsageError(
            f"This run's modules are compiled for Python {side.facts.compiled_for}, and the interpreter is now "
            f"{python.series}. Bring the old one back, or start a new run with `upnotch baseline`."
        )
    is_fresh = bool(natives) and all((side.path / file).is_file() for file in natives.values())
    is_fresh = is_fresh and not any(_is_compiled_in(path, natives.values()) for path in changed)
    if not is_fresh:
        # Many builds shrug off a module that fails to compile, and would leave the old one in its place.
        stale = {PurePosixPath(file).name for file in natives.values()}
        for path, entry in list(manifest.walk(side.path)):
            if entry.name in stale and not path.endswith("/"):
                os.unlink(entry)
    said = ""
    if not (is_fresh and command == AUTO_BUILD):
        side.transcript.step(f"build of the {side.label}")
        done = _automatic(side) if command == AUTO_BUILD else side.shell("build", command)
        if not done.ok:
            raise side.failed("typecheck_failed", "The build", done, trouble(done.output))
        said = trouble(done.output)
    for name, origin in _origins(side, list(natives)).items():
        if origin != natives[name]:
            lost = said if said and not (side.path / natives[name]).exists() else quote(origin)
            raise side.failure("typecheck_failed", f"The compiled module {name} no longer loads as such.{lost}")


def natives(side: Side) -> dict[str, str]:
    """The modules that the build has compiled and that load: the file of each."""
    built = _compiled(side)
    return {name: origin for name, origin in _origins(side, list(built)).items() if origin == built[name]}


def _is_compiled_in(path: str, files: Collection[str]) -> bool:
    """Python source is, where Cython or mypyc has made a module of it."""
    if path.endswith("/") or path in CACHES:
        return False
    return not path.endswith(".py") or any(file.startswith(path[:-2]) for file in files)


def _compiled(side: Side) -> dict[str, str]:
    found, given = {}, side.context.store.files() | set(side.checkout.tracked())
    files = [path for path, _ in manifest.walk(side.path) if path.endswith(".so") and path not in given]
    for file in map(PurePosixPath, files):
        for root in sorted(filter(file.is_relative_to, side.facts.import_roots or ["."]), key=len)[-1:]:
            parts = [*file.relative_to(root).parts[:-1], file.name.partition(".")[0]]
            if all(map(str.isidentifier, parts)) and parts[0] not in ("build", "target"):
                found[".".join(parts).removesuffix(".__init__")] = str(file)
    return found


def _origins(side: Side, names: Sequence[str]) -> dict[str, str]:
    if not names or not python_of(side.context):
        return {}
    done = side.run("imports", probe(side, "natives", *names))
    try:
        origins = msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=dict[str, str])
    except msgspec.DecodeError:
        raise side.failed("typecheck_failed", "Importing the compiled modules", done) from None
    return {name: origins.get(name, "") for name in names}


def _automatic(side: Side) -> Finished:
    """With the tools that the project's environment has, or else with the ones that it asks for."""
    python = python_of(side.context)
    if not python or not (system := backend.read(side.path, side.facts.import_roots)):
        raise UsageError('`build = "auto"` needs Python, and a pyproject.toml or setup.py. Write the build command.')
    folder = tools.place(state_folder(side.context.source.root), python, system.requires)
    done = _call(side, "build", system, folder)
    if folder.exists() or (done.ok and _compiled(side)) or side.is_on_trial:
        return done
    side.transcript.step("fetching the project's build tools")
    try:
        with tools.filling(folder) as draft:
            tools.fetch(python, system.requires, draft)
            if (asked := _call(side, "requires", system, draft)).ok:
                more = msgspec.json.decode(asked.stdout.strip().rpartition("\n")[2], type=list[str])
                tools.fetch(python, more, draft)
    except UsageError as error:
        raise side.failure(
            "typecheck_failed", f"The build failed.{trouble(done.output)}\n{error.message}", done.output
        ) from None
    return _call(side, "build", system, folder)


def _call(side: Side, action: str, system: backend.BuildSystem, folder: Path) -> Finished:
    env = {}
    if folder.exists():
        env = {"PYTHONPATH": str(folder), "PATH": f"{folder}/bin:{side.environment().get('PATH', os.defpath)}"}
    argv = probe(side, "build", action, msgspec.json.encode(system).decode())
    return side.record("build", side.run("build", argv, env, readable=[folder] if folder.exists() else []))


def unbuilt_warning(side: Side) -> list[str]:
    """Warn of modules that are compiled in the user's working tree, and that nothing builds in a checkout."""
    in_place = compiled_in_place(side.context.source, side.config)
    stale = [path for path in in_place if not (side.path / path).exists()]
    if side.facts.natives or not stale:
        return []
    return [
        f"Your working tree has {some(stale)}, but nothing builds that in a checkout, so what is measured runs without "
        'it. Set `build` under [gates]; "auto" uses the project\'s own build backend.'
    ]
