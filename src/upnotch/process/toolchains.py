"""The compilers and runtimes that a config needs, and how each is kept apart for one side."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import msgspec

from upnotch.config import Config
from upnotch.errors import UsageError
from upnotch.text import quote


class Toolchain(NamedTuple):
    program: str
    version: str
    kinds: tuple[str, ...]
    # The file that marks a project, and the arguments that download its dependencies without running any of them.
    manifest: str = ""
    fetch: str = ""
    # The variable that names its build cache, and the one that keeps it off the network.
    cache: str = ""
    offline: Mapping[str, str] = {}


GO = Toolchain("go", "version", ("go",), "go.mod", "mod download", "GOCACHE", {"GOPROXY": "off"})
CARGO = Toolchain("cargo", "--version", ("criterion",), "Cargo.toml", "fetch", "", {"CARGO_NET_OFFLINE": "true"})
_JAVA = Toolchain("java", "-version", ("jmh",), cache="GRADLE_USER_HOME")
_CXX = Toolchain("c++", "--version", ("gbench",), cache="CCACHE_DIR")
_ALL = (GO, CARGO, Toolchain("node", "--version", ("vitest",)), _JAVA, _CXX)


def commands(config: Config) -> str:
    return "\n".join([*msgspec.structs.astuple(config.gates), config.measure.command, config.oracle.command])


def with_scripts(config: Config, root: Path) -> str:
    """Return the commands, and the text of the shell scripts and the Makefile that they call."""
    text = commands(config)
    names = [*re.findall(r"[\w./-]+\.sh\b", text), *(["Makefile"] if re.search(r"\bmake\b", text) else [])]
    files = (root / name for name in dict.fromkeys(names))
    return "\n".join([text, *(file.read_text(errors="replace") for file in files if file.is_file())])


def needed(config: Config, root: Path, env: Mapping[str, str]) -> list[Toolchain]:
    """That of the kind, and those with something to set up that a command runs."""
    found, text = [], with_scripts(config, root)
    for toolchain in _ALL:
        is_there = functools.partial(shutil.which, toolchain.program, path=env.get("PATH", os.defpath))
        is_run = toolchain.manifest and re.search(rf"(?m)(^|[;&|(@]|=\S*\s|exec|time)\s*{toolchain.program} ", text)
        if config.measure.kind in toolchain.kinds and not is_there():
            raise missing(toolchain.program)
        if config.measure.kind in toolchain.kinds or (is_run and is_there()):
            found.append(toolchain)
    return found


def missing(program: str) -> UsageError:
    return UsageError(f"`{program}` is not on the PATH. Install it, or add its folder to the PATH, and try again.")


def version(toolchain: Toolchain, root: Path, env: Mapping[str, str]) -> str:
    done = _run(toolchain, toolchain.version, root, env)
    if done.returncode:
        raise UsageError(f"`{toolchain.program} {toolchain.version}` fails. Mend its installation.{quote(done.stdout)}")
    # Notices of downloads and of options that were picked up come first, and not every time.
    return next(reversed(re.findall(r"(?m)^(?!Picked up).*\d\.\d.*", done.stdout)), "")


def fetch(toolchain: Toolchain, folder: Path, env: Mapping[str, str]) -> str:
    """Outside the sandbox, which has no network. Returns what went wrong: the build will say whether that matters."""
    done = _run(toolchain, toolchain.fetch, folder, env)
    return done.stdout if done.returncode else ""


def _run(toolchain: Toolchain, words: str, folder: Path, env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    argv = [toolchain.program, *words.split()]
    return subprocess.run(argv, cwd=folder, env=env, input="", stdout=PIPE, stderr=STDOUT, errors="replace")
