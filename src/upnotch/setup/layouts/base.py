"""What a module for another tool is given, and what it gives back.

A *layout* is the set of files that another tool of this sort works with, in one folder of the repository. Every path
here is from the repository's root, unless it is called a name.
"""

import os
import posixpath
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from upnotch.core.config import Direction, Nature
from upnotch.core.errors import UsageError
from upnotch.core.text import plain
from upnotch.languages.detection import InitOptions
from upnotch.repo.artifacts import environments


class Folder(Struct, frozen=True):
    """A folder in which a layout may lie."""

    root: Path
    # This has a final slash, and is empty for the root.
    prefix: str
    # These are all the repository's tracked files.
    tracked: Collection[str]
    options: InitOptions

    def path(self, name: str) -> str:
        return posixpath.normpath(self.prefix + name)

    def has(self, name: str) -> bool:
        return (self.root / self.path(name)).is_file()

    def names(self) -> list[str]:
        """Return the names of the files directly in the folder, tracked or not."""
        return sorted(entry.name for entry in (self.root / self.prefix).glob("*") if entry.is_file())

    def read(self, name: str) -> str:
        """Return the text of a file with plain line ends, or an empty text if there is no such file."""
        if not self.has(name):
            return ""
        try:
            return plain((self.root / self.path(name)).read_text("utf-8-sig", "replace"))
        except OSError as error:
            raise UsageError(f"{self.path(name)} cannot be read: {error.strerror}.") from None

    @property
    def interpreter(self) -> str:
        """The word that starts the project's interpreter in a command."""
        wanted = self.options.python
        if wanted and (os.path.isabs(wanted) or "/" not in wanted):
            return shlex.quote(wanted)
        # upnotch puts the project's own environment first on the PATH.
        has_environment = wanted or environments(self.root) or environments(self.root / self.prefix)
        return "python" if has_environment or shutil.which("python") else "python3"


class PastResult(NamedTuple):
    """One experiment in the other tool's log."""

    description: str
    # This is the log's own word, in small letters, such as "keep", "discard" or "crash".
    status: str
    value: float | None


class Layout(Struct, frozen=True):
    """What another tool's files say."""

    command: str
    # A command that names one of these files measures what the layout describes.
    entry_points: Sequence[str]
    # These files judge a change, and are frozen.
    judge: Sequence[str]
    # These patterns match the tool's instructions, logs and settings.
    their_files: Sequence[str]
    metric: str = ""
    # This is None where the files do not say.
    direction: Direction | None = None
    nature: Nature | None = None
    goal: str = ""
    test: str = ""
    # Whether the repository's own tests are a gate, although the layout names none.
    uses_project_tests: bool = True
    # These two have patterns. Without a scope, `init` works one out as it does for any command.
    scope: Sequence[str] = ()
    off_limits: Sequence[str] = ()
    scope_markers: Sequence[str] = ()
    # These untracked files are needed for measuring.
    carry: Sequence[str] = ()
    sandbox_read: Sequence[str] = ()
    # One run may need this long. The config's timeout is raised to it, and never lowered.
    timeout_seconds: float = 0
    # upnotch adds these files to make the command work. Each path has its text.
    new_files: Mapping[str, str] = {}
    # Each document's path has its Markdown.
    instructions: Mapping[str, str] = {}
    past_results: Sequence[PastResult] = ()
    # The past results were read from this path.
    log: str = ""
    notes: Sequence[str] = ()
    # This is said if the command fails: what the user may have to do first.
    remedy: str = ""


class Tool(Protocol):
    """The members of a tool's module."""

    NAME: str
    # A folder can only hold the layout if the name of one of its files matches this regular expression.
    MARKS: str

    def is_in(self, folder: Folder) -> bool:
        """Whether the folder holds this tool's layout. This is quick, and refuses nothing."""

    def read(self, folder: Folder) -> Layout:
        """Return the layout. Raise `UsageError` for one that cannot be used as it is."""
