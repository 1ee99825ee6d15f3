"""Works out a config from the repository and the flags of `init`, without running any of the project."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from upnotch import languages
from upnotch.core.config import AUTO_BUILD, DRAFT, FROM_TESTS, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages.python import asv, pytest_benchmark
from upnotch.languages.python.from_tests import drafting
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import builds, drafts, ecosystems, interpreter, layout, takeover
from upnotch.setup.costs import Costs

_HARNESS_NAMES = Patterns(["*bench*", "*perf*", "*tim[ei]*.*", "*measure*", "*workload*"])
_HARNESS_FOLDERS = Patterns(["*bench*/", "perf/", "perf_*/", "performance/"])
_NO_SOURCE = "No source files were found among the tracked files. Name them with `--scope GLOB`."
_USES_PYTEST = re.compile(rb"^(?:import|from) pytest\b|\(benchmark[,:)]", re.MULTILINE)

# Writes a benchmark file for the commit that the side holds, and returns its text and notes.
Author = Callable[[Side, "Found"], tuple[str, list[str]]]


@dataclass
class Wishes:
    time: str | None = None
    verify: str | None = None
    metric: str | None = None
    higher: bool = False
    guard: str | None = None
    goal: str | None = None
    scope: list[str] = field(default_factory=list)
    python: str | None = None
    # Where `init` was started, from the repository's root.
    folder: str = "."
    from_tests: bool = False
    kind: str | None = None
    author: Author | None = None

    @property
    def new_file(self) -> str:
        """The benchmark file that is to be written, if any."""
        return DRAFT if self.author else FROM_TESTS * self.from_tests


@dataclass
class Found:
    config: Config
    language: str
    benchmark_files: list[str]
    # The project's folder with a final slash, where that is not the repository's root.
    prefix: str = ""
    # Where the test gate is pytest: its command without paths, and what to try if it does not work as it is.
    pytest_command: str = ""
    other_test_commands: list[str] = field(default_factory=list)
    # For another runner: what to try as `quick_test`.
    quick_test_commands: list[str] = field(default_factory=list)
    # For `--from-tests`: the files to build benchmarks from.
    test_files: list[str] = field(default_factory=list)
    # The user's untracked files that hold secrets, and those of them that the project loads.
    secret_files: list[str] = field(default_factory=list)
    dotenv_files: list[str] = field(default_factory=list)
    # From the trial.
    draft: str = ""
    # What the tests and the measure have printed.
    outputs: list[str] = field(default_factory=list)
    natives: list[str] = field(default_factory=list)
    costs: Costs | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def detect(git: Git, wishes: Wishes) -> Found:
    everything = [path for path in git.files(git.head()) if (git.root / path).is_file()]
    command = wishes.time or wishes.verify or ""
    prefix = "" if command else layout.project_prefix([f"{wishes.folder}/"], everything)
    tracked = [path for path in everything if path.startswith(prefix)]
    config = Config(scope=["*"])
    is_python = not command and wishes.kind not in ecosystems.KINDS
    benchmarks = _benchmarks(git, config, prefix, wishes) if is_python else []
    if not (command or benchmarks) and (found := _other_language(git, everything, wishes)):
        return found
    test_files = [path for path in tracked if path in layout.PYTHON_TESTS and wishes.from_tests]
    if wishes.from_tests and not test_files:
        raise UsageError(drafting.NO_TESTS)
    if command:
        config.measure.kind, config.measure.command = "time" if wishes.time else "metric", command
    elif not benchmarks:
        raise UsageError(pytest_benchmark.NO_BENCHMARKS)
    if wishes.verify:
        config.results, config.rollback = "autoresearch-results.tsv", "revert"
        config.measure.metric, config.measure.direction = wishes.metric or "", "higher" if wishes.higher else "lower"
    config.gates.test = wishes.guard or ""
    harness, tests = _harness(wishes, tracked), Patterns(languages.test_patterns())
    config.frozen += [layout.pattern(path) for path in harness if path not in tests]

    editable = list(filter(languages.paths(config, benchmarks).editable, tracked))
    # A benchmark that is yet to be written will import what the tests do.
    users = test_files or benchmarks + [path for path in tracked if path in layout.PYTHON_TESTS and wishes.author]
    config.scope = wishes.scope or (
        layout.source_scope(editable) if command else layout.python_scope(git, editable, users)
    )
    if not config.scope:
        raise UsageError(_NO_SOURCE)
    config.unfreeze = [glob for glob in wishes.scope if _names_tests(glob, tracked)]
    if config.unfreeze:
        config.allow_new_tests = True
        config.unfreeze += [f"!{layout.pattern(path)}" for path in harness]
    notes = [] if command else takeover.apply(git.root, config, keep_scope=bool(wishes.scope))
    sources = list(filter(languages.paths(config, benchmarks).editable, tracked))
    found = Found(config, layout.language(sources), benchmarks, layout.project_prefix(sources, everything), notes=notes)
    found.test_files = test_files
    config.gates.build = builds.for_command(git.root, config, tracked, sources) if command else ""
    if wishes.python or any(path.endswith((".py", ".pyx")) for path in tracked):
        wished = wishes.python or (config.measure.python if config.measure.python != "python" else None)
        _python(git, found, wished, [path for path in tracked if path.startswith(found.prefix)])
        if not config.gates.build and (compiled := layout.extension_sources(git, found.prefix, editable)):
            config.gates.build, scope = AUTO_BUILD, Patterns(config.scope)
            if not wishes.scope:
                config.scope += layout.folders([path for path in compiled if path not in scope], found.prefix)
    config.carry = layout.carry(
        git,
        Patterns([*config.scope, *languages.test_patterns(), *(f"!/{name}" for name in drafts.FLAGS)]),
        f"{command} {config.gates.test}",
    )
    config.goal = wishes.goal or _goal(config)
    return found


def _other_language(git: Git, tracked: Collection[str], wishes: Wishes) -> Found | None:
    """The one with the most benchmarks: below the folder where `init` was started, or else anywhere."""
    detectors = [detect for kind, detect in ecosystems.KINDS.items() if wishes.kind in (None, kind)]
    for start in dict.fromkeys([f"{wishes.folder}/".removeprefix("./"), ""]):
        if setups := [setup for detect in detectors if (setup := detect(git, set(tracked), start))]:
            break
    else:
        if wishes.kind:
            raise UsageError(f"No {wishes.kind} benchmarks were found. Commit them, or leave out --kind.")
        return None
    setup, *others = sorted(setups, key=lambda setup: -len(setup.benchmark_files))
    config = setup.config
    config.scope, config.gates.test = wishes.scope or config.scope, wishes.guard or config.gates.test
    if not config.scope:
        raise UsageError(_NO_SOURCE)
    config.frozen += map(layout.pattern, layout.scripts(wishes.guard or "", tracked))
    config.carry = list(
        dict.fromkeys([*config.carry, *layout.carry(git, Patterns([*config.scope, *languages.test_patterns()]), "")])
    )
    config.carry = [pattern for pattern in config.carry if pattern != "node_modules/" or setup.language == "JavaScript"]
    config.goal = wishes.goal or "Make the benchmarks faster"
    found = Found(config, setup.language, setup.benchmark_files, notes=setup.notes)
    for kind in (other.config.measure.kind for other in others):
        found.notes.append(f"There are {kind} benchmarks too: `upnotch init --force --kind {kind}` takes those.")
    if not wishes.guard:
        found.other_test_commands, found.quick_test_commands = setup.other_test_commands, setup.quick_test_commands
    return found


def _benchmarks(git: Git, config: Config, prefix: str, wishes: Wishes) -> list[str]:
    """Their files. Sets the kind, and freezes the helpers and data beside them."""
    files = [path for path in pytest_benchmark.benchmark_files(git) if path.startswith(prefix)]
    files = list(dict.fromkeys(filter(None, [*files, *drafts.present(git.root), wishes.new_file])))
    if wishes.kind == "asv":
        files = []
    folders = [
        folder for path in files if posixpath.basename(folder := posixpath.dirname(path)) + "/" in _HARNESS_FOLDERS
    ]
    if not files and wishes.kind != "pytest":
        files = [path for path in asv.benchmark_files(git) if path.startswith(prefix)]
        if not any(b"time_" in (git.root / path).read_bytes() for path in files):
            return []
        config.measure.kind, folders = "asv", [folder for folder in asv.folders(git) if not folder.startswith(".")]
    tests = Patterns(languages.test_patterns())
    config.frozen = [layout.pattern(f"{folder}/") for folder in dict.fromkeys(folders) if f"{folder}/" not in tests]
    return files


def _harness(wishes: Wishes, tracked: Collection[str]) -> list[str]:
    """The scripts that judge, which no experiment may edit. A script that is itself the work stays open."""
    config = Config(scope=wishes.scope or ["*"])
    paths = languages.paths(config)
    scripts = layout.scripts(wishes.time or wishes.verify or "", tracked)
    others = [path for path in tracked if paths.editable(path) and path not in scripts]
    if not wishes.scope:
        others = [path for path in others if not path.lower().endswith(".md") and not path.startswith(".")]
    named = {glob.removeprefix("./").removeprefix("/") for glob in wishes.scope}

    def is_the_work(script: str) -> bool:
        timed_program = bool(wishes.time) and script not in _HARNESS_NAMES
        return paths.editable(script) and (script in named or not others or timed_program)

    judges = [script for script in scripts if not is_the_work(script)] + layout.scripts(wishes.guard or "", tracked)
    return [path for path in dict.fromkeys(judges) if path not in named]


def _names_tests(glob: str, tracked: Collection[str]) -> bool:
    """Whether the pattern is about the tests, and does not merely take them in along with the source."""
    scope, tests = Patterns([glob.removeprefix("./")]), Patterns(languages.test_patterns())
    matched = [path for path in tracked if path in scope] or [glob.replace("*", "x") + "x" * glob.endswith("/")]
    return all(path in tests for path in matched)


def _python(git: Git, found: Found, wished: str | None, tracked: Collection[str]) -> None:
    """Set the interpreter and the test gate."""
    config = found.config
    name, chosen = interpreter.choose(git.root, found.prefix, wished, config.measure.kind == "pytest")
    if not chosen:
        return
    config.measure.python = name
    tests = [path for path in tracked if path in layout.PYTHON_TESTS]
    if "pytest" not in chosen.has and languages.kind_of(config).records_calls:
        texts = {p: (git.root / p).read_bytes() for p in (*tests, *found.benchmark_files) if p not in drafts.FLAGS}
        if needy := [path for path, text in texts.items() if _USES_PYTEST.search(text)]:
            raise UsageError(
                f"`{name}` lacks pytest, which {needy[0]} needs. Activate the project's environment, or run "
                f"`{chosen.installing('pytest')}`."
            )
        if tests:
            config.measure.borrow = ["pytest"]
            found.notes.append("The environment has no pytest, so upnotch keeps one of its own to run the tests with.")
    if tests and not config.gates.test and "pytest" in (*chosen.has, *config.measure.borrow):
        command = f"{'python' if chosen.is_environment else shlex.quote(chosen.executable)} -m pytest -q"
        command += " --benchmark-disable" * ("pytest_benchmark" in chosen.has)
        if found.prefix:  # with the repository for its root, pytest names a test as the measure does
            command = (
                f"cd {shlex.quote(found.prefix[:-1])} && {command} --rootdir={posixpath.relpath('.', found.prefix)}"
            )
        config.gates.test = found.pytest_command = command
        found.other_test_commands = [
            f"{command} {shlex.join(paths)}" for paths in layout.test_paths(tests, found.prefix)
        ]


def _goal(config: Config) -> str:
    measure = config.measure
    if measure.kind == "metric":
        return f"Make {measure.metric or 'the metric'} {measure.direction}"
    code = "the benchmarks" if config.scope == ["*"] else some(config.scope, 3)
    return f"Make `{measure.command}` faster" if measure.command else f"Make {code} faster"
