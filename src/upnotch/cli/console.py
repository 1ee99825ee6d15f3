"""All of upnotch's printing: a command's output, the lines that it says on the way, and its progress on a terminal.

The live lines show the progress: they stand below all other output, and are drawn over as the work goes on.
Whatever is printed is first cleared of control characters and secrets.
"""

import functools
import json
import os
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from upnotch.core import secrets
from upnotch.core.errors import EXIT_CODE, STATUS
from upnotch.core.text import plain

if TYPE_CHECKING:
    from upnotch.cli.screen import LiveLines

# The streams whose reader has gone away.
closed_streams: set[TextIO] = set()


class Output(NamedTuple):
    """The result of a command: `data` is printed with `--json`, and `text` without it. `code` is the exit code."""

    data: dict[str, Any]
    text: str
    code: int = 0
    # Whether the text belongs on stderr.
    is_error: bool = False
    # Another program's stdout and stderr, which are passed on in place of the text.
    streams: tuple[str, str] | None = None


def failure(reason: str, message: str) -> Output:
    """Return the output of a command that has failed. Its JSON has a verdict's fields, so one parser serves both."""
    status = STATUS[reason]
    data = {
        "status": status,
        "reason": reason,
        "score": 0.0,
        "message": message,
        "regressions": [],
        "warnings": [],
        "stop_requested": reason == "stop_forced",
    }
    return Output(data, f"upnotch: {message} [{reason}]", EXIT_CODE[status], is_error=True)


def is_terminal(stream: TextIO) -> bool:
    """Whether a stream leads to a terminal that understands colour and cursor codes."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


@functools.cache
def live_lines() -> "LiveLines":
    """Return the one set of live lines on stderr, which has to be a terminal."""
    from upnotch.cli.screen import LiveLines

    return LiveLines(functools.partial(_write, sys.stderr))


def progress(step: str) -> None:
    """Show the current step in the live lines, if stderr is a terminal. An empty step erases them."""
    if is_terminal(sys.stderr):
        live_lines().show_step(step)


def say(text: str, to_stderr: bool = False) -> None:
    """Print a text that stays, above any live lines."""
    stream = sys.stderr if to_stderr else sys.stdout
    text = secrets.hide(plain(text))
    if is_terminal(stream):
        from upnotch.cli.colours import coloured

        text = coloured(text)
    else:
        # A reader such as `tee` may write to the same terminal, so the live lines are erased first.
        progress("")
    if is_terminal(sys.stderr):
        with live_lines().set_aside():
            _write(stream, text + "\n")
    else:
        _write(stream, text + "\n")


def finish(output: Output, as_json: bool) -> None:
    """Erase the live lines, and print a command's result."""
    progress("")
    if as_json:
        say(json.dumps(output.data))
    elif output.streams:
        for stream, text in zip((sys.stdout, sys.stderr), output.streams, strict=True):
            _write(stream, secrets.hide(plain(text)))
    else:
        say(output.text, to_stderr=output.is_error)


def _write(stream: TextIO, text: str) -> None:
    """Write at once, past the stream's buffer. A character that its encoding lacks becomes a question mark."""
    try:
        with open(stream.fileno(), "wb", closefd=False) as raw:
            raw.write(text.encode(stream.encoding, errors="replace"))
    except BrokenPipeError:
        # A reader that has gone away is no reason to end an unattended run, or to change an exit code.
        closed_streams.add(stream)
