"""Confines project code with bubblewrap."""

import functools
import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.home import home
from upnotch.core.secrets import names
from upnotch.execution import needs, services
from upnotch.execution.temporary import short_folders
from upnotch.execution.view import Access, View

HINT = (
    "It ran in a sandbox, which these keys in upnotch.toml open: `sandbox_read` and `sandbox_write` for a folder "
    "outside the checkout, `sandbox_connect` for a port or socket of this machine, `sandbox_network` for the network."
)
# The supervisor is process 1, which nothing inside can signal, and whose end ends all the others.
_ISOLATE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL")
_ISOLATE_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent")
# For the supervisor, which gives it up.
_AS_ROOT = ("--cap-add", "CAP_SETPCAP")
_ACCELERATORS = ("/dev/nvidia*", "/dev/dri", "/dev/kfd")
# People and their programs keep files and sockets in these, besides the home folder. The last is that of WSL.
_PRIVATE = ("/tmp", "/var/tmp", "/run", "/mnt/c/Users")
_PRIVATE_VARIABLES = (
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
)
# What the system itself keeps in those: NixOS's programs, mounted disks, and the address of the name server.
_OF_THE_SYSTEM = ("/run/current-system", "/run/opengl-driver", "/run/media", "/etc/resolv.conf")
# A server that a test starts for itself expects to find its folder.
_FOR_SERVERS = ("/run/postgresql", "/run/mysqld", "/run/redis", "/run/lock")


@functools.cache
def problem() -> str | None:
    """Why there is no sandbox on this machine, if there is none."""
    if sys.platform != "linux":
        return "upnotch has a sandbox on Linux only"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (`apt install bubblewrap`)"
    trial = subprocess.run(["bwrap", *_ISOLATE, *_ISOLATE_PROCESSES, "--unshare-net", "true"], capture_output=True)
    return f"bubblewrap cannot start ({trial.stderr.decode(errors='replace').strip()})" if trial.returncode else None


def is_used(config: Config) -> bool:
    if config.sandbox == "required" and problem():
        raise UsageError(f'`sandbox = "required"`, but {problem()}. Mend that, or set `sandbox = "auto"`.')
    return config.sandbox != "off" and not problem()


def accelerators() -> list[str]:
    return [path for pattern in _ACCELERATORS for path in glob.glob(pattern)]


class Sandbox:
    """Project code can read the system. Of the private places, it sees only what is on a list."""

    def __init__(self, config: Config, repository: Path) -> None:
        self.config, self._repository = config, repository
        self._view = View()
        moved = [os.environ[name] for name in _PRIVATE_VARIABLES if os.environ.get(name)]
        self._private = [*map(Path, (*_PRIVATE, *moved)), *needs.homes()]
        for place in (*self._private, *map(Path, _FOR_SERVERS)):
            self._view.set(place, Access.SCRATCH)
        for place in map(Path, _OF_THE_SYSTEM):
            self._view.set(place, Access.READ)
        self._closed = [place.resolve() for place in (*self._private, repository, home())]
        # Below /tmp, the folder that holds the project is the project's own.
        self.allow([_temporary_folder(repository)])
        self._view.set(repository, Access.HIDDEN)
        self._view.set(home(), Access.HIDDEN)

    def hides(self, path: Path) -> bool:
        return not self._view.shows(path)

    def is_too_wide(self, path: Path) -> bool:
        """Whether to show this would open a whole private place, such as the home folder."""
        return path.resolve() in self._closed or path.is_relative_to(short_folders())

    def allow(self, paths: Iterable[Path]) -> None:
        for path in dict.fromkeys(paths):
            if os.path.exists(path) and not self.is_too_wide(path):
                self._view.set(path, Access.READ)

    def allow_named(self, paths: Iterable[Path]) -> None:
        """A file that is named below /tmp brings the folder that was made for it there."""
        self.allow(place for path in paths for place in (path, _temporary_folder(path)))

    def allow_all(self) -> None:
        at_home = [place for place in self._private if any(map(place.is_relative_to, needs.homes()))]
        for place in (*at_home, self._repository):
            self._view.set(place, Access.READ)

    def complete(self, settings_files: Iterable[str]) -> None:
        """Add what the config names. Logins stay hidden inside all that is shown, unless it names them outright."""
        view, config = self._view, self.config
        readable, writable = (list(map(self._whole, paths)) for paths in (config.sandbox_read, config.sandbox_write))
        if absent := [path for path in readable if not path.exists()]:
            raise UsageError(f"`sandbox_read` names {absent[0]}, which does not exist. Correct it in upnotch.toml.")
        for folder in writable:
            if not folder.exists():
                folder.mkdir(parents=True)
        for paths, access in ((readable, Access.READ), (writable, Access.WRITE)):
            for path in paths:
                view.set(path, access)
        secret = [place for folder in needs.homes() for place in names.login_places(str(folder))]
        secret += [file for folder in view.shown() for file in names.secret_files(str(folder))]
        secret += [str(self._repository / name) for name in (".aider.conf.yml", ".git/config")]
        for place in filter(os.path.exists, secret):
            if view.shows(place) and not any(Path(place).samefile(path) for path in (*readable, *writable)):
                view.set(place, Access.HIDDEN)
        for file in needs.harmless_settings(settings_files):
            view.set(file, Access.READ)

    def _whole(self, path: str) -> Path:
        return self._repository / Path(path).expanduser()

    def command(
        self, checkout: Path, writable: Iterable[Path], readable: Iterable[Path], mounts: Sequence[str]
    ) -> list[str]:
        """Return the words to put before a command. `mounts` are further options of bubblewrap."""
        view = self._view.copy()
        # A read-only mount does not keep a program from connecting to a socket in it.
        for path in map(Path, services.sockets()):
            if view.access(path.resolve()) is Access.READ:
                view.set(path, Access.HIDDEN)
        sockets = [self._whole(entry) for entry in self.config.sandbox_connect if isinstance(entry, str)]
        for path in (*readable, *sockets):
            view.set(path, Access.READ)
        for path in (*writable, checkout):
            view.set(path, Access.WRITE)
        # upnotch runs git there later, outside the sandbox, so git's config has to stay as it is.
        view.set(checkout / ".git", Access.READ)
        words = [str(shutil.which("bwrap")), *_ISOLATE, *_ISOLATE_PROCESSES]
        if os.geteuid() == 0:
            words += _AS_ROOT
        if not self.config.sandbox_network:
            words.append("--unshare-net")
        for device in accelerators():
            words += ["--dev-bind", device, device]
        return [*words, *view.mounts(), *mounts, *view.seal(), "--chdir", str(checkout), "--"]


def unconfined(checkout: Path, mounts: Sequence[str]) -> list[str]:
    """Return the words for a command that sees the machine as it is, and the checkout's own mounts."""
    return [str(shutil.which("bwrap")), "--dev-bind", "/", "/", *mounts, "--chdir", str(checkout), "--"]


def _temporary_folder(path: Path) -> Path:
    return Path(*path.parts[:3]) if path.is_relative_to("/tmp") else path


def may_explain(output: str) -> bool:
    signs = (
        r"read-only file|EROFS|network is unreachable|name resolution|resolve host|connection refused|ECONNREFUSED"
        r"|EAI_AGAIN|ENETUNREACH|dns error|network (connectivity|access) is disabled|offline mode"
    )
    return bool(re.search(signs, output, re.IGNORECASE))
