"""Looks after the files of recorded arguments that are too large to spell out. upnotch never loads one itself.

A probe writes them to its temporary folder. They are then kept beside the checkouts, where a replay can only read them.
"""

import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from upnotch.core import secrets
from upnotch.execution.side import Side
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import PACKED_FOLDER, Step
from upnotch.oracle.recorder import CapturedCalls

# A file is named by its SHA-256.
_FILE_NAME = re.compile(r"[0-9a-f]{64}")
# This matches the stretches of a binary file that may be text.
_PRINTABLE = re.compile(rb"[ -~\n]{12,}")
_CHUNK_BYTES = 4 * 2**20
# Chunks overlap by this much, so that no secret is cut in two.
_OVERLAP_BYTES = 8192


def keep(side: Side, captured: CapturedCalls) -> CapturedCalls:
    """Move the benchmarks' files out of the side's temporary folder. One whose file cannot stay is unrecorded."""
    shutil.rmtree(side.packed_arguments, ignore_errors=True)
    problems = {}
    for benchmark, steps in captured.benchmarks.items():
        for name in _file_names([steps]):
            if problem := _keep_file(side, name):
                problems[benchmark] = problem
    benchmarks = {name: steps for name, steps in captured.benchmarks.items() if name not in problems}
    # The tests' cases are many, and serve only to derive small inputs from.
    tests = {name: list(map(schema.sampled, cases)) for name, cases in captured.tests.items()}
    return replace(captured, benchmarks=benchmarks, unrecorded=captured.unrecorded | problems, tests=tests)


def keep_made(side: Side, cases: list[list[Step]]) -> list[list[Step]]:
    """Move the files of cases from `oracle.inputs` in the same way, and return the cases whose files could stay."""
    return [steps for steps in cases if not any(_keep_file(side, name) for name in _file_names([steps]))]


def are_present(side: Side, cases: Iterable[list[Step]]) -> bool:
    """Whether the files that these cases need are all there."""
    return all((side.packed_arguments / name).is_file() for name in _file_names(cases))


def _file_names(cases: Iterable[list[Step]]) -> set[str]:
    names = (schema.detail(spec)["file"] for steps in cases for spec in schema.packed_specs(steps))
    return {name for name in names if _FILE_NAME.fullmatch(name)}


def _keep_file(side: Side, name: str) -> str:
    """Move one file, or else say why not."""
    written, kept = side.tmp / PACKED_FOLDER / name, side.packed_arguments / name
    if kept.exists():
        return ""
    if written.is_symlink() or written.parent.is_symlink() or not written.is_file():
        return "the file of a large argument is gone"
    if _holds_secret(written):
        return "a large argument holds a secret, and is not stored"
    kept.parent.mkdir(exist_ok=True)
    shutil.move(written, kept)
    return ""


def _holds_secret(path: Path) -> bool:
    with path.open("rb") as file:
        overlap = b""
        while chunk := file.read(_CHUNK_BYTES):
            text = b"\n".join(_PRINTABLE.findall(overlap + chunk)).decode()
            if secrets.hide(text) != text:
                return True
            overlap = chunk[-_OVERLAP_BYTES:]
    return False
