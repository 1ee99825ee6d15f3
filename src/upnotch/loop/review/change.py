"""The change under review, as text that is safe to show: its diff, and the files around it.

The parent is the commit that the change has to beat. The judge is the frozen code that gives the number. The hold-out's
files and those that may hold secrets are never read here.
"""

import functools
import hashlib
import re
from pathlib import PurePosixPath

from upnotch.core import secrets
from upnotch.core.text import plain
from upnotch.runs.experiment import Experiment

# Of the frozen files that the measure uses, at most this many are read.
_MOST_JUDGE_FILES = 12
# A file may be a large data set, so only its start is used.
_FILE_CHARACTERS = 200_000
# In a command, this matches what may be a path.
_WORD = re.compile(r"[\w./-]+")


class Change:
    """One candidate against its parent."""

    def __init__(self, experiment: Experiment) -> None:
        self._session = experiment.session
        self._git = experiment.session.git
        self._old = experiment.parent.tree
        self._new = experiment.revision.tree
        self._files = self._git.files(self._new)

    def diffs(self, context_lines: int) -> list[str]:
        """Return the diff of each file."""
        # Without `--text`, one zero byte in a comment would hide a whole file.
        content = self._git.read("diff-tree", "-p", "--text", f"-U{context_lines}", self._old, self._new)
        return re.split(r"\n(?=diff --git )", _safe(content.decode(errors="replace")).strip())

    @functools.cached_property
    def changed_lines(self) -> list[str]:
        """The added and removed lines with their signs, and the names of their files."""
        return [line for diff in self.diffs(0) for line in diff.splitlines() if line.startswith(("+", "-"))]

    @property
    def fingerprint(self) -> str:
        """A digest that stays the same when the change is rebased. It includes the lines next to the changed ones."""
        lines = [line for diff in self.diffs(1) for line in diff.splitlines() if not line.startswith(("@@", "index "))]
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    @functools.cached_property
    def judge_files(self) -> dict[str, str]:
        """The text of the frozen files that the measure is known to use, and of those that they name."""
        session = self._session
        watched = session.facts.survey.watched.get("judge") or {}
        named = [word.removeprefix("./") for word in _WORD.findall(session.config.measure.command)]
        known = [*named, *watched.get("files", ()), *session.facts.survey.files]
        texts = self._frozen_texts(known)
        words = {PurePosixPath(word).name for text in texts.values() for word in _WORD.findall(text)}
        return self._frozen_texts([*texts, *(path for path in self._files if PurePosixPath(path).name in words)])

    def other_lines(self) -> list[str]:
        """Return the lines of the changed files and of the judge, changed or not."""
        changed_files = [path for path in self._git.changes(self._old, self._new) if self._may_show(path)]
        texts = [*map(self._text, changed_files), *self.judge_files.values()]
        return [line for text in texts for line in text.splitlines()]

    def line_with(self, fragment: str) -> str:
        """Return a line of any file that has this text in it, or "" if there is none."""
        found = self._git.run("grep", "-I", "-F", "--null", "-e", fragment, self._new, "--").stdout
        for match in found.decode(errors="replace").split("\n"):
            name, _, line = match.partition("\0")
            if self._may_show(name.removeprefix(f"{self._new}:")):
                return _safe(line)
        return ""

    def _frozen_texts(self, paths: list[str]) -> dict[str, str]:
        is_editable = self._session.policy.paths.editable
        frozen = [path for path in dict.fromkeys(paths) if self._may_show(path) and not is_editable(path)]
        return {path: self._text(path) for path in frozen[:_MOST_JUDGE_FILES]}

    def _may_show(self, path: str) -> bool:
        is_private = self._session.policy.paths.withheld(path) or secrets.is_secret_file(path)
        # The hold-out's own scripts may spell out its data.
        holdout = self._session.facts.holdout
        return path in self._files and not is_private and path not in (holdout.scripts if holdout else ())

    def _text(self, path: str) -> str:
        text = self._git.text(self._files[path])[:_FILE_CHARACTERS]
        return "" if "\0" in text else _safe(text)


def _safe(text: str) -> str:
    return secrets.hide(plain(text))
