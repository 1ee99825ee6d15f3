"""Python's formatters, linters and type checkers, and the commands that tox and nox have for them."""

import configparser
import contextlib
import os
import re
from collections.abc import Collection, Iterator

from upnotch.core.config import Config
from upnotch.languages.linting import search
from upnotch.languages.linting.project import Command, LintedProject, commands_in
from upnotch.languages.linting.tools import CACHE, FILES, Linter, Tool

_SOURCES = (".py", ".pyi")
_WORKFLOWS = ".github/workflows/*"
_REQUIREMENTS = ("pyproject.toml", "*requirements*.txt", "requirements/*.txt", "tox.ini", "setup.cfg")
_RUFF_SETTINGS = {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": r"^\[tool\.ruff\b", _WORKFLOWS: "/ruff-action"}
_RUFF_ENV = {"RUFF_OUTPUT_FORMAT": "concise", "RUFF_CACHE_DIR": f"{CACHE}/ruff"}
_RUFF_MODES = r"--(force-exclude|fix|fix-only|unsafe-fixes|no-fix|diff|check|show-fixes|exit-non-zero-on-\w+)"

# The tools that rewrite come in the order in which projects run them.
_TOOLS = (
    Tool("pyupgrade", _SOURCES, check=None, fix="", hooks=("pyupgrade",), probe="command -v pyupgrade"),
    Tool(
        "ruff check",
        _SOURCES,
        check="--no-fix --force-exclude",
        fix="--fix-only --force-exclude",
        modes=rf"{_RUFF_MODES}|--(output-)?format[ =]\S+",
        spellings=r"ruff(?: check|(?= [.-]| src))",
        hooks=("ruff", "ruff-check"),
        settings=_RUFF_SETTINGS,
        env=_RUFF_ENV,
    ),
    Tool(
        "isort",
        _SOURCES,
        check=None,
        fix="--filter-files",
        modes=r"--check(-only)?|-c|--diff|--df|--filter-files",
        hooks=("isort",),
        settings={".isort.cfg": "", "pyproject.toml": r"^\[tool\.isort\]", "setup.cfg": r"^\[(tool:)?isort\]"},
    ),
    Tool(
        "black",
        _SOURCES,
        check=None,
        fix="",
        modes=r"--check|--diff|--color",
        hooks=("black", "black-jupyter"),
        settings={"pyproject.toml": r"^\[tool\.black\]", _WORKFLOWS: "uses: psf/black"},
    ),
    Tool(
        "ruff format",
        _SOURCES,
        check=None,
        fix="--force-exclude",
        modes=rf"{_RUFF_MODES}|--output-format[ =]\S+",
        hooks=("ruff-format",),
        settings=_RUFF_SETTINGS,
        env=_RUFF_ENV,
    ),
    Tool(
        "flake8",
        _SOURCES,
        modes=r"--(count|statistics|show-source)",
        hooks=("flake8",),
        settings={".flake8": "", "setup.cfg": r"^\[flake8\]", "tox.ini": r"^\[flake8\]", _WORKFLOWS: "actions/flake8"},
    ),
    Tool("pylint", _SOURCES, hooks=("pylint",)),
    Tool("codespell", (*_SOURCES, ".md", ".rst"), modes=r"-w|--write-changes", hooks=("codespell",)),
    Tool(
        "mypy",
        _SOURCES,
        modes=r"--(pretty|non-interactive)",
        hooks=("mypy",),
        hook_arguments="--ignore-missing-imports --scripts-are-modules",
        settings={"mypy.ini": "", ".mypy.ini": "", "pyproject.toml": r"^\[tool\.mypy\]", "setup.cfg": r"^\[mypy\]"},
        env={"MYPY_CACHE_DIR": f"{CACHE}/mypy"},
    ),
    Tool(
        "pyright",
        _SOURCES,
        hooks=("pyright",),
        settings={"pyrightconfig.json": "", "pyproject.toml": r"^\[tool\.pyright\]", _WORKFLOWS: "/pyright-action"},
    ),
    Tool("basedpyright", _SOURCES, hooks=("basedpyright",), settings={"pyproject.toml": r"^\[tool\.basedpyright\]"}),
)
# This matches mypy's settings where they say which files it checks.
_MYPY_FILES = re.compile(r"(?m)^\[(?:tool\.)?mypy\]\n(?:(?!\[).*\n)*?(?:files|packages|modules) *=")


def find(project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
    linters = search.find(project, paths, _TOOLS, [*_of_tox(project), *_of_nox(project)])
    # Two formatters would undo each other's work. A project with ruff's settings may use it only as a linter.
    enforced = {linter.name for linter in linters if linter.is_enforced}
    has_black = any(linter.name == "black" for linter in linters)
    unused = "black" if "ruff format" in enforced or not has_black else "ruff format"
    return [_completed(project, config, linter) for linter in linters if linter.is_enforced or linter.name != unused]


def _completed(project: LintedProject, config: Config, linter: Linter) -> Linter:
    """Add the version that the project asks for, and how to install that."""
    package = linter.name.split()[0]
    pinned = linter.pinned or project.pinned_version(package, _REQUIREMENTS)
    pip = "uv pip install --python {}" if "uv.lock" in project.files else "{} -m pip install"
    install = f"{pip.format(config.measure.python)} {package}" + (f"=={pinned}" if pinned else "")
    linter = linter._replace(pinned=pinned, install=install)
    if package == "ruff":
        from ruff import find_ruff_bin

        # upnotch comes with a ruff, which stands in where the project has none installed.
        return linter._replace(spare_folders=[os.path.dirname(find_ruff_bin())])
    settings = (project.text(linter.folder + name) for name in ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"))
    if package == "mypy" and not linter.is_enforced and any(map(_MYPY_FILES.search, settings)):
        return linter._replace(check=linter.check.removesuffix(f" {FILES}"))
    return linter


def _of_tox(project: LintedProject) -> Iterator[Command]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(project.text("tox.ini"))
    for section in parser.values():
        # A line may start with the environments that it is for, as in `lint: flake8`.
        lines = re.sub(r"(?m)^[\w,!{}-]+: ", "", section.get("commands", ""))
        lines = re.sub(
            r"\{posargs:?([^{}]*)\}", r"\1", lines.replace("{toxinidir}", ".").replace("{envpython}", "python")
        )
        yield from commands_in(lines.replace("{", "${"))


def _of_nox(project: LintedProject) -> Iterator[Command]:
    for call in re.findall(r"session\.run\(([^()]*)\)", project.text("noxfile.py")):
        words = [word.strip() for word in call.split(",") if word.strip()]
        words = [word for word in words if not re.match(r"\w+=|\*session\.posargs", word)]
        # An argument that is no plain text is as unknown as a variable of the shell.
        yield from commands_in(" ".join(word.strip("\"'") if word[0] in "\"'" else "$unknown" for word in words))
