"""Has a probe try the calls that the job has made to one function, to see whether they would make a benchmark.

The scope is the code that experiments may edit. The arguments are pickles, which only the probe ever loads.
"""

import json
import os
import re
from dataclasses import dataclass
from typing import Literal

import msgspec

from upnotch.core import secrets
from upnotch.execution.side import Side
from upnotch.languages.python.from_script.job import Job, KeptCall
from upnotch.languages.python.from_tests.cases import private_texts
from upnotch.languages.python.from_tests.reach import Function, Place
from upnotch.languages.python.toolchain import probe, probe_answer

_STEP = "job"
_SCREENING_SECONDS = 120
_MOST_CALLS = 40
_MOST_CONSTRUCTIONS = 60
_MAIN_GUARD = re.compile(rb"""^if __name__ ?== ?["']__main__["']""", re.MULTILINE)


class Screened(msgspec.Struct):
    """The probe's answer. If `unfit` gives a reason, the other fields say nothing."""

    unfit: str = ""
    # In every form but "function", the first parameter is the object or the class.
    form: Literal["function", "method", "property", "constructor"] = "function"
    # This is the shortest name to import the function or its class from.
    module: str = ""
    # The name of a parameter that is given by name ends in "=".
    parameters: list[str] = []
    # This has the source of each short argument that is the same in every call.
    constants: dict[str, str] = {}
    # The pickle is a list for each call, of its arguments for these parameters. `shown` describes the first call's.
    varying: list[str] = []
    shown: list[str] = []
    # This is the source of what the pickle holds, if that is short and plain.
    literal: str | None = None
    calls: int = 0
    seconds: float = 0
    is_cut: bool = False
    # Whether the calls change their arguments, and so need fresh ones each time.
    changes: bool = False
    prints: bool = False
    lazy: Literal["", "iterator", "coroutine"] = ""
    entered: list[Place] = []


@dataclass(frozen=True)
class HotCalls:
    """Calls to one function that are fit for a benchmark."""

    function: Function
    screened: Screened
    pickle: bytes
    # This is the folder to import the function's module from. It is empty for the root.
    folder: str


def is_importable(side: Side, function: Function, kept: list[KeptCall]) -> bool:
    """Whether a function's module can be imported without running the job."""
    if any(call.module and not call.module.endswith("__main__") for call in kept):
        return True
    return bool(_MAIN_GUARD.search((side.path / function.path).read_bytes()))


def screen(side: Side, job: Job, function: Function, kept: list[KeptCall], scope: list[str]) -> HotCalls | str:
    """Return the function's calls as a benchmark would make them, or the reason why there is none."""
    files = [str(job.folder / call.file) for call in kept if call.file][-_MOST_CALLS:]
    if not files:
        return "its arguments cannot be stored"
    module, folder = _import_place(function.path, kept[0].module)
    main_files = [call.place[0] for call in job.kept if not call.module]
    constructions = [str(job.folder / call.file) for call in job.kept if call.name == "__init__" and call.file]
    out, request_file = side.tmp / "arguments", side.tmp / "request"
    request = {
        "module": module,
        "main_module": _import_place(main_files[0], "")[0] if main_files else module,
        "folder": folder,
        "name": function.name,
        "place": kept[0].place,
        "files": files,
        "constructions": constructions[:_MOST_CONSTRUCTIONS],
        "scope": scope,
        "out": str(out),
    }
    request_file.write_text(json.dumps(request))
    finished = side.with_timeout(_STEP, _SCREENING_SECONDS).run(_STEP, probe(side, "job_screening", str(request_file)))
    side.transcript.finished(finished)
    try:
        screened = probe_answer(finished, Screened)
    except msgspec.DecodeError:
        return "it is too slow" if finished.timed_out else "it fails outside its job"
    if screened.unfit or out.is_symlink():
        return screened.unfit
    screened.is_cut |= any(call.is_cut for call in kept)
    data = out.read_bytes()
    written = data + " ".join(screened.constants.values()).encode(errors="replace")
    if any(os.fsencode(text) in written for text in private_texts(side)):
        has_secret = any(os.fsencode(text) in written for text in secrets.values())
        return "its arguments hold a secret" if has_secret else "its arguments hold a path of this machine"
    return HotCalls(function, screened, data, folder)


def _import_place(path: str, module: str) -> tuple[str, str]:
    """Return the name of a file's module, and the folder that it is imported from. A script's `module` is empty."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    depth = module.count(".") + 1
    return module or parts[-1], "/".join(parts[:-depth])
