"""What only a terminal gets: colour, and a few live lines under the output. Plain codes, which cost no import."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Sequence

from upnotch.core import secrets
from upnotch.core.text import clip, one_line

_GOOD, _BAD, _DOUBT, _DIM, _BOLD = "1;32", "1;31", "33", "2", "1"
# Each only where upnotch itself puts the word: at the start of a verdict, or after a row's number.
_COLOURS = (
    (r"^( *(?:\d+  )?)(KEEP)\b", _GOOD),
    (r"^( *(?:\d+  )?)(FAIL|CRASH|ABORTED)\b", _BAD),
    (r"^( *(?:\d+  )?)(DISCARD)\b", _DOUBT),
    (r"^( *)(warning(?: sign)?:)", _DOUBT),
    (r"^()(\[\d+[^\]\n]*\]|Verified score \S+)", _BOLD),
    (r"^()(─+)", _DIM),
    (r"( )(~)$", _DIM),
    (r"( )(■+)", _GOOD),
)


def coloured(text: str) -> str:
    for pattern, code in () if os.environ.get("NO_COLOR") else _COLOURS:
        text = re.sub(pattern, f"\\1\x1b[{code}m\\2\x1b[0m", text, flags=re.MULTILINE)
    return text


def step_line(step: str) -> str:
    """A mark for each pair. How many it will take is not known, so there is no bar to fill."""
    if pair := re.fullmatch(r"pair (\d+)", step):
        return f"measuring {'■' * min(int(pair[1]) - 1, 30)}□ {step}"
    return step


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def _in_background() -> bool:
    """There, each drawing would wipe out what the user is typing."""
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(2) != os.getpgrp()
    return False


class Live:
    """The cursor rests at the start of the lines, so one code erases them, even after a resize or a Ctrl+C."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._started = write, time.monotonic()
        self.lock = threading.RLock()
        self.step, self._is_drawn = "", False
        # Takes the place of the step's line.
        self.panel: Callable[[], Sequence[str]] | None = None
        threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        while True:
            time.sleep(1)
            self.draw()

    def erase(self) -> None:
        if self._is_drawn and not _in_background():
            self._write("\r\x1b[J")
        self._is_drawn = False

    def draw(self) -> None:
        # An OSError means that the terminal has gone.
        with self.lock, contextlib.suppress(OSError):
            if not self.step or _in_background():
                self.erase()
                return
            width, height = os.get_terminal_size(2)
            own = [f"{clock(time.monotonic() - self._started)} {step_line(self.step)} …"]
            lines = (self.panel() if self.panel else own)[: max((height or 24) - 1, 1)]
            text = "\n".join(clip(secrets.hide(one_line(line)), max((width or 80) - 1, 2)) for line in lines)
            self._is_drawn = True
            # With wrapping off, since wide letters would make a line longer than it was counted.
            self._write(f"\r\x1b[J\x1b[?7l{coloured(text)}\x1b[?7h\r" + "\x1b[A" * (len(lines) - 1))
