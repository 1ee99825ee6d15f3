"""Finds the interpreter that has the project's dependencies."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.languages.python import interpreter
from upnotch.repo.artifacts import environments

# Tools that keep their environment outside the project: the file that shows their use, and how to ask where.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}


def choose(root: Path, home: str, wished: str | None, needs_pytest: bool) -> tuple[str, interpreter.Interpreter | None]:
    """`home` is the project's folder in the repository. Returns what to write in the config, and what that is."""
    if wished:
        return wished, interpreter.describe(wished, root)
    # An environment of the project's own has its dependencies, so no other can stand in for it.
    names = [f"{prefix}/bin/python" for prefix in _prefixes(root, home)]
    found = {}
    for name in names or ["python", *[sys.executable] * needs_pytest]:
        with contextlib.suppress(UsageError):
            found[name] = interpreter.describe(name, root)
            if "pytest" in found[name].has:
                break
    name = next((name for name, seen in found.items() if "pytest" in seen.has), next(iter(found), "python"))
    chosen = found.get(name)
    # By its path, so that it is found from a shell in which the environment is not active.
    return chosen.executable if chosen and name == "python" and chosen.is_environment else name, chosen


def _prefixes(root: Path, home: str) -> list[str]:
    inside = [str(found.relative_to(root)) for folder in (root / home, root) for found in environments(folder)]
    managed = [
        subprocess.run(
            command, cwd=root / home, capture_output=True, text=True, stdin=subprocess.DEVNULL
        ).stdout.strip()
        for mark, command in _MANAGERS.items()
        if (root / home / mark).exists() and shutil.which(command[0])
    ]
    told = [os.environ.get(name, "") for name in ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")]
    every = [*inside, *managed, *told, *_named_conda(root / home), os.environ.get("CONDA_PREFIX", "")]
    return list(dict.fromkeys(filter(None, every)))


def _named_conda(folder: Path) -> list[str]:
    """The environment that environment.yml names, among those that conda, mamba and micromamba have registered."""
    texts = (file.read_text("utf-8-sig", "replace") for file in folder.glob("environment.y*ml"))
    names = {name for text in texts for name in re.findall(r"^name:\s*['\"]?([\w.-]+)", text, re.MULTILINE)}
    register = Path("~/.conda/environments.txt").expanduser()
    known = register.read_text().splitlines() if names and register.is_file() else []
    return [prefix for prefix in known if Path(prefix).name in names]
