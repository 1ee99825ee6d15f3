"""JavaScript's formatters, linters and type checkers, and the scripts of a package.json that run them."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator

from upnotch.languages.javascript import node, scripts
from upnotch.languages.javascript.package import Package
from upnotch.languages.layout import folders_above
from upnotch.languages.linting import search
from upnotch.languages.linting.project import Command, LintedProject, commands_in
from upnotch.languages.linting.tools import FILES, Linter, Tool

_SOURCES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte")
_BIOME = {"biome.json": "", "biome.jsonc": ""}
_BIOME_MODES = r"--(write|fix|apply|apply-unsafe|unsafe|staged|changed)"
# Scripts with such names check the code, or format it.
_CHECKING_SCRIPT = re.compile(r"\b(\w*lint|format|fmt|prettier|biome|style|check|types?|typecheck|tsc|ci)\b|^test$")
# Every step of these scripts is a linter, whether or not it is a known one.
_LINT_SCRIPTS = ("lint", "test:lint", "typecheck", "type-check")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")


def _fixing_linter(name: str, settings: dict[str, str], arguments: str = "") -> Tool:
    modes = r"--fix|--cache|--fix-type[ =]\S+|(-f|--format|--reporter)[ =]\S+"
    return Tool(name, _SOURCES, "", "--fix", arguments, modes, hooks=(name,), settings=settings, may_undo_gains=True)


_TOOLS = (
    _fixing_linter("eslint", {"eslint.config.*": "", ".eslintrc*": "", "package.json": '"eslintConfig"'}, FILES),
    _fixing_linter("oxlint", {".oxlintrc.json": ""}),
    *(_fixing_linter(name, {"package.json": f'"{name}": *"[~^\\d]'}) for name in ("xo", "standard", "semistandard")),
    _fixing_linter("ts-standard", {}),
    Tool(
        "biome check",
        _SOURCES,
        fix="--write",
        modes=_BIOME_MODES,
        spellings="biome (?:check|ci)",
        hooks=("biome-check", "biome-ci"),
        may_undo_gains=True,
    ),
    Tool("biome lint", _SOURCES, modes=_BIOME_MODES, hooks=("biome-lint",), settings=_BIOME),
    Tool("biome format", _SOURCES, None, "--write", modes=_BIOME_MODES, hooks=("biome-format",), settings=_BIOME),
    Tool("oxfmt", _SOURCES, None, "", modes=r"--check|--write|--list-different", settings={".oxfmtrc.json*": ""}),
    Tool(
        "prettier",
        (*_SOURCES, ".md", ".json", ".css"),
        check=None,
        fix="--write",
        modes=r"--(check|list-different|write|cache)|-[clw]",
        hooks=("prettier",),
        settings={".prettierrc*": "", "prettier.config.*": "", "package.json": '"prettier":'},
    ),
    Tool(
        "tsc",
        _SOURCES,
        check="--noEmit",
        arguments="",
        modes=r"--noEmit( true)?",
        spellings=r"tsc(?=.* --noEmit)",
        settings={"tsconfig.json": ""},
    ),
)


def find(project: LintedProject, paths: Collection[str]) -> list[Linter]:
    folders = {folder for path in paths for folder in folders_above(path)}
    packages = [package for folder in sorted(folders) if (package := _package(project, folder))]
    commands = [command for package in packages for command in _of_scripts(project, package)]
    needed = {name for package in packages for name in package.needs}
    linters = [*search.find(project, paths, _TOOLS, commands), *_other_linters(packages)]
    # `biome check` is both of biome's other tools, and a tsconfig.json may be there for an editor alone.
    unused = {"biome lint", "biome format"} if any(linter.name == "biome check" for linter in linters) else set()
    unused |= set() if "typescript" in needed else {"tsc"}
    return [_completed(project, each, needed) for each in linters if each.is_enforced or each.name not in unused]


def _package(project: LintedProject, folder: str) -> Package | None:
    with contextlib.suppress(ValueError):
        fields = json.loads(project.text(f"{folder}package.json"))
        return Package(folder, fields, project.root) if isinstance(fields, dict) else None
    return None


def _of_scripts(project: LintedProject, package: Package) -> Iterator[Command]:
    """Yield the commands that the CI reaches through the package manager, and then those of the checking scripts."""
    in_ci = [str(step) for step, folder in project.commands if folder == package.folder and step.program in _MANAGERS]
    steps = [step for line in in_ci for step in scripts.spell_step(package, line, ())]
    for name in filter(_CHECKING_SCRIPT.search, package.table("scripts")):
        steps += scripts.spell_out(package, name)
    for step in steps:
        yield from commands_in(step.line, step.folder)


def _other_linters(packages: Collection[Package]) -> Iterator[Linter]:
    """Yield a linter for each step of a script such as `lint` that runs none of the known tools."""
    steps = (step for package in packages for name in _LINT_SCRIPTS for step in scripts.spell_out(package, name))
    for line, folder in dict.fromkeys((step.line, step.folder) for step in steps):
        commands = [command.step for command in commands_in(line)]
        is_known = any(search.arguments_of(step, tool) is not None for step in commands for tool in _TOOLS)
        if commands and not is_known and commands[0].program not in ("echo", *_MANAGERS):
            probe = f"command -v {commands[0].words[0]}"
            yield Linter(commands[0].program, line, "", _SOURCES, folder=folder, probe=probe)


def _completed(project: LintedProject, linter: Linter, needed: Collection[str]) -> Linter:
    """Add where the linter's program is, and how to install it."""
    package = node.package_of(linter.name.split()[0])
    is_listed = package in needed or linter.probe.startswith("command")
    install = f"{node.installer(project.root, linter.folder)} install" if is_listed else f"npm install -g {package}"
    return linter._replace(install=install, spare_folders=["node_modules/.bin"])
