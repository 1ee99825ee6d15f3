"""What `init` gives a language to work out a config from, and what the language gives back.

A language gets a `Project` and returns a `Detection`. Then `init` tries the config out in a scratch checkout, called a
side. A gate is a command that every change has to pass, such as the tests. The scope is the files that experiments may
edit; frozen and locked files, such as tests and lists of dependencies, are never in it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from upnotch.core.config import DRAFT, FROM_SCRIPT, FROM_TESTS, Config
from upnotch.core.errors import UsageError
from upnotch.execution.side import Side
from upnotch.languages import layout, source_files
from upnotch.languages.source_files import Sources, Trait
from upnotch.languages.timing import BenchmarkTimings
from upnotch.repo.git import Git
from upnotch.repo.patterns import PathRules, Paths

# The ways to go on for a project that has no benchmarks.
OTHER_MEASURES = (
    "Build them from the calls that your tests make with "
    "`upnotch init --from-tests`, or from a slow job of yours with `upnotch init --from-script CMD`, "
    "have an agent write some with `upnotch init --draft --agent NAME`, "
    "time a command with `upnotch init --time CMD`, or improve any number with "
    "`upnotch init --verify CMD`."
)


class NoBenchmarksError(UsageError):
    """The files that looked like benchmarks hold none, or only ones that are skipped."""


def no_benchmarks(other_tools: Sequence[str] = ()) -> str:
    """Return the message for a project with no pytest benchmarks, and none for these further tools."""
    nor_others = ""
    if other_tools:
        nor_others = f", and there are none for {', '.join(other_tools[:-1])} or {other_tools[-1]}"
    return (
        "No benchmarks were found: no tracked test uses the `benchmark` fixture or marker of pytest-benchmark or "
        f"pytest-codspeed{nor_others}. {OTHER_MEASURES}"
    )


class InitOptions(Struct, frozen=True):
    """The flags of `upnotch init`. Each field has its flag's name."""

    # These choose the measure: a command to time, one that prints a number, or which benchmarks to take or write.
    time: str | None = None
    verify: str | None = None
    kind: str | None = None
    from_tests: bool = False
    from_script: str | None = None
    draft: bool = False
    # These describe the number that the `verify` command prints.
    metric: str | None = None
    pattern: str | None = None
    higher: bool = False
    lower: bool = False
    timeout: str | None = None
    # This command prints the same number for held-out data.
    holdout: str | None = None
    # This command becomes the test gate.
    guard: str | None = None
    goal: str | None = None
    scope: Sequence[str] = ()
    python: str | None = None
    # This is where `init` was started, from the repository's root.
    folder: str = "."
    # This is the file that --from-tests writes, which goes by the project's language.
    file_from_tests: str = FROM_TESTS

    @property
    def command(self) -> str:
        """The command to measure. It is empty where benchmarks are to be measured."""
        return self.time or self.verify or ""

    @property
    def new_file(self) -> str:
        """The path of the benchmark file that --draft, --from-script or --from-tests is to write, if any."""
        if self.from_script:
            return FROM_SCRIPT
        if self.draft:
            return DRAFT
        return self.file_from_tests if self.from_tests else ""


class Project(Struct, frozen=True):
    """The user's repository as a language sees it during `init`. Nothing in it may be run yet."""

    git: Git
    tracked: Collection[str]
    # Benchmarks are looked for below this folder. It has a final slash, and is empty for the root.
    start: str
    options: InitOptions
    # These are the benchmark files that an earlier `init` has written. They may not be committed yet.
    drafts: Sequence[str]
    # The fields from here on are what all the languages together have declared. They are passed in because a language
    # may not import the table of languages.
    test_patterns: Sequence[str]
    path_rules: Callable[[Config], PathRules]
    sources: Sequence[Sources]
    interpreters: Sequence[str]

    @property
    def root(self) -> Path:
        return self.git.root

    def read(self, path: str) -> str:
        """Return the text of a file in the working tree."""
        return (self.root / path).read_text("utf-8-sig", "replace")

    def paths(self, config: Config, benchmark_files: Iterable[str] = ()) -> Paths:
        """Return which paths are frozen, locked or in scope under this config."""
        return Paths(config, self.path_rules(config), benchmark_files)

    def editable(self, config: Config, benchmark_files: Iterable[str] = ()) -> list[str]:
        """Return the tracked files that an experiment could edit under this config."""
        return list(filter(self.paths(config, benchmark_files).editable, self.tracked))

    def commonest_folder(self, config: Config, suffixes: tuple[str, ...], manifest: str) -> str | None:
        """Return the folder with this manifest that most of the editable files with these suffixes belong to."""
        sources = (path for path in self.editable(config) if path.endswith(suffixes))
        folders = Counter(layout.nearest(path, manifest, self.tracked) for path in sources)
        return next((folder for folder, _ in folders.most_common() if folder is not None), None)

    def suffixes(self, *traits: Trait) -> tuple[str, ...]:
        """Return the suffixes of any language's source files that have one of these traits, or all if none is given."""
        return source_files.suffixes(self.sources, traits)

    def scripts(self, command: str) -> list[str]:
        """Return the tracked files that a shell line runs, as opposed to those that it only reads."""
        return layout.scripts(command, self.tracked, self.interpreters)


class Draft(NamedTuple):
    """A benchmark file that `init` has come up with, and what to tell the user about it."""

    text: str
    notes: Sequence[str]
    # These are the data files that it reads, by path.
    data: Mapping[str, bytes] = {}


class DraftRules(NamedTuple):
    """How an agent is to write a benchmark file in some language."""

    # This is the item of the agent's brief that says what a benchmark looks like.
    style: str
    # Runs the file in the side's checkout, and returns what is wrong with it, or an empty string.
    find_problem: Callable[[Side], str]


class Roles(Struct, frozen=True):
    """For `init --verify`: which files judge a change, and which are the work. A folder's path ends with a slash."""

    judge: Sequence[str]
    # These are the patterns of what experiments may edit.
    scope: Sequence[str]
    # These are the files that the command is seen to use, and those of them that are work.
    used: Sequence[str] = ()
    work: Sequence[str] = ()
    # Only the hold-out's command names these.
    holdout_data: Sequence[str] = ()
    # This is how long the project says that one run takes, or 0.
    budget_seconds: float = 0
    # Whether the user has said how long a run may take.
    has_own_timeout: bool = False
    notes: Sequence[str] = ()


class Detection(Struct, frozen=True):
    """A config that fits the project, with what `init` may need when it tries that config out."""

    # It has the kind, the gates, the scope, and the frozen and carried files.
    config: Config
    benchmark_files: Sequence[str] = ()
    notes: Sequence[str] = ()
    # This Markdown list of hints goes into program.md. Without it, the commonest source files in scope choose one.
    ideas: Path | None = None
    # Whether the config follows the options already. If not, `init` applies --scope and --guard, and adds the goal
    # and the ignored files that need carrying.
    is_complete: bool = False
    # Only a command that prints a number has these.
    roles: Roles | None = None

    # These four come from another tool's set-up. `init` writes each of the `new_files`, by path, with its text.
    new_files: Mapping[str, str] = {}
    # This Markdown goes at the end of the agent's instructions, and this entry into the lessons file.
    inherited: str = ""
    lesson: str = ""
    # This is added to the advice if the trial fails.
    remedy: str = ""

    # This command only compiles the tests. `init` runs it first, so that the first build is not taken for slow tests.
    test_build: str = ""
    # These commands are tried in turn as the test gate, where the gate fails as a whole and not only in some tests.
    fallback_tests: Sequence[str] = ()
    # Where the test gate is slow, these are tried in turn as `quick_test`, a part of the tests that runs first.
    quick_tests: Sequence[str] = ()
    # Stands in for `quick_tests`. It is given the functions that the score's benchmarks run, and may time the tests.
    find_quick_tests: Callable[[Side, Collection[str]], Sequence[str]] | None = None
    # Each of these options, with its leading space, is taken out of a gate whose runner does not know it.
    optional_test_options: Sequence[str] = ()

    # Runs each benchmark once. Without it, `init` measures them as `baseline` would.
    time_benchmarks: Callable[[Side], BenchmarkTimings] | None = None
    # For --from-tests and --from-script: makes a benchmark file from calls, and leaves it in the side's checkout too.
    draft_from_calls: Callable[[Side], Draft] | None = None
    # For --draft: tells an agent how to write a benchmark file.
    draft_rules: DraftRules | None = None


def with_gates(config: Config, **commands: str) -> Config:
    """Return a copy of the config with these keys of [gates] changed."""
    return replace(config, gates=replace(config.gates, **commands))


def with_measure(config: Config, **settings: Any) -> Config:
    """Return a copy of the config with these keys of [measure] changed."""
    return replace(config, measure=replace(config.measure, **settings))


def with_test_commands(detection: Detection, commands: Sequence[str]) -> Detection:
    """Make the first command the test gate and the others its fallbacks, unless there is a test gate already."""
    if detection.config.gates.test or not commands:
        return detection
    return replace(detection, config=with_gates(detection.config, test=commands[0]), fallback_tests=commands[1:])


def leaving_out(config: Config, patterns: Iterable[str]) -> Config:
    """Return a copy of the config that does not measure the benchmarks which match these patterns."""
    return with_measure(config, benchmarks=[*config.measure.benchmarks, *(f"!{pattern}" for pattern in patterns)])
