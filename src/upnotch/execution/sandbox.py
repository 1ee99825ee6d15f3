"""Confines project code with bubblewrap.

A candidate's code is written by an agent, and runs unattended. In the sandbox it can read the system and write to its
checkout. By default it has no network. Of the private places, such as the home folder and /tmp, it sees only a list of
allowed paths. `confinement` fills that list, and a `View` turns it into mounts.
"""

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
from upnotch.execution.gpus import inventory
from upnotch.execution.temporary import short_folders
from upnotch.execution.view import View, Visibility

HINT = (
    "It ran in a sandbox, which these keys in upnotch.toml open: `sandbox_read` and `sandbox_write` for a folder "
    "outside the checkout, `sandbox_connect` for a port or socket of this machine, `sandbox_network` for the network."
)
# These options of bubblewrap make the whole machine read-only, and drop all capabilities.
_ISOLATE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL")
# With these, upnotch's supervisor, which starts and times the command, is process 1. Nothing inside can signal it, and
# its end ends all the others.
_ISOLATE_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent")
# Under root, the supervisor needs this capability in order to give up all the others.
_AS_ROOT = ("--cap-add", "CAP_SETPCAP")
# AMD's and Intel's GPUs are also reached through this folder.
_RENDER_DEVICES = "/dev/dri"
# People and their programs keep files and sockets in these places. /mnt/c/Users has Windows's home folders under WSL.
_PRIVATE = ("/tmp", "/var/tmp", "/run", "/mnt/c/Users")
# These variables move a private place elsewhere.
_PRIVATE_VARIABLES = (
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
)
# The system keeps these in the private places: NixOS's programs, mounted disks, and the name server's address.
_OF_THE_SYSTEM = ("/run/current-system", "/run/opengl-driver", "/run/media", "/etc/resolv.conf")
# WSL mounts the GPU's driver in these folders.
_WSL_DRIVER = ("/usr/lib/wsl/lib", "/usr/lib/wsl/drivers")
# A server that a test starts for itself expects to find its folder.
_FOR_SERVERS = ("/run/postgresql", "/run/mysqld", "/run/redis", "/run/lock")


@functools.cache
def problem() -> str | None:
    """Return why there is no sandbox on this machine, or None if there is one."""
    if sys.platform != "linux":
        return "upnotch has a sandbox on Linux only"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (`apt install bubblewrap`)"
    trial = subprocess.run(["bwrap", *_ISOLATE, *_ISOLATE_PROCESSES, "--unshare-net", "true"], capture_output=True)
    if trial.returncode:
        return f"bubblewrap cannot start ({trial.stderr.decode(errors='replace').strip()})"
    return None


def is_used(config: Config) -> bool:
    """Whether project code runs in the sandbox. Refuse a config that requires one where there is none."""
    if config.sandbox == "required" and problem():
        raise UsageError(f'`sandbox = "required"`, but {problem()}. Mend that, or set `sandbox = "auto"`.')
    return config.sandbox != "off" and not problem()


class Sandbox:
    """Project code can read the system. Of the private places, it sees only what is on a list."""

    def __init__(self, config: Config, repository: Path) -> None:
        self.config = config
        self._repository = repository
        self._view = View()
        moved = [os.environ[name] for name in _PRIVATE_VARIABLES if os.environ.get(name)]
        self._private = [*map(Path, (*_PRIVATE, *moved)), *needs.homes()]
        for place in (*self._private, *map(Path, _FOR_SERVERS)):
            # A scratch folder is empty and writable, and is gone when the command ends.
            self._view.set(place, Visibility.SCRATCH)
        for place in map(Path, (*_OF_THE_SYSTEM, *_WSL_DRIVER)):
            self._view.set(place, Visibility.READ)
        # None of these places may be shown as a whole. `home()` is upnotch's own folder of state.
        self._closed = [place.resolve() for place in (*self._private, repository, home())]
        # Below /tmp, the folder that holds the project is the project's own.
        self.allow([_temporary_folder(repository)])
        self._view.set(repository, Visibility.HIDDEN)
        self._view.set(home(), Visibility.HIDDEN)

    def hides(self, path: Path) -> bool:
        return not self._view.shows(path)

    def is_too_wide(self, path: Path) -> bool:
        """Whether showing this path would open a whole private place, or upnotch's temporary folders for checkouts."""
        return path.resolve() in self._closed or path.is_relative_to(short_folders())

    def allow(self, paths: Iterable[Path]) -> None:
        """Let commands read these paths, but for any that is too wide."""
        for path in dict.fromkeys(paths):
            if os.path.exists(path) and not self.is_too_wide(path):
                self._view.set(path, Visibility.READ)

    def allow_named(self, paths: Iterable[Path]) -> None:
        """Allow paths that the project names. One below /tmp brings the whole folder that was made for it there."""
        self.allow(place for path in paths for place in (path, _temporary_folder(path)))

    def hide(self, paths: Iterable[Path]) -> None:
        """Hide these files and folders, with all that has been allowed inside them."""
        for path in paths:
            if path.is_dir():
                self._view.forget_readable_below(path)
            if self._view.shows(path):
                self._view.set(path, Visibility.HIDDEN)

    def allow_all(self) -> None:
        """Show the home folder and the repository, for a run of an old release, which stored no list of paths."""
        at_home = [place for place in self._private if any(map(place.is_relative_to, needs.homes()))]
        for place in (*at_home, self._repository):
            self._view.set(place, Visibility.READ)

    def complete(self, settings_files: Iterable[str]) -> None:
        """Add what the config names, and hide the user's logins. Nothing else may be allowed by default after this.

        `settings_files` are the tools' settings below the home folder. Each is shown only if it holds no secret.
        """
        readable = [self._absolute(path) for path in self.config.sandbox_read]
        writable = [self._absolute(path) for path in self.config.sandbox_write]
        # A file that the project names is on the list as readable, which must not keep it from being written.
        for path in writable:
            self._view.forget_readable_below(path)
        for path in readable:
            if not path.exists():
                raise UsageError(f"`sandbox_read` names {path}, which does not exist. Correct it in upnotch.toml.")
            self._view.set(path, Visibility.READ)
        for path in writable:
            if not path.exists():
                path.mkdir(parents=True)
            self._view.set(path, Visibility.WRITE)
        self._hide_logins(but=[*readable, *writable])
        for file in needs.harmless_settings(settings_files):
            self._view.set(file, Visibility.READ)

    def _hide_logins(self, but: Sequence[Path]) -> None:
        """Hide the files with secrets inside all that is shown. The paths in `but`, which the config names, stay."""
        places = [place for folder in needs.homes() for place in names.login_places(str(folder))]
        places += [file for folder in self._view.shown() for file in names.secret_files(str(folder))]
        places += [str(self._repository / name) for name in (".aider.conf.yml", ".git/config")]
        for place in filter(os.path.exists, places):
            if self._view.shows(place) and not any(Path(place).samefile(path) for path in but):
                self._view.set(place, Visibility.HIDDEN)

    def _absolute(self, path: str) -> Path:
        """Return the place that a path in the config stands for."""
        return self._repository / Path(path).expanduser()

    def command(
        self, checkout: Path, writable: Iterable[Path], readable: Iterable[Path], mounts: Sequence[str]
    ) -> list[str]:
        """Return the words to put before a command that runs in `checkout`.

        `writable` and `readable` are shown to this command alone. `mounts` are further options of bubblewrap.
        """
        view = self._view.copy()
        # A read-only mount does not keep a program from connecting to a socket in it.
        for path in map(Path, services.sockets()):
            if view.visibility(path.resolve()) is Visibility.READ:
                view.set(path, Visibility.HIDDEN)
        sockets = [self._absolute(entry) for entry in self.config.sandbox_connect if isinstance(entry, str)]
        for path in (*readable, *sockets):
            view.set(path, Visibility.READ)
        for path in (*writable, checkout):
            view.set(path, Visibility.WRITE)
        # upnotch runs git there later, outside the sandbox, so git's config has to stay as it is.
        view.set(checkout / ".git", Visibility.READ)
        words = [str(shutil.which("bwrap")), *_ISOLATE, *_ISOLATE_PROCESSES]
        if os.geteuid() == 0:
            words += _AS_ROOT
        if not self.config.sandbox_network:
            words.append("--unshare-net")
        for device in (*inventory.device_files(), *glob.glob(_RENDER_DEVICES)):
            words += ["--dev-bind", device, device]
        # `seal` makes the hidden folders read-only, so it has to come after every mount inside them.
        return [*words, *view.mounts(), *mounts, *view.seal(), "--chdir", str(checkout), "--"]


def unconfined(checkout: Path, mounts: Sequence[str]) -> list[str]:
    """Return the words for a command that sees the machine as it is, and the checkout's own mounts."""
    return [str(shutil.which("bwrap")), "--dev-bind", "/", "/", *mounts, "--chdir", str(checkout), "--"]


def _temporary_folder(path: Path) -> Path:
    """Return the entry of /tmp that holds this path. A path elsewhere is returned as it is."""
    if not path.is_relative_to("/tmp"):
        return path
    return Path("/tmp", *path.relative_to("/tmp").parts[:1])


def may_explain(output: str) -> bool:
    """Whether a command's output has a sign of a failure that the sandbox can cause."""
    signs = (
        r"read-only file|EROFS|network is unreachable|name resolution|resolve host|connection refused|ECONNREFUSED"
        r"|EAI_AGAIN|ENETUNREACH|dns error|network (connectivity|access) is disabled|offline mode"
    )
    return bool(re.search(signs, output, re.IGNORECASE))
