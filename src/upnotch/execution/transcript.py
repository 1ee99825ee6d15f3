"""The log of one experiment or one command: its steps, the commands that ran, and what they printed.

It also notes how long each step took. At the baseline those times are stored, and set the later time limits.
"""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Self

from upnotch.core import secrets
from upnotch.core.text import plain, quote
from upnotch.execution.child import Finished
from upnotch.execution.printed import Printed

_LOGGED_LINES = 20_000
# Beside the log `7.2.log`, an input may be kept as `7.2.input.py`.
INPUT_SUFFIX = ".input"


class Transcript:
    """A log file for people to read, with secrets hidden. No decision and no advice is drawn from its text."""

    def __init__(self, path: Path | None, announce: Callable[[str], None]) -> None:
        """`announce` hears of each step as it starts. With no `path`, nothing is stored."""
        self._path = path
        self._announce = announce
        self._started = time.monotonic()
        self._longest: dict[str, float] = {}
        # How often a measured command was tried again after a passing error, by the label of its checkout.
        self.repeats: Counter[str] = Counter()
        # By the label of a checkout, these have its first measurement that worked, and its last command with its step.
        self._measurements: dict[str, Finished] = {}
        self._last_commands: dict[str, tuple[str, Finished]] = {}
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(b"")

    @property
    def path(self) -> Path:
        assert self._path
        return self._path

    def scratch(self) -> Self:
        """Return a transcript for runs that are meant to fail, whose output and times would mislead."""
        return type(self)(None, self._announce)

    def write(self, text: str) -> None:
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(secrets.hide(plain(text)) + "\n")

    def save_input(self, code: str, suffix: str) -> Path | None:
        """Keep the code of an input that is too long for a message beside the log, and return its file."""
        if not self._path:
            return None
        file = self._path.with_suffix(INPUT_SUFFIX + suffix)
        file.touch(mode=0o600)
        file.write_text(secrets.hide(code), encoding="utf-8")
        return file

    def step(self, text: str) -> None:
        """Log a heading for the work that starts now, and announce it."""
        self.write(f"== {text} (at {time.monotonic() - self._started:.1f} s)")
        self._announce(text)

    def finished(self, done: Finished) -> None:
        """Log what a command has printed, and how it ended."""
        for stream in (done.stdout, done.stderr):
            if stream.strip():
                self.write(quote(stream, _LOGGED_LINES).removeprefix("\n"))
        self.write(f"{done.ending} after {done.seconds:.2f} s")

    def note_output(self, label: str, step: str, done: Finished) -> None:
        """Remember a command of the checkout with this label, for `take_output`."""
        self._last_commands[label] = (step, done)
        # Later runs may be those of a check, which changes what the command does.
        known = self._measurements.get(label)
        if step == "measure" and not (known and known.ok):
            self._measurements[label] = done

    def take_output(self, label: str, has_failed: bool = False) -> Printed | None:
        """Return what the measure has printed in a checkout, and forget it.

        If the work there `has_failed` with its last command, return that command's output instead.
        """
        measurement = self._measurements.pop(label, None)
        last = self._last_commands.pop(label, None)
        if has_failed and last and not last[1].ok:
            return Printed.of(*last)
        return Printed.of("measure", measurement) if measurement else None

    def took(self, step: str, seconds: float) -> None:
        """Note the time of one run of a step, such as "build" or "measure"."""
        self._longest[step] = max(self._longest.get(step, 0), seconds)

    def longest_seconds(self) -> dict[str, float]:
        """Return the longest that each step has taken so far."""
        return dict(self._longest)
