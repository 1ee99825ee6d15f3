"""Freezes the tests and benchmarks that lie beside the source, such as `test.js`, `tests.c` or `bench.py` at the root.

No experiment may change a frozen file. Those in a folder such as tests/ are frozen in every project. A loose file's
name is weaker evidence, since a library may well have a module `benchmark`, so `init` lists these under `frozen`.
"""

import posixpath
import re

from msgspec.structs import replace

from upnotch.core.config import Config
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project

# This matches `test.js`, `test-parse.c`, `run_tests.sh`, `parse_bench.go` and `benchmark.mjs`.
_NAME = re.compile(r"(?i)((unit)?tests?|spec|bench(mark)?s?)([-_.].*|\d*)\.\w+|.*[-_](tests?|spec|bench(mark)?s?)\.\w+")
# A package's folder counts as a root too.
_MANIFESTS = ("package.json", "Makefile", "CMakeLists.txt")


def is_loose_test(path: str) -> bool:
    """Whether the file's name is that of a test or a benchmark."""
    return bool(_NAME.fullmatch(posixpath.basename(path)))


def frozen(project: Project, detection: Detection) -> Detection:
    """Return the detection with its loose tests, and the scripts that its test gate runs, frozen and out of the scope.

    A file stays editable if --scope names it, if the source imports it, or if there would be no other source.
    """
    config = detection.config
    sources = [
        path for path in project.editable(config, detection.benchmark_files) if path.endswith(project.suffixes())
    ]
    named = {glob.removeprefix("./").removeprefix("/") for glob in project.options.scope}
    # A timed program that is still editable has been found to be the work.
    spared = {*named, *project.scripts(project.options.command), *(detection.roles.work if detection.roles else ())}
    gate_scripts = project.scripts(config.gates.test)
    loose = [path for path in sources if path in gate_scripts or (is_loose_test(path) and _is_at_a_root(project, path))]
    loose = [path for path in loose if path not in spared and not _is_unfrozen(project, config, path)]
    others = [path for path in sources if path not in loose]
    if not (loose and others):
        return detection
    text = "\n".join(map(project.read, others))
    patterns = layout.anchored(
        (layout.pattern(path) for path in loose if not _is_imported(path, text)), project.tracked
    )
    bare = {pattern.lstrip("/") for pattern in patterns}
    scope = [pattern for pattern in config.scope if pattern.lstrip("/") not in bare]
    return replace(detection, config=replace(config, scope=scope, frozen=[*config.frozen, *patterns]))


def _is_unfrozen(project: Project, config: Config, path: str) -> bool:
    """Whether the user has asked for this file to be edited, by a --scope that names tests."""
    return not project.paths(replace(config, frozen=["*"])).frozen(path)


def _is_at_a_root(project: Project, path: str) -> bool:
    folder = layout.folders_above(path)[0]
    return not folder or any(folder + manifest in project.tracked for manifest in _MANIFESTS)


def _is_imported(path: str, text: str) -> bool:
    """Whether the text has `"./bench"`, `#include "bench.h"`, `import bench` or `mod bench` for this file."""
    stem, suffix = map(re.escape, posixpath.splitext(posixpath.basename(path)))
    by_path = rf"""["']\.\.?/{stem}(\.\w+)?["']|include\s*"{stem}{suffix}\""""
    return bool(re.search(rf"(?m){by_path}|^\s*(import|from|(pub )?mod) \.?{stem}( import|;|$)", text))
