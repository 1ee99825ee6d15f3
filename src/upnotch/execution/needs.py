"""The list of private files that the sandbox lets in: those of the toolchain, and those that the project names."""

import os
import pwd
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from upnotch.core.secrets import names
from upnotch.core.secrets.finding import Secrets
from upnotch.execution.toolchains import Toolchain

# The supervisor and the probes are files of this package.
_UPNOTCH = Path(__file__).parent.parent
# What stands beside a `bin` folder and belongs to its programs. The rest there may be a login.
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share", "conf", "pkg", "src", "pyvenv.cfg", "conda-meta")
# Code that names one of these as a whole means a default place, not its own data.
_PERSONAL = ("Desktop", "Documents", "Downloads", "Library", "Pictures", "snap")

_HOME = r"""~|\$HOME|\$\{HOME\}|[hH]ome(?:[dD]ir)?\(\)|\bHOME(?=["'][\])])"""
# What joins two parts of a path in code, as in `home() / "data"` or `join(expanduser("~"), ".cache", "data")`.
_JOINT = re.compile(r"""["']?[\])]*\s*[,/+]\s*f?["']/?""")
_NAMED = re.compile(rf"(?:({_HOME})|(?<![\w./}}~)-]))(/[\w.@+/-]*)([{{$%*]?)")
# For `git grep`: the lines that may name a private path.
MAY_NAME_A_PATH = r"~[/\"']|HOME|[hH]ome([dD]ir)?\(\)|/tmp/|/run/"


def homes() -> list[Path]:
    """The home folder, and the account's own where HOME points elsewhere."""
    found = [Path.home(), *(Path(user.pw_dir) for user in _account())]
    return [home for home in dict.fromkeys(found) if home.name and home.is_dir()]


def _account() -> list[pwd.struct_passwd]:
    try:
        return [pwd.getpwuid(os.getuid())]
    except KeyError:  # A container may run as a user that has no name.
        return []


def of_toolchains(toolchains: Sequence[Toolchain], env: Mapping[str, str], commands: str) -> Iterator[Path]:
    """Yield the places of compilers, interpreters, installed packages and public downloads."""
    yield from map(Path, (sys.prefix, sys.base_prefix, sys.executable, str(_UPNOTCH)))
    for toolchain in toolchains:
        yield from toolchain.library_folders()
        yield from (home / name for home in homes() for name in toolchain.installation.folders)
        for name in toolchain.installation.variables:
            yield from (Path(entry) for entry in env.get(name, "").split(os.pathsep) if entry.startswith("/"))
    search_path = env.get("PATH", os.defpath)
    folders = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    # A program on the PATH may be a link to where it is installed.
    words = set(re.findall(r"(?<![\w./-])[a-z][\w+.-]*", commands))
    programs = [shutil.which(word, path=search_path) for word in words]
    programs += [program for toolchain in toolchains for program in toolchain.executables()]
    for program in map(Path, filter(None, programs)):
        yield program
        folders += [program.parent, program.resolve().parent]
    for folder in dict.fromkeys(folders):
        yield folder
        if folder.name == "bin" and folder.parent.name != ".local" and folder.parent not in homes():
            yield from (folder.parent / name for name in _BESIDE_BIN)


def harmless_settings(files: Iterable[str]) -> Iterator[Path]:
    for file in (home / name for name in files for home in homes()):
        if file.is_file():
            found = Secrets()
            found.add_file(str(file))
            if not (found.anywhere or found.words or found.in_urls):
                yield file


def named_in(text: str) -> list[Path]:
    """Return the existing files and folders that commands or code name by a whole path."""
    found = []
    for line in text.splitlines():
        for home, path, placeholder in _NAMED.findall(line) + _joined(line):
            whole = path.rpartition("/")[0] if placeholder else path.rstrip(".")
            found.append(Path.home() / whole.lstrip("/") if home else Path(whole))
    return [path for path in dict.fromkeys(found) if path.is_absolute() and _is_file_or_folder(path)]


def _joined(line: str) -> list[tuple[str, str, str]]:
    """The paths below the home folder that a line of code puts together from parts."""
    line = re.sub(r"""\bHOME["'][\])]""", "~", line)
    return [found for found in _NAMED.findall(_JOINT.sub("/", line)) if found[0]]


def _is_file_or_folder(path: Path) -> bool:
    """A socket is neither."""
    return os.path.isfile(path) or os.path.isdir(path)


def plain_data(paths: Iterable[Path]) -> list[Path]:
    """Keep the paths that may be let in merely because the project names them. Logins live in the dot folders."""
    return [path for path in paths if _is_file_or_folder(path) and _is_plain(Path(os.path.normpath(path)))]


def _is_plain(path: Path) -> bool:
    if names.is_secret_file(path.name) or names.is_password(path.stem) or path.suffix in (".pem", ".key"):
        return False
    for home in filter(path.is_relative_to, homes()):
        parts = path.relative_to(home).parts
        if not parts or (len(parts) == 1 and parts[0] in _PERSONAL):
            return False
        if parts[0].startswith(".") and not (parts[0] == ".cache" and len(parts) > 1):
            return False
    return True
