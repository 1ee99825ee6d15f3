"""The table of languages. The rest of upnotch reaches a language or a kind through the functions here.

A kind is a way to measure, such as timing a command or running Go's benchmarks, and each language declares its own.
Most functions here join one declaration of all the languages. No experiment may change a frozen file, such as a test,
or a locked one, which sets up dependencies and tools.
"""

import functools
import importlib
from collections.abc import Collection, Iterable

from upnotch.core.config import CONFIG_FILE, WALL_SECONDS, Config, Measure, Nature
from upnotch.core.errors import UsageError
from upnotch.execution.context import Context
from upnotch.languages import layout, source_files
from upnotch.languages.base import Language
from upnotch.languages.build_tools import BuildTools
from upnotch.languages.kind import Kind
from upnotch.languages.linting import pre_commit
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.outcome import Runner
from upnotch.languages.scaffolding import Scaffolding
from upnotch.languages.source_files import Sources, Trait
from upnotch.measure import budget
from upnotch.repo.git import Git
from upnotch.repo.patterns import PathRules, Paths
from upnotch.repo.policy import Policy
from upnotch.verdict import nature
from upnotch.verdict.facts import Facts, Survey

# Each name is a package here, whose module `language` has a `LANGUAGE`.
_NAMES = (
    "python",
    "generic",
    "rust",
    "java",
    "javascript",
    "cpp",
    "go",
    "ruby",
)


@functools.cache
def every() -> tuple[Language, ...]:
    """Return the languages, in the order of the table."""
    return tuple(importlib.import_module(f"{__name__}.{name}.language").LANGUAGE for name in _NAMES)


@functools.cache
def kinds() -> dict[str, Kind]:
    """Return the kinds of all the languages, by name."""
    return {kind.name: kind for language in every() for kind in language.kinds}


def kind_named(name: str) -> Kind:
    if name not in kinds():
        known = ", ".join(kinds())
        raise UsageError(f"{CONFIG_FILE}: there is no `measure.kind` {name!r} in this release. Use {known}.")
    return kinds()[name]


def kind_of(config: Config) -> Kind:
    """Return the config's kind. Refuse one that does not fit the other settings."""
    name = config.measure.kind
    kind = kind_named(name)
    if kind.is_command:
        return kind
    if config.holdout.command:
        raise UsageError(
            f"{CONFIG_FILE}: [holdout] needs a measure that is one command, and `measure.kind` is {name!r}. "
            f'Remove [holdout], or set `kind = "{command_kind(is_timed=False).name}"` under [measure].'
        )
    # This guard limits one command's running time, and a set of benchmarks has no such command.
    if WALL_SECONDS in config.guards:
        *others, last = (other.name for other in kinds().values() if other.is_command)
        raise UsageError(
            f"{CONFIG_FILE}: `guards.{WALL_SECONDS}` needs the kind {', '.join(others)} or {last}, and `measure.kind` "
            f"is {name!r}. Correct that, or remove the guard: `decide.max_regress_pct` guards benchmarks."
        )
    if config.decide.max_time is not None:
        raise UsageError(f"{CONFIG_FILE}: `decide.max_time` bounds commands, not {name} benchmarks. Use `max_pairs`.")
    return kind


def command_kind(is_timed: bool) -> Kind:
    """Return the kind that times any command if `is_timed`, and else the one that reads a number that it prints."""
    if is_timed:
        return next(kind for kind in kinds().values() if kind.times_command)
    return next(kind for kind in kinds().values() if kind.is_command and not kind.is_time)


def kernel_scaffolding() -> Scaffolding:
    """Return the means by which `init --kernel` writes a kernel, which is one hot function in a frozen harness."""
    return next(kind.scaffolding() for kind in kinds().values() if kind.scaffolding)


def higher_is_better(measure: Measure) -> bool:
    """Whether the measure is to rise. A time never is, whatever `direction` says."""
    return measure.direction == "higher" and not kind_named(measure.kind).is_time


def nature_of(config: Config, survey: Survey) -> Nature:
    """Return whether the run improves a time, a count or a quality score. `survey` is the baseline's measurement."""
    if kind_of(config).is_time:
        return "time"
    if known := config.measure.nature or survey.nature:
        return known
    # The run began before natures were stored. A command has one main number, which is `exact` if it never varied.
    name, value = next(iter(survey.values.items()), ("", 0.0))
    return nature.of_early_run(name, survey.unit, value, name in survey.exact)


def watching(config: Config) -> tuple[str, ...]:
    """Return the modules that watch the measured command from inside. Only a number that it prints needs them."""
    kind = kind_of(config)
    is_printed = kind.is_command and not kind.is_time
    return tuple(language.watching for language in every() if language.watching and is_printed)


def test_runners(command: str) -> list[Runner]:
    """Return the runners that a test gate's command may start, in the order in which their reports are read."""
    runners = (runner for language in every() for runner in language.test_runners)
    return sorted((runner for runner in runners if runner.command.search(command)), key=lambda runner: runner.is_last)


def test_patterns() -> list[str]:
    """Return the patterns that match the tests and benchmarks of any language."""
    return [pattern for language in every() for pattern in language.test_patterns]


def path_rules(config: Config) -> PathRules:
    """Return the patterns of the files that are frozen or locked in every project of this config's kind."""
    # The kind's patterns come first, so that one which starts with `!` unlocks nothing that a language locks.
    locked = [*kind_of(config).locked, *(pattern for language in every() for pattern in language.locked_patterns)]
    test_settings = [pattern for language in every() for pattern in language.test_settings]
    return PathRules(test_patterns(), locked, test_settings)


def paths(config: Config, benchmark_files: Iterable[str] = ()) -> Paths:
    """Return which paths are frozen, locked or in scope under this config."""
    return Paths(config, path_rules(config), benchmark_files)


def policy(
    git: Git, config: Config, baseline: str, benchmark_files: Iterable[str], settled: Collection[str] = ()
) -> Policy:
    """Return the rules on what an experiment may touch, in a run that starts from this commit.

    `inline_tests` guard the tests that stand inside source files, as Rust's do.
    """
    inline_tests = [tests for language in every() if (tests := language.inline_tests(git))]
    return Policy(git, config, path_rules(config), inline_tests, baseline, benchmark_files, settled)


def is_dear(config: Config, facts: Facts) -> bool:
    """Whether the measure is a command that takes so long that few runs can be afforded."""
    return kind_of(config).is_command and budget.is_dear(config, facts)


def linters(project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
    """Return the project's formatters, linters and type checkers that are about any of these files."""
    found = [linter for language in every() for linter in language.linters(project, config, paths)]
    known_hooks = {linter.hook for linter in found}
    found += pre_commit.linters_of([hook for hook in project.hooks if hook.id not in known_hooks], paths)
    return [linter for linter in found if any(map(linter.covers, paths)) and not linter.is_among(config.skip_linters)]


def sources() -> list[Sources]:
    """Return every sort of source file that a language has declared, each with its suffixes and traits."""
    return [sort for language in every() for sort in language.sources]


@functools.cache
def suffixes(*traits: Trait) -> tuple[str, ...]:
    """Return the suffixes of the source files that have one of these traits, or of all if none is given."""
    return source_files.suffixes(sources(), traits)


@functools.cache
def program_suffixes() -> tuple[str, ...]:
    """Return the suffixes of the source files that do work of their own, which a shell script does not as a rule."""
    return tuple(suffix for suffix in suffixes() if suffix not in suffixes(Trait.GLUE))


def unwatched_suffixes() -> tuple[str, ...]:
    """Return the suffixes of the programs in languages that have no probe for a measured command's processes."""
    watched = source_files.suffixes(sort for language in every() if language.watching for sort in language.sources)
    return tuple(suffix for suffix in program_suffixes() if suffix not in watched)


def all_build_tools() -> list[BuildTools]:
    return [language.build_tools for language in every()]


def interpreters() -> list[str]:
    """Return regular expressions for the names of the programs that take a script to run."""
    return [pattern for language in every() for pattern in language.interpreters]


def scripts(command: str, tracked: Collection[str]) -> list[str]:
    """Return the tracked files that a shell line runs, as opposed to those that it only reads."""
    return layout.scripts(command, tracked, interpreters())


def imported(text: str, folder: str, files: Collection[str], path: str = "") -> list[str]:
    """Return the `files` that a text in this folder imports by name.

    `path` is that of its file. Without a suffix to go by, as for a shell line, every language is asked.
    """
    own = [language for language in every() if path.endswith(source_files.suffixes(language.sources, ()))]
    return [file for language in own or every() for file in language.imported(text, folder, files)]


def version(context: Context, language_name: str) -> str:
    """Return the version of this language's interpreter or compiler. It is empty where the project uses none."""
    names = [language.name for language in every()]
    # The context has one toolchain for each language, in the order of the table.
    return context.toolchains[names.index(language_name)].version
