"""Fetches packages that the project's environment lacks into folders of upnotch's own.

These are build tools, or pytest. Nothing is installed in the user's environment: the folder is put on PYTHONPATH.
"""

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

_DIGEST_CHARACTERS = 12


def folder_for(state: Path, python: Interpreter, requirements: Sequence[str]) -> Path:
    """Return the folder, in upnotch's state, for these requirements on this interpreter. It need not exist yet."""
    key = repr((python.executable, python.version, requirements))
    digest = hashlib.sha256(key.encode()).hexdigest()
    return state / f"tools-{digest[:_DIGEST_CHARACTERS]}"


@contextlib.contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """Yield a path to fill, and rename it to `folder` if the block succeeds. So a `folder` that exists is complete."""
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    yield draft
    draft.rename(folder)


def fetch(python: Interpreter, requirements: Sequence[str], folder: Path) -> None:
    """Add the requirements to the folder, with upnotch's own pip, in versions that suit the project's interpreter."""
    folder.mkdir(parents=True, exist_ok=True)
    if not requirements:
        return
    pip = [sys.executable, "-m", "pip", "--python", python.executable, "--disable-pip-version-check"]
    argv = [*pip, "install", "--quiet", "--no-input", "--retries=2", "--target", str(folder), "--", *requirements]
    finished = subprocess.run(argv, capture_output=True, cwd=folder)
    if finished.returncode != 0:
        raise UsageError(
            f"pip could not fetch {some(requirements)}. Try again with a network, or install that in the project's "
            f"environment.{quote(finished.stderr.decode(errors='replace'), lines=3)}"
        )
