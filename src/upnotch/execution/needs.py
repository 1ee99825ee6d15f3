"""Finds the private files that the sandbox lets in: those of the toolchains, and those that the project names.

The sandbox hides the home folder, /tmp and the like. A toolchain, which is a language's compiler or interpreter with
its libraries, may be installed there, and so may the project's data. This module finds such paths and leaves out those
that may hold a login. `confinement` builds the sandbox from them.
"""

import contextlib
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

# Some of upnotch's own programs run inside the sandbox, and they are files of this package.
_UPNOTCH = Path(__file__).parent.parent
# These stand beside a `bin` folder and belong to its programs. Anything else beside it may hold a login.
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share", "conf", "pkg", "src", "pyvenv.cfg", "conda-meta")
# These folders of the home folder are never let in whole. Code that names one uses it as a default place, as for saving
# a file, and has no data there.
_PERSONAL = ("Desktop", "Documents", "Downloads", "Library", "Pictures", "snap")

# This matches the ways in which shells and code spell the home folder.
_HOME = r"""~|\$HOME|\$\{HOME\}|[hH]ome(?:[dD]ir)?\(\)|\bHOME(?=["'][\])])"""
# This matches the joint of two parts of a path, as in `home() / "data"` or `join(expanduser("~"), "data")`.
_JOINT = re.compile(r"""["']?[\])]*\s*[,/+]\s*f?["']/?""")
# This matches a path from the root or from the home folder, and a placeholder such as `{` or `*` that cuts it short.
_NAMED = re.compile(rf"(?:(?P<home>{_HOME})|(?<![\w./}}~)-]))(?P<path>/[\w.@+/-]*)(?P<placeholder>[{{$%*]?)")
# This matches each word of a command that could be the name of a program on the PATH.
_PROGRAM_NAME = re.compile(r"(?<![\w./-])[a-z][\w+.-]*")
# This matches the entry of /tmp to which a shell line writes, or in which it does.
_WRITTEN = re.compile(
    r"""(?:>|\btee(?: -a)? |\brm(?: -\w+)* |\s-o |\s--?[\w-]*(?:out|export|report)[\w-]*[ =]) *["']?(/tmp/[\w.@+-]+)"""
)
# What such a line writes is data, which a later run without the network has to find.
_DOWNLOAD = re.compile(r"\b(?:curl|wget|download)\b")
# This pattern is for `git grep`, and finds the lines that may name a private path.
MAY_NAME_A_PATH = r"~[/\"']|HOME|[hH]ome([dD]ir)?\(\)|/tmp/|/run/"


def homes() -> list[Path]:
    """Return the home folder, and the account's own where HOME points elsewhere."""
    folders = [Path.home()]
    # A container may run as a user that has no account.
    with contextlib.suppress(KeyError):
        folders.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    # `dict.fromkeys` drops duplicates and keeps the order. A home that is `/` has no name, and is left out.
    return [home for home in dict.fromkeys(folders) if home.name and home.is_dir()]


def of_toolchains(toolchains: Sequence[Toolchain], env: Mapping[str, str], commands: str) -> Iterator[Path]:
    """Yield the places of compilers, interpreters, installed packages and public downloads."""
    yield from map(Path, (sys.prefix, sys.base_prefix, sys.executable, str(_UPNOTCH)))
    for toolchain in toolchains:
        yield from toolchain.library_folders()
        # `installation` says where people keep a language's tools: in folders below the home folder, or in those that
        # some variables name.
        yield from (home / name for home in homes() for name in toolchain.installation.folders)
        for name in toolchain.installation.variables:
            yield from (Path(entry) for entry in env.get(name, "").split(os.pathsep) if entry.startswith("/"))
    executables = [program for toolchain in toolchains for program in toolchain.executables()]
    yield from _of_programs(env.get("PATH", os.defpath), commands, executables)


def _of_programs(search_path: str, commands: str, executables: Sequence[str]) -> Iterator[Path]:
    """Yield the folders on the PATH, the programs that `commands` names, and the `executables`.

    Each program comes with its folder, and a `bin` folder with the library folders beside it.
    """
    folders = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    named = (shutil.which(word, path=search_path) for word in set(_PROGRAM_NAME.findall(commands)))
    for program in map(Path, filter(None, [*named, *executables])):
        yield program
        # A program on the PATH may be a link to where it is installed.
        folders += [program.parent, program.resolve().parent]
    for folder in dict.fromkeys(folders):
        yield folder
        # Beside ~/bin and ~/.local/bin are the user's own files, and not one installation's.
        if folder.name == "bin" and folder.parent.name != ".local" and folder.parent not in homes():
            yield from (folder.parent / name for name in _BESIDE_BIN)


def harmless_settings(files: Iterable[str]) -> Iterator[Path]:
    """Yield the settings files that exist and hold no secret. `files` are paths from the home folder."""
    for file in (home / name for name in files for home in homes()):
        if file.is_file():
            held = Secrets()
            held.add_file(str(file))
            # These are the sets into which `Secrets` sorts the values that it finds.
            if not (held.anywhere or held.words or held.in_urls):
                yield file


def named_in(text: str) -> list[Path]:
    """Return the existing files and folders that commands or code name by a whole path."""
    paths: list[Path] = []
    for line in text.splitlines():
        # Code may put a path below the home folder together from parts.
        joined = _JOINT.sub("/", re.sub(r"""\bHOME["'][\])]""", "~", line))
        matches = [*_NAMED.finditer(line), *(match for match in _NAMED.finditer(joined) if match["home"])]
        paths += map(_named_path, matches)
    return [path for path in dict.fromkeys(paths) if path.is_absolute() and _is_file_or_folder(path)]


def without_outputs(paths: Iterable[Path], commands: str) -> list[Path]:
    """Drop the paths in /tmp that the commands write, also through a variable.

    They are left from a run of the user's own. If they were shown, read-only, the commands could not write them again.
    """
    values = dict(re.findall(r"""\b(\w+)=["']?(/tmp/[\w.@+/-]+)""", commands))
    spelled_out = re.sub(r"\$\{?(\w+)\}?", lambda match: values.get(match[1], match[0]), commands)
    lines = [line for line in spelled_out.splitlines() if not _DOWNLOAD.search(line)]
    written = [entry for line in lines for entry in _WRITTEN.findall(line)]
    return [path for path in paths if not any(map(path.is_relative_to, written))]


def _named_path(match: re.Match[str]) -> Path:
    """Return the path that a match of `_NAMED` stands for. For `/data/part-{n}`, that is its folder."""
    path = match["path"].rpartition("/")[0] if match["placeholder"] else match["path"].rstrip(".")
    return Path.home() / path.lstrip("/") if match["home"] else Path(path)


def _is_file_or_folder(path: Path) -> bool:
    """Whether the path exists, and is no socket or device."""
    return os.path.isfile(path) or os.path.isdir(path)


def plain_data(paths: Iterable[Path]) -> list[Path]:
    """Keep the paths that may be let in merely because the project names them. Logins live in the dot folders."""
    return [path for path in paths if _is_file_or_folder(path) and _is_plain(Path(os.path.normpath(path)))]


def _is_plain(path: Path) -> bool:
    """Whether the path is neither a key nor a place in the home folder where people keep logins or personal files."""
    if names.is_secret_file(path.name) or names.is_password(path.stem) or path.suffix in (".pem", ".key"):
        return False
    for home in filter(path.is_relative_to, homes()):
        parts = path.relative_to(home).parts
        if not parts or (len(parts) == 1 and parts[0] in _PERSONAL):
            return False
        is_one_tools_cache = parts[0] == ".cache" and len(parts) > 1
        if parts[0].startswith(".") and not is_one_tools_cache:
            return False
    return True
