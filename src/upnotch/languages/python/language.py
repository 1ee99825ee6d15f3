"""Declares Python to upnotch: pytest and asv, its files, and its interpreter. `Language` explains each member.

This class only connects upnotch to the modules beside it. A kind is a way to measure. A side is a checkout in which the
project's code runs, and the facts are what the baseline has proved about the project.

Every verdict loads this module, so a method imports for itself the code that most verdicts have no use for.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from upnotch.core.config import AUTO_BUILD, FROM_TESTS, Config
from upnotch.core.errors import UsageError
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.execution.toolchains import Installation, Toolchain
from upnotch.languages.base import Language, Search
from upnotch.languages.build_tools import BuildTools, Compiler
from upnotch.languages.detection import Detection, Project
from upnotch.languages.kind import Kind
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.python import (
    extensions,
    imports,
    interpreter,
    patterns,
    pytest_gate,
    toolchain,
)
from upnotch.languages.python.toolchain import python_of
from upnotch.languages.source_files import Sources, Trait
from upnotch.measure.sampled import Profiled
from upnotch.oracle.recorder import Recorder
from upnotch.verdict.census import Census
from upnotch.verdict.facts import Facts

_IDEAS = Path(__file__).with_name("ideas.md")
# upnotch's scripts that run benchmarks in the project's own interpreter need at least this version.
_OLDEST_FOR_PROBES = (3, 9)
# Each kind names the module that measures. With `records_calls`, upnotch can record its benchmarks' calls.
_PYTEST_BY_HAND = "python -m pytest -q --benchmark-only --benchmark-max-time=0.2 --benchmark-columns=min {files} {args}"
_PYTEST = Kind(
    "pytest", f"{__package__}.pytest_benchmark", records_calls=True, finds_own_build=True, by_hand=_PYTEST_BY_HAND
)
_ASV = Kind("asv", f"{__package__}.asv", "asv", records_calls=True, finds_own_build=True)


class Python(Language):
    name = "Python"
    sources = (Sources((".py",), ideas=_IDEAS), Sources((".pyx",), (Trait.COMPILED, Trait.BUILT_LIKE_C), _IDEAS))
    interpreters = (r"(python|pypy)[\d.]*",)
    runtimes = ("pytest",)
    # These functions run a string as code.
    evaluators = dict.fromkeys(("Python", "Cython"), ("exec", "eval", "compile"))
    build_tools = BuildTools(
        [Compiler(Trait.BUILT_LIKE_C, is_incremental=True, builds=r"python[\d.]* setup.py build\w*")]
    )
    kinds = (_PYTEST, _ASV)
    test_runners = (pytest_gate.RUNNER,)
    watching = f"{__package__}.watchers.table"
    test_patterns = patterns.TESTS
    test_settings = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
    # No experiment may edit a file that matches one of these.
    locked_patterns = (
        # These declare dependencies.
        *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements*.in", "*-requirements.txt"),
        *("**/requirements/*.txt", "constraints*.txt", "pipfile", "environment.yml", "environment.yaml"),
        *("pylock*.toml", "uv.toml", "*.dist-info/", "*.egg-info/"),
        # These configure the test runner and the other gates.
        *(*test_settings, "tox.ini", "tox.toml"),
        *("noxfile.py", ".coveragerc", "asv.conf.json", "ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8"),
        # These change what the interpreter does.
        *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "pyvenv.cfg", ".python-version"),
    )
    # The sandbox has to show these folders and files of the user's home, and the places that these variables name.
    installation = Installation(
        folders=(
            *(".pyenv", ".rye", ".pixi/envs", ".local/pipx", ".local/share/pipx", ".local/share/uv/python"),
            *(".local/share/uv/tools", ".local/share/virtualenvs", ".cache/pypoetry/virtualenvs"),
            *(".local/share/pypoetry/venv", ".local/share/hatch/env"),
            # Libraries download public models and data sets into these.
            *(".cache/torch", ".keras", "nltk_data", "scikit_learn_data", "tensorflow_datasets"),
        ),
        settings_files=(".config/uv/uv.toml", ".condarc"),
        variables=(
            *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"),
            *("UV_TOOL_DIR", "REQUESTS_CA_BUNDLE", "TORCH_HOME", "NLTK_DATA", "TIKTOKEN_CACHE_DIR", "HF_HUB_CACHE"),
        ),
    )
    # `init` takes Python's benchmarks even where another language has more.
    file_from_tests = FROM_TESTS
    is_asked_first = True

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.python import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        """Add the interpreter, a test gate and a build to a config that measures a command."""
        from upnotch.languages.python import detect

        return detect.complete(project, detection)

    def imported(self, text: str, folder: str, files: Collection[str]) -> Iterable[str]:
        from upnotch.languages.python import module_files

        return module_files.imported(text, folder, files)

    def find_toolchain(self, search: Search) -> Toolchain:
        """Find the project's interpreter. A config that measures with one of Python's own kinds has to have one."""
        return toolchain.find(search, self.installation, is_required=bool(self.own_kind(search.config)))

    def diagnose(self, config: Config, root: Path) -> str | None:
        """Describe the interpreter for `doctor`, if the config uses or sets one. Raise if it cannot run benchmarks."""
        kind = self.own_kind(config)
        if not kind and config.measure.python == "python":
            return None
        python = interpreter.describe(config.measure.python, root)
        version = python.version.split()[0]
        advice = "`python` under [measure] to the project's interpreter."
        if kind and tuple(map(int, python.series.split("."))) < _OLDEST_FOR_PROBES:
            raise UsageError(f"{python.executable} is Python {version}, and benchmarks need 3.9 or later. Set {advice}")
        # `has` lists the modules that it can import, and `borrow` the packages that upnotch fetches for it.
        if kind is _PYTEST and "pytest" not in (*python.has, *config.measure.borrow):
            raise UsageError(f"{python.executable} has no pytest. Install it there, or set {advice}")
        return f"{version}, at {python.executable}"

    def read_layout(self, context: Context, tracked: Collection[str], editable: Collection[str]) -> Facts:
        """Return the facts, with the folders that the scope is imported from and the names of its packages."""
        python = python_of(context)
        if not python:
            return context.facts
        sources = [path for path in editable if path.endswith((".py", ".pyx"))]
        roots = interpreter.import_roots(python, context.source.root, tracked, sources)
        return msgspec.structs.replace(context.facts, import_roots=roots, packages=interpreter.packages(roots, sources))

    def build(self, side: Side, command: str, changed: Collection[str]) -> bool:
        """Run the build if it makes compiled modules, or if the config leaves it to upnotch. Return whether it ran."""
        # `natives` are the compiled modules that the baseline's build has made.
        if command != AUTO_BUILD and not side.facts.natives:
            return False
        extensions.build(side, command, changed)
        return True

    def prove_build(self, side: Side) -> Facts:
        """Check that imports lead to the checkout. Return the facts, with the compiled modules that were built."""
        python = python_of(side.context)
        if not python:
            return side.facts
        imports.check(side, python)
        return msgspec.structs.replace(side.facts, natives=extensions.natives(side), compiled_for=python.series)

    def recorder(self, context: Context) -> Recorder | None:
        """Return what records and replays the project's calls, so that a change's results can be compared."""
        from upnotch.languages.python import calls

        # Every machine has an interpreter, and a measured command may well be in another language.
        is_python = self.own_kind(context.config) or context.scope_has((".py", ".pyx"))
        return calls.find_recorder(context) if is_python else None

    def linters(self, project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
        from upnotch.languages.python import linters

        return linters.find(project, config, paths)

    def take_census(
        self, side: Side, command: str, seed: int, tests: Collection[str], sources: Collection[str]
    ) -> Census | None:
        from upnotch.languages.python import census

        has_tests = any(path.endswith(".py") for path in tests)
        return census.take(side, command, seed, tests, sources) if has_tests else None

    def baseline_warnings(self, side: Side) -> list[str]:
        """Warn of modules that are compiled in the user's working tree, and that no checkout builds."""
        return extensions.unbuilt_warning(side)

    def missing_packages(self, context: Context, output: str) -> str:
        """Say which packages a failed command's output shows to be missing, and how to install them."""
        from upnotch.languages.python import dependencies

        python = python_of(context)
        return dependencies.advice(python, context.source.root, context.facts.import_roots, output) if python else ""

    def profile_command(self, side: Side, pattern: str | None) -> Profiled:
        from upnotch.languages.python import profiling

        return profiling.command(side, pattern)


LANGUAGE = Python()
