"""The live lines on a terminal: a few lines below all other output, which show what is going on and are drawn over.

A step is the short text by which a command announces what it is doing, such as "build" or "pair 3". A pair is one
measurement of the old and the new code. This module decides what to show and when, and `drawing.py` draws it.
"""

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from upnotch.cli.colours import coloured
from upnotch.core import secrets
from upnotch.core.text import one_line

if TYPE_CHECKING:
    from upnotch.cli.drawing import Drawing

_STDERR = 2
_REDRAW_SECONDS = 1
_MOST_PAIR_MARKS = 30


class LiveLines:
    """Shows the current step on stderr. A thread redraws it every second, so that its clock moves."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._started = time.monotonic()
        self._lock = threading.RLock()
        self._step = ""
        self._panel: Callable[[], Sequence[str]] | None = None
        # What is on the screen, if anything is.
        self._drawing: Drawing | None = None
        threading.Thread(target=self._redraw_for_ever, daemon=True).start()

    def show_step(self, step: str) -> None:
        """Show this step in place of the last. An empty step takes the lines off the screen."""
        with self._lock:
            self._step = step
            self._draw()

    def use_panel(self, panel: Callable[[], Sequence[str]]) -> None:
        """From now on, show the lines that `panel` returns in place of the step's line. Any thread may call it."""
        self._panel = panel

    @contextlib.contextmanager
    def set_aside(self) -> Iterator[None]:
        """Take the lines off the screen while the block prints, and draw them again below its output."""
        with self._lock:
            self._erase()
            yield
            self._draw()

    def _redraw_for_ever(self) -> None:
        while True:
            time.sleep(_REDRAW_SECONDS)
            self._draw()

    def _draw(self) -> None:
        # An OSError means that the terminal has gone.
        with self._lock, contextlib.suppress(OSError):
            if not self._step or _is_in_background():
                self._erase()
                return
            if not self._drawing:
                # Importing rich would slow down `status`, so it waits until there is something to draw.
                from upnotch.cli.drawing import Drawing

                self._drawing = Drawing(self._write)
            safe_lines = [coloured(secrets.hide(one_line(line))) for line in self._lines()]
            self._drawing.update(safe_lines, os.get_terminal_size(_STDERR))

    def _lines(self) -> Sequence[str]:
        if self._panel:
            return self._panel()
        return [f"{clock(time.monotonic() - self._started)} {step_line(self._step)} …"]

    def _erase(self) -> None:
        drawing = self._drawing
        self._drawing = None
        if drawing and not _is_in_background():
            drawing.erase()


def step_line(step: str) -> str:
    """Word a step. "pair 3" gets a mark for each pair, and no bar to fill, since the number of pairs is not known."""
    if pair := re.fullmatch(r"pair (\d+)", step):
        finished = min(int(pair[1]) - 1, _MOST_PAIR_MARKS)
        return f"measuring {'■' * finished}□ {step}"
    return step


def clock(seconds: float) -> str:
    """Write a duration as "1:05", or from an hour on as "2:01:05"."""
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _is_in_background() -> bool:
    """Whether this is a background job of a shell, where each drawing would wipe out what the user is typing."""
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(_STDERR) != os.getpgrp()
    return False
