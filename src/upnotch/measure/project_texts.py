"""Reads the files that a measured command rests on, for what their text shows of its number.

The *work* is what a candidate may edit, and the *judge* is the rest of what the command runs. A *side* is a checkout.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from upnotch.execution.side import Side

# A larger file is data as a rule, and the files are read in every verdict.
_MOST_BYTES = 200_000
_MOST_FILES = 500
# The command names a script, which names a module, which names another.
_DEPTH = 3
_PROSE_AND_DATA = (".md", ".rst", ".txt", ".csv", ".tsv", ".jsonl", ".log", ".lock", ".ipynb")
_NAME = re.compile(r"[\w-]+")
_FILE_NAME = re.compile(r"[\w.-]+")
# A line with one of these words may name a module without its suffix.
_LOADING_LINE = re.compile(r"(?m)^.*(?:\b(?:import|require|require_relative|include|use|mod)\b|\s-m\s).*$")
# A task runner reads its tasks from a file that the command does not name.
_TASK_FILES = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "make": "Makefile"}
# The command is given this name among the judge's files, by which it is read as a shell script.
COMMAND = "measure.command.sh"


def of_work(side: Side) -> dict[str, str]:
    """Return the text of the work's code and settings, by path."""
    return _read(side, filter(side.context.paths().editable, side.checkout.tracked()))


def of_judge(side: Side) -> dict[str, str]:
    """Return the text of the command, and of the files outside the work that it leads to by their names."""
    paths = side.context.paths()
    unread = [path for path in side.checkout.tracked() if path not in side.config.own_files]
    latest = {COMMAND: side.config.measure.command}
    texts = dict(latest)
    for _ in range(_DEPTH):
        text = "\n".join(latest.values())
        files = set(_FILE_NAME.findall(text))
        files |= {file for runner, file in _TASK_FILES.items() if runner in side.config.measure.command.split()}
        modules = set(_NAME.findall("\n".join(_LOADING_LINE.findall(text))))
        named = [path for path in unread if PurePosixPath(path).name in files or PurePosixPath(path).stem in modules]
        latest = _read(side, (path for path in named if path not in texts))
        texts |= latest
    return {path: text for path, text in texts.items() if path == COMMAND or not paths.editable(path)}


def _read(side: Side, paths: Iterable[str]) -> dict[str, str]:
    texts = {}
    for path in [path for path in paths if not path.endswith(_PROSE_AND_DATA)][:_MOST_FILES]:
        file = side.path / path
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= _MOST_BYTES:
            content = file.read_bytes()
            if b"\0" not in content:
                texts[path] = content.decode(errors="replace")
    return texts
