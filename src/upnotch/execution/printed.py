"""The end of what a command has printed, made fit to store and to show to an agent."""

import re
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from upnotch.core import secrets
from upnotch.core.text import plain
from upnotch.execution.child import Finished

# This much of the end of each stream is stored.
_KEPT_CHARACTERS = 50_000
# More is cleaned, since colour codes may make up most of it.
_CLEANED_CHARACTERS = 4 * _KEPT_CHARACTERS


class Printed(Struct, frozen=True):
    """One command's output, as plain text with secrets hidden. It is stored, so a new field needs a default."""

    # What the command was for, such as "measure" or "test".
    step: str
    # How it ended, such as "exited with 1".
    ending: str
    stdout: str
    stderr: str = ""

    @classmethod
    def of(cls, step: str, done: Finished) -> Self:
        return cls(step, done.ending, _readable_end(done.stdout), _readable_end(done.stderr))

    def without_secrets(self) -> Self:
        """Hide this machine's secrets, of which the machine that ran the command may not know."""
        return replace(self, stdout=secrets.hide(self.stdout), stderr=secrets.hide(self.stderr))

    @property
    def text(self) -> str:
        """Both streams as one text."""
        errors = f"--- stderr ---\n{self.stderr}\n" if self.stderr else ""
        return f"{self.stdout}\n{errors}" if self.stdout else errors


def _readable_end(output: str) -> str:
    """Return the end of the output as a terminal would have left it, where a progress bar is only its last state."""
    if "\r" in output:
        output = "\n".join(_last_state(line) for line in output.split("\n"))
    end = output[-_CLEANED_CHARACTERS:]
    if len(end) < len(output):
        # The cut may have split a secret, whose second half would not be recognised.
        end = re.sub(r"^\S{0,4000}", "", end)
    end = secrets.hide(plain(end)).rstrip().lstrip("\n")
    return end if len(end) <= _KEPT_CHARACTERS else f"…{end[-_KEPT_CHARACTERS:]}"


def _last_state(line: str) -> str:
    return next((state for state in reversed(line.split("\r")) if plain(state).strip()), "")
