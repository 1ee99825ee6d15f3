"""Works out the config of a Python project: its benchmarks, its interpreter, its test gate and its build.

This is Python's part of `upnotch init`. The scope is the code that experiments may edit, and frozen files are those
that they may not. A gate is a command that every candidate has to pass. The kind is the way to measure: "pytest" or
"asv".
"""

import functools
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.config import AUTO_BUILD, WRITTEN_BENCHMARKS, Config, Measure, parse_duration
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages import layout, scoping, source_files
from upnotch.languages.detection import Detection, Draft, DraftRules, Project, with_gates, with_measure
from upnotch.languages.python import (
    asv,
    environment_choice,
    project_layout,
    pytest_benchmark,
    quick_test,
    takeover,
    tracing,
)
from upnotch.languages.python.from_script import drafting as script_drafting
from upnotch.languages.python.from_script import job_files
from upnotch.languages.python.from_tests import drafting
from upnotch.languages.python.interpreter import Interpreter
from upnotch.languages.python.judgements import settings as oracle_settings
from upnotch.repo.patterns import Patterns

# A folder with one of these names holds only benchmarks, with their helpers and data. On `Patterns`, `in` tests whether
# a path matches.
_BENCHMARK_FOLDERS = Patterns(["*bench*/", "perf/", "perf_*/", "performance/"])
_USES_PYTEST = re.compile(rb"^(?:import|from) pytest\b|\(benchmark[,:)]", re.MULTILINE)
# `init` writes these options for plugins that the project may lack or switch off.
_PLUGIN_OPTIONS = (" --benchmark-disable", " --no-cov", " -n0")
# These scripts run a project's tests, with these further words.
_RUNNERS = {"manage.py": " test", "runtests.py": "", "run_tests.py": "", "tests/runtests.py": ""}
_MOST_PATTERNS_IN_GOAL = 3
_DRAFT_STYLE = """\
Write each as `def test_name(benchmark):` in the style of pytest-benchmark: build the input, then call
  `benchmark(function, *arguments)` once, and assert on the result. The fixture is supplied; do not import its plugin.\
"""


class _Suite(NamedTuple):
    """The benchmarks of one kind, and the folders that belong to them as a whole."""

    kind: str
    files: list[str]
    folders: list[str]


def detect(project: Project) -> Detection | None:
    """Propose a config for the Python project in which `init` was started. Return None if it has no benchmarks.

    A file that a flag such as `--from-tests` is about to write counts as benchmarks.
    """
    folder = project_layout.project_folder([project.start], project.tracked)
    # The dict serves as a set that keeps its order.
    tracked = dict.fromkeys(path for path in project.tracked if path.startswith(folder))
    project = replace(project, tracked=tracked)
    suite = _pytest_suite(project, folder) or _asv_suite(project, folder)
    if suite is None:
        return None
    options = project.options
    tests = project_layout.test_files(project, folder)
    if options.from_tests and not tests:
        raise UsageError(drafting.NO_TESTS)
    # `takeover` adopts the settings of autor3search, another tool of this sort, if the repository has them.
    config, notes = takeover.apply(project.root, _scoped_config(project, suite, tests), keep_scope=bool(options.scope))
    # `is_complete` says that the user's flags are followed already. The three functions are called later, when `init`
    # tries the config out: to time the benchmarks, to write them from the tests, and to check those of an agent.
    detection = Detection(
        config,
        suite.files,
        notes,
        ideas=source_files.ideas_for(project.sources, project.editable(config, suite.files)),
        is_complete=True,
        time_benchmarks=functools.partial(tracing.time_benchmarks, suite.files),
        draft_from_calls=_drafter(project, tests),
        draft_rules=DraftRules(_DRAFT_STYLE, functools.partial(tracing.find_draft_problem, suite.files)),
    )
    detection = oracle_settings.propose(project, complete(project, detection), tests)
    # Carried files are those that git does not have and that are copied into each checkout.
    config = scoping.with_carried_files(project, detection.config)
    if options.from_script:
        config = replace(config, carry=list(dict.fromkeys([*config.carry, *job_files.to_carry(project)])))
    return replace(detection, config=replace(config, goal=options.goal or _goal(config.scope)))


def _pytest_suite(project: Project, folder: str) -> _Suite | None:
    """Return the pytest benchmarks in `folder`, with the files that `init` has written or is about to write."""
    if project.options.kind == "asv":
        return None
    tracked_files = [path for path in pytest_benchmark.benchmark_files(project.git) if path.startswith(folder)]
    drafts = [path for path in project.drafts if path.endswith(".py")]
    # This drops repeats, and `new_file` if there is none.
    files = list(dict.fromkeys(filter(None, [*tracked_files, *drafts, project.options.new_file])))
    parents = map(posixpath.dirname, files)
    folders = [parent for parent in parents if f"{posixpath.basename(parent)}/" in _BENCHMARK_FOLDERS]
    return _Suite("pytest", files, folders) if files else None


def _asv_suite(project: Project, folder: str) -> _Suite | None:
    """Return the asv benchmarks in `folder`, if one of their files mentions `time_`."""
    if project.options.kind == "pytest":
        return None
    files = [path for path in asv.benchmark_files(project.git) if path.startswith(folder)]
    if not any(b"time_" in (project.root / path).read_bytes() for path in files):
        return None
    return _Suite("asv", files, [named for named in asv.folders(project.git) if not named.startswith(".")])


def _scoped_config(project: Project, suite: _Suite, tests: list[str]) -> Config:
    """Return a config that freezes the suite's folders, and has what the benchmarks import as its scope."""
    # Whatever matches the patterns of tests is frozen without being listed.
    frozen_anyway = Patterns(project.test_patterns)
    folders = [f"{folder}/" for folder in dict.fromkeys(suite.folders)]
    frozen = [layout.pattern(folder) for folder in folders if folder not in frozen_anyway]
    frozen += [layout.pattern(path) for path in project_layout.unittest_files(project, "") if path not in frozen_anyway]
    # A benchmark that is yet to be written will import what the tests do.
    if project.options.from_tests:
        importers = tests
    elif project.options.from_script:
        # Without a script outside the packages, there is no telling which of them the job uses.
        scripts = [
            path for path in job_files.scripts(project) if not (project.root / path).with_name("__init__.py").exists()
        ]
        importers = scripts + tests if scripts else []
    elif project.options.draft:
        importers = suite.files + tests
    else:
        importers = suite.files
    config = Config(scope=["*"], frozen=frozen, measure=Measure(kind=suite.kind))
    propose = functools.partial(project_layout.imported_scope, project, importers)
    return scoping.with_scope(project, config, suite.files, propose)


def _drafter(project: Project, tests: Sequence[str]) -> Callable[[Side], Draft]:
    """Return what writes benchmarks in a checkout, from the calls of the user's job or else of the tests."""
    options = project.options
    if not options.from_script:
        return lambda side: Draft(*drafting.draft(side, tests))
    seconds = parse_duration(options.timeout, "--timeout") if options.timeout else script_drafting.JOB_SECONDS
    return functools.partial(script_drafting.draft, layout.inside(project.start, job_files.command(project)), seconds)


def _goal(scope: list[str]) -> str:
    subject = "the benchmarks" if scope == ["*"] else some(scope, _MOST_PATTERNS_IN_GOAL)
    return f"Make {subject} faster"


def complete(project: Project, detection: Detection) -> Detection:
    """Add the interpreter, a pytest gate and the build of compiled modules, if the project has any Python."""
    if not (project.options.python or any(path.endswith((".py", ".pyx")) for path in project.tracked)):
        return detection
    sources = project.editable(detection.config, detection.benchmark_files)
    folder = project_layout.project_folder(sources, project.tracked)
    detection = _with_interpreter(project, detection, folder)
    config = _with_extension_build(project, detection, folder)
    config = replace(config, carry=[*config.carry, *project_layout.collected_static_folders(project)])
    return replace(detection, config=config, optional_test_options=_PLUGIN_OPTIONS)


def _with_interpreter(project: Project, detection: Detection, folder: str) -> Detection:
    """Choose the interpreter of the project in `folder`, and add a pytest gate unless there is a test gate already."""
    measure = detection.config.measure
    # The settings of another tool may have named an interpreter already. "python" is only the default.
    taken_over = measure.python if measure.python != "python" else None
    wanted = project.options.python or taken_over
    choice = environment_choice.choose(project.root, folder, wanted, needs_pytest=measure.kind == "pytest")
    if choice is None:
        return detection
    detection = replace(detection, config=with_measure(detection.config, python=choice.name))
    tests = project_layout.test_files(project, folder)
    # `has` lists the modules that the interpreter can import.
    if "pytest" not in choice.python.has and not project.options.command:
        _refuse_if_pytest_is_needed(project, choice, [*tests, *detection.benchmark_files])
        if tests:
            detection = _borrowing_pytest(detection)
    has_pytest = "pytest" in choice.python.has or "pytest" in detection.config.measure.borrow
    if tests and has_pytest and not detection.config.gates.test:
        return _with_pytest_gate(project, detection, choice.python, folder, tests)
    return detection


def _refuse_if_pytest_is_needed(project: Project, choice: environment_choice.Choice, files: list[str]) -> None:
    """Raise if one of the project's own files uses pytest, since the chosen environment is then not the right one."""
    for path in files:
        if path not in WRITTEN_BENCHMARKS and _USES_PYTEST.search((project.root / path).read_bytes()):
            raise UsageError(
                f"`{choice.name}` lacks pytest, which {path} needs. Activate the project's environment, or run "
                f"`{choice.python.installing('pytest')}`."
            )


def _borrowing_pytest(detection: Detection) -> Detection:
    """Have upnotch lend a pytest of its own to the project, and tell the user so."""
    note = "The environment has no pytest, so upnotch keeps one of its own to run the tests with."
    config = with_measure(detection.config, borrow=["pytest"])
    return replace(detection, config=config, notes=[*detection.notes, note])


def _with_pytest_gate(
    project: Project, detection: Detection, python: Interpreter, folder: str, tests: list[str]
) -> Detection:
    """Add pytest as the test gate, with other commands in case it fails, and a way to find a quick part of it."""
    program = "python" if python.is_environment else shlex.quote(python.executable)
    command = f"{program} -m pytest -q"
    if "pytest_benchmark" in python.has:
        command += " --benchmark-disable"
    if project_layout.unittest_files(project, folder) and not project_layout.sets_test_file_names(project, folder):
        command += " -o " + shlex.quote(f"python_files={project_layout.test_file_names(project, folder)}")
    if folder:
        # With the repository for its root, pytest names a test as the measure does.
        command = layout.inside(folder, f"{command} --rootdir={posixpath.relpath('.', folder)}")
    narrower = [f"{command} {shlex.join(paths)}" for paths in project_layout.test_arguments(tests, folder)]
    # A project's own runner may set up what its tests need, such as Django's settings and database.
    runners = [f"{program} {script}{words}" for script, words in _RUNNERS.items() if folder + script in project.tracked]
    return replace(
        detection,
        config=with_gates(detection.config, test=command),
        fallback_tests=[*narrower, *(layout.inside(folder, runner) for runner in runners)],
        find_quick_tests=functools.partial(quick_test.propose, command, folder, detection.benchmark_files),
    )


def _with_extension_build(project: Project, detection: Detection, folder: str) -> Config:
    """Return the config with a build of the project's compiled modules, and with their source in scope."""
    config = detection.config
    if config.gates.build:
        return config
    not_frozen = project.editable(replace(config, scope=["*"], unfreeze=[]), detection.benchmark_files)
    compiled = project_layout.extension_sources(project, folder, not_frozen)
    if not compiled:
        return config
    config = with_gates(config, build=AUTO_BUILD)
    if project.options.scope:
        return config
    scope = Patterns(config.scope)
    added = layout.top_patterns([path for path in compiled if path not in scope], folder)
    return replace(config, scope=[*config.scope, *added])
