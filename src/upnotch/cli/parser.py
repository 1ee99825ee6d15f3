"""argparse, fitted to upnotch: its errors are usage errors, and `--` can be the value of a flag."""

import argparse
import functools
from typing import Any, NoReturn

from upnotch.core.errors import UsageError

# Given a width, argparse does not import shutil to ask for the terminal's, which saves time at every start.
_FORMATTER = functools.partial(argparse.HelpFormatter, width=100)
# Older Pythons drop a `--` even where it is a value, as in `--tag=--`. So argparse gets this mask in its place. No
# command line can hold the mask, since it has a null character.
_MASKED_DASHES = "\0--"


class Parser(argparse.ArgumentParser):
    """A parser that takes no abbreviated flags, and that raises a `UsageError` where argparse would exit."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_FORMATTER, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        message = message.replace(repr(_MASKED_DASHES), "'--'").replace(_MASKED_DASHES, "--")
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def mask_dashes(argv: list[str]) -> list[str]:
    """Mask every `--` that is a value, and leave the one that ends the flags."""
    end_of_flags = argv.index("--") + 1 if "--" in argv else len(argv)
    masked = []
    for word in argv[:end_of_flags]:
        flag, _, value = word.partition("=")
        masked.append(f"{flag}={_MASKED_DASHES}" if flag.startswith("-") and value == "--" else word)
    return masked + [_MASKED_DASHES if word == "--" else word for word in argv[end_of_flags:]]


def unmask_dashes(value: Any) -> Any:
    """Undo `mask_dashes` in a parsed value, which may be a list or a tuple of further values."""
    if isinstance(value, list | tuple):
        return type(value)(map(unmask_dashes, value))
    return value.replace(_MASKED_DASHES, "--") if isinstance(value, str) else value
