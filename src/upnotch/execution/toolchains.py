"""What a language needs in order to run in a checkout: its program, its variables, and its files.

This package knows no language. Each language describes itself as a `Toolchain`, which says how to make commands use the
checkout's code and not the user's working tree, and which of the user's folders the sandbox has to show.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import msgspec

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import quote
from upnotch.repo import git
from upnotch.verdict.facts import Facts

_DROPPED_VARIABLES = ("UPNOTCH_HOME", "OLDPWD")


@dataclass(frozen=True)
class Program:
    """A compiler or a runtime on the PATH."""

    name: str
    version_option: str
    # The file that marks a project, such as Cargo.toml.
    manifest: str = ""
    # The arguments that download a project's dependencies without running any of them.
    fetch_arguments: str = ""
    # The variable that names the program's build cache.
    cache_variable: str = ""
    # The variables that keep the program off the network.
    offline_variables: Mapping[str, str] = field(default_factory=dict)
    # The command that installs the program on Debian and Ubuntu.
    installer: str = ""

    def is_installed(self, env: Mapping[str, str]) -> bool:
        return bool(shutil.which(self.name, path=env.get("PATH", os.defpath)))

    def is_run_by(self, script: str) -> bool:
        """Whether the program's name stands where a shell script starts a command."""
        return bool(re.search(rf"(?m)(^|[;&|(@]|=\S*\s|exec|time)\s*{re.escape(self.name)} ", script))

    def version(self, folder: Path, env: Mapping[str, str]) -> str:
        """Return the line in which the program states its version, when it is run in `folder`."""
        done = self._run(self.version_option, folder, env)
        if done.returncode:
            raise UsageError(f"`{self.name} {self.version_option}` fails. Mend its installation.{quote(done.stdout)}")
        # The last line with a version number is taken. Notices of downloads, and Java's "Picked up" options, come
        # before it.
        lines = re.findall(r"(?m)^(?!Picked up).*\d\.\d.*", done.stdout)
        return lines[-1] if lines else ""

    def fetch(self, folder: Path, env: Mapping[str, str]) -> str:
        """Download the dependencies, outside the sandbox. Return what went wrong; the build shows if that matters."""
        done = self._run(self.fetch_arguments, folder, env)
        return done.stdout if done.returncode else ""

    def _run(self, arguments: str, folder: Path, env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        argv = [self.name, *arguments.split()]
        return subprocess.run(argv, cwd=folder, env=env, input="", stdout=PIPE, stderr=STDOUT, errors="replace")


class Installation(NamedTuple):
    """Where people keep a language's tools. The sandbox shows these places, and hides the rest of the home folder."""

    # These are below the home folder. A file of settings is shown only if it holds no secret.
    folders: Sequence[str] = ()
    settings_files: Sequence[str] = ()
    # The variables whose values name further folders.
    variables: Sequence[str] = ()


class Site(NamedTuple):
    """Where project code is about to run."""

    config: Config
    facts: Facts
    # The user's working tree.
    root: Path
    # The checkout whose code has to be used in place of the working tree's.
    checkout: Path


@dataclass(frozen=True)
class Toolchain:
    """One language as it is found on this machine. A language with needs of its own overrides the methods."""

    installation: Installation
    # This is None if the config makes no use of the language's program.
    program: Program | None = None
    version: str = ""
    # The folders of a checkout, such as `target`, that are links into that checkout's build cache.
    cached_folders: Sequence[str] = ()

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        """Return the variables, changed so that commands use the checkout's code and no other."""
        return env

    def agent_variables(self, env: Mapping[str, str], site: Site) -> dict[str, str]:
        """Return what to add to an agent's variables, so that what it runs uses its own edits."""
        return {}

    def identity(self) -> list[str]:
        """Return what tells this installation from another, besides the version of `program`."""
        return []

    def executables(self) -> list[str]:
        """Return the programs that upnotch starts by their path. The sandbox shows where they are installed."""
        return []

    def library_folders(self) -> list[Path]:
        """Return the folders of the user's that libraries are loaded from."""
        return []

    def supplied_folders(self) -> list[Path]:
        """Return the folders of upnotch's own that commands have to read."""
        return []

    def warmable_folders(self) -> list[Path]:
        """Return the folders where the user's own code may leave compiled libraries, for later runs to start warm."""
        return []

    def installed_packages(self) -> list[str]:
        """Return the names of the installed packages. They show which caches of downloads the project needs."""
        return []


def environment(toolchains: Iterable[Toolchain], site: Site) -> dict[str, str]:
    """Return the variables for project code: the user's, then the config's, then each toolchain's changes.

    A variable that holds an API key or a token is left out, unless the config's `pass_env` names it.
    """
    env = {
        name: value
        for name, value in git.environment().items()
        if name not in _DROPPED_VARIABLES and (name in site.config.pass_env or not secrets.is_key(name))
    }
    env["PWD"] = str(site.checkout)
    env |= {name: str(value) for name, value in site.config.measure.env.items()}
    for toolchain in toolchains:
        env = toolchain.adjust(env, site)
    return env


def commands(config: Config) -> str:
    """Return every command that the config names, one to a line."""
    others = (config.measure.command, config.oracle.command, config.holdout.command)
    return "\n".join([*msgspec.structs.astuple(config.gates), *others])


def with_scripts(config: Config, root: Path) -> str:
    """Return the commands, and the text of the shell scripts and the Makefile that they call."""
    text = commands(config)
    names = re.findall(r"[\w./-]+\.sh\b", text)
    if re.search(r"\bmake\b", text):
        names.append("Makefile")
    files = (root / name for name in dict.fromkeys(names))
    return "\n".join([text, *(file.read_text(errors="replace") for file in files if file.is_file())])


def missing(program: str, installer: str = "") -> UsageError:
    how = f", as with `{installer}`" if installer else ""
    return UsageError(f"`{program}` is not on the PATH. Install it{how}, or add its folder to the PATH, and try again.")
