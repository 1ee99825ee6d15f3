"""Gets a fresh process ready to replay recorded calls.

The modes of the `replay` script share these functions. A job holds a case, which is a list of recorded calls, its
steps. A player makes those calls.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import resource
import sys
import warnings
from typing import Any

from ....oracle.portable import schema
from .player import CasePlayer

_MOST_EXTRA_MEMORY_BYTES = 4 * 2**30


def read_jobs(request: Any) -> list[Any]:
    """Return the jobs from the file that a request names. Each has its case under "steps"."""
    with open(request["jobs"]) as file:
        return list(json.load(file))


def make_player(request: Any) -> CasePlayer:
    """Return a player, in a process that can import the project and shows no sign of upnotch or a test runner.

    The request's "path" has the folders to import from. A player lets a call start programs only if "sandboxed".
    """
    for name in list(os.environ):
        if name.startswith(("UPNOTCH_", "PYTEST_")):
            del os.environ[name]
    sys.path += [os.path.abspath(entry) for entry in request["path"]]
    warnings.simplefilter("ignore")
    return CasePlayer(request["sandboxed"])


def import_called_modules(jobs: list[Any]) -> None:
    """Import the modules of the functions that the jobs call. A failure shows later, in the step that needs it."""
    # A step's "f" describes its function as a tree, in which a "global" node names something in a module.
    nodes = (node for job in jobs for step in job["steps"] for node in schema.nodes(step["f"]))
    # `dict.fromkeys` drops repeated modules and keeps the order.
    for module in dict.fromkeys(schema.module_of(node) for node in nodes if schema.tag(node) == "global"):
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def limit_memory() -> None:
    """Make a call that takes a huge number for a size fail, before it can exhaust the machine's memory."""
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as file:
        pages_mapped = int(file.read().split()[0])
        most_bytes = pages_mapped * resource.getpagesize() + _MOST_EXTRA_MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))
