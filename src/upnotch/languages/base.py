"""What upnotch asks of a language. Each member has a default, so a language writes only those that it needs.

A kind is a way to measure, and a gate is a command that a change has to pass, such as the build or the tests. A side is
a checkout in which the project's commands run. The facts are what `baseline` has proved about the project, on which
every later verdict rests.
"""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from upnotch.core.config import Config
from upnotch.execution import toolchains
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.execution.toolchains import Installation, Program, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.languages.build_tools import BuildTools
from upnotch.languages.detection import Detection, Project
from upnotch.languages.kind import Kind
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources
from upnotch.measure.sampled import Profiled
from upnotch.oracle.recorder import Recorder
from upnotch.repo.git import Git
from upnotch.repo.inline_tests import InlineTests
from upnotch.verdict.census import Census
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Facts


class Search(NamedTuple):
    """What a language is given to find its toolchain by."""

    config: Config
    # This is the user's working tree.
    root: Path
    # This folder is in upnotch's state, and belongs to the checkouts.
    folder: Path
    env: Mapping[str, str]
    # This is the log of the commands that are run.
    transcript: Transcript


class Language(Protocol):
    """All that is particular to one language. Its package's `language.py` subclasses this, and makes one `LANGUAGE`."""

    name: str
    kinds: Sequence[Kind] = ()
    test_runners: Sequence[Runner] = ()
    # This names the module whose `WATCHING` gets into a measured command's processes. See `measure/watching.py`.
    watching: str = ""

    sources: Sequence[Sources] = ()
    # Files that match these patterns are tests and benchmarks, and are frozen in every project.
    test_patterns: Sequence[str] = ()
    # These patterns, in small letters, match the files that set up dependencies and tools. No experiment may edit one.
    locked_patterns: Sequence[str] = ()
    # These are the ones among them that only set a test runner up, and that a scope may open.
    test_settings: Sequence[str] = ()

    # This is the compiler or runtime that has to be on the PATH.
    program: Program | None = None
    # These are the places where the language is installed, which the sandbox has to show.
    installation: Installation = Installation()
    build_tools: BuildTools = BuildTools()
    # These regular expressions match the names of the programs that take a script to run.
    interpreters: Sequence[str] = ()
    # These programs run the project's compiled code or its tests, so that their exit code is the project's.
    runtimes: Sequence[str] = ()
    # These functions run a string as code. Each key is the name of a lexer of Pygments.
    evaluators: Mapping[str, Sequence[str]] = {}
    # This matches the output of a lint gate that has failed because the code does not compile.
    compile_error: str = ""
    # `init` gives this advice to a project in this language that has no benchmarks.
    without_benchmarks: str = ""
    # `init --from-tests` writes this file. It is empty for a language whose `detect` does not follow that flag.
    file_from_tests: str = ""
    # The --kind that makes --from-tests write this language's benchmarks, in a project that has several languages.
    kind_from_tests: str = ""
    # Whether `init` takes this language's benchmarks even where another language has more.
    is_asked_first: bool = False
    # Of two languages with as many benchmark files, `init` takes the one with the lower rank.
    tie_rank: int = sys.maxsize

    def detect(self, project: Project) -> Detection | None:
        """For `init`: return a config for the benchmarks below `project.start`, or None if the language has none there.

        Import the code for this inside the method, so that a verdict does not load it.
        """
        return None

    def unusable_benchmarks(self, project: Project) -> list[str]:
        """For `init`, where it has found none: say how to mend each file of benchmarks that cannot run as it is."""
        return []

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        """For `init --time` and `--verify`: add what the language's sources call for, such as a test gate.

        Every language is asked in turn. It leaves a gate alone that the user or another language has set.
        """
        return detection

    def imported(self, text: str, folder: str, files: Collection[str]) -> Iterable[str]:
        """For `init --verify`: return the `files` that a source file or a shell line in this folder imports by name.

        An import that spells out a path, such as `"./score.js"`, is found without the language.
        """
        return ()

    def own_kind(self, config: Config) -> Kind | None:
        """Return the config's kind, if it is one of this language's."""
        return next((kind for kind in self.kinds if kind.name == config.measure.kind), None)

    def find_toolchain(self, search: Search) -> Toolchain:
        """Return the language as it is found on this machine.

        The toolchain includes `self.program` in two cases. Either this language's benchmarks are measured, and then a
        missing program is refused. Or a command of the config runs the program, which is installed and has a manifest
        of dependencies to fetch.
        """
        program = self.program
        if program is None:
            return Toolchain(self.installation)
        kind = self.own_kind(search.config)
        # A kind that is no command runs benchmarks with this language's own tool.
        if kind and not kind.is_command:
            if not program.is_installed(search.env):
                raise toolchains.missing(program.name, program.installer)
        else:
            # `with_scripts` is the text of the config's commands, and of the shell scripts and the Makefile that they
            # call.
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
        """Return what records and replays the project's calls, if the language can do that here.

        The oracle needs it to compare the new code's answers with the old code's.
        """
        return None

    def cautions(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[Check]:
        """Return an unchecked check for each thing in a winning change that a person has to read, such as `unsafe`.

        The mappings hold the texts of the changed files, by path.
        """
        return []

    def linters(self, project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
        """Return the language's formatters, linters and type checkers that the project uses, for changes to `paths`."""
        return []

    def take_census(
        self, side: Side, command: str, seed: int, tests: Collection[str], sources: Collection[str]
    ) -> Census | None:
        """Run a test command, and return which lines of the `sources` and which assertions of the `tests` it runs.

        None means that the language cannot count them, or has no such files.
        """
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
