"""Asks the project's Python interpreter about itself, and works out how it has to import a checkout's code.

upnotch measures each commit in a checkout of its own, with the user's interpreter. That interpreter may have the
project installed from the working tree, and has to find the checkout's code first.
"""

import ast
import shlex
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import quote

# This script prints the fields of `Interpreter` on its last line. Its arguments are the modules to look for.
# It imports nothing: `json` alone would double its time, and every verdict waits for it.
_DESCRIBE_SCRIPT = """
import sys
del sys.path[0]
finders = [hook.find_spec for hook in sys.meta_path if hasattr(hook, "find_spec")]
has = [name for name in sys.argv[1:] if name in sys.modules or any(find(name, None, None) for find in finders)]
hooks = [hook.__module__ for hook in sys.meta_path]
print(); print(ascii(dict(executable=sys.executable, version=sys.version, path=sys.path, has=has, hooks=hooks)))
"""
_MODULES_OF_INTEREST = (
    "pip",
    "pytest",
    "pytest_benchmark",
    "pytest_codspeed",
    "pytest_cov",
    "hypothesis",
    "pytest_randomly",
    "random_order",
)
# The import hooks of these modules are no sign of an editable install. `_frozen_importlib` is Python's own, and any
# virtual environment may have the other two.
_USUAL_HOOK_MODULES = ("_frozen_importlib", "_distutils_hack", "_virtualenv")
_ADVICE = "Set `python` under [measure] in upnotch.toml to the project's interpreter."


class Interpreter(msgspec.Struct, frozen=True):
    """What a Python interpreter says of itself."""

    # These are `sys.executable`, `sys.version` and `sys.path`.
    executable: str
    version: str
    path: list[str]
    # The modules of interest to upnotch that it can import.
    has: list[str]
    # The module of each import hook in `sys.meta_path`.
    hooks: list[str] = []

    @property
    def has_import_hook(self) -> bool:
        """Whether something has added an import hook of its own, as some editable installs do."""
        return not all(hook.startswith(_USUAL_HOOK_MODULES) for hook in self.hooks)

    @property
    def series(self) -> str:
        """The major and minor version, such as "3.12"."""
        return ".".join(self.version.split(".")[:2])

    @property
    def prefix(self) -> Path:
        """The folder above the `bin` folder of the executable."""
        return Path(self.executable).parent.parent

    @property
    def is_environment(self) -> bool:
        """Whether it belongs to a virtual environment or a conda environment."""
        return (self.prefix / "pyvenv.cfg").exists() or (self.prefix / "conda-meta").exists()

    @property
    def site_folders(self) -> list[Path]:
        """The `site-packages` folders on its import path."""
        return [Path(entry) for entry in self.path if entry.endswith("site-packages") and Path(entry).is_dir()]

    def installing(self, requirements: str) -> str:
        """Return the shell command with which a user can install these requirements for this interpreter."""
        program = shlex.quote(self.executable)
        with_pip = f"{program} -m pip install {requirements}"
        if "pip" in self.has:
            return with_pip
        if self._was_made_by_uv():
            return f"uv pip install --python {program} {requirements}"
        return f"{program} -m ensurepip && {with_pip}"

    def _was_made_by_uv(self) -> bool:
        settings = self.prefix / "pyvenv.cfg"
        return settings.is_file() and b"\nuv = " in settings.read_bytes()


def describe(name: str, root: Path) -> Interpreter:
    """Run an interpreter to learn about it. `name` is a program on the PATH, or a path from the repository's root."""
    program = _find_program(name, root)
    if not program:
        raise UsageError(f"The interpreter `{name}` was not found. {_ADVICE}")
    argv = [program, "-B", "-c", _DESCRIBE_SCRIPT, *_MODULES_OF_INTEREST]
    finished = subprocess.run(argv, cwd=root, capture_output=True, stdin=subprocess.DEVNULL)
    last_line = finished.stdout.strip().rpartition(b"\n")[2]
    try:
        return msgspec.convert(ast.literal_eval(last_line.decode()), Interpreter)
    except (SyntaxError, ValueError, TypeError, msgspec.ValidationError):
        error_output = quote(finished.stderr.decode(errors="replace"), lines=3)
        raise UsageError(f"`{name}` does not work as Python 3. {_ADVICE}{error_output}") from None


def _find_program(name: str, root: Path) -> str | None:
    if "/" in name:
        return shutil.which(root / Path(name).expanduser())
    if name == "python":
        return shutil.which("python") or shutil.which("python3")
    return shutil.which(name)


def import_roots(python: Interpreter, root: Path, files: Collection[str], sources: Collection[str]) -> list[str]:
    """Return the folders that go first on the import path, so that a checkout wins over whatever is installed.

    `files` are all tracked files, and `sources` are the Python files among them that experiments may edit. Both, and
    the folders returned, are paths from the repository's `root`.
    """
    roots = _folders_on_path(python, root, files)
    roots += [_import_root_of(PurePosixPath(source), files) for source in sources]
    # This drops the repeats and keeps the order.
    return list(dict.fromkeys(roots))


def _folders_on_path(python: Interpreter, root: Path, files: Collection[str]) -> list[str]:
    """Return the tracked folders that are on the interpreter's import path already, as after an editable install."""
    tracked_folders = {str(parent) for file in files for parent in PurePosixPath(file).parents}
    entries = [Path(entry).resolve() for entry in python.path]
    in_repository = [str(entry.relative_to(root)) for entry in entries if entry.is_relative_to(root)]
    return [folder for folder in in_repository if folder in tracked_folders]


def _import_root_of(source: PurePosixPath, files: Collection[str]) -> str:
    """Return the folder from which a source file is imported.

    That is `src` for `src/shop/cart.py`. Otherwise it is the folder above the topmost package, or a `lib` folder that
    holds the file, or else the root.
    """
    # The innermost package comes first. The repository's root does not count as one.
    enclosing_packages = [folder for folder in source.parents[:-1] if f"{folder}/__init__.py" in files]
    top_level = enclosing_packages[-1] if enclosing_packages else source
    folder = top_level.parent
    if "src" in folder.parts:
        up_to_src = folder.parts[: folder.parts.index("src") + 1]
        return str(PurePosixPath(*up_to_src))
    if enclosing_packages or folder.name == "lib":
        return str(folder)
    return "."


def packages(roots: Collection[str], sources: Collection[str]) -> list[str]:
    """Return the names of the top-level modules and packages among the sources, given these import roots."""
    names = set()
    for root in roots:
        for source in map(PurePosixPath, sources):
            if not source.is_relative_to(root):
                continue
            top_level, *below = source.relative_to(root).parts
            if not below or below == ["__init__.py"]:
                names.add(top_level.partition(".")[0])
    return sorted(name for name in names if name.isidentifier())
