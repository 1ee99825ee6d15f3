"""Finds the compiled extension modules that a build has left in a checkout.

upnotch notes them at the baseline, and checks after each later build that they still load. A side is the checkout, and
its import roots are the folders from which the project's packages are imported.
"""

from collections.abc import Sequence
from pathlib import PurePosixPath

from upnotch.execution.side import Side
from upnotch.repo import manifest

# setuptools and cargo keep copies in these folders, which nothing imports.
_BUILD_FOLDERS = ("build", "target")


def built_modules(side: Side) -> dict[str, str]:
    """Return the file of each compiled module that neither git nor upnotch's store has supplied, by dotted name."""
    # The store has the files that upnotch copies into each checkout because git does not have them.
    supplied = side.context.store.files() | set(side.checkout.tracked())
    modules = {}
    for path, _ in manifest.walk(side.path):
        if not path.endswith(".so") or path in supplied:
            continue
        file = PurePosixPath(path)
        if name := _module_name(file, side.facts.import_roots or ["."]):
            modules[name] = str(file)
    return modules


def _module_name(file: PurePosixPath, import_roots: Sequence[str]) -> str | None:
    """Return the name under which the file is imported from the deepest root above it, if it can be imported."""
    roots_above = sorted((root for root in import_roots if file.is_relative_to(root)), key=len)
    if not roots_above:
        return None
    *packages, file_name = file.relative_to(roots_above[-1]).parts
    parts = [*packages, file_name.partition(".")[0]]
    if parts[0] in _BUILD_FOLDERS or not all(part.isidentifier() for part in parts):
        return None
    return ".".join(parts).removesuffix(".__init__")
