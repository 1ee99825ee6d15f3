"""The build, and the proof that what each side has built comes from its own source."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import msgspec

from upnotch.errors import UsageError
from upnotch.home import state_folder
from upnotch.process import opens, toolchains, tools
from upnotch.process.child import Finished
from upnotch.repo import backend, manifest, packages
from upnotch.repo.patterns import CACHES, Patterns
from upnotch.repo.store import is_program
from upnotch.text import quote, trouble

if TYPE_CHECKING:
    from upnotch.rig import Side

AUTO = "auto"
SEED = "build-cache"

_HEADERS = (".h", ".hh", ".hpp", ".cuh")
NATIVE_SOURCE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".zig", ".hs", ".swift", *_HEADERS)
JVM_SOURCE = (".java", ".kt", ".scala")
WEB_SOURCE = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts", ".cts")
COMPILED_SOURCE = (*NATIVE_SOURCE, *JVM_SOURCE, ".rs", ".go", ".cs", ".ts", ".tsx")
PROGRAM_SOURCE = (*COMPILED_SOURCE, *WEB_SOURCE, ".py", ".rb", ".pl", ".php", ".lua", ".jl")
# Where builds put their products, as a rule.
FOLDERS = Patterns(["dist/", "build/", "target/", "out/", "lib/", "bin/", "obj/", "esm/", "cjs/", ".gradle/"])
# ELF, Mach-O (two kinds), a Java class, an archive of objects and WebAssembly.
_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>", b"\0asm")
# These work out for themselves what an edit affects. A Makefile or a script knows only what its author wrote down.
_TRACKS_DEPENDENCIES = re.compile(r"\b(cargo|go|cmake|meson|ninja|bazel|gradlew?|mvnw?|dotnet) ")


def run(side: "Side", changed: Collection[str]) -> None:
    """`changed` names the files that differ since this side was last built."""
    _set_up(side)
    if commands := "\n".join(filter(None, [side.rig.config.gates.build, side.rig.facts.implied_build])):
        is_incremental = _began(side).exists()
        _began(side).touch()
        if is_incremental and not (side.rig.facts.natives or _TRACKS_DEPENDENCIES.search(commands)):
            _build_and_check(side, changed)
        else:
            _build_all(side, changed)
    if not _seed(side).exists():
        share_cache(side)


def _began(side: "Side") -> Path:
    """A file whose time is that of the start of the last build."""
    return side.path.with_suffix(".began")


def products(side: "Side", tracked: Collection[str]) -> set[str]:
    """Return the files that the build has made or written again. Ask before anything else runs in the checkout."""
    if not _began(side).exists():
        return set()
    began, given = _began(side).stat().st_mtime_ns, side.rig.store.files().union(tracked)
    files = ((path, entry) for path, entry in manifest.walk(side.path) if not (path.endswith("/") or path in CACHES))
    return {path for path, entry in files if path not in given or entry.stat(follow_symlinks=False).st_ctime_ns > began}


def is_compiled(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        return file.suffix == ".jar" or opened.read(8).startswith(_MAGIC)


def looks_built(root: Path, path: str) -> bool:
    """Whether an untracked file is code that a build has made."""
    is_code = path.endswith((*WEB_SOURCE, ".wasm")) and path in FOLDERS
    return is_code or is_compiled(root / path)


def _build_and_check(side: "Side", changed: Collection[str]) -> None:
    """Build on top of the last build, and from nothing where that could leave something stale."""
    edited = [side.path / path for path in changed if path.endswith((*COMPILED_SOURCE, *WEB_SOURCE))]
    if not _needs_clean_build(side, changed, edited):
        with opens.Watch(edited) as watch:
            watch.start()
            _build_all(side, changed)
        if not watch.is_complete or watch.opened().issuperset(edited):
            return
    for path in _made(side):
        if not packages.top(path):
            (side.path / path).unlink()
    _set_up(side)
    _build_all(side, changed)


def _needs_clean_build(side: "Side", changed: Collection[str], edited: Collection[Path]) -> bool:
    """A deleted file's product would stay. make overlooks new flags, and headers unless the compiler lists them."""
    if not all(file.is_file() for file in edited) or any(path.endswith(("akefile", ".mk")) for path in changed):
        return True
    makefile = side.path / "Makefile"
    lists_headers = makefile.is_file() and re.search(rb"-M[MD]", makefile.read_bytes())
    return not lists_headers and any(file.suffix in _HEADERS for file in edited)


def _given(side: "Side") -> set[str]:
    return side.rig.store.files().union(side.checkout.tracked())


def _made(side: "Side") -> list[str]:
    """Return the files in the checkout that are neither tracked nor carried."""
    given = _given(side)
    return [path for path, _ in manifest.walk(side.path) if not (path.endswith("/") or path in given)]


def _build_all(side: "Side", changed: Collection[str]) -> None:
    config, implied = side.rig.config, side.rig.facts.implied_build
    if config.gates.build:
        _build(side, config.gates.build, changed)
    if implied and implied == config.measure.command:
        _build_by_running(side, implied)
    elif implied:
        _build(side, implied, changed)


def _build_by_running(side: "Side", command: str) -> None:
    """Run the measured command for what it compiles. Nothing else may stay, or the run could store its answer."""
    for path in _made(side):
        # A script may shrug off a failed compilation, and would then run the last candidate's program.
        if not path.startswith("target/") and is_program(side.path / path):
            (side.path / path).unlink()
    side.rig.transcript.step(f"build of the {side.label}, by a run of the measured command")
    done = side.shell("build", command, {"UPNOTCH_SEED": "0"})
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done, trouble(done.output))
    made = _made(side)
    compiled = {path for path in made if path.endswith(".d") or is_compiled(side.path / path)}
    folders = _top_folders(compiled) - _top_folders(_given(side))
    for path in made:
        if not (path in compiled or path.startswith((*folders, "dist/", "build/", ".gradle/"))):
            (side.path / path).unlink()


def _top_folders(paths: Collection[str]) -> set[str]:
    return {f"{path.partition('/')[0]}/" for path in paths if "/" in path}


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
