"""What upnotch asks of a language. Each member has a default, so a language writes only those that it needs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from upnotch.core.config import Config, Guard
from upnotch.execution import toolchains
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.execution.toolchains import Installation, Program, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.languages.build_tools import BuildTools
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources
from upnotch.measure.sampled import Profiled
from upnotch.oracle.recorder import Recorder
from upnotch.repo.git import Git
from upnotch.repo.inline_tests import InlineTests
from upnotch.verdict.facts import Facts, Survey
from upnotch.verdict.series import TakePair

# It is given the parent's side and the candidate's, and keeps what the pairs of one verdict share.
Sampler = Callable[[Side, Side], AbstractContextManager[TakePair]]


@dataclass(frozen=True)
class Kind:
    """One value of `measure.kind`: a way to measure, and what it can do."""

    name: str
    # Proves that the measure works at the baseline, and finds what it measures.
    survey: Callable[[Side], Survey]
    sampler: Sampler
    # Runs the benchmarks in the score, or those that match a pattern, under a profiler if the language has one.
    # Where there is no function, or it returns None, the measured command is profiled as a whole.
    profile: Callable[[Side, str | None], Profiled | None] | None = None
    # Stands in for `sampler` where the runner is slow to load. It starts to load at once, beside the gates.
    early_sampler: Sampler | None = None
    # Returns the guards that hold without being asked for.
    guards: Callable[[Config, Survey], dict[str, Guard]] | None = None
    # The patterns of further files that no experiment may change, since they decide what is measured.
    locked: Sequence[str] = ()

    # Whether the measure is one command with one number, and not a set of benchmarks.
    is_command: bool = False
    # Whether that number is the command's own running time, by upnotch's clock.
    times_command: bool = False
    # Whether the number is sure to be a time. Any other has a direction, and may be a count or a quality score.
    is_time: bool = True
    # Whether the measure checks its own answers in every run, and so needs no tests and no oracle.
    checks_answers: bool = False
    # Whether the oracle can record the benchmarks' calls, replay them, and time them on unseen inputs.
    records_calls: bool = False
    # Whether it runs a program that the build gate makes. upnotch reads its source only to name the benchmarks.
    is_prebuilt: bool = False


class Search(NamedTuple):
    """What a language is given to find its toolchain by."""

    config: Config
    # The user's working tree, and a folder of upnotch's state that belongs to the checkouts.
    root: Path
    folder: Path
    env: Mapping[str, str]
    transcript: Transcript


class Language(Protocol):
    name: str
    sources: Sequence[Sources] = ()
    interpreters: Sequence[str] = ()
    evaluators: Mapping[str, Sequence[str]] = {}
    build_tools: BuildTools = BuildTools()
    kinds: Sequence[Kind] = ()
    test_runners: Sequence[Runner] = ()
    # The patterns of test and benchmark files. They are frozen in every project.
    test_patterns: Sequence[str] = ()
    # The patterns, in small letters, of the files that set up dependencies and tools. No experiment may change one.
    locked_patterns: Sequence[str] = ()
    program: Program | None = None
    installation: Installation = Installation()
    # Matches the output of a lint gate that has failed because the code does not compile.
    compile_error: str = ""

    def own_kind(self, config: Config) -> Kind | None:
        """Return the config's kind, if it is one of this language's."""
        return next((kind for kind in self.kinds if kind.name == config.measure.kind), None)

    def find_toolchain(self, search: Search) -> Toolchain:
        """The program counts where the benchmarks need it, or where a command runs it and it has things to set up."""
        program, kind = self.program, self.own_kind(search.config)
        if program is None:
            return Toolchain(self.installation)
        if kind and not kind.is_command:
            if not program.is_installed(search.env):
                raise toolchains.missing(program.name)
        else:
            is_run = program.manifest and program.is_run_by(toolchains.with_scripts(search.config, search.root))
            if not (is_run and program.is_installed(search.env)):
                return Toolchain(self.installation)
        return Toolchain(self.installation, program, program.version(search.root, search.env))

    def diagnose(self, config: Config, root: Path) -> str | None:
        """For `doctor`: say what the language runs on here, or raise `UsageError`. None means nothing to say."""
        return None

    def inline_tests(self, git: Git) -> InlineTests | None:
        """Return the guard of the tests that stand inside source files, if the language has such tests."""
        return None

    def read_layout(self, context: Context, tracked: Collection[str], editable: Collection[str]) -> Facts:
        """Return the facts, with what the baseline commit's file names show. Nothing has been built yet."""
        return context.facts

    def build(self, side: Side, command: str, changed: Collection[str]) -> bool:
        """Run the build gate, if the language has to do that in its own way. Return whether it did."""
        return False

    def prove_build(self, side: Side) -> Facts:
        """Prove that the baseline commit's code is loaded from its checkout. Return the facts, with what was built."""
        return side.facts

    def recorder(self, context: Context) -> Recorder | None:
        """Return what records and replays the project's calls for the oracle, if the language can do that here."""
        return None

    def baseline_warnings(self, side: Side) -> list[str]:
        """Return what the user should know about a baseline that has passed."""
        return []

    def missing_packages(self, context: Context, output: str) -> str:
        """Name the packages that the project's failing output shows to be missing, and say how to install them."""
        return ""

    def profile_command(self, side: Side, pattern: str | None) -> Profiled | None:
        """Profile the measured command, if the language has a profiler that reaches into any command."""
        return None
