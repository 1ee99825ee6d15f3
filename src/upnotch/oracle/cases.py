"""A case as it is put to a side, and how the side's reply is read."""

import json
from dataclasses import dataclass

from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step

SHORTEST_LIMIT_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    # The name of the benchmark, or of the function that the last step calls.
    name: str
    steps: list[Step]
    # The CPU seconds after which the case counts as hung.
    limit: float = SHORTEST_LIMIT_SECONDS
    # Whether it holds a huge number, which the project may well take for a size.
    risky: bool = False


def parse_answer(line: str) -> Answer:
    """Read a line of JSON that project code could have garbled. One that cannot be read counts as a hang."""
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return {"hang": True}
