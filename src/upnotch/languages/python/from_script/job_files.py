"""Finds the files that a job needs and git does not track, so that they can be carried into the checkouts."""

import posixpath
import re

from upnotch.languages import carrying, layout
from upnotch.languages.detection import Project

_WORD = re.compile(r"[\w./-]+")
_QUOTED_WORD = re.compile(r"""["']([\w./-]+)""")
# What follows one of these on a command line is written, and not read.
_OUTPUT = re.compile(r"(?:>+|\s-o|\s--out[\w-]*)[\s=]*\S+")


def command(project: Project) -> str:
    """Return the job's command, with relative paths for those into the repository, so that it uses a checkout."""
    to_root = posixpath.relpath(".", project.start or ".")
    # A program in a `bin` folder is part of an environment, which stays where it is.
    into_repository = re.escape(str(project.root)) + r"(?=/)(?!\S*/bin/)"
    return re.sub(into_repository, to_root, project.options.from_script or "")


def scripts(project: Project) -> list[str]:
    """Return the Python files that the job's command names, tracked or not."""
    words = _WORD.findall(command(project))
    names = (name for word in words for name in (word, f"{word.replace('.', '/')}.py"))
    paths = dict.fromkeys(posixpath.normpath(project.start + name) for name in names if name.endswith(".py"))
    return [path for path in paths if not path.startswith(("/", "..")) and (project.root / path).is_file()]


def to_carry(project: Project) -> list[str]:
    """Return patterns for the untracked files and folders that the command or its scripts name."""
    words = _WORD.findall(_OUTPUT.sub("", command(project)))
    named = {posixpath.normpath(project.start + word) for word in words} | set(scripts(project))
    for script in scripts(project):
        folders = (project.start, posixpath.dirname(script))
        quoted = _QUOTED_WORD.findall(project.read(script))
        named.update(posixpath.normpath(posixpath.join(folder, word)) for folder in folders for word in quoted)

    def is_named(path: str) -> bool:
        places = (place.rstrip("/") for place in (path, *layout.folders_above(path)))
        return not named.isdisjoint(places) or any(name.startswith(path) for name in named if path.endswith("/"))

    # A folder with no tracked file in it is listed as a whole, with a final slash.
    untracked = project.git.paths("ls-files", "--others", "--directory", "--no-empty-directory")
    environments = [path for path in untracked if (project.root / path / "bin" / "python").exists()]
    needed = [path for path in untracked if is_named(path) and path not in environments]
    return layout.grouped_patterns(path for path in needed if carrying.may_carry(project.root, path))
