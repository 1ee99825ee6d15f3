"""Packages that the project's environment lacks, in folders of upnotch's own. Nothing is installed for the user."""

import contextlib
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some
from upnotch.languages.python.interpreter import Interpreter


def place(state: Path, python: Interpreter, requirements: Sequence[str]) -> Path:
    key = repr((python.executable, python.version, requirements))
    return state / f"tools-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A draft that takes the folder's place once it is whole."""
    shutil.rmtree(draft := folder.with_suffix(".new"), ignore_errors=True)
    yield draft
    draft.rename(folder)


def fetch(python: Interpreter, requirements: Sequence[str], folder: Path) -> None:
    """Add them to the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    pip = [sys.executable, "-m", "pip", "--python", python.executable, "--disable-pip-version-check"]
    argv = [*pip, "install", "--quiet", "--no-input", "--retries=2", "--target", str(folder), "--", *requirements]
    if requirements and (done := subprocess.run(argv, capture_output=True, cwd=folder)).returncode:
        raise UsageError(
            f"pip could not fetch {some(requirements)}. Try again with a network, or install that in the project's "
            f"environment.{quote(done.stderr.decode(errors='replace'), 3)}"
        )
