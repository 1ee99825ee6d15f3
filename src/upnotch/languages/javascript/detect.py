"""Works out, for `upnotch init`, the config of a JavaScript or TypeScript package that has benchmarks.

The config's *scope* is the files that an experiment may edit, its *frozen* files are those that no experiment may
change, and its *gates* are the commands that a change has to pass. `modules.code` lists the tracked source files. A
package's *entries* are the files that an import of it loads, and its *products* are the files that its build makes.
"""

import functools
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.config import Config, Gates
from upnotch.languages import layout
from upnotch.languages.carrying import NODE_MODULES
from upnotch.languages.detection import Detection, Project
from upnotch.languages.javascript import command_gates, find_scripts, find_vitest, node, script_gates
from upnotch.languages.javascript.found import Found
from upnotch.languages.javascript.from_tests import finding
from upnotch.languages.javascript.launches import ABOUT_BENCHMARKS
from upnotch.languages.javascript.modules import CODE_SUFFIXES, Imports, Modules, beside
from upnotch.languages.javascript.package import Package
from upnotch.languages.javascript.script_gates import in_each
from upnotch.repo.patterns import Patterns

_IDEAS = Path(__file__).with_name("ideas.md")
# This finds the value in a config's `setupFiles: ["./a.ts"]` or `globalSetup: "./b.ts"`.
_SETUP_FILES = re.compile(r"(?:setupFiles|globalSetup)\s*:\s*(\[[^\]]*\]|.*)")
_IN_PRODUCT_FOLDER = re.compile(r"(^|/)(dist|lib|build|out)(/|$)")
# These parts of a package are not the code that is to get faster. `path in _SIDELINES` matches the patterns.
_SIDELINES = Patterns(["/.*", "/doc*/", "/example*/", "/scripts/", "/playground*/", "/dist/", "/*.config.*", "*.d.ts"])
# The files after `vitest related` may take this many characters. A longer list would make the config hard to read.
_MOST_RELATED_CHARACTERS = 399
_MOST_OTHER_FOLDERS_NAMED = 3


class _Benchmarks(NamedTuple):
    """The benchmarks that are measured together."""

    # They run in this package, with these files as vitest's config.
    package: Package
    configs: list[str]
    files: list[str]
    imports: Imports
    # These are the repository's packages that the benchmarks use, each after those that it needs.
    measured: list[Package]


def detect(project: Project) -> Detection | None:
    """Return a config for the benchmarks below the folder where `init` was started, or None if there are none.

    `init` tries the `fallback_tests` if the test gate fails as a whole, and the `quick_tests` as a part to run first if
    the gate is slow.
    """
    modules = Modules(project)
    from_tests = finding.find(modules)
    every = filter(None, [from_tests] if from_tests else [find_vitest.find(modules), find_scripts.find(modules)])
    wanted = [found for found in every if project.options.kind in (None, found.measure.kind)]
    if not wanted:
        return None
    found, *others = sorted(wanted, key=lambda each: len(each.files), reverse=True)
    notes = [
        f"There are benchmarks in {folder or './'} too. Run `upnotch init --force` in that folder to take those."
        for folder in found.other_folders[:_MOST_OTHER_FOLDERS_NAMED]
    ]
    for kind in (other.measure.kind for other in others):
        notes.append(f"There are {kind} benchmarks too: `upnotch init --force --kind {kind}` takes those.")
    config = Config(scope=["*"], carry=[NODE_MODULES], measure=found.measure)
    imports = modules.imports(found.stand_ins or found.files)
    measured = _measured_packages(modules, list(found.stand_ins or found.files), imports)
    benchmarks = _Benchmarks(found.package, found.configs, found.files, imports, measured)
    detection = Detection(config, found.files, notes, _IDEAS)
    if found.measure.kind == find_scripts.KIND:
        detection = _for_scripts(modules, benchmarks, found, detection)
        return finding.with_drafting(project, detection) if project.options.from_tests else detection
    return _for_vitest(modules, benchmarks, detection)


def _for_vitest(modules: Modules, benchmarks: _Benchmarks, detection: Detection) -> Detection:
    package, config = benchmarks.package, detection.config
    node.require_vitest(modules.project.root, package.folder, config.carry)
    config = replace(config, scope=_scope(modules, benchmarks))
    config = replace(config, frozen=_helpers(modules, benchmarks, config), gates=_gates(modules, benchmarks, config))
    has_test_script = _has_own_tests(modules, benchmarks) and "test" in package.table("scripts")
    return replace(
        detection,
        config=config,
        fallback_tests=[layout.inside(package.folder, "npm test")] if has_test_script else [],
        quick_tests=_related_tests(modules, benchmarks, config),
    )


def _for_scripts(modules: Modules, benchmarks: _Benchmarks, found: Found, detection: Detection) -> Detection:
    """Complete the config of scripts for benchmark.js, tinybench or mitata. Their tests may use any runner."""
    find_scripts.require_runners(modules, found)
    fixtures = _fixtures(modules, benchmarks)
    config = replace(detection.config, scope=_scope(modules, benchmarks, fixtures))
    is_frozen = modules.project.paths(config, benchmarks.files).frozen
    frozen = layout.grouped_patterns(path for path in fixtures if not is_frozen(path))
    frozen = [*layout.anchored(frozen, modules.project.tracked), *_helpers(modules, benchmarks, config)]
    config = replace(config, frozen=list(dict.fromkeys(frozen)))
    config = _with_colours(modules, benchmarks, config)
    in_scope = _packages_in_scope(modules, benchmarks, config)
    tested = command_gates.tested_packages(modules, in_scope)
    built = command_gates.packages_to_build(modules, benchmarks.measured, [*found.files, *modules.tests_of(tested)])
    build = layout.inside(found.package.folder, found.build) or in_each(built, script_gates.build)
    typecheck = in_each(in_scope, functools.partial(script_gates.typecheck, modules.project))
    gates = Gates(build=build, typecheck=typecheck, lint=in_each(tested, script_gates.lint))
    return script_gates.with_tests(replace(detection, config=replace(config, gates=gates)), tested)


def _with_colours(modules: Modules, benchmarks: _Benchmarks, config: Config) -> Config:
    """Switch colours on for source that looks for a terminal. A script has one when run by hand, and none here."""
    scope = Patterns(config.scope)
    if not any("FORCE_COLOR" in modules.project.read(path) for path in benchmarks.imports.files if path in scope):
        return config
    return replace(config, measure=replace(config.measure, env={"FORCE_COLOR": "1", **config.measure.env}))


def _fixtures(modules: Modules, benchmarks: _Benchmarks) -> list[str]:
    """Return the files that only serve the benchmarks: their inputs, their helpers, and copies of rival libraries.

    They are in a folder such as perf/, or lie beside a script at the top of its package and are no part of the package.
    """
    entries = [modules.resolve(entry) for package in benchmarks.measured for entry in package.entries]
    entries += [modules.resolve(f"{package.folder}index") for package in benchmarks.measured]
    library = modules.imports(filter(None, entries)).files
    is_library_used = bool(library & benchmarks.imports.files or benchmarks.imports.absent_paths)
    folders = {layout.folders_above(file)[0] for file in benchmarks.files}
    own_folders = tuple(folder for folder in folders if ABOUT_BENCHMARKS.search(posixpath.basename(folder[:-1])))

    def is_fixture(path: str) -> bool:
        folder = layout.folders_above(path)[0]
        is_beside = is_library_used and folder in folders and modules.is_package(folder)
        return path.startswith(own_folders) or (is_beside and path not in tested)

    tested = modules.imports(set(modules.tests_of(benchmarks.measured)) - benchmarks.imports.files).files
    return sorted(filter(is_fixture, benchmarks.imports.files - library))


def _packages_in_scope(modules: Modules, benchmarks: _Benchmarks, config: Config) -> list[Package]:
    scope = Patterns(config.scope)
    folders = {modules.package_folder(path) for path in modules.code if path in scope}
    return [package for package in benchmarks.measured if package.folder in folders]


def _measured_packages(modules: Modules, files: list[str], imports: Imports) -> list[Package]:
    """Return the repository's packages that the benchmarks use, each after those that it needs.

    The benchmarks may be a package of their own, which measures others.
    """
    by_name = modules.packages_by_name()
    by_folder: dict[str, Package] = {}

    def add(package: Package, needs: Iterable[str], names_above: set[str]) -> None:
        """Add the repository's packages that `needs` names, and then `package`. `names_above` ends a circle."""
        for name in sorted(set(needs) - names_above):
            if name and name in by_name and by_name[name].folder not in by_folder:
                add(by_name[name], by_name[name].table("dependencies"), names_above | {name})
        by_folder.setdefault(package.folder, package)

    own_folders = {modules.package_folder(file) or "" for file in files}
    imported_folders = {modules.package_folder(path) or "" for path in imports.files} - own_folders
    for folder in filter(modules.is_package, sorted(imported_folders)):
        package = modules.package(folder)
        add(package, package.table("dependencies"), set())
    for folder in sorted(own_folders):
        add(modules.package(folder), imports.package_names, set())
    return list(by_folder.values())


def _scope(modules: Modules, benchmarks: _Benchmarks, fixtures: Collection[str] = ()) -> list[str]:
    """Return patterns for the top-level files and folders of each measured package that hold its code in use.

    That code is what the benchmarks or the package's entries import. If they import none, it is the package's `src`, or
    else all its code.
    """
    is_editable = modules.project.paths(Config(scope=["*"]), benchmarks.files).editable
    scope = []
    for package in benchmarks.measured:
        code = [path for path in modules.code if modules.package_folder(path) == package.folder and is_editable(path)]
        code = [path for path in code if path.removeprefix(package.folder) not in _SIDELINES]
        products = tuple(modules.product_folders(package))
        code = [path for path in code if path not in fixtures and not path.startswith(products)]
        entry_files = filter(None, map(modules.resolve, package.entries))
        imported = benchmarks.imports.files | modules.imports(entry_files).files
        in_use = [path for path in code if path in imported]
        # A build may make the code of files in another language, such as templates.
        in_src = [path for path in modules.project.tracked if path.startswith(f"{package.folder}src/")]
        in_src = list(filter(is_editable, in_src))
        in_use += _made_from(modules, package, in_use, code)
        for pattern in layout.top_patterns(in_use or in_src or code, package.folder):
            # With no slash before its end, a pattern would match at any depth.
            scope.append(pattern if "/" in pattern[:-1] else f"/{pattern}")
    return scope


def _made_from(modules: Modules, package: Package, sources: list[str], code: list[str]) -> list[str]:
    """Return the files among `code` that a script of the package writes from these sources, such as a minified copy.

    Tests often check that such a file is up to date, so a change to its source has to make it again.
    """
    read = modules.project.read

    def is_named(path: str, text: str) -> bool:
        return bool(re.search(rf"""["'`][./]*{re.escape(path.removeprefix(package.folder))}["'`]""", text))

    others = [path for path in code if path not in sources]
    tools = [path for path in modules.code if modules.package_folder(path) == package.folder and path not in sources]
    made = []
    for writer in (path for path in tools if others and "writeFile" in read(path)):
        files = modules.imports([writer]).files - set(sources)
        text = "".join(map(read, sorted(files)))
        if any(is_named(path, text) for path in sources):
            made += [path for path in others if path not in files and is_named(path, text)]
    return made


def _helpers(modules: Modules, benchmarks: _Benchmarks, config: Config) -> list[str]:
    """Return patterns for the files to freeze since tests or benchmarks rely on them.

    They are vitest's setup files, helpers that import vitest, and data that only the benchmarks import.
    """
    read = modules.project.read
    is_editable = modules.project.paths(config, benchmarks.files).editable
    sources = list(filter(is_editable, modules.code))
    helpers = {path for path in sources if re.search(r"""from\s*["']vitest["']""", read(path))}
    for file in benchmarks.configs:
        for value in _SETUP_FILES.findall(read(file)):
            paths = (beside(file, name) for name in re.findall(r"""["']([^"']+)["']""", value))
            helpers.update(filter(None, map(modules.resolve, paths)))
    benchmark_data = {path for path in benchmarks.imports.files if not path.endswith(CODE_SUFFIXES)}
    helpers |= benchmark_data - modules.imports(sources).files
    return [layout.pattern(path) for path in sorted(helpers) if is_editable(path)]


def _tests(modules: Modules, benchmarks: _Benchmarks) -> list[str]:
    """Return the source files of the measured packages that are tests or benchmarks, going by their paths."""
    folders = {package.folder for package in benchmarks.measured}
    return [path for path in modules.code if modules.is_test(path) and modules.package_folder(path) in folders]


def _has_own_tests(modules: Modules, benchmarks: _Benchmarks) -> bool:
    """Whether there are tests below the folder in which the benchmarks run."""
    own = (path for path in _tests(modules, benchmarks) if path.startswith(benchmarks.package.folder))
    return any(re.search(r"\.(test|spec)\.", path) for path in own)


def _gates(modules: Modules, benchmarks: _Benchmarks, config: Config) -> Gates:
    """Return the commands that build, type-check, lint and test the packages, taken from the packages' own scripts."""
    in_scope = _packages_in_scope(modules, benchmarks, config)
    tested = [benchmarks.package] if _has_own_tests(modules, benchmarks) else in_scope
    typecheck = functools.partial(script_gates.typecheck, modules.project)
    # `in_each` joins the packages' commands into one shell line, and runs each in its package's folder.
    return Gates(
        build=in_each(_packages_to_build(modules, benchmarks), script_gates.build),
        typecheck=in_each(in_scope, typecheck) or in_each([benchmarks.package], typecheck),
        lint=in_each(tested, script_gates.lint),
        test=in_each(tested, script_gates.test),
    )


def _packages_to_build(modules: Modules, benchmarks: _Benchmarks) -> list[Package]:
    """Return the measured packages that have to be built, since something imports their products.

    The import may be of a path such as `../dist/a.js` that git lacks, or of the name of a package whose entry git
    lacks.
    """
    by_tests = modules.imports(_tests(modules, benchmarks))
    absent_paths = benchmarks.imports.absent_paths | by_tests.absent_paths
    with_absent_products = {modules.package_folder(path) for path in absent_paths if _IN_PRODUCT_FOLDER.search(path)}
    names = _without_aliases(modules, benchmarks.configs, benchmarks.imports.package_names | by_tests.package_names)
    for package in benchmarks.measured:
        names.update(package.table("dependencies"))
    return [
        package
        for package in benchmarks.measured
        if package.folder in with_absent_products
        or (package.name in names and any(map(modules.lacks, package.entries)))
    ]


def _without_aliases(modules: Modules, configs: list[str], names: Collection[str]) -> set[str]:
    """Return `names` without those that a vitest config quotes.

    A quoted name is taken for an alias that leads to the package's source, so that it needs no build.
    """
    text = "".join(map(modules.project.read, configs))
    return {name for name in names if not re.search(rf"[\"'^]{re.escape(name)}[\"'/$]", text)}


def _related_tests(modules: Modules, benchmarks: _Benchmarks, config: Config) -> list[str]:
    """Return the command that runs only the tests of the source which the benchmarks import, if it is short enough."""
    folder = benchmarks.package.folder
    scope = Patterns(config.scope)
    sources = [path for path in sorted(benchmarks.imports.files) if path in scope and not modules.is_test(path)]
    arguments = shlex.join(posixpath.relpath(path, folder or ".") for path in sources)
    if not arguments or len(arguments) > _MOST_RELATED_CHARACTERS:
        return []
    return [layout.inside(folder, f"vitest related --run {arguments}")]
