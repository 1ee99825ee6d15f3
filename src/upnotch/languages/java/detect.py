"""Works out, for `upnotch init`, the config of a Maven or Gradle project that has JMH benchmarks.

The config's *scope* is the files that an experiment may edit, and its *frozen* files are those that no experiment may
change. A *source set* is a folder such as `src/main/` or `src/jmh/`.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.config import Config, Measure
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, with_test_commands
from upnotch.languages.java import build_plans, jmh
from upnotch.languages.layout import nearest

_IDEAS = Path(__file__).with_name("ideas.md")
_BUILD_SCRIPTS = ("pom.xml", "build.gradle", "build.gradle.kts")
# This matches the start of a path up to its source set, such as `core/src/jmh/`.
_SOURCE_SET = re.compile(r"(.*/)?src/[^/]+/")
# This matches only a start such as `core/src/main/`.
_MAIN_SOURCE_SET = re.compile(r"(.*/)?src/main/")


class _Module(NamedTuple):
    """A folder, with a final slash or empty for the root, and the name of the build script in it."""

    folder: str
    script: str


def detect(project: Project) -> Detection | None:
    """Return a config for the module with the most benchmark files below the folder where `init` was started."""
    all_files = jmh.benchmark_files(project.git)
    module = _main_module(project, [file for file in all_files if file.startswith(project.start)])
    if module is None:
        return None
    files = [file for file in all_files if nearest(file, module.script, project.tracked) == module.folder]
    if module.script == "pom.xml":
        plan = build_plans.maven(project, module.folder, files)
    else:
        plan = build_plans.gradle(project, module.folder)
    config = Config(scope=["*"], gates=plan.gates, measure=Measure(kind="jmh", command=plan.command))
    sources = [path for path in project.tracked if path.endswith(jmh.SOURCE) and path.startswith(plan.root)]
    return Detection(_with_scope(project, config, sources, all_files), files, plan.notes, _IDEAS)


def _main_module(project: Project, benchmark_files: list[str]) -> _Module | None:
    """Return the module that holds most of the files, or None if none holds any. In a tie, the deeper module wins."""
    counts: Counter[_Module] = Counter()
    for file in benchmark_files:
        for script in _BUILD_SCRIPTS:
            folder = nearest(file, script, project.tracked)
            if folder is not None:
                counts[_Module(folder, script)] += 1
    return max(counts, key=lambda module: (counts[module], len(module.folder)), default=None)


def _with_scope(project: Project, config: Config, sources: list[str], benchmark_files: list[str]) -> Config:
    """Freeze the benchmarks, and put the main source sets in scope, or else whatever source there is."""
    main_sets = _starts(_MAIN_SOURCE_SET, sources)
    # A source set is frozen whole, with its helpers and data, unless it holds the code under test as well.
    benchmark_sets = _starts(_SOURCE_SET, benchmark_files)
    if main_sets <= benchmark_sets:
        benchmark_sets -= main_sets
    loose_files = [file for file in benchmark_files if not file.startswith(tuple(benchmark_sets))]
    # This tells whether a default pattern, such as that for test folders, freezes a path already.
    is_frozen_anyway = project.paths(config).frozen
    frozen = [layout.pattern(path) for path in (*sorted(benchmark_sets), *loose_files) if not is_frozen_anyway(path)]
    config = replace(config, frozen=frozen)

    editable = list(filter(project.paths(config).editable, sources))
    scope = [layout.pattern(main) for main in sorted(main_sets) if any(path.startswith(main) for path in editable)]
    # `source_scope` gives the repository's top-level folders and files that hold source code.
    return replace(config, scope=scope or layout.source_scope(editable, project.suffixes()))


def _starts(pattern: re.Pattern[str], paths: list[str]) -> set[str]:
    """Return what the pattern matches at the start of these paths."""
    return {match[0] for match in map(pattern.match, paths) if match}


def complete(project: Project, detection: Detection) -> Detection:
    """For `init --time` and `--verify`: add the tests that Maven or Gradle runs, where their sources are in scope."""
    if not any("src/test/" in path for path in project.tracked):
        return detection
    for manifest in ("pom.xml", "build.gradle", "build.gradle.kts"):
        module = project.commonest_folder(detection.config, (".java", ".kt", ".scala"), manifest)
        if module is not None:
            is_maven = manifest == "pom.xml"
            plan = build_plans.maven(project, module, []) if is_maven else build_plans.gradle(project, module)
            return with_test_commands(detection, [plan.gates.test])
    return detection
