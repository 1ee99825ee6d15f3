"""Reports the lines that frozen code prints, so that a line of the work's cannot pass for one."""

from __future__ import annotations

import atexit
import sys

from ..host import FROZEN, TYPE_CHECKING, WORK
from .witness import Witness, moment

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_DIGITS = frozenset("0123456789")
# A very long text is reported by its two ends.
_END_CHARACTERS = 10_000


def follow(witness: Witness) -> None:
    """Follow both streams. They stay the objects that they were, and only get a `write` of their own."""
    if witness.is_baseline or witness.settings["label"] is not None:
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            vars(stream)["write"] = _Stream(witness, stream.write).write


class _Stream:
    """Puts the pieces that are written together into lines, the frozen code's apart from the work's."""

    def __init__(self, witness: Witness, write: Any) -> None:
        self._witness = witness
        self._write = write
        self._pieces: dict[str, list[str]] = {FROZEN: [], WORK: []}
        # The judge's last line may lack its line end.
        atexit.register(self._report, FROZEN, None)

    def write(self, text: str) -> Any:
        written = self._write(text)
        frame = sys._getframe().f_back
        role = self._witness.acting(frame)
        if role == FROZEN or (role == WORK and self._witness.is_baseline):
            self._pieces[role].append(text)
            if "\n" in text:
                self._report(role, frame)
        return written

    def _report(self, role: str, frame: FrameType | None) -> None:
        witness = self._witness
        text, self._pieces[role] = "".join(self._pieces[role]), []
        has_digits = not _DIGITS.isdisjoint(text)
        if not text.strip() or (witness.is_baseline and not has_digits):
            return
        if len(text) > 2 * _END_CHARACTERS:
            text = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
        if role == WORK:
            witness.report("line", text=text, is_works=True)
            return
        origin = witness.origin(frame)
        if not (witness.is_baseline or (has_digits and witness.settings["label"] in text)):
            witness.report("line", text=text, **origin)
            return
        while frame and witness.role(frame) != FROZEN:
            frame = frame.f_back
        witness.report("line", text=text, number=frame.f_lineno if frame else 0, at=moment(), **origin)
        witness.inspect()
