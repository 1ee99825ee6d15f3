"""Works out, for `upnotch init`, the config of a C++ project that uses Google Benchmark with CMake or make.

The config's *scope* is the files that an experiment may edit, and its *frozen* files are those that no experiment may
change. `path in patterns` matches a path against gitignore patterns, such as those of `gbench.VENDORED`.
"""

import re
from pathlib import Path

from msgspec.structs import replace

from upnotch.core.config import Config, Measure
from upnotch.languages import layout
from upnotch.languages.cpp import build_plans, gbench
from upnotch.languages.detection import Detection, Project, with_gates, with_measure
from upnotch.repo.patterns import Patterns

_IDEAS = Path(__file__).with_name("ideas.md")
_TEST_NAMES = Patterns(["test[-_.]*", "tests.*", "*[-_]test.*", "*[-_]tests.*", "*unittest*", "*Test.*", "*Tests.*"])
_TEST_FOLDERS = Patterns(["*tests/", "Test/", "Tests/"])
_INCLUDES_TEST_FRAMEWORK = re.compile(r'#\s*include\s*[<"](gtest/gtest\.h|gmock/|catch2?[/.]|doctest|boost/test/)')


def detect(project: Project) -> Detection | None:
    """Return a config for the benchmarks below the folder where `init` was started, or None if there are none.

    The build is that of the first benchmark file.
    """
    all_files = list(gbench.benchmark_files(project.git))
    files = [file for file in all_files if file.startswith(project.start)]
    if not files:
        return None
    sources = [path for path in project.tracked if path.endswith(gbench.SOURCE) and path not in gbench.VENDORED]
    config = Config(scope=["*"], measure=Measure(kind="gbench"))
    # This tells whether a default pattern, such as that for test folders, freezes a path already.
    is_frozen_anyway = project.paths(config).frozen
    benchmarks_and_tests = sorted({*all_files, *(path for path in sources if _is_test(project, path))})
    frozen = [layout.pattern(path) for path in benchmarks_and_tests if not is_frozen_anyway(path)]
    config = replace(config, frozen=frozen)

    is_frozen = project.paths(config).frozen
    tests = [path for path in sources if is_frozen(path) and path not in all_files]
    plan = build_plans.find(project, files[0], tests)
    # For Google Benchmark, `measure.command` names the folder below which the build leaves the programs.
    config = replace(with_measure(config, command=plan.programs), gates=plan.gates)
    return Detection(replace(config, scope=_scope(project, config, sources)), files, plan.notes, _IDEAS)


def complete(project: Project, detection: Detection) -> Detection:
    """For `init --time` and `--verify`: add the tests that make or CMake runs, where C or C++ is in scope."""
    config = detection.config
    sources = [path for path in project.editable(config) if path.endswith(gbench.SOURCE)]
    if config.gates.test or not sources:
        return detection
    gates = build_plans.tests_beside_command(project, sources[0])
    if gates.build:
        build = f"({config.gates.build}) && {gates.build}" if config.gates.build else gates.build
        config = with_gates(config, build=build)
    return replace(detection, config=with_gates(config, test=gates.test))


def _is_test(project: Project, path: str) -> bool:
    return path in _TEST_NAMES or path in _TEST_FOLDERS or bool(_INCLUDES_TEST_FRAMEWORK.search(project.read(path)))


def _scope(project: Project, config: Config, sources: list[str]) -> list[str]:
    """Return the patterns of the editable sources, without the copies of other projects that lie among them."""
    editable = sorted(filter(project.paths(config).editable, sources))
    # This gives the top-level folders and files that hold source code, such as `src/`.
    scope = layout.source_scope(editable, project.suffixes())
    in_scope = Patterns(scope)
    vendored = {_vendor_folder(path) for path in project.tracked if path in gbench.VENDORED and path in in_scope}
    return scope + sorted(f"!{layout.pattern(folder)}**" for folder in vendored)


def _vendor_folder(path: str) -> str:
    """Return the topmost folder above a vendored file that has a name such as `third_party/`."""
    return next(folder for folder in reversed(layout.folders_above(path)) if folder and folder in gbench.VENDORED)
