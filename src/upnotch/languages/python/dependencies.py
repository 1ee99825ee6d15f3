"""Names the packages that a log shows to be missing, and the command that installs them."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from upnotch.core.text import some
from upnotch.languages.python.interpreter import Interpreter

_MODULE = re.compile(r"(?:ModuleNotFoundError|python[\d.]*|importing plugin \S+): No module named '?([\w.]+)")
_METADATA = re.compile(r"No package metadata was found for ([\w.-]+)")
_PLUGINS = re.compile(r"Missing required plugins: (.*)")
_UNKNOWN = re.compile(r"unrecognized arguments: .*|Unknown config option: .*|fixture '\w+' not found|async def .*")
# A sign of each common plugin, in what pytest does not know without it.
_SIGNS = {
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
# Where a package's name is not its module's.
_PACKAGES = {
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
_DECLARATIONS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "*requirements*.txt", "requirements/*")


def advice(python: Interpreter, root: Path, import_roots: Sequence[str], log: str) -> str:
    """Empty where nothing is missing."""
    modules = set(_MODULE.findall(log))
    tops = {name.partition(".")[0] for name in modules}
    folders = [root / folder for folder in (*import_roots, ".", "tests")]
    own = {top for top in tops if any((f / top).is_dir() or (f / f"{top}.py").exists() for f in folders)}
    unknown = "\n".join(_UNKNOWN.findall(log))
    declared = _declared(root)
    packages = {_package(name, declared) for name in modules if "." not in name and name not in own}
    packages |= {package for package, sign in _SIGNS.items() if re.search(sign, unknown)}
    packages |= {name for line in _PLUGINS.findall(log) for name in re.findall(r"(?:^|, )(\w[\w.-]*)", line)}
    if packages:
        # A name that a log has supplied may be anything, and need not be the package that the project means.
        names = sorted(packages)
        guessed = [name for name in names if _plain(name) not in declared and name not in _SIGNS]
        caution = f" The project does not list {some(guessed)}, so check that name first." * bool(guessed)
        return f"The environment lacks {some(names, 10)}. Run `{python.installing(shlex.join(names))}`.{caution}"
    generated = sorted(name for name in modules if name.partition(".")[0] in own and "." in name)
    if made := generated or _METADATA.findall(log):
        return f"Installing the project should supply {some(dict.fromkeys(made))}. Run `{python.installing('-e .')}`."
    return ""


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _declared(root: Path) -> set[str]:
    files = (file for pattern in _DECLARATIONS for file in root.glob(pattern) if file.is_file())
    return {_plain(word) for file in files for word in re.findall(r"\w[\w.-]*", file.read_text(errors="replace"))}


def _package(module: str, declared: set[str]) -> str:
    name = _plain(module)
    listed = (form for form in (name, f"python-{name}", f"py{name}") if form in declared)
    return _PACKAGES.get(module) or next(listed, name)
