"""The project's interpreter, and how to make it import a checkout's code."""

import ast
import shlex
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.text import quote

# It imports nothing: `json` alone would double its time, and every verdict waits for it.
_DESCRIBE = """
import sys
del sys.path[0]
finders = [hook.find_spec for hook in sys.meta_path if hasattr(hook, "find_spec")]
has = [name for name in sys.argv[1:] if name in sys.modules or any(find(name, None, None) for find in finders)]
hooks = [hook.__module__ for hook in sys.meta_path]
print(); print(ascii(dict(executable=sys.executable, version=sys.version, path=sys.path, has=has, hooks=hooks)))
"""
_OF_INTEREST = (
    *("pip", "pytest", "pytest_benchmark", "pytest_codspeed", "pytest_cov"),
    *("hypothesis", "pytest_randomly", "random_order"),
)


class Interpreter(msgspec.Struct):
    executable: str
    version: str
    path: list[str]
    has: list[str]
    hooks: list[str] = []

    @property
    def has_import_hook(self) -> bool:
        """As some editable installs do. Every virtual environment may have the other two."""
        return not all(hook.startswith(("_frozen_importlib", "_distutils_hack", "_virtualenv")) for hook in self.hooks)

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def is_environment(self) -> bool:
        prefix = Path(self.executable).parent.parent
        return (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists()

    def installing(self, what: str) -> str:
        """The command that installs it."""
        program = shlex.quote(self.executable)
        settings = Path(self.executable).parent.parent / "pyvenv.cfg"
        if "pip" not in self.has and settings.is_file() and b"\nuv = " in settings.read_bytes():
            return f"uv pip install --python {program} {what}"
        return f"{program} -m ensurepip && " * ("pip" not in self.has) + f"{program} -m pip install {what}"

    @property
    def site_folders(self) -> list[Path]:
        return [Path(entry) for entry in self.path if entry.endswith("site-packages") and Path(entry).is_dir()]


def describe(name: str, root: Path) -> Interpreter:
    """`name` is a program on the PATH, or a path from the repository's root."""
    program = shutil.which(root / Path(name).expanduser() if "/" in name else name)
    program = program or (shutil.which("python3") if name == "python" else None)
    advice = "Set `python` under [measure] in upnotch.toml to the project's interpreter."
    if not program:
        raise UsageError(f"The interpreter `{name}` was not found. {advice}")
    done = subprocess.run(
        [program, "-B", "-c", _DESCRIBE, *_OF_INTEREST], cwd=root, capture_output=True, stdin=subprocess.DEVNULL
    )
    try:
        return msgspec.convert(ast.literal_eval(done.stdout.strip().rpartition(b"\n")[2].decode()), Interpreter)
    except (SyntaxError, ValueError, TypeError, msgspec.ValidationError):
        said = quote(done.stderr.decode(errors="replace"), 3)
        raise UsageError(f"`{name}` does not work as Python 3. {advice}{said}") from None


def import_roots(python: Interpreter, root: Path, files: Collection[str], sources: Collection[str]) -> list[str]:
    """The folders that go first on the import path, so that a checkout wins over whatever is installed."""
    folders = {str(parent) for file in files for parent in PurePosixPath(file).parents}
    installed = [Path(entry).resolve() for entry in python.path]
    roots = [str(entry.relative_to(root)) for entry in installed if entry.is_relative_to(root)]
    roots = [folder for folder in roots if folder in folders]
    for source in map(PurePosixPath, sources):
        packages = [parent for parent in source.parents[:-1] if f"{parent}/__init__.py" in files]
        above = (packages[-1] if packages else source).parent
        if "src" in above.parts:
            roots.append(str(PurePosixPath(*above.parts[: above.parts.index("src") + 1])))
        else:
            roots.append(str(above) if packages or above.name == "lib" else ".")
    return list(dict.fromkeys(roots))


def packages(roots: Collection[str], sources: Collection[str]) -> list[str]:
    """The top-level names under which the sources are imported."""
    below = (path.relative_to(r).parts for r in roots for path in map(PurePosixPath, sources) if path.is_relative_to(r))
    names = {parts[0].partition(".")[0] for parts in below if parts[1:] in ((), ("__init__.py",))}
    return sorted(filter(str.isidentifier, names))
