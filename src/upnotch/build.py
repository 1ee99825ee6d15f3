"""The build gate, and the proof that each side's compiled modules come from its own source."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import msgspec

from upnotch.errors import UsageError
from upnotch.home import state_folder
from upnotch.process import toolchains, tools
from upnotch.process.child import Finished
from upnotch.repo import backend, manifest
from upnotch.repo.patterns import CACHES
from upnotch.text import quote, trouble

if TYPE_CHECKING:
    from upnotch.rig import Side

AUTO = "auto"
SEED = "build-cache"


def run(side: "Side", changed: Collection[str]) -> None:
    """`changed` names the files that differ since this side was last built."""
    _set_up(side)
    if command := side.rig.config.gates.build:
        _build(side, command, changed)
    if not _seed(side).exists():
        share_cache(side)


def share_cache(side: "Side") -> None:
    if _is_first(side) and side.cache.exists():
        _copy_cache(side.cache, _seed(side))


def _seed(side: "Side") -> Path:
    """The build cache of a baseline commit. Each side starts from a copy, so libraries are compiled only once."""
    return state_folder(side.rig.source.root) / SEED


def _copy_cache(source: Path, destination: Path) -> None:
    manifest.remove_folder(draft := destination.with_suffix(".new"))
    shutil.copytree(source, draft, symlinks=True)
    manifest.remove_folder(destination)
    draft.rename(destination)


def _set_up(side: "Side") -> None:
    """Give the side a build cache of its own, and the dependencies that a sandbox could not download."""
    rig = side.rig
    in_cargo_cache = toolchains.CARGO in rig.toolchains and rig.config.measure.kind in ("criterion", "kernel")
    if not side.cache.exists() and (in_cargo_cache or any(toolchain.cache for toolchain in rig.toolchains)):
        if _seed(side).exists():
            _copy_cache(_seed(side), side.cache)
            # Cargo goes by the times of files, and the seed may be of another commit.
            for path in filter(Path.is_file, (side.path / path for path in side.checkout.tracked())):
                os.utime(path, follow_symlinks=False)
        side.cache.mkdir(exist_ok=True)
    if in_cargo_cache and not os.path.lexists(side.path / "target"):
        (side.cache / "target").mkdir(exist_ok=True)
        (side.path / "target").symlink_to(side.cache / "target")
    if _is_first(side):
        for toolchain in rig.toolchains:
            _fetch(side, toolchain)


def _is_first(side: "Side") -> bool:
    """Whether this is the first checkout of a baseline commit, which is the user's own code."""
    return not side.rig.facts.seconds and side is side.rig.base


def _fetch(side: "Side", toolchain: toolchains.Toolchain) -> None:
    rig, files = side.rig, map(PurePosixPath, side.checkout.tracked())
    entered = re.findall(r"(?:\bcd|-C|--manifest-path)[ =]('[^']*'|[^\s;&|)]+)", toolchains.commands(rig.config))
    named = {PurePosixPath(word.strip("'").removesuffix(toolchain.manifest)) for word in (".", *entered)}
    for folder in (file.parent for file in files if file.name == toolchain.manifest):
        if folder in named and not (side.path / folder / "vendor").is_dir():
            rig.transcript.step(f"{toolchain.program} {toolchain.fetch}")
            rig.transcript.write(toolchains.fetch(toolchain, side.path / folder, rig.environment(side.path)))


def _build(side: "Side", command: str, changed: Collection[str]) -> None:
    rig, natives = side.rig, side.rig.facts.natives
    if natives and rig.python and rig.python.series != rig.facts.compiled_for:
        raise UsageError(
            f"This run's modules are compiled for Python {rig.facts.compiled_for}, and the interpreter is now "
            f"{rig.python.series}. Bring the old one back, or start a new run with `upnotch baseline`."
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
    if not (is_fresh and command == AUTO):
        rig.transcript.step(f"build of the {side.label}")
        done = _automatic(side) if command == AUTO else side.shell("build", command)
        if not done.ok:
            raise side.failed("typecheck_failed", "The build", done, trouble(done.output))
        said = trouble(done.output)
    for name, origin in _origins(side, list(natives)).items():
        if origin != natives[name]:
            lost = said if said and not (side.path / natives[name]).exists() else quote(origin)
            raise side.failure("typecheck_failed", f"The compiled module {name} no longer loads as such.{lost}")


def natives(side: "Side") -> dict[str, str]:
    """The modules that the build has compiled and that load: the file of each."""
    built = _compiled(side)
    return {name: origin for name, origin in _origins(side, list(built)).items() if origin == built[name]}


def _is_compiled_in(path: str, files: Collection[str]) -> bool:
    """Python source is, where Cython or mypyc has made a module of it."""
    if path.endswith("/") or path in CACHES:
        return False
    return not path.endswith(".py") or any(file.startswith(path[:-2]) for file in files)


def _compiled(side: "Side") -> dict[str, str]:
    found, given = {}, side.rig.store.files() | set(side.checkout.tracked())
    files = [path for path, _ in manifest.walk(side.path) if path.endswith(".so") and path not in given]
    for file in map(PurePosixPath, files):
        for root in sorted(filter(file.is_relative_to, side.rig.facts.import_roots or ["."]), key=len)[-1:]:
            parts = [*file.relative_to(root).parts[:-1], file.name.partition(".")[0]]
            if all(map(str.isidentifier, parts)) and parts[0] not in ("build", "target"):
                found[".".join(parts).removesuffix(".__init__")] = str(file)
    return found


def _origins(side: "Side", names: Sequence[str]) -> dict[str, str]:
    if not names or not side.rig.python:
        return {}
    done = side.start("imports", side.rig.probe("natives", *names)).wait()
    try:
        origins = msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=dict[str, str])
    except msgspec.DecodeError:
        raise side.failed("typecheck_failed", "Importing the compiled modules", done) from None
    return {name: origins.get(name, "") for name in names}


def _automatic(side: "Side") -> Finished:
    """With the tools that the project's environment has, or else with the ones that it asks for."""
    rig = side.rig
    if not rig.python or not (system := backend.read(side.path, rig.facts.import_roots)):
        raise UsageError('`build = "auto"` needs Python, and a pyproject.toml or setup.py. Write the build command.')
    folder = tools.place(state_folder(rig.source.root), rig.python, system.requires)
    logged = rig.transcript.length
    done = _call(side, "build", system, folder)
    if folder.exists() or (done.ok and _compiled(side)) or side.is_on_trial:
        return done
    rig.transcript.cut(logged)
    rig.transcript.step("fetching the project's build tools")
    try:
        with tools.filling(folder) as draft:
            tools.fetch(rig.python, system.requires, draft)
            if (asked := _call(side, "requires", system, draft)).ok:
                more = msgspec.json.decode(asked.stdout.strip().rpartition("\n")[2], type=list[str])
                tools.fetch(rig.python, more, draft)
    except UsageError as error:
        raise side.failure("typecheck_failed", f"The build failed.{trouble(done.output)}\n{error.message}") from None
    return _call(side, "build", system, folder)


def _call(side: "Side", action: str, system: backend.BuildSystem, folder: Path) -> Finished:
    rig, env = side.rig, {}
    if folder.exists():
        env = {"PYTHONPATH": str(folder), "PATH": f"{folder}/bin:{rig.environment(side.path).get('PATH', os.defpath)}"}
    argv = rig.probe("build", action, msgspec.json.encode(system).decode())
    return side.finish("build", side.start("build", argv, env, readable=[folder] * folder.exists()))
