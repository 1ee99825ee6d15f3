"""Confines project code with bubblewrap."""

import functools
import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from upnotch import keys
from upnotch.config import Config
from upnotch.errors import UsageError
from upnotch.home import state_folder
from upnotch.process.child import PROBES

HINT = (
    "It ran in a sandbox. If it needs the network, set `sandbox_network = true` in upnotch.toml; "
    'if it needs a folder outside the checkout, name that in `sandbox_write = ["~/.cache/tool"]`.'
)
# The supervisor is process 1, which nothing inside can signal, and whose end ends all the others.
_ISOLATE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--cap-drop", "ALL")
_ISOLATE_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent")
# For the supervisor, which gives it up.
_AS_ROOT = ("--cap-add", "CAP_SETPCAP")
_ACCELERATORS = ("/dev/nvidia*", "/dev/dri", "/dev/kfd")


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


def command(
    config: Config,
    repository: Path,
    checkout: Path,
    writable: Iterable[Path],
    readable: Iterable[Path],
    mentioned: Iterable[str],
) -> list[str]:
    """The words to put before a command. /tmp starts empty, but for what the texts in `mentioned` name there."""
    words = [str(shutil.which("bwrap")), *_ISOLATE, *_ISOLATE_PROCESSES, *_AS_ROOT * (os.geteuid() == 0)]
    text = "\0".join([*mentioned, sys.executable, sys.base_prefix, str(PROBES)])
    for path in sorted({*re.findall(r"/tmp/[^/\0]+", text), *re.findall(r"/tmp/[^/\0:\s'\"]+", text)}):
        if os.path.exists(path):
            words += ["--ro-bind", path, path]
    if not config.sandbox_network:
        words.append("--unshare-net")
        # The sockets of D-Bus and Docker are ways out. Linked folders and NixOS's programs are not.
        if os.path.isdir("/run"):
            words += ["--tmpfs", "/run", "--ro-bind-try", "/run/current-system", "/run/current-system"]
            words += ["--ro-bind-try", "/run/media", "/run/media"]
    for device in accelerators():
        words += ["--dev-bind", device, device]
    for place in keys.places(str(repository)):
        if os.path.isdir(place) and (repository.is_relative_to(place) or f"{place}/bin/python" in text):
            continue  # the project lives there, or it is a virtual environment named .env
        words += ["--tmpfs", place] if os.path.isdir(place) else ["--ro-bind", os.devnull, place]
    for folder in (Path(path).expanduser().absolute() for path in config.sandbox_write):
        if not folder.exists():
            folder.mkdir(parents=True)
        words += ["--bind", str(folder), str(folder)]
    words += ["--tmpfs", str(state_folder(repository))]
    for folder in readable:
        words += ["--ro-bind", str(folder), str(folder)]
    for folder in (*writable, checkout):
        words += ["--bind", str(folder), str(folder)]
    # upnotch runs git there later, outside the sandbox, so git's config has to stay as it is.
    return [*words, "--ro-bind", str(checkout / ".git"), str(checkout / ".git"), "--chdir", str(checkout), "--"]


def may_explain(output: str) -> bool:
    signs = (
        r"read-only file|EROFS|network is unreachable|name resolution|resolve host|connection refused|/tmp/.*no such"
    )
    return bool(re.search(f"{signs}|no such file.*/tmp/|EAI_AGAIN|ENETUNREACH|dns error", output, re.IGNORECASE))
