"""Proposes the file that `init --from-tests` writes, or has written, as the project's benchmarks."""

from msgspec.structs import replace

from upnotch.core.config import FROM_NODE_TESTS, Measure
from upnotch.core.errors import UsageError
from upnotch.languages.detection import Detection, Project
from upnotch.languages.javascript import find_scripts
from upnotch.languages.javascript.found import Found
from upnotch.languages.javascript.from_tests import drafting
from upnotch.languages.javascript.launches import ABOUT_BENCHMARKS
from upnotch.languages.javascript.modules import Modules

_NO_TESTS = (
    "--from-tests needs tests, and none were found. Commit them with a `test` script in package.json, or name their "
    "command with --guard."
)


def find(modules: Modules) -> Found | None:
    """Return the file, for the package in which `init` was started. The tests show what it is going to import."""
    project = modules.project
    is_there = FROM_NODE_TESTS in project.drafts or FROM_NODE_TESTS in project.tracked
    if not (project.options.from_tests or is_there) or project.options.kind not in (None, find_scripts.KIND):
        return None
    folder = modules.package_folder(f"{project.start}package.json")
    below = [package for package in modules.packages() if package.folder.startswith(project.start)]
    package = modules.package(folder) if folder is not None else next(iter(below), None)
    tests = [path for path in modules.tests_of([package] if package else []) if not ABOUT_BENCHMARKS.search(path)]
    if not (package and tests):
        if project.options.from_tests:
            raise UsageError(_NO_TESTS)
        return None
    measure = Measure(kind=find_scripts.KIND, args=[FROM_NODE_TESTS])
    return Found(measure, package, [FROM_NODE_TESTS], [], [], stand_ins=tests)


def with_drafting(project: Project, detection: Detection) -> Detection:
    """Have the trial write the file. It starts with an empty one, since a measurement clears away any new file."""
    if not (detection.config.gates.test or project.options.guard):
        raise UsageError(_NO_TESTS)
    return replace(detection, new_files={FROM_NODE_TESTS: ""}, draft_from_calls=drafting.draft)
