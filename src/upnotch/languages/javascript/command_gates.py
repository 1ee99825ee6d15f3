"""Completes the config of `init --time` and `--verify` for a project in JavaScript or TypeScript.

It adds the *gates*, the commands that every change has to pass: the build, the check of types and the tests. A
package's *entries* are the files that an import of it loads, and its *products* are the files that its build makes.
"""

import functools
from collections.abc import Collection

from msgspec.structs import replace

from upnotch.languages import layout, step_roles
from upnotch.languages.carrying import NODE_MODULES
from upnotch.languages.detection import Detection, Project, with_gates
from upnotch.languages.javascript import npm_test, script_gates
from upnotch.languages.javascript.modules import CODE_SUFFIXES, Modules
from upnotch.languages.javascript.package import Package
from upnotch.languages.source_files import PRODUCT_FOLDERS


def complete(project: Project, detection: Detection) -> Detection:
    """Add the gates of the packages that have code in scope."""
    modules = Modules(project)
    sources = [path for path in project.editable(detection.config) if path.endswith(CODE_SUFFIXES)]
    folders = {modules.package_folder(path) for path in sources}
    packages = [package for package in modules.packages() if package.folder in folders]
    if not packages:
        return detection
    config = detection.config
    if any(package.needs for package in packages):
        config = replace(config, carry=[*config.carry, NODE_MODULES])
    tested = tested_packages(modules, packages)
    # A printed number may come from the build itself, as a bundle's size does.
    if project.options.time:
        built = packages_to_build(modules, packages, [*_run_files(project), *modules.tests_of(tested)])
        config = with_gates(config, build=config.gates.build or script_gates.in_each(built, script_gates.build))
        if not project.options.scope:
            products = [layout.pattern(folder) for package in built for folder in modules.product_folders(package)]
            config = replace(config, scope=without(config.scope, products))
        # Most runners strip types without checking them.
        typed = [package for package in packages if any(_is_typed(path, package) for path in sources)]
        typecheck = functools.partial(script_gates.typecheck, project)
        config = with_gates(config, typecheck=script_gates.in_each(typed, typecheck))
    detection = replace(detection, config=config)
    return detection if config.gates.test else script_gates.with_tests(detection, tested)


def without(scope: Collection[str], folders: Collection[str]) -> list[str]:
    """Return the scope without these folders, each of which is one of its patterns or lies inside one."""
    kept = [pattern for pattern in scope if pattern.lstrip("/") not in folders]
    inside = [folder for folder in folders if any(folder.startswith(pattern.lstrip("/")) for pattern in kept)]
    return [*kept, *(f"!{folder}**" for folder in inside)]


def _is_typed(path: str, package: Package) -> bool:
    is_typescript = path.endswith((".ts", ".tsx", ".mts", ".cts")) and ".d." not in path
    return is_typescript and path.startswith(package.folder)


def _run_files(project: Project) -> list[str]:
    """Return the tracked files that the measured command runs, also through a package's script."""
    steps = step_roles.all_steps(
        project.options.command, lambda path: project.read(path) if path in project.tracked else ""
    )
    return [file for step in steps for file in project.scripts(str(step))]


def tested_packages(modules: Modules, packages: Collection[Package]) -> list[Package]:
    """Return the packages whose test scripts test these: each one's own, or else the nearest above it that has one."""
    by_folder = {package.folder: package for package in modules.packages()}
    tested: dict[str, Package] = {}
    for package in packages:
        above = (
            by_folder[folder] for folder in layout.folders_above(f"{package.folder}package.json") if folder in by_folder
        )
        if owner := next((candidate for candidate in above if npm_test.has_tests(candidate)), None):
            tested[owner.folder] = owner
    # The root's script runs the tests of a whole workspace.
    return [tested[""]] if "" in tested else list(tested.values())


def packages_to_build(modules: Modules, packages: Collection[Package], files: Collection[str]) -> list[Package]:
    """Return those of the packages whose products these files import, each after the packages that it needs."""
    imports = modules.imports(files)
    paths = imports.absent_paths | imports.files
    names = set(imports.package_names)
    built: list[Package] = []
    # A package comes after those that it needs, so in this order it is met before them.
    for package in reversed(list(packages)):
        products = tuple(modules.product_folders(package))
        is_used = package.name in names or any(modules.package_folder(path) == package.folder for path in paths)
        if is_used:
            names |= package.needs
        has_product_entry = any(entry.startswith(products) or modules.lacks(entry) for entry in package.entries)
        own = (path for path in paths if modules.package_folder(path) == package.folder)
        is_product_imported = any(
            f"{path}/".startswith(products) or (path in imports.absent_paths and _is_made(package, path))
            for path in own
        )
        if script_gates.build(package) and (is_product_imported or (package.name in names and has_product_entry)):
            built.insert(0, package)
    return built


def _is_made(package: Package, absent_path: str) -> bool:
    """Whether an import that leads to nothing in git means a product: one of the entries, or a file in `dist/`."""
    means_entry = any(entry.startswith((f"{absent_path}/", f"{absent_path}.")) for entry in package.entries)
    return means_entry or absent_path in package.entries or f"{absent_path}/" in PRODUCT_FOLDERS
