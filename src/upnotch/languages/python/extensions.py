"""Builds a project's compiled extension modules, and proves that each side loads those built from its own source.

A side is one checkout, such as the candidate's. A stale module there would hide what a change does to compiled code.

The baseline's proof stores the modules as `Facts.natives`, which maps the name of each to its file in the checkout.

An error's first argument is the reason code that a candidate's verdict would get. "typecheck_failed" is the code for a
failed build too.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

import msgspec

from upnotch.core.config import AUTO_BUILD
from upnotch.core.errors import UsageError
from upnotch.core.text import quote, some, trouble
from upnotch.execution.side import Side
from upnotch.languages.python import auto_build
from upnotch.languages.python.built_modules import built_modules
from upnotch.languages.python.toolchain import probe, probe_answer, python_of
from upnotch.repo import manifest
from upnotch.repo.artifacts import compiled_in_place
from upnotch.repo.patterns import CACHES


def build(side: Side, command: str, changed: Collection[str]) -> None:
    """Run the build gate, and check that every compiled module of the baseline still loads from its file.

    `changed` has the paths that have changed in this checkout since its last build.

    The command "auto" has upnotch call the project's build backend, and is skipped if the modules are up to date. A
    command of the user's always runs.
    """
    _refuse_other_python(side)
    is_up_to_date = _is_up_to_date(side, changed)
    if not is_up_to_date:
        _remove_compiled_modules(side)
    build_errors = ""
    if not (is_up_to_date and command == AUTO_BUILD):
        side.transcript.step(f"build of the {side.label}")
        finished = auto_build.run(side) if command == AUTO_BUILD else side.shell("build", command)
        build_errors = trouble(finished.output)
        if not finished.ok:
            raise side.failed("typecheck_failed", "The build", finished, build_errors)
    _check_modules_load(side, build_errors)


def natives(side: Side) -> dict[str, str]:
    """Return the file of each module that the build has compiled and that an import really loads, by name."""
    built = built_modules(side)
    return {name: origin for name, origin in _origins(side, list(built)).items() if origin == built[name]}


def unbuilt_warning(side: Side) -> list[str]:
    """Warn of modules that are compiled in the user's working tree, and that nothing builds in a checkout."""
    in_working_tree = compiled_in_place(side.context.source, side.config)
    unbuilt = [path for path in in_working_tree if not (side.path / path).exists()]
    if side.facts.natives or not unbuilt:
        return []
    return [
        f"Your working tree has {some(unbuilt)}, but nothing builds that in a checkout, so what is measured runs "
        'without it. Set `build` under [gates]; "auto" uses the project\'s own build backend.'
    ]


def _refuse_other_python(side: Side) -> None:
    """Raise `UsageError` if the interpreter's minor version is not the one that the modules were compiled for."""
    python = python_of(side.context)
    if side.facts.natives and python and python.series != side.facts.compiled_for:
        raise UsageError(
            f"This run's modules are compiled for Python {side.facts.compiled_for}, and the interpreter is now "
            f"{python.series}. Bring the old one back, or start a new run with `upnotch baseline`."
        )


def _is_up_to_date(side: Side, changed: Collection[str]) -> bool:
    """Whether every compiled module is there, and nothing has changed that may go into one."""
    files = side.facts.natives.values()
    if not files or not all((side.path / file).is_file() for file in files):
        return False
    return not any(_may_be_compiled_into(path, files) for path in changed)


def _may_be_compiled_into(path: str, compiled_files: Collection[str]) -> bool:
    """Whether a change to this path may change one of the compiled files."""
    # A folder or a cache goes into no module. `in` matches the path against the patterns of caches.
    if path.endswith("/") or path in CACHES:
        return False
    if path.endswith(".py"):
        # Cython and mypyc turn `pkg/fast.py` into a file such as `pkg/fast.cpython-312-x86_64-linux-gnu.so`.
        stem_with_dot = path.removesuffix("py")
        return any(file.startswith(stem_with_dot) for file in compiled_files)
    return True


def _remove_compiled_modules(side: Side) -> None:
    """Remove every copy of the compiled modules. Many builds shrug off a failure, and would leave the old module."""
    file_names = {PurePosixPath(file).name for file in side.facts.natives.values()}
    for path, entry in list(manifest.walk(side.path)):
        if entry.name in file_names and not path.endswith("/"):
            os.unlink(entry)


def _check_modules_load(side: Side, build_errors: str) -> None:
    """Fail unless each compiled module of the baseline is imported from the same file as it was there."""
    expected_files = side.facts.natives
    for name, origin in _origins(side, list(expected_files)).items():
        if origin == expected_files[name]:
            continue
        was_not_built = not (side.path / expected_files[name]).exists()
        details = build_errors if build_errors and was_not_built else quote(origin)
        raise side.failure("typecheck_failed", f"The compiled module {name} no longer loads as such.{details}")


def _origins(side: Side, names: Sequence[str]) -> dict[str, str]:
    """Import each module in the project's interpreter. Return the file that it came from, or else the error."""
    if not names or not python_of(side.context):
        return {}
    finished = side.run("imports", probe(side, "natives", *names))
    try:
        origins = probe_answer(finished, dict[str, str])
    except msgspec.DecodeError:
        raise side.failed("typecheck_failed", "Importing the compiled modules", finished) from None
    return {name: origins.get(name, "") for name in names}
