"""How a language describes its compilers and its usual builds. `compilers.py` reads commands with this knowledge.

A step is one simple command of a shell line. A product is a file that a build makes, and a manifest is the file that
describes a package, such as package.json.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec import Struct, field

from upnotch.execution.shell import Step
from upnotch.languages.source_files import Trait

# A `ReadTracked` function returns the text of a tracked file, and an empty string for any other path.
ReadTracked = Callable[[str], str]

# This matches a build tool's goal that runs something, such as `run`, `bench-all` or `exec:java`.
RUNNING_GOAL = r"[\w:-]*(run|bench|perf|test|check|jmh|exec)[\w:-]*"


class BuildAndRun(NamedTuple):
    """The words of two commands that together do what one did: the first only builds, and the second runs."""

    build: Sequence[str]
    run: Sequence[str]


class Compiler(Struct, frozen=True):
    """A program that compiles. Its patterns are regular expressions that match from the program's name on."""

    # These are the suffixes of the files that it compiles, or a trait that those files share. If experiments may edit
    # none of them, the program may well be the work to measure, as `make report` is.
    compiles: tuple[str, ...] | Trait
    # Whether it has nothing left to do when it is run again.
    is_incremental: bool
    # This matches the uses of the program that only build.
    builds: str = ""
    # This matches the uses that go on to run what they have built.
    builds_and_runs: str = ""
    # With this option the program stops after the build.
    build_only_option: str | None = None
    # With this option the program makes nothing that could be run.
    check_only_option: str | None = None
    # Takes the build out of a step that builds and runs.
    separate: Callable[[Step], BuildAndRun] | None = None


class PackageScript(NamedTuple):
    """The shell line that a step such as `npm run NAME` stands for."""

    line: str
    # This command gives the line the variables that the package manager would.
    prelude: str


class Product(NamedTuple):
    """A file or a folder that git does not track, and that a build may make.

    `folder` is one of the folders above it. A language's `recipe` is asked whether a build there would make it.
    """

    # These are the repository's root, and the paths that git tracks in it.
    root: Path
    tracked: Collection[str]
    # The folder is given from the repository's root, with a final slash, and is empty for the root itself.
    folder: str
    # The path is given from that folder. It is empty where any product of the build will do.
    path: PurePosixPath

    @property
    def top(self) -> str:
        """The first part of the path, such as `target`."""
        return self.path.parts[0] if self.path.parts else ""

    def has_manifest(self, *names: str) -> bool:
        """Whether the folder holds a tracked file with one of these names."""
        return any(self.folder + name in self.tracked for name in names)

    def in_folder(self, path: str | PurePosixPath) -> Path:
        """Return where a path that is given from `folder` lies on disk."""
        return self.root / self.folder / path


class BuildTools(Struct, frozen=True):
    """All that upnotch knows of how one language's code is built."""

    compilers: Sequence[Compiler] = ()
    # These programs work out for themselves what an edit affects. A Makefile knows only what its author wrote down.
    dependency_trackers: Sequence[str] = ()
    # These are shell scripts that count as compilers, so what is in them is not read.
    wrapper_scripts: Sequence[str] = ()
    # An argument with one of these suffixes may be a product that the command runs.
    product_suffixes: tuple[str, ...] = ()
    # Returns the usual command that makes the product, to be run in its folder. It is empty where there is none.
    recipe: Callable[[Product], str] | None = None
    # Returns what a step stands for, if it calls a script that a package's manifest defines.
    expand_script: Callable[[Step, ReadTracked], PackageScript | None] | None = None
    # Each key is a pattern for output which shows that a tool has answered from its cache. The user is told the value.
    cached_answers: Mapping[str, str] = field(default_factory=dict)
