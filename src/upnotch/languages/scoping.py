"""Decides from the flags of `init` what experiments may edit, which scripts judge them, and what is carried.

The scope is what experiments may edit. A script that measures or tests a change is frozen, since an agent could
otherwise win by editing its judge. Carried files are ignored files that upnotch's checkouts need all the same. A path
is `in` a `Patterns` object if it matches one of its gitignore patterns.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from upnotch.core.config import WRITTEN_BENCHMARKS, Config
from upnotch.core.errors import UsageError
from upnotch.languages import carrying, layout
from upnotch.languages.detection import Project, with_gates
from upnotch.repo.patterns import Patterns

NO_SOURCE = "No source files were found among the tracked files. Name them with `--scope GLOB`."
# A timed script with such a name is there to time something else.
_HARNESS_NAMES = Patterns(["*bench*", "*perf*", "*tim[ei]*.*", "*measure*", "*workload*"])


def with_scope(
    project: Project,
    config: Config,
    benchmark_files: Sequence[str],
    propose: Callable[[list[str]], list[str]],
    judge: Sequence[str] | None = None,
) -> Config:
    """Return the config with the user's --guard and --scope, and with the scripts that judge frozen.

    The given config has everything in scope. Without --scope, `propose` turns the editable files into a scope. --guard
    is a command that becomes the test gate. `judge` has the files that judge, if the caller has found them.
    """
    options = project.options
    harness = _harness(project) if judge is None else judge
    tests = Patterns(project.test_patterns)
    # A script that matches a pattern for tests is frozen already.
    frozen = [*config.frozen, *layout.grouped_patterns(path for path in harness if path not in tests)]
    config = replace(with_gates(config, test=options.guard or ""), frozen=frozen)

    scope = list(options.scope) or propose(project.editable(config, benchmark_files))
    if not scope:
        raise UsageError(NO_SOURCE)
    config = replace(config, scope=scope)
    # A --scope that names tests asks for them to be edited. The scripts that judge stay frozen even then.
    if unfrozen := named_tests(project):
        # `unfreeze` lists exceptions to what is frozen, and a pattern with `!` takes a path out of those again.
        still_frozen = [f"!{layout.pattern(path)}" for path in harness]
        return replace(config, unfreeze=[*unfrozen, *still_frozen], allow_new_tests=True)
    return config


def named_tests(project: Project) -> list[str]:
    """Return the patterns of --scope that ask for tests to be edited."""
    return [glob for glob in project.options.scope if _names_tests(project, glob)]


def _harness(project: Project) -> list[str]:
    """Return the scripts that judge, which no experiment may edit.

    They are the scripts of the measured command and of --guard, except any that --scope names outright. A measured
    script is also excepted if it is itself the work: it is the timed program, or there is nothing else to edit. The
    measured command is that of --time, which is timed, or of --verify, which prints a number.
    """
    options = project.options
    editable = project.editable(Config(scope=list(options.scope) or ["*"]))
    measured_scripts = project.scripts(options.command)
    other_files = [path for path in editable if path not in measured_scripts]
    if not options.scope:
        # Documents and dotfiles do not count as something else to edit.
        other_files = [path for path in other_files if not path.lower().endswith(".md") and not path.startswith(".")]
    named_in_scope = {glob.removeprefix("./").removeprefix("/") for glob in options.scope}

    def is_the_work(script: str) -> bool:
        is_timed_program = bool(options.time) and script not in _HARNESS_NAMES
        return script in editable and (is_timed_program or not other_files)

    judges = [script for script in measured_scripts if not is_the_work(script)]
    judges += project.scripts(options.guard or "")
    # `dict.fromkeys` drops duplicates and keeps the order.
    return [path for path in dict.fromkeys(judges) if path not in named_in_scope]


def _names_tests(project: Project, glob: str) -> bool:
    """Whether the pattern is about the tests, and does not merely take them in along with the source."""
    scope = Patterns([glob.removeprefix("./")])
    tests = Patterns(project.test_patterns)
    matched = [path for path in project.tracked if path in scope] or [_example_path(glob)]
    return all(path in tests for path in matched)


def _example_path(glob: str) -> str:
    """Make up the path of a file that the pattern would match."""
    path = glob.replace("*", "x")
    return f"{path}x" if path.endswith("/") else path


def with_carried_files(project: Project, config: Config) -> Config:
    """Return the config with the ignored files in its scope, among its tests or in its commands added to `carry`."""
    # `baseline` commits the benchmark files that `init` writes, even where git ignores them.
    wanted = Patterns([*config.scope, *project.test_patterns, *(f"!/{path}" for path in WRITTEN_BENCHMARKS)])
    patterns = carrying.patterns(project, wanted, f"{project.options.command} {config.gates.test}")
    return replace(config, carry=list(dict.fromkeys([*config.carry, *patterns])))
