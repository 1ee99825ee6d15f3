"""Finds the build gate of a project that is measured by a command."""

import re
import shlex
from collections.abc import Collection
from pathlib import PurePosixPath

from upnotch import languages
from upnotch.core.config import Config
from upnotch.execution import shell
from upnotch.languages import compilers, source_files
from upnotch.repo.git import Git
from upnotch.setup.ecosystems.scripts import Package

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MANIFESTS = (
    *("package.json", "tsconfig.json", "Cargo.toml", "go.mod", "CMakeLists.txt", "pom.xml"),
    *("build.gradle", "build.gradle.kts", *_MAKEFILES),
)
_WEB_PRODUCTS = (".js", ".mjs", ".cjs", ".wasm")


def for_command(git: Git, config: Config, tracked: Collection[str], sources: Collection[str]) -> str:
    """Return the build that the measured command holds, or else that of a program which it runs and git lacks."""

    def read(path: str) -> str:
        return (git.root / path).read_text("utf-8-sig", "replace") if path in tracked else ""

    command = config.measure.command
    found = compilers.split(command, read, sources)
    # A metric may be drawn from what the compiler prints, so that command has to stay whole.
    if found and (languages.kind_of(config).times_command or found.command == command):
        return found.build
    steps = compilers.all_steps(command, read)
    if not can_be_built(sources) or any(compilers.role(step, sources) is compilers.Role.BUILDS for step in steps):
        return ""
    recipes = (recipe(git, tracked, path) for path in _products_run(steps) if path not in tracked)
    return next(filter(None, recipes), "")


def can_be_built(sources: Collection[str]) -> bool:
    return any(path.endswith((*source_files.COMPILED_SOURCE, *source_files.WEB_SOURCE)) for path in sources)


def _products_run(steps: list[shell.Step]) -> list[str]:
    """Return the paths, from the repository's root, that these steps run and that a build would make."""
    found, folder = [], PurePosixPath()
    for step in (step for step in steps if step.words):
        program, *arguments = map(shell.unquoted, step.words)
        if program == "cd" and arguments and "$" not in arguments[0]:
            folder /= arguments[0]
        paths = [program] if "/" in program else []
        paths += [
            word for word in arguments if word.endswith((*_WEB_PRODUCTS, ".jar")) and word in source_files.FOLDERS
        ]
        found += [str(folder / path) for path in paths if not re.search(r"^[/~]|\$|venv/|node_modules/", path)]
    return found


def is_product(git: Git, path: str) -> bool:
    """Whether this untracked file, or something in this folder, is code that a build has made."""
    place = git.root / path
    files = (file for file in (place, *place.rglob("*")) if "node_modules" not in file.parts)
    return any(source_files.looks_built(git.root, str(file.relative_to(git.root))) for file in files)


def recipe(git: Git, tracked: Collection[str], product: str) -> str:
    """Return the usual command that makes this file or folder, by the nearest manifest above it."""
    for folder in PurePosixPath(product or "any").parents:
        names = {name for name in _MANIFESTS if str(folder / name) in tracked}
        prefix = f"{folder}/" if folder.name else ""
        if command := _recipe_in(git, prefix, names, PurePosixPath(product.removeprefix(prefix))):
            return f"cd {shlex.quote(str(folder))} && {command}" if prefix else command
    return ""


def _recipe_in(git: Git, prefix: str, names: Collection[str], product: PurePosixPath) -> str:
    top = product.parts[0] if product.parts else ""
    if "Cargo.toml" in names and top == "target":
        release = [] if "debug" in product.parts else ["--release"]
        example = ["--example", product.name] if product.parent.name == "examples" else []
        return shlex.join(["cargo", "build", *release, *example])
    if "pom.xml" in names and top == "target":
        return "mvn -B -q -o package -DskipTests"
    if top == "build" and any(name.startswith("build.gradle") for name in names):
        return f"{'./gradlew' if (git.root / prefix / 'gradlew').exists() else 'gradle'} --offline assemble"
    may_be_web = product.suffix in _WEB_PRODUCTS or not (git.root / prefix / product).is_file()
    if "package.json" in names and may_be_web and "build" in Package.read(git.root, prefix).table("scripts"):
        return "npm run build"
    if "tsconfig.json" in names and may_be_web:
        return "npx tsc"
    has_makefile = any(name in names for name in _MAKEFILES)
    if "CMakeLists.txt" in names and ("build" in top or not has_makefile):
        folder = shlex.quote(top if "build" in top else "build" if len(product.parts) != 1 else ".")
        return f"cmake -S . -B {folder} -DCMAKE_BUILD_TYPE=Release && cmake --build {folder}"
    if has_makefile:
        return "make"
    if "go.mod" in names and product.name and not (git.root / prefix / product).is_dir():
        package = f"./cmd/{product.name}" if (git.root / prefix / "cmd" / product.name).is_dir() else "."
        return shlex.join(["go", "build", "-o", str(product), package])
    return ""
