"""Python's answer to the oracle: it records calls in the project's interpreter, and replays them there."""

from upnotch.execution.context import Context
from upnotch.oracle.recorder import Recorder


def find_recorder(context: Context) -> Recorder | None:
    return None
