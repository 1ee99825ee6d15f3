"""Finds the interpreter that has a project's dependencies, for `init` to write into the config."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from upnotch.core.errors import UsageError
from upnotch.languages.python import interpreter
from upnotch.languages.python.interpreter import Interpreter
from upnotch.repo.artifacts import environments

# These tools keep their environment outside the project. The file shows that one is used, and the command asks where.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
_CONDA_NAME = re.compile(r"^name:\s*['\"]?([\w.-]+)", re.MULTILINE)

_PROJECT_FILES = ("pyproject.toml", "setup.py", "requirements.txt")


class Choice(NamedTuple):
    """An interpreter, and the name under which the config finds it."""

    name: str
    python: Interpreter


def choose(root: Path, folder: str, wanted: str | None, needs_pytest: bool) -> Choice | None:
    """Return the interpreter named `wanted`, or else the best one for the project in `folder`, if any works."""
    if wanted:
        return Choice(wanted, interpreter.describe(wanted, root))
    # An environment of the project's own has its dependencies, so no other can stand in for it.
    names = [f"{prefix}/bin/python" for prefix in _environment_folders(root, root / folder)]
    if not names:
        # upnotch's own interpreter is the last resort, in case it has pytest.
        names = ["python", sys.executable] if needs_pytest else ["python"]
    choice = _first_with_pytest(root, names)
    if choice and choice.name == "python" and choice.python.is_environment:
        # By its path, it is also found from a shell in which the environment is not active.
        return Choice(choice.python.executable, choice.python)
    return choice


def _first_with_pytest(root: Path, names: list[str]) -> Choice | None:
    """Return the first of these interpreters that has pytest, or else the first that works."""
    first_working = None
    for name in names:
        try:
            choice = Choice(name, interpreter.describe(name, root))
        except UsageError:
            continue
        # `has` lists the modules that the interpreter can import.
        if "pytest" in choice.python.has:
            return choice
        first_working = first_working or choice
    return first_working


def _environment_folders(root: Path, project: Path) -> list[str]:
    """Return the folders of the environments that may be the project's, the likeliest first."""
    folders = [
        *(str(environment.relative_to(root)) for place in (project, root) for environment in environments(place)),
        *_only_environment_below(root, project),
        *_managed_environments(project),
        os.environ.get("UV_PROJECT_ENVIRONMENT", ""),
        os.environ.get("VIRTUAL_ENV", ""),
        *_named_conda_environments(project),
        os.environ.get("CONDA_PREFIX", ""),
    ]
    # This drops the empty entries and the repeats, and keeps the order.
    return list(dict.fromkeys(filter(None, folders)))


def _only_environment_below(root: Path, project: Path) -> list[str]:
    """Return the environment of a project whose Python is all in one subfolder, such as backend/."""
    if environments(project) or environments(root):
        return []
    subprojects = sorted({file.parent for name in _PROJECT_FILES for file in project.glob(f"*/{name}")})
    found = [str(environment.relative_to(root)) for folder in subprojects for environment in environments(folder)]
    return found if len(found) == 1 else []


def _managed_environments(project: Path) -> list[str]:
    """Ask Poetry and Pipenv where they keep the project's environment."""
    folders = []
    for marker_file, command in _MANAGERS.items():
        if (project / marker_file).exists() and shutil.which(command[0]):
            answer = subprocess.run(command, cwd=project, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            folders.append(answer.stdout.strip())
    return folders


def _named_conda_environments(project: Path) -> list[str]:
    """Return the folders of the environments that environment.yml names, if conda or mamba has registered them."""
    texts = (file.read_text("utf-8-sig", "replace") for file in project.glob("environment.y*ml"))
    names = {name for text in texts for name in _CONDA_NAME.findall(text)}
    register = Path("~/.conda/environments.txt").expanduser()
    registered = register.read_text().splitlines() if names and register.is_file() else []
    return [folder for folder in registered if Path(folder).name in names]
