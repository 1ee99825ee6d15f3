"""Names the Python packages that a failing command's output shows to be missing, and how to install them.

The advice goes into the error that a user sees when their tests or benchmarks cannot run.
"""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from upnotch.core.text import some
from upnotch.languages.python.interpreter import Interpreter

# It matches `ModuleNotFoundError: No module named 'yaml'`, and the same from `python -m` or from a pytest plugin.
_MISSING_MODULE = re.compile(r"(?:ModuleNotFoundError|python[\d.]*|importing plugin \S+): No module named '?([\w.]+)")
_MISSING_METADATA = re.compile(r"No package metadata was found for ([\w.-]+)")
# pytest prints a line such as `Missing required plugins: pytest-cov>=4, pytest-mock`.
_MISSING_PLUGINS = re.compile(r"Missing required plugins: (.*)")
_NAME_IN_LIST = re.compile(r"(?:^|, )(\w[\w.-]*)")
# These are the ways in which pytest says that it does not know an option, a fixture or a sort of test.
_UNKNOWN_TO_PYTEST = re.compile(
    r"unrecognized arguments: .*|Unknown config option: .*|fixture '\w+' not found|async def .*"
)
# For each common plugin, a pattern for the things that pytest does not know without it.
_PLUGIN_SIGNS = {
    "pytest-cov": r"--(no-)?cov",
    "pytest-xdist": r" -n|--numprocesses|--dist",
    "pytest-benchmark": r"--benchmark|'benchmark'",
    "pytest-codspeed": r"codspeed",
    "pytest-asyncio": r"asyncio_|--asyncio|async def functions are not natively",
    "pytest-timeout": r"[- ]timeout",
    "pytest-mock": r"'mocker'",
    "pytest-rerunfailures": r"--reruns",
    "pytest-doctestplus": r"--doctest-plus",
    "pytest-django": r"DJANGO_SETTINGS|--ds\b|--reuse-db",
    "pytest-subtests": r"'subtests'",
    "pytest-regressions": r"_regression'",
    "pytest-httpbin": r"'httpbin",
    "pytest-freezer": r"'freezer'",
    "hypothesis": r"--hypothesis",
}
# These packages have another name than their module.
_PACKAGE_BY_MODULE = {
    "yaml": "PyYAML",
    "PIL": "pillow",
    "dateutil": "python-dateutil",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "cv2": "opencv-python",
    "dotenv": "python-dotenv",
    "jwt": "PyJWT",
    "OpenSSL": "pyOpenSSL",
    "xdist": "pytest-xdist",
    "pkg_resources": "setuptools",
}
_DEPENDENCY_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "*requirements*.txt", "requirements/*")


def advice(python: Interpreter, root: Path, import_roots: Sequence[str], output: str) -> str:
    """Say what the output shows to be missing, and the command that installs it. Return "" if nothing is missing."""
    missing_modules = set(_MISSING_MODULE.findall(output))
    own_folders = [root / folder for folder in (*import_roots, ".", "tests")]
    own_modules = {module for module in missing_modules if _belongs_to_project(module, own_folders)}
    declared = _declared_names(root)

    # A missing submodule of a library says nothing about which package to install.
    libraries = {module for module in missing_modules - own_modules if "." not in module}
    packages = {_package_of(module, declared) for module in libraries} | _missing_plugins(output)
    if packages:
        return _advise_packages(python, sorted(packages), declared)

    # A missing part of the project itself, such as `pkg._version`, is one that its installation generates.
    generated = sorted(module for module in own_modules if "." in module) or _MISSING_METADATA.findall(output)
    if generated:
        command = python.installing("-e .")
        # `dict.fromkeys` drops repeated names.
        return f"Installing the project should supply {some(dict.fromkeys(generated))}. Run `{command}`."
    return ""


def _advise_packages(python: Interpreter, packages: Sequence[str], declared: Collection[str]) -> str:
    message = f"The environment lacks {some(packages, limit=10)}. Run `{python.installing(shlex.join(packages))}`."
    # A name that the output has supplied may be anything, and need not be the package that the project means.
    guessed = [name for name in packages if _normalised(name) not in declared and name not in _PLUGIN_SIGNS]
    if guessed:
        message += f" The project does not list {some(guessed)}, so check that name first."
    return message


def _belongs_to_project(module: str, folders: Sequence[Path]) -> bool:
    """Whether one of the folders has the top-level package or module of this dotted name."""
    top_level = module.partition(".")[0]
    return any((folder / top_level).is_dir() or (folder / f"{top_level}.py").exists() for folder in folders)


def _missing_plugins(output: str) -> set[str]:
    """Return the plugins that pytest has asked for, and those that supply an option or a fixture that it lacks."""
    unknown = "\n".join(_UNKNOWN_TO_PYTEST.findall(output))
    plugins = {plugin for plugin, sign in _PLUGIN_SIGNS.items() if re.search(sign, unknown)}
    for listing in _MISSING_PLUGINS.findall(output):
        plugins.update(_NAME_IN_LIST.findall(listing))
    return plugins


def _normalised(name: str) -> str:
    """Return a package's name in the form in which an index compares it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _declared_names(root: Path) -> set[str]:
    """Return every word, normalised, in the files where the project may list its dependencies."""
    names: set[str] = set()
    for pattern in _DEPENDENCY_FILES:
        for file in root.glob(pattern):
            if file.is_file():
                words = re.findall(r"\w[\w.-]*", file.read_text(errors="replace"))
                names.update(map(_normalised, words))
    return names


def _package_of(module: str, declared: Collection[str]) -> str:
    """Guess the package that supplies a top-level module. A name that the project declares is preferred."""
    if module in _PACKAGE_BY_MODULE:
        return _PACKAGE_BY_MODULE[module]
    name = _normalised(module)
    for guess in (name, f"python-{name}", f"py{name}"):
        if guess in declared:
            return guess
    return name
