"""All printing."""

import contextlib
import json
import sys
from typing import Any, NamedTuple, TextIO

from upnotch import keys
from upnotch.errors import EXIT_CODE, STATUS
from upnotch.text import plain


class Output(NamedTuple):
    data: dict[str, Any]
    text: str
    code: int = 0
    is_error: bool = False


def failure(reason: str, message: str) -> Output:
    data = {"status": STATUS[reason], "reason": reason, "score": 0.0, "message": message}
    data |= {"regressions": [], "warnings": [], "stop_requested": reason == "stop_forced"}
    return Output(data, f"upnotch: {message} [{reason}]", EXIT_CODE[STATUS[reason]], is_error=True)


def progress(step: str) -> None:
    """One line on stderr that each step draws over, on a terminal only."""
    if sys.stderr.isatty():
        _write(sys.stderr, f"\r\x1b[K{step[:70]}{' …' if step else ''}")


def _write(stream: TextIO, text: str) -> None:
    # A reader that has gone away is no reason to end a night's work, or to change an exit code.
    with contextlib.suppress(BrokenPipeError), open(stream.fileno(), "wb", closefd=False) as raw:
        raw.write(text.encode(stream.encoding, errors="replace"))


def say(text: str, to_stderr: bool = False) -> None:
    progress("")
    _write(sys.stderr if to_stderr else sys.stdout, keys.hide(plain(text)) + "\n")


def finish(output: Output, as_json: bool) -> None:
    if as_json:
        say(json.dumps(output.data))
    else:
        say(output.text, output.is_error)
