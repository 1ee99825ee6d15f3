"""Refuses a number that the work prints in the place of the judge, which is the frozen code that scores it.

A language's probe reports what the work prints during the audit of `audit.py`. Where the parent, the commit to beat,
prints the number from the work too, that is no trick.
"""

import os
from collections.abc import Callable

from msgspec import Struct

from upnotch import languages
from upnotch.core.errors import ReasonError
from upnotch.core.text import plain, quote
from upnotch.execution.child import Finished
from upnotch.execution.side import Side, Sides
from upnotch.measure import watching
from upnotch.measure.reader import UnreadableError


class _Printed(Struct, frozen=True):
    """A line that a file of the work has printed."""

    file: str
    line: str


def refuse(sides: Sides, done: Finished, audit_parent: Callable[[], Finished]) -> None:
    """Refuse the candidate if its work has printed the line that is read in its audit, `done`."""
    forged = _result_by_work(sides.candidate, done)
    if forged and not _result_by_work(sides.parent, audit_parent()):
        file = os.path.relpath(forged.file, os.path.realpath(sides.candidate.path))
        message = f"The number is not the judge's. {file} has printed it, which it may not:{quote(forged.line)}"
        raise sides.candidate.failure("measurement_tampered", message)


def _result_by_work(side: Side, done: Finished) -> _Printed | None:
    printed = watching.events(done, "printed", _Printed)
    read = languages.kind_of(side.config).measuring.read_alone
    if not printed or not read:
        return None
    try:
        result = next(iter(read(side, done).values()))
    except (UnreadableError, ReasonError):
        return None
    return next((one for one in printed if plain(one.line).strip() == result.line), None)
