"""Reports the lines that frozen code prints, so that a line of the work's cannot pass for one."""

from __future__ import annotations

import _io
import atexit
import builtins
import sys
from _thread import get_ident

from ..host import FROZEN, TYPE_CHECKING, WORK
from .witness import Witness, moment

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# Work that has one of these names may put a stream or a `print` of its own in the judge's way, as a tee does.
REDIRECTING = {"stdout", "stderr", "redirect_stdout", "redirect_stderr", "builtins", "__builtins__"}
_DIGITS = frozenset("0123456789")
# A very long text is reported by its two ends.
_END_CHARACTERS = 10_000
_print = print


class Output:
    """Follows both streams. They stay the objects that they were, and only get a `write` of their own."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        # These threads are inside a `print` whose text has been noted already.
        self._printing: set[int] = set()
        self._stdout, self._stderr = _Lines(witness), _Lines(witness)
        for stream, lines in ((sys.__stdout__, self._stdout), (sys.__stderr__, self._stderr)):
            if stream:
                vars(stream)["write"] = self._following(stream.write, lines)

    def _following(self, real_write: Any, lines: _Lines) -> Any:
        def write(text: str) -> Any:
            written = real_write(text)
            if get_ident() not in self._printing:
                lines.add(text, self._author(text, sys._getframe().f_back))
            return written

        return write

    def _author(self, text: str, frame: FrameType | None) -> FrameType | None:
        """Return the frame that has written the text. A `write` of the work's that only hands it on is passed over."""
        caller = frame
        while caller and self._witness.role(caller) != FROZEN:
            if self._witness.role(caller) == WORK and not _hands_on(caller, text):
                return frame
            caller = caller.f_back
        return caller or frame

    def print(self, *values: Any, **named: Any) -> None:
        """Stand in for `print` in a frozen module, and note the text before any stream of the work's gets it."""
        frame, file = sys._getframe(1), named.get("file") or sys.stdout
        if self._witness.role(frame) != FROZEN or not (file is sys.stdout or file is sys.stderr):
            return builtins.print(*values, **named)
        text = _io.StringIO()
        _print(*values, sep=named.get("sep"), end=named.get("end"), file=text)
        (self._stdout if file is sys.stdout else self._stderr).add(text.getvalue(), frame)
        self._printing.add(get_ident())
        try:
            return builtins.print(*values, **named)
        finally:
            self._printing.discard(get_ident())


def _hands_on(frame: FrameType, text: str) -> bool:
    """Whether this is a method `write` whose caller has given it this very text."""
    code = frame.f_code
    _, name, *_ = (*code.co_varnames[: code.co_argcount], "", "")
    return code.co_name == "write" and frame.f_locals.get(name) is text and not _assigns(code, name)


def _assigns(code: Any, name: str) -> bool:
    import dis

    stores = (
        step.argval for step in dis.get_instructions(code) if step.opname.startswith(("STORE_FAST", "STORE_DEREF"))
    )
    # From Python 3.13 on, one instruction may have two names.
    return any(name in (stored if isinstance(stored, tuple) else [stored]) for stored in stores)


class _Lines:
    """Puts the pieces that are written together into lines, the frozen code's apart from the work's."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._pieces: dict[str, list[str]] = {FROZEN: [], WORK: []}
        # The judge's last line may lack its line end.
        atexit.register(self._report, FROZEN, None)

    def add(self, text: str, frame: FrameType | None) -> None:
        role = self._witness.acting(frame)
        if role == FROZEN or (role == WORK and self._witness.is_baseline):
            self._pieces[role].append(text)
            if "\n" in text:
                self._report(role, frame)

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
