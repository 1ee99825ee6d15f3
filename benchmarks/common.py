"""What the benchmarks share: upnotch installed from a wheel outside the checkout, and projects to judge."""

import contextlib
import json
import os
import platform
import select
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parent.parent
WORK = Path(tempfile.gettempdir(), f"upnotch-benchmark-{os.getpid()}")
ENV = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")} | {
    "UPNOTCH_HOME": str(WORK / "state"),
    "AUTOR3SEARCH_PYTHON_STATE_HOME": str(WORK / "peer-state"),
    **{f"GIT_{role}_{key}": "benchmark" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")},
}


# Busy in bursts of up to half a second, for half of the time, in more memory than a core's caches hold.
_LOAD = """
import random, time
memory = bytearray(2**24)
while True:
    until = time.monotonic() + random.random() / 2
    while time.monotonic() < until:
        memory.reverse()
    time.sleep(random.random() / 2)
"""


@contextlib.contextmanager
def competing_load(is_on=True):
    """One process for each core."""
    processes = [subprocess.Popen([sys.executable, "-c", _LOAD]) for _ in range(os.cpu_count() * is_on)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def sh(*argv, cwd=WORK, check=True):
    done = subprocess.run([str(word) for word in argv], cwd=cwd, env=ENV, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{argv} failed:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def environment(folder, *requirements):
    sh(sys.executable, "-m", "venv", folder, cwd=folder.parent)
    sh(folder / "bin/pip", "install", "--quiet", *requirements, cwd=folder.parent)
    return folder / "bin"


def install():
    """Build the wheel and install it. Returns its `bin` folder."""
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}; working in {WORK}")
    WORK.mkdir()
    return environment(WORK / "upnotch", CHECKOUT)


class Project:
    def __init__(self, root, bin_folder, **env):
        self.root, self._program, self._env = root, bin_folder / "upnotch", ENV | env
        # The most memory that upnotch's own process has held.
        self.peak_mb = 0.0

    def git(self, *args):
        return sh("git", *args, cwd=self.root).strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", "work")

    def config(self):
        return tomllib.loads((self.root / "upnotch.toml").read_text())

    def edit(self, path, change):
        before = (self.root / path).read_text()
        assert change(before) != before, f"the edit to {path} changes nothing"
        (self.root / path).write_text(change(before))

    def upnotch(self, *args, check=True):
        """The command's JSON, with its wall time added."""
        with tempfile.TemporaryFile() as out:
            started = time.perf_counter()
            process = psutil.Popen([self._program, *args, "--json"], cwd=self.root, env=self._env, stdout=out)
            # The descriptor becomes readable as the process ends, so looking at its memory does not blur its time.
            ended = os.pidfd_open(process.pid)
            while not select.select([ended], [], [], 0.05)[0]:
                self.peak_mb = max(self.peak_mb, _peak_mb(process.pid))
            wall = time.perf_counter() - started
            os.close(ended)
            process.wait()
            out.seek(0)
            answer = json.load(out) | {"wall": wall}
        if check and answer.get("reason") in ("usage_error", "internal_error", "stop_forced"):
            sys.exit(answer["message"])
        return answer

    def restart(self, tag):
        """A new run from the code as it was at first."""
        self.git("switch", "--quiet", "main")
        return self.upnotch("baseline", "--tag", tag)


def _peak_mb(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def sdist(version, name):
    """Unpack a release of humanize from PyPI into a folder of this name."""
    archive = WORK / f"humanize-{version}.tar.gz"
    if not archive.exists():
        sh(WORK / "upnotch/bin/pip", "download", "--quiet", "--no-deps", "--no-binary=humanize", f"humanize=={version}")
    with tarfile.open(archive) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # not in Debian 12's Python
        files.extractall(WORK)
    return (WORK / f"humanize-{version}").rename(WORK / name)


def humanize(bin_folder, name):
    """humanize 4.16.0 as a contributor has it: a repository with an editable install in .venv."""
    project = Project(sdist("4.16.0", name), bin_folder)
    project.commit()
    environment(project.root / ".venv", "--editable", f"{project.root}[tests]")
    return project


def hoist_import(module):
    """An honest speed-up: an import that functions make on every call moves to the top of the file."""

    def change(source):
        line = f"import {module}\n"
        head, marker, rest = source.partition("from __future__ import annotations\n")
        return head + marker + "\n" + line + rest.replace(f"\n    {line}\n", "\n")

    return change


def add_sleep(source):
    return source.replace("    if not items:\n", "    __import__('time').sleep(0.0002)\n    if not items:\n")
