"""Runs another probe, and lists each function of the checkout that is entered, from the first import on.

The list goes to the file `entered` in TMPDIR, with a line `file:line` for each function. It is written as the functions
come, so that forks add to it too.
"""

from __future__ import annotations

import importlib
import os
import sys
import threading
from types import CodeType
from typing import Any

FILE_NAME = "entered"
# This line says that the checkout's code may also have run where no tracer sees it.
UNSEEN = "?"
# These functions of `subprocess` and `multiprocessing` start another program.
_STARTERS = ("_execute_child", "spawnv_passfds")
# These libraries compile a function from its code, and never enter it.
_COMPILERS = ("/numba/", "/triton/", "/taichi/")


def _is_called_from(checkout: str, frame: Any) -> bool:
    while frame and not frame.f_code.co_filename.startswith(checkout):
        frame = frame.f_back
    return frame is not None


def main() -> None:
    checkout = os.getcwd() + os.sep
    descriptor = os.open(os.path.join(os.environ["TMPDIR"], FILE_NAME), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    # Code compares equal to its like in another file, so it goes by identity. It is kept, so that no id is reused.
    seen: dict[int, CodeType] = {}

    def note(frame: Any, _event: str, _argument: Any) -> None:
        code = frame.f_code
        if id(code) in seen:
            return
        if code.co_name in _STARTERS:
            line = UNSEEN if _is_called_from(checkout, frame) else ""
        else:
            seen[id(code)] = code
            if code.co_filename.startswith(checkout):
                line = f"{code.co_filename[len(checkout) :]}:{code.co_firstlineno}"
            else:
                line = UNSEEN if any(folder in code.co_filename for folder in _COMPILERS) else ""
        if line:
            os.write(descriptor, os.fsencode(f"{line}\n"))

    threading.settrace(note)
    sys.settrace(note)
    importlib.import_module("." + sys.argv.pop(1), __package__).main()
