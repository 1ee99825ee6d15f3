"""Works out, for `upnotch init`, the config of a Go module that has benchmarks.

The config's *scope* is the files that an experiment may edit, its *frozen* files are those that no experiment may
change, and its *gates* are the commands that a change has to pass. A module is known by its folder, which has a final
slash and is empty for the repository's root.
"""

import itertools
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from upnotch.core.config import Config, Gates, Measure
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, leaving_out
from upnotch.languages.go import benchmarks
from upnotch.languages.layout import inside, nearest

_IDEAS = Path(__file__).with_name("ideas.md")
# A package has its assembly beside its Go files, and the C that cgo compiles.
_PACKAGE_SUFFIXES = (".go", ".s", ".c", ".h")
_MODULE_NAME = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
# This matches the folder of a package such as `internal/testutil`.
_TEST_HELPER_FOLDER = re.compile(r"(^|/)(test(ing|utils?|helpers?|support)|assert|require)$")
# This matches `import "a/b"`, and a line such as `name "a/b" // why` in a group of imports.
_IMPORT_PATH = re.compile(r'^\s*(?:import\s+)?(?:[\w.]+\s+)?"([^"\s]+)"\s*(?://.*)?$', re.MULTILINE)


def detect(project: Project) -> Detection | None:
    """Return a config for the topmost module with benchmarks below the folder where `init` was started, or None.

    The benchmarks of any other module are left out. `init` tries the `fallback_tests` if the test gate fails as a
    whole, and the `quick_tests` as a part to run first if the gate is slow.
    """
    all_files = benchmarks.benchmark_files(project.git)
    # `nearest` returns the closest folder above the file that has a tracked go.mod, or None.
    module_of = {file: nearest(file, "go.mod", project.tracked) for file in all_files if file.startswith(project.start)}
    modules = [module for module in module_of.values() if module is not None]
    if not modules:
        return None
    module = min(modules, key=len)
    files = [file for file in module_of if module_of[file] == module]
    gates = Gates(
        build=inside(module, "go build ./..."),
        lint=inside(module, "go vet ./..."),
        test=inside(module, "go test ./..."),
    )
    config = _with_scope(project, Config(scope=["*"], gates=gates, measure=Measure(kind="go")), module, files)
    packages = _package_arguments(module, files)
    notes = [
        f"The benchmarks of the module in {other} are left out. To take those, run `upnotch init --force` there."
        for other in sorted(set(modules) - {module})
    ]
    return Detection(
        leaving_out(config, [file for file in all_files if file not in files]),
        files,
        notes,
        ideas=_IDEAS,
        # `go test` vets the code first, and a newer Go finds fault with more of an old project.
        fallback_tests=[inside(module, f"go test {each}") for each in (packages, "-vet=off ./...")],
        quick_tests=[inside(module, f"go test -short {packages}")],
    )


def _with_scope(project: Project, config: Config, module: str, benchmark_files: list[str]) -> Config:
    """Put the packages that the benchmarks import in scope, and freeze those that only help the tests."""
    sources = [
        path
        for path in project.editable(config)
        if path.endswith(".go")
        and path not in benchmarks.NEVER_BUILT
        and nearest(path, "go.mod", project.tracked) == module
    ]
    source_folders = set(map(posixpath.dirname, sources))
    benchmark_folders = set(map(posixpath.dirname, benchmark_files))
    measured = _with_imports(project, module, [*sources, *benchmark_files], benchmark_folders)
    # A change could weaken the tests through their helpers, so such packages are frozen. The exception is a project
    # whose benchmarks measure nothing but such packages.
    helpers = {folder for folder in source_folders if _TEST_HELPER_FOLDER.search(folder.removeprefix(module))}
    if measured <= helpers:
        helpers = set()
    return replace(
        config,
        scope=_package_patterns(project, sorted(source_folders & (measured - helpers))),
        frozen=[layout.pattern(f"{folder}/") for folder in sorted(helpers)],
    )


def _package_patterns(project: Project, folders: list[str]) -> list[str]:
    """Return patterns for the source files in these folders, and not for those in the packages below them."""
    present = {(posixpath.dirname(path), posixpath.splitext(path)[1]) for path in project.tracked}
    patterns = []
    for folder, suffix in itertools.product(folders, _PACKAGE_SUFFIXES):
        if (folder, suffix) in present:
            prefix = layout.pattern(f"{folder}/") if folder else "/"
            patterns.append(f"{prefix}*{suffix}")
    return patterns


def _package_arguments(module: str, files: Collection[str]) -> str:
    """Return the packages of these files, as `go test` takes them in the module's folder."""
    packages = sorted({posixpath.relpath(posixpath.dirname(file) or ".", module or ".") for file in files})
    return shlex.join(package if package == "." else f"./{package}" for package in packages)


def _with_imports(project: Project, module: str, sources: Collection[str], folders: set[str]) -> set[str]:
    """Return `folders`, and the folders of the module's packages that they import, directly or not.

    Only the files in `sources` are read for imports.
    """
    declared = _MODULE_NAME.search(project.read(f"{module}go.mod"))
    import_prefix = f"{declared[1]}/" if declared else "/"
    sources_by_folder = defaultdict(list)
    for path in sources:
        sources_by_folder[posixpath.dirname(path)].append(path)
    reached = set(folders)
    unread = list(folders)
    while unread:
        for path in sources_by_folder[unread.pop()]:
            for imported in _IMPORT_PATH.findall(project.read(path)):
                folder = (module + f"{imported}/".removeprefix(import_prefix)).rstrip("/")
                if f"{imported}/".startswith(import_prefix) and folder not in reached:
                    reached.add(folder)
                    unread.append(folder)
    return reached
