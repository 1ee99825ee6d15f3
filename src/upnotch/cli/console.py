"""All printing."""

import functools
import json
import os
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from upnotch.core import secrets
from upnotch.core.errors import EXIT_CODE, STATUS
from upnotch.core.text import plain

if TYPE_CHECKING:
    from upnotch.cli.screen import Live

# Those whose reader has gone away.
closed_streams: set[TextIO] = set()


class Output(NamedTuple):
    data: dict[str, Any]
    text: str
    code: int = 0
    is_error: bool = False


def failure(reason: str, message: str) -> Output:
    data = {"status": STATUS[reason], "reason": reason, "score": 0.0, "message": message}
    data |= {"regressions": [], "warnings": [], "stop_requested": reason == "stop_forced"}
    return Output(data, f"upnotch: {message} [{reason}]", EXIT_CODE[STATUS[reason]], is_error=True)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


@functools.cache
def live() -> "Live":
    from upnotch.cli.screen import Live

    return Live(functools.partial(_write, sys.stderr))


def progress(step: str) -> None:
    """Live lines on stderr that each step draws over, on a terminal only. No step ends them."""
    if is_terminal(sys.stderr):
        with live().lock:
            live().step = step
            live().draw()


def _write(stream: TextIO, text: str) -> None:
    # A reader that has gone away is no reason to end a night's work, or to change an exit code.
    try:
        with open(stream.fileno(), "wb", closefd=False) as raw:
            raw.write(text.encode(stream.encoding, errors="replace"))
    except BrokenPipeError:
        closed_streams.add(stream)


def say(text: str, to_stderr: bool = False) -> None:
    stream, text = sys.stderr if to_stderr else sys.stdout, secrets.hide(plain(text))
    if is_terminal(stream):
        from upnotch.cli.screen import coloured

        text = coloured(text)
    else:
        progress("")  # a reader such as `tee` may write to the same terminal
    if not is_terminal(sys.stderr):
        _write(stream, text + "\n")
        return
    with live().lock:
        live().erase()
        _write(stream, text + "\n")
        live().draw()


def finish(output: Output, as_json: bool) -> None:
    progress("")
    if as_json:
        say(json.dumps(output.data))
    else:
        say(output.text, output.is_error)
