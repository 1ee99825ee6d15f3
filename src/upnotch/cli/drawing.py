"""Draws the live lines with rich, which moves the cursor and cuts each line to the terminal's width.

The live lines show a command's progress below all other output, and are drawn over as it goes on. `screen.py` decides
what they say. This module stands apart because rich is slow to import.
"""

import io
import os
from collections.abc import Callable, Sequence
from typing import TextIO, cast

from rich.console import Console, Group
from rich.control import Control
from rich.live import Live
from rich.text import Text

# The size of a terminal that does not tell its own.
_USUAL_COLUMNS = 80
_USUAL_LINES = 24


class _Writer(io.TextIOBase):
    """A function that writes text, as the file that rich expects."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def write(self, text: str) -> int:
        self._write(text)
        return len(text)


class Drawing:
    """Lines at the cursor's place, from their first drawing until they are erased."""

    def __init__(self, write: Callable[[str], None]) -> None:
        file = cast(TextIO, _Writer(write))
        self._console = Console(file=file, force_terminal=True, force_interactive=True, color_system="standard")
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            vertical_overflow="crop",
        )
        # Inside `with console`, all codes go out in one write.
        with self._console:
            self._live.start()
            # rich hides the cursor, and it would stay hidden after a Ctrl+Z or a kill.
            self._console.show_cursor(True)

    def update(self, lines: Sequence[str], size: os.terminal_size) -> None:
        """Replace the lines on the screen with `lines`. They may hold colour codes, but are not read as markup."""
        # The last column and the last line stay free, so that the terminal neither wraps nor scrolls by itself.
        columns = max((size.columns or _USUAL_COLUMNS) - 1, 2)
        height = max((size.lines or _USUAL_LINES) - 1, 1)
        self._console.size = (columns, height)
        texts = [Text.from_ansi(line, no_wrap=True, overflow="ellipsis") for line in lines]
        with self._console:
            self._live.update(Group(*texts), refresh=True)
            # At the end of a full line, the echo of a Ctrl+C would wrap, and a line would then escape the erasing.
            self._console.control(Control.move_to_column(0))

    def erase(self) -> None:
        """Take the lines off the screen, and leave the cursor where they began."""
        with self._console:
            # On stopping, rich draws once more with no limit on the height.
            self._live.update("")
            self._live.stop()
