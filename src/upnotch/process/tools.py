"""Packages that the project's environment lacks, in folders of upnotch's own. Nothing is installed for the user."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from upnotch.errors import UsageError
from upnotch.process.python import Python
from upnotch.text import quote, some


def place(state: Path, python: Python, requirements: Sequence[str]) -> Path:
    key = repr((python.executable, python.version, requirements))
    return state / f"tools-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def fetch(python: Python, requirements: Sequence[str], folder: Path) -> None:
    """Add them to the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    pip = [sys.executable, "-m", "pip", "--python", python.executable, "--disable-pip-version-check"]
    argv = [*pip, "install", "--quiet", "--no-input", "--retries=2", "--target", str(folder), "--", *requirements]
    if requirements and (done := subprocess.run(argv, capture_output=True, cwd=folder)).returncode:
        raise UsageError(
            f"pip could not fetch {some(requirements)}. Try again with a network, or install that in the project's "
            f"environment.{quote(done.stderr.decode(errors='replace'), 3)}"
        )
