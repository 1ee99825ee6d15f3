"""Defines a case, which is a list of calls into the project, and reads the reply of a process that has played one.

The oracle plays the same cases on the original code and on a candidate change, and compares the answers.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step

SHORTEST_LIMIT_SECONDS = 0.1
MOST_READ_BYTES = 24 * 2**20


@dataclass(frozen=True)
class Case:
    # The name of the benchmark, or of the function that the last step calls.
    name: str
    # Each step describes one call, with its arguments.
    steps: list[Step]
    # The CPU seconds after which the case counts as hung.
    limit: float = SHORTEST_LIMIT_SECONDS
    # Whether an argument is a huge number. The project may take that for a size, and then hang.
    risky: bool = False
    # A benchmark or a test has made these very calls, or upnotch has derived them, or `oracle.inputs` has made them.
    origin: Literal["recorded", "derived", "made"] = "derived"
    # Whether it is there for the order of its calls. Each of those has its recorded arguments.
    is_sequence: bool = False
    # Whether it is played in a process of its own, since it changes what the project's modules hold.
    is_isolated: bool = False
    # Whether the input may be outside the function's domain. `validity` says when such a case counts.
    is_doubtful: bool = False


class Derived(NamedTuple):
    """The steps of a derived case, and whether it is doubtful."""

    steps: list[Step]
    is_doubtful: bool = False


def parse_answer(line: str) -> Answer:
    """Read a line of JSON that project code could have garbled. A line that cannot be read counts as a hang."""
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return {"hang": True}


def read_whole_lines(path: Path, most_bytes: int = MOST_READ_BYTES) -> str:
    """Read a file that project code could have replaced with anything, up to the end of its last whole line."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(errors="replace") as file:
        whole_lines, _, _unfinished = file.read(most_bytes).rpartition("\n")
    return whole_lines
