"""Python's recorder for the oracle: it records calls in the project's interpreter, and replays them there.

The oracle is the part of upnotch that checks whether a candidate still gives the same results, and whether its gain
holds on unseen inputs.
"""

from upnotch.execution.context import Context
from upnotch.languages.python.calls.recorder import PythonRecorder
from upnotch.languages.python.toolchain import python_of
from upnotch.oracle.recorder import Recorder


def find_recorder(context: Context) -> Recorder | None:
    """Return the recorder, if the project has an interpreter."""
    return PythonRecorder() if python_of(context) else None
