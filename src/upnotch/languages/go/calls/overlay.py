"""Builds a side's packages with upnotch's hooks and its player, which `go build -overlay` lays over the checkout.

A *side* is a checkout. A function's *key* is its package's import path and its name, as in "example.com/a Cart.Total".
"""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from upnotch.core.home import replace_file
from upnotch.core.text import trouble
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of
from upnotch.languages.go import programs
from upnotch.languages.layout import nearest
from upnotch.oracle.cases import read_whole_lines
from upnotch.repo import manifest
from upnotch.verdict.facts import Survey

_PROBES = Path(__file__).parent.with_name("probes")
# The instrumenter reads type parameters, which came with Go 1.18.
_FIRST_RELEASE = 18
_PLAYER_FOLDER = "upnotchplayer"
_MAIN_FOLDER = "upnotchmain"
_MAIN = 'package main\n\nimport (\n\tplayer "{player}"\n{imports})\n\nfunc main() {{ player.Main() }}\n'
# The race detector needs cgo. Many projects switch that off, and so does conda-forge's Go, which names no C compiler.
_WITH_CGO = 'CGO_ENABLED=1 CC="${CC:-cc}" '
# `go list -json` prints one object after another, each of which starts a line.
_NEXT_PACKAGE = re.compile(r"^(?=\{)", re.MULTILINE)

Mode = Literal["record", "play", "trace"]


class Module(msgspec.Struct, rename="pascal"):
    path: str = ""
    dir: str = ""


class Package(msgspec.Struct, rename="pascal"):
    """A package, as `go list -json` describes it."""

    import_path: str
    dir: str
    name: str = ""
    module: Module = msgspec.field(default_factory=Module)
    go_files: list[str] = []
    cgo_files: list[str] = []
    test_go_files: list[str] = []
    x_test_go_files: list[str] = []
    imports: list[str] = []


class Function(msgspec.Struct):
    """What the syntax of a function shows. `probes/instrument/survey.go` explains the fields."""

    digest: str
    mentions: dict[str, bool]
    has_effect: bool
    waits: bool
    sets: bool
    counts_on_order: bool
    takes_runes: bool
    is_assembly: bool
    sharing: dict[str, bool]


class Report(msgspec.Struct):
    """What the instrumenter has found in the scope."""

    # This has the path of each file's copy, by the file's own path.
    overlay: dict[str, str]
    literals: list[str]
    functions: dict[str, Function]
    # These are the variables, constants and types, and each package's `init`, by keys like those of functions.
    declarations: dict[str, Function] = {}

    def callers_of(self, keys: Iterable[str]) -> set[str]:
        """Return these functions and all that may call them, directly or not, as far as names tell."""
        found = new = set(keys)
        while new:
            names = set(map(bare_name, new))
            new = {key for key, each in self.functions.items() if not names.isdisjoint(each.mentions)} - found
            found = found | new
        return found


def bare_name(key: str) -> str:
    """Return a function's name without its package and its receiver."""
    return key.rpartition(" ")[2].rpartition(".")[2]


def obstacle(side: Side) -> str:
    """Say why no overlay can be built on this side, or return ""."""
    if programs.release(side) < _FIRST_RELEASE:
        return f"recording calls needs Go 1.{_FIRST_RELEASE} or later"
    return "the build has an -overlay of its own" if programs.user_sets(side, "-overlay") else ""


class Overlay:
    """The copies of one side's source for one mode, and the programs that are built from them."""

    def __init__(
        self, side: Side, survey: Survey, mode: Mode, instances: Mapping[str, list[list[str]]] | None = None
    ) -> None:
        """Instrument the module of the survey's benchmarks. `instances` has the type arguments of generic functions."""
        self._side = side
        self.folder = side.cache / "oracle" / mode
        self.folder.mkdir(parents=True, exist_ok=True)
        manifest.empty_folder(self.folder)
        benchmark_files = [file_of(each) for each in survey.ids.values()]
        self._root = side.path / (nearest(benchmark_files[0], "go.mod", set(side.checkout.tracked())) or "")
        self.packages = self._listed(benchmark_files)
        self._module = next((each.module.path for each in self.packages), "")
        self.report = self._instrumented(mode, instances or {})
        self._files = dict(self.report.overlay)
        # A command's copy has another package name, which its tests would contradict. An empty path hides a file.
        for package in self.packages if mode != "record" else ():
            tests = (*package.test_go_files, *package.x_test_go_files)
            self._files |= {f"{package.dir}/{name}": "" for name in tests if package.name == "main"}
        uses_http = any("net/http" in each.imports for each in self.packages)
        for source in (_PROBES / "player").glob("*.go"):
            if uses_http or source.name != "http.go":
                self._add(f"{_PLAYER_FOLDER}/{source.name}", source.read_text(encoding="utf-8"))

    def _listed(self, benchmark_files: Collection[str]) -> list[Package]:
        """Return the packages of the scope, and without their source those that only hold benchmarks."""
        listing = self.folder / "packages.json"
        self._shell(f"{self._go('list', '-e', '-json', last='./...')} > {shlex.quote(str(listing))}")
        texts = filter(None, _NEXT_PACKAGE.split(read_whole_lines(listing)))
        paths = self._side.context.paths(benchmark_files)
        chosen = []
        for package in (msgspec.json.decode(text, type=Package) for text in texts):
            folder = self.folder_of(package)
            sources = [*package.go_files, *package.cgo_files]
            if any(paths.editable(posixpath.join(folder, name)) for name in sources):
                chosen.append(msgspec.structs.replace(package, go_files=sources))
            elif folder in map(posixpath.dirname, benchmark_files):
                chosen.append(msgspec.structs.replace(package, go_files=[]))
        return chosen

    def folder_of(self, package: Package) -> str:
        """Return a package's folder from the repository's root, which is empty for the root itself."""
        return "/".join(Path(package.dir).resolve().relative_to(self._side.path.resolve()).parts)

    def _instrumented(self, mode: Mode, instances: Mapping[str, list[list[str]]]) -> Report:
        tool, request, report = (self.folder.parent / "instrument", self.folder / "request", self.folder / "report")
        tool.mkdir(exist_ok=True)
        for source in (_PROBES / "instrument").glob("*.go"):
            replace_file(tool / source.name, source.read_bytes())
        replace_file(tool / "go.mod", f"module instrument\n\ngo 1.{_FIRST_RELEASE}\n".encode())
        asked = {"Mode": mode, "Player": self._import_path(_PLAYER_FOLDER), "Out": str(self.folder)}
        replace_file(request, msgspec.json.encode(asked | {"Packages": self.packages, "Instances": instances}))
        # The project's flags and its workspace have nothing to do with this tool.
        build = "GOFLAGS=-buildvcs=false GOWORK=off go build -o instrument ."
        self._shell(
            f"cd {shlex.quote(str(tool))} && {build} && {shlex.join(['./instrument', str(request), str(report)])}"
        )
        return msgspec.json.decode(report.read_bytes(), type=Report)

    def test_program(self, package: Package) -> Path:
        """Build a package's tests and benchmarks, and return the program."""
        program = self.folder / f"{self.packages.index(package)}.test"
        self._build(program, "test", "-c", "-vet=off", last=package.import_path)
        return program

    def player(self, import_paths: Collection[str], *flags: str) -> Path:
        """Build the program that plays calls into these packages, and return it."""
        linked = [self._importable(each) for each in self.packages if each.import_path in import_paths]
        imports = "".join(f'\t_ "{path}"\n' for path in linked)
        self._add(f"{_MAIN_FOLDER}/main.go", _MAIN.format(player=self._import_path(_PLAYER_FOLDER), imports=imports))
        program = self.folder / "".join(("player", *flags))
        self._build(program, "build", "-buildvcs=false", *flags, last=self._import_path(_MAIN_FOLDER))
        return program

    def _importable(self, package: Package) -> str:
        """Return a path by which the module's root can link a package. An internal one needs a go-between above it."""
        parts = package.import_path.removeprefix(self._module).split("/")[1:]
        while "internal" in parts[1:]:
            imported = self._import_path("/".join(parts))
            last_internal = max(place for place, part in enumerate(parts) if part == "internal")
            parts = [*parts[:last_internal], f"upnotchlink{len(self._files)}"]
            self._add("/".join([*parts, "link.go"]), f'package link\n\nimport _ "{imported}"\n')
        return self._import_path("/".join(parts))

    def _import_path(self, folder: str) -> str:
        return f"{self._module}/{folder}".removesuffix("/")

    def _add(self, path: str, source: str) -> None:
        copy = self.folder / path.replace("/", "-")
        replace_file(copy, source.encode())
        self._files[f"{self.packages[0].module.dir}/{path}"] = str(copy)

    def _build(self, program: Path, *words: str, last: str) -> None:
        file = self.folder / "overlay.json"
        replace_file(file, json.dumps({"Replace": self._files}).encode())
        self._shell(self._go(*words, f"-overlay={file}", "-o", str(program), last=last))

    def _go(self, *words: str, last: str) -> str:
        """Return a go command with the user's build flags, which come before the package."""
        command: Sequence[str] = ["go", *words, *programs.arguments(self._side).for_build, last]
        variables = _WITH_CGO if "-race" in words else ""
        return f"cd {shlex.quote(str(self._root))} && {variables}{shlex.join(command)}"

    def _shell(self, command: str) -> None:
        # The step's time limit is not that of the builds before it, which may have found everything cached.
        side = self._side.with_timeout("compile", self._side.config.timeout_seconds)
        self._side.transcript.write(f"[{side.label}] $ {command}")
        done = side.run("compile", ["/bin/sh", "-c", command])
        if not done.ok:
            raise side.failed("typecheck_failed", "Building the oracle's program", done, trouble(done.output))
