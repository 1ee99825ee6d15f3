"""npm packages, installed once for each run of the tests."""

import fcntl
import os
import shutil
import subprocess

import pytest

_NODE = shutil.which("npm") and subprocess.run(["node", "--version"], capture_output=True, text=True).stdout


def has_node(major):
    return bool(_NODE) and int(_NODE[1:].partition(".")[0]) >= major


def needs_node(major):
    return pytest.mark.skipif(not has_node(major), reason=f"needs npm, and Node {major} or later")


def install(project, tmp_path_factory, *packages):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"npm-{'+'.join(packages)}"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "package-lock.json").exists():
            argv = ["npm", "install", "--prefix", folder, "--prefer-offline", "--no-audit", "--no-fund", *packages]
            subprocess.run(argv, check=True)
    shutil.copytree(folder / "node_modules", project.root / "node_modules", symlinks=True, copy_function=os.link)
