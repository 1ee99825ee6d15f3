"""Finds a Python project's folder, its tests, the source that its benchmarks import, and its compiled modules.

`init` proposes a config from these. The scope is the code that experiments may edit. `SIDELINES` matches what is hardly
ever that code, such as docs and examples, and `in` tests whether a path matches it.

A project's folder is given from the repository's root. It has a final slash, and is empty for the root itself.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from upnotch.languages import carrying, layout
from upnotch.languages.detection import Project
from upnotch.languages.layout import SIDELINES
from upnotch.languages.source_files import Trait
from upnotch.repo.patterns import Patterns

TEST_FILES = Patterns(["test_*.py", "*_test.py", "tests.py", "test.py"])
# unittest and Django find tests by the first pattern, and pytest only by the second.
_UNITTEST_FILES = Patterns(["test*.py"])
_PYTEST_FILES = Patterns(["test_*.py", "*_test.py"])
_IN_TEST_FOLDER = Patterns(["**/test/**/*.py", "**/tests/**/*.py"])
_TEST_CASE = re.compile(r"^class \w+\(.*Test.*\):(?s:.*?)^[ \t]+(?:async )?def test", re.MULTILINE)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_CYTHON_SUFFIXES = (".pyx", ".pxd", ".pxi")
# One of these words in setup.py or pyproject.toml shows that the build compiles something. "ythonize" matches
# `cythonize` and `Cythonize`.
_COMPILES = re.compile(
    r"Extension|ext[-_]modules|ythonize|mypyc|cffi_modules|maturin|mesonpy|scikit.build|setuptools.rust|backend-path"
)
# This finds `a` in `from a.b import c`, and all the names in `import a.b, c`.
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)
_MOST_TEST_ARGUMENTS = 9
_SETTINGS_FILES = Patterns(["*settings*.py", "**/settings/*.py"])
# This finds the last name in the path, as in `STATIC_ROOT = BASE_DIR / "public/static"`.
_STATIC_ROOT = re.compile(r"""^\s*STATIC_ROOT\s*=[^#\n]*["'/]([\w-]+)/?["']""", re.MULTILINE)


def project_folder(paths: Collection[str], tracked: Collection[str]) -> str:
    """Return the deepest folder that holds all the paths, and is a project and no package."""
    shared = PurePosixPath(posixpath.commonpath([posixpath.dirname(path) for path in paths] or [""]))
    for folder in (shared, *shared.parents):
        is_project = any(f"{folder}/{name}" in tracked for name in _PROJECT_FILES)
        if folder.name and is_project and f"{folder}/__init__.py" not in tracked:
            return f"{folder}/"
    return ""


def unittest_files(project: Project, folder: str) -> list[str]:
    """Return the files in `folder` with tests that unittest finds and pytest does not, such as `shop/tests.py`."""
    named = [path for path in project.tracked if path in _UNITTEST_FILES and path not in _PYTEST_FILES]
    if not any(path.startswith(folder) and (path in TEST_FILES or path in _UNITTEST_FILES) for path in project.tracked):
        # unittest also finds the test cases that a test package imports from modules of any name.
        named = [path for path in project.tracked if path in _IN_TEST_FOLDER]
    return [path for path in named if path.startswith(folder) and _TEST_CASE.search(project.read(path))]


def test_file_names(project: Project, folder: str) -> str:
    """Return the value of pytest's `python_files` under which it finds unittest's files too."""
    others = [path for path in unittest_files(project, folder) if path not in _UNITTEST_FILES]
    folders = dict.fromkeys(posixpath.dirname(path.removeprefix(folder)) for path in others)
    return " ".join(["test*.py", "*_test.py", *(f"{name}/[!_]*.py" for name in folders)])


def test_files(project: Project, folder: str) -> list[str]:
    """Return the files in `folder` that hold tests."""
    by_name = [path for path in project.tracked if path.startswith(folder) and path in TEST_FILES]
    return sorted({*by_name, *unittest_files(project, folder)})


def sets_test_file_names(project: Project, folder: str) -> bool:
    """Whether the project tells pytest which files hold tests."""
    settings = [folder + name for name in ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml")]
    return any("python_files" in project.read(path) for path in settings if path in project.tracked)


def test_arguments(tests: Collection[str], folder: str) -> list[list[str]]:
    """Return ever narrower lists of paths to give pytest, where it fails on the whole project or finds nothing.

    The first list has each entry of `folder` that holds tests, and the second only those whose names start with "test".
    """
    relative = [path.removeprefix(folder) for path in tests]
    with_tests = sorted({path.partition("/")[0] for path in relative if path not in SIDELINES})
    named_as_tests = [entry for entry in with_tests if entry.startswith("test")]
    choices = [with_tests] if named_as_tests == with_tests else [with_tests, named_as_tests]
    return [paths for paths in choices if paths and len(paths) <= _MOST_TEST_ARGUMENTS]


def extension_sources(project: Project, folder: str, editable: Collection[str]) -> list[str]:
    """Return the files that the project's build compiles into modules, if it compiles any."""
    build_files = [folder + name for name in ("setup.py", "pyproject.toml")]
    build_text = "".join(project.read(path) for path in build_files if (project.root / path).is_file())
    own = [path for path in editable if path.startswith(folder) and path.removeprefix(folder) not in SIDELINES]
    suffixes = (*_CYTHON_SUFFIXES, *project.suffixes(Trait.NATIVE))
    compiled = [path for path in own if path.endswith(suffixes)]
    if not compiled and "ythonize" in build_text:
        # Cython then compiles plain Python, and the first package stands for that.
        return [path for path in own if path.endswith("__init__.py")][:1]
    return compiled if _COMPILES.search(build_text) else []


def collected_static_folders(project: Project) -> list[str]:
    """Return patterns for the ignored folders that Django's `collectstatic` has filled.

    With a storage that keeps a manifest there, no page renders without it, and the error names no file.
    """
    settings = (project.read(path) for path in project.tracked if path in _SETTINGS_FILES)
    names = {name for text in settings for name in _STATIC_ROOT.findall(text)}
    if not names:
        return []
    ignored = project.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    folders = [path for path in ignored if path.endswith("/") and PurePosixPath(path).name in names]
    return [layout.pattern(folder) for folder in folders if carrying.may_carry(project.root, folder)]


def imported_scope(project: Project, importers: Sequence[str], editable: Collection[str]) -> list[str]:
    """Return patterns for the packages and modules that `importers` import, directly or not.

    Only `editable` files count. If none of them is imported, return patterns for all their packages and modules.
    """
    files_by_unit = _import_units(project, editable)
    reached: list[str] = []
    unread = [path for path in importers if (project.root / path).is_file()]
    while unread:
        names = _imported_names(project.read(unread.pop()))
        for unit, files in files_by_unit.items():
            # A unit such as `src/shop/` or `util.py` counts as imported if any part of its path is one of the names.
            if unit not in reached and not names.isdisjoint(unit.removesuffix(".py").split("/")):
                reached.append(unit)
                unread += files
    return [layout.pattern(unit) for unit in sorted(reached or files_by_unit)]


def _import_units(project: Project, editable: Collection[str]) -> dict[str, list[str]]:
    """Group the source files by their topmost package's folder. A module outside any package is a group by itself."""
    files_by_unit: defaultdict[str, list[str]] = defaultdict(list)
    for path in editable:
        # Django's manage.py runs the tests, and does none of the project's work.
        if path.endswith(".py") and path not in SIDELINES and posixpath.basename(path) != "manage.py":
            folders = filter(None, layout.folders_above(path))
            packages = [folder for folder in folders if (project.root / folder / "__init__.py").exists()]
            # The folders come closest first, so the last package is the topmost.
            files_by_unit[packages[-1] if packages else path].append(path)
    return files_by_unit


def _imported_names(source: str) -> set[str]:
    """Return the words that the source's imports name: `a` for `from a.b import c`, and both for `import a.b`."""
    return {name for groups in _IMPORT.findall(source) for name in re.findall(r"\w+", " ".join(groups))}
