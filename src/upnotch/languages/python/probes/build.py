"""Builds a project's compiled modules beside its source, with the backend that the project names."""

from __future__ import annotations

import functools
import importlib
import json
import os
import subprocess
import sys
import zipfile
from typing import Any


def _backend(system: Any) -> Any:
    sys.path[:0] = map(os.path.abspath, system["path"])
    module, _, inside = system["backend"].partition(":")
    return functools.reduce(getattr, filter(None, inside.split(".")), importlib.import_module(module))


def _with_setuptools() -> int:
    """Quicker than a wheel. The objects go to a fresh folder, or an optional module that fails would be the old one."""
    script = ["setup.py"] if os.path.exists("setup.py") else ["-c", "import setuptools; setuptools.setup()"]
    folders = [f"--build-{name}={os.environ['TMPDIR']}/build-{name}" for name in ("lib", "temp")]
    return subprocess.call([sys.executable, *script, "build_ext", "--inplace", "--force", *folders])


def _from_wheel(system: Any) -> None:
    """Unpack all that the wheel has and the source lacks."""
    name = _backend(system).build_wheel(os.environ["TMPDIR"])
    with zipfile.ZipFile(os.path.join(os.environ["TMPDIR"], name)) as wheel:
        for member in wheel.namelist():
            top = member.partition("/")[0]
            root = next((root for root in system["roots"] if os.path.isdir(f"{root}/{top}")), system["roots"][0])
            if not top.endswith((".dist-info", ".data")) and not os.path.exists(f"{root}/{member}"):
                wheel.extract(member, root)


def main() -> None:
    action, system = sys.argv[1], json.loads(sys.argv[2])
    os.chdir(system["folder"])
    if action == "requires":
        asks = getattr(_backend(system), "get_requires_for_build_wheel", list)
        print("\n" + json.dumps(asks()))
    elif system["backend"].startswith("setuptools.") and not system["path"]:
        sys.exit(_with_setuptools())
    else:
        _from_wheel(system)
