"""What a JavaScript project has installed, and how its tools say that code does not compile.

upnotch measures in checkouts of its own, which lack what git ignores. The config's `carry` lists the ignored files to
bring along, and has to name node_modules.
"""

import contextlib
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.execution import shell
from upnotch.languages.javascript.package import Package

# These are the words for a syntax error in vite and in the compilers that it uses.
DOES_NOT_COMPILE = re.compile(r"Transform failed|Failed to parse source|Parse fail(ure|ed)|PARSE_ERROR")
# This matches Node's words for a missing package, and a shell's for a missing program.
_NOT_FOUND = re.compile(r"Cannot find (?:module|package) '([^'./][^']*)'|([\w.-]+): (?:command )?not found")
# Node prints esm's one line of 300 kB before the error, which a full pipe then loses. So that file's name counts too.
_ESM_LOADER_FAILS = re.compile(
    r"Cannot use import statement outside|prototype\.apply was called on undefined|node_modules/esm/esm\.js:1\n"
)
_FIRST_NODE_WITHOUT_ESM = 22
_PACKAGE_BY_PROGRAM = {"tsc": "typescript", "_mocha": "mocha", "biome": "@biomejs/biome"}
_INSTALLER_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


def is_installed(root: Path, folder: str, package: str) -> bool:
    """Whether code in this folder of the repository would find the package in a node_modules folder."""
    return any((place / "node_modules" / package / "package.json").is_file() for place in _up_to_root(root, folder))


def require_vitest(root: Path, folder: str, carry: Sequence[str]) -> None:
    """Raise `UsageError` unless vitest is installed for this folder, and `carry` takes it into the checkouts."""
    if is_installed(root, folder, "vitest"):
        if not any("node_modules" in pattern for pattern in carry):
            raise UsageError('The checkouts need vitest. Add "node_modules/" to `carry` in upnotch.toml.')
        return
    raise UsageError(not_installed(root, folder, "vitest"))


def require_installed(package: Package, command: str = "") -> None:
    """Raise `UsageError` if the package's dependencies, or a program of theirs that the command starts, are missing."""
    root, folder = package.root, package.folder
    programs = [step.program for step in shell.steps(command)]
    places = _up_to_root(root, folder)
    is_bare = not any((place / "node_modules").is_dir() for place in places)
    wanted = [name for name in package.table("dependencies") if is_bare]
    wanted += [program for program in programs if program in package.needs and not shutil.which(program)]
    for name in wanted:
        if not is_installed(root, folder, name):
            raise UsageError(not_installed(root, folder, name))


def not_installed(root: Path, folder: str, package: str) -> str:
    """Say that code in this folder does not find the package, and name the command that installs it."""
    places = _up_to_root(root, folder)
    if any((place / ".pnp.cjs").exists() for place in places):
        return (
            "This project is installed with Yarn's Plug'n'Play, and upnotch needs a node_modules folder. "
            "Run `YARN_NODE_LINKER=node-modules yarn install`, and try again."
        )
    return (
        f"{package} is not installed: no node_modules folder for {root / folder} has it. "
        f"Run `{installer(root, folder)} install` there, and try again."
    )


def missing_packages(root: Path, manifests: Sequence[str], output: str) -> str:
    """Name a package that the output shows to be missing and that one of the manifests lists, with what installs it."""
    if _ESM_LOADER_FAILS.search(output) and is_installed(root, "", "esm") and _is_too_new_for_esm():
        return "The package esm does not load modules from Node 22 on. Use Node 20, as with `nvm use 20`."
    missed = {package_name(module or program) for module, program in _NOT_FOUND.findall(output)}
    for manifest in manifests if missed else ():
        # A fixture's package.json may well be broken.
        with contextlib.suppress(UsageError, OSError):
            package = Package.read(root, manifest.removesuffix("package.json"))
            for name in sorted(set(map(package_of, missed)) & package.needs):
                if not is_installed(root, package.folder, name):
                    return not_installed(root, package.folder, name)
    return ""


def _is_too_new_for_esm() -> bool:
    if not shutil.which("node"):
        return False
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    return int(re.sub(r"\D.*", "", version.strip().removeprefix("v")) or 0) >= _FIRST_NODE_WITHOUT_ESM


def package_name(imported: str) -> str:
    """Return `lodash` for `lodash/fp`, and `@scope/name` for `@scope/name/part`."""
    parts = imported.split("/")
    return "/".join(parts[:2]) if imported.startswith("@") else parts[0]


def major_version(root: Path, folder: str, package: str) -> int:
    """Return the first number of an installed package's version, or 0 if it is not installed."""
    for place in _up_to_root(root, folder):
        if (place / "node_modules" / package / "package.json").is_file():
            version = str(Package.read(place, f"node_modules/{package}/").fields.get("version", ""))
            return int(re.sub(r"\D.*", "", version) or 0)
    return 0


def package_of(program: str) -> str:
    """Return the name of the package that brings this program."""
    return _PACKAGE_BY_PROGRAM.get(program, program)


def installer(root: Path, folder: str) -> str:
    """Return the package manager whose lock file is the nearest to this folder."""
    for place in _up_to_root(root, folder):
        for lock_file, manager in _INSTALLER_BY_LOCK_FILE.items():
            if (place / lock_file).exists():
                return manager
    return "npm"


def _up_to_root(root: Path, folder: str) -> list[Path]:
    """Return a folder of the repository and those above it, the nearest first."""
    return [root / parent for parent in (Path(folder), *Path(folder).parents)]
