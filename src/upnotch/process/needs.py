"""The list of private files that the sandbox lets in: those of the toolchain, and those that the project names."""

import os
import pwd
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from upnotch.keys import names
from upnotch.keys.finding import Secrets
from upnotch.process.child import PROBES
from upnotch.process.python import Python

# From the home folder: compilers, interpreters, installed packages and public downloads.
_TOOLS = (
    *(".pyenv", ".local/bin", ".local/lib", ".local/include", ".local/pipx", ".local/share/pipx", ".rye", ".pixi/envs"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/virtualenvs", ".cache/pypoetry/virtualenvs"),
    *(".local/share/pypoetry/venv", ".local/share/hatch/env", ".local/share/mise", ".asdf", ".tool-versions"),
    *(".cargo/bin", ".cargo/registry", ".cargo/git", ".cargo/env", ".rustup", "go/pkg", "go/bin", "sdk", ".goenv"),
    *(".nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv", ".bun", ".deno/bin", ".local/share/pnpm"),
    *(".cache/node/corepack", ".yarn/berry/cache", ".m2/repository", ".m2/wrapper", ".sdkman", ".jdks", ".jenv"),
    *(".rbenv", ".rvm", ".gem/ruby", ".opam", ".ghcup", ".cabal/store", ".julia", ".juliaup", ".dotnet", ".elan"),
    *(".nuget/packages", ".conan2/p", ".nix-profile", ".linuxbrew", "R", ".cache/ms-playwright", ".cache/puppeteer"),
    *(".cache/torch", ".keras", "nltk_data", "scikit_learn_data", "tensorflow_datasets", ".local/share/fonts"),
)
# These are shown only if they hold no secret.
_SETTINGS = (
    *(".gitconfig", ".config/git/config", ".cargo/config.toml", ".cargo/config", ".config/go/env", ".m2/settings.xml"),
    *(".m2/toolchains.xml", ".config/uv/uv.toml", ".config/mise/config.toml", ".condarc", ".bazelrc"),
)
_TOOL_VARIABLES = (
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CC", "CXX"),
    *("PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CUDA_HOME", "CUDA_PATH", "VCPKG_ROOT", "RUSTUP_HOME", "CARGO_HOME"),
    *("GOROOT", "GOPATH", "GOMODCACHE", "JAVA_HOME", "CLASSPATH", "MAVEN_HOME", "GRADLE_HOME", "ANDROID_HOME"),
    *("NODE_PATH", "NVM_DIR", "PNPM_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "TORCH_HOME"),
    *("NODE_EXTRA_CA_CERTS", "PLAYWRIGHT_BROWSERS_PATH", "NLTK_DATA", "TIKTOKEN_CACHE_DIR", "HF_HUB_CACHE"),
)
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


def of_toolchain(python: Python | None, env: Mapping[str, str], commands: str) -> Iterator[Path]:
    for home in homes():
        yield from (home / name for name in _TOOLS)
    yield from map(Path, (sys.prefix, sys.base_prefix, sys.executable, str(PROBES)))
    for name in _TOOL_VARIABLES:
        yield from (Path(entry) for entry in env.get(name, "").split(os.pathsep) if entry.startswith("/"))
    search_path = env.get("PATH", os.defpath)
    folders = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    # A program on the PATH may be a link to where it is installed.
    words = set(re.findall(r"(?<![\w./-])[a-z][\w+.-]*", commands))
    programs = [shutil.which(word, path=search_path) for word in words]
    if python:
        programs.append(python.executable)
        yield from _of_python(python)
    for program in map(Path, filter(None, programs)):
        yield program
        folders += [program.parent, program.resolve().parent]
    for folder in dict.fromkeys(folders):
        yield folder
        if folder.name == "bin" and folder.parent.name != ".local" and folder.parent not in homes():
            yield from (folder.parent / name for name in _BESIDE_BIN)


def _of_python(python: Python) -> Iterator[Path]:
    if python.is_environment:
        yield Path(python.executable).parent.parent
    yield from map(Path, python.path)
    # An editable install that works through an import hook keeps its folders in that hook's source.
    for hook in (file for folder in python.site_folders for file in folder.glob("_*editable*.py")):
        yield from map(Path, re.findall(r"'(/[^']+)'", hook.read_text(errors="replace")))


def harmless_settings() -> Iterator[Path]:
    for file in (home / name for home in homes() for name in _SETTINGS):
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
