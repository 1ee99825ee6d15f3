"""What `upnotch exec` asks for and what it gets back, and their form between processes."""

import json
from typing import TypeVar

import msgspec
from msgspec import Struct

from upnotch.core.errors import ReasonError

_Message = TypeVar("_Message", bound=Struct)


class Request(Struct, frozen=True):
    """One command to run."""

    # These are a program and its arguments, or else one line for the shell.
    words: list[str]
    # The working directory, as a path below the top of the repository.
    folder: str = "."
    # Whether it runs on the measure commit, and not on the edits.
    is_old: bool = False
    # None leaves the time limit to upnotch.
    seconds: float | None = None


class Result(Struct, frozen=True):
    """How a command went. The fields are those of the JSON output."""

    exit_code: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool
    # These are upnotch's own remarks, such as that an edit was left out.
    warnings: list[str]


class Answer(Struct, frozen=True):
    """A result, or else the reason code and the message of the error that has kept the command from running."""

    result: Result | None = None
    reason: str = "usage_error"
    message: str = ""

    def unpack(self) -> Result:
        if self.result is None:
            raise ReasonError(self.reason, self.message)
        return self.result


def encode(message: Struct) -> bytes:
    # Unlike msgspec's own encoder, this one takes arguments and paths that are not valid text.
    return json.dumps(msgspec.to_builtins(message)).encode()


def decode(content: bytes, kind: type[_Message]) -> _Message:
    """Return the message, or raise a ValueError if it is not one of this kind."""
    try:
        return msgspec.convert(json.loads(content), kind)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
