"""Builds a project's compiled modules beside its source, with the build backend that the project names.

This script runs in the project's interpreter, for the setting `build = "auto"`.

The first argument is "build", or "requires" to print what more the backend needs. The second is JSON with the
project's `folder`, its import `roots`, the `backend` and the backend's `path`. The functions call it `system`.
"""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
import zipfile
from typing import Any


def _import_backend(system: Any) -> Any:
    """Return the backend, whose name has the form `module` or `module:object.inside`."""
    sys.path[:0] = map(os.path.abspath, system["path"])
    module, _, attributes = system["backend"].partition(":")
    backend = importlib.import_module(module)
    for attribute in attributes.split("."):
        if attribute:
            backend = getattr(backend, attribute)
    return backend


def _print_requirements(system: Any) -> None:
    """Print, as JSON on a line of its own, what the backend needs in order to build a wheel."""
    # A backend need not have this hook.
    hook = getattr(_import_backend(system), "get_requires_for_build_wheel", None)
    print("\n" + json.dumps(hook() if hook else []))


def _build_with_setuptools() -> int:
    """Build in place, which is quicker than a wheel, and return the exit code."""
    script = ["setup.py"] if os.path.exists("setup.py") else ["-c", "import setuptools; setuptools.setup()"]
    # The object files go to a fresh folder. Otherwise the old build of an optional module that now fails to compile
    # would be used.
    folders = [f"--build-{name}={os.environ['TMPDIR']}/build-{name}" for name in ("lib", "temp")]
    return subprocess.call([sys.executable, *script, "build_ext", "--inplace", "--force", *folders])


def _build_through_wheel(system: Any) -> None:
    """Build a wheel, and unpack from it all that the source lacks."""
    wheel_name = _import_backend(system).build_wheel(os.environ["TMPDIR"])
    with zipfile.ZipFile(os.path.join(os.environ["TMPDIR"], wheel_name)) as wheel:
        for member in wheel.namelist():
            top_level = member.partition("/")[0]
            if top_level.endswith((".dist-info", ".data")):
                continue
            root = _root_with(top_level, system["roots"])
            if not os.path.exists(f"{root}/{member}"):
                wheel.extract(member, root)


def _root_with(package: str, roots: list[str]) -> str:
    """Return the import root that has the folder `package`, or else the first root."""
    for root in roots:
        if os.path.isdir(f"{root}/{package}"):
            return root
    return roots[0]


def main() -> None:
    action = sys.argv[1]
    system = json.loads(sys.argv[2])
    os.chdir(system["folder"])
    if action == "requires":
        _print_requirements(system)
    elif system["backend"].startswith("setuptools.") and not system["path"]:
        sys.exit(_build_with_setuptools())
    else:
        _build_through_wheel(system)
