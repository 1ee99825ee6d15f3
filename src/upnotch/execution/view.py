"""Works out the mounts that give a sandbox its view of the files.

A `View` is a set of rules, such as "the home folder is hidden" and "~/data can be read". `mounts` turns them into
options of bubblewrap, which starts with the whole machine read-only.
"""

import enum
import os
from itertools import chain
from pathlib import Path

# Linux gives up on a path after this many links.
_MOST_LINKS = 40


class Visibility(enum.Enum):
    """What a command in the sandbox sees at a path."""

    # An empty folder that cannot be written, or an empty file.
    HIDDEN = enum.auto()
    # An empty folder that can be written, and is gone when the command ends.
    SCRATCH = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


class View:
    """The rules on what a sandbox shows.

    A rule holds for a path and all below it, until a deeper rule takes over. With no rule, a file can be read.
    """

    def __init__(self) -> None:
        self._rules: dict[Path, Visibility] = {Path("/"): Visibility.READ}
        # The links on the way to a shown path, each with its target. Those in a hidden folder have to be made again.
        self._links: dict[Path, str] = {}

    def copy(self) -> "View":
        other = View()
        other._rules = dict(self._rules)
        other._links = dict(self._links)
        return other

    def set(self, path: str | Path, visibility: Visibility) -> None:
        """Add a rule, unless the path does not exist."""
        if not os.path.exists(path):
            return
        real = self._follow(Path(path).absolute())
        if real != Path("/"):
            self._rules[real] = visibility

    def forget_readable_below(self, folder: Path) -> None:
        """Drop the rules that make something in this folder readable, so that the folder's own rule holds there."""
        real = self._follow(folder.absolute())
        self._rules = {
            path: visibility
            for path, visibility in self._rules.items()
            if visibility is not Visibility.READ or real not in path.parents
        }

    def visibility(self, real: Path) -> Visibility:
        """Return the rule that holds for a path which has no link in it."""
        return next(self._rules[place] for place in chain([real], real.parents) if place in self._rules)

    def shows(self, path: str | Path) -> bool:
        """Whether a command can read this path."""
        return self.visibility(Path(os.path.realpath(path))) in (Visibility.READ, Visibility.WRITE)

    def shown(self) -> list[Path]:
        """Return the paths that have a rule of their own, and can be read."""
        return [path for path, visibility in self._rules.items() if visibility in (Visibility.READ, Visibility.WRITE)]

    def _follow(self, path: Path, depth: int = 0) -> Path:
        """Resolve the path, and note each link on the way."""
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if real.is_symlink() and depth < _MOST_LINKS:
                self._links[real] = os.readlink(real)
                real = self._follow(real.parent / self._links[real], depth + 1)
        return real

    def mounts(self) -> list[str]:
        """Return bubblewrap's options, parents first. `seal` has to follow once every other mount is made."""
        options = []
        # Sorting puts each folder before all that is in it, so the rule for `/` comes first. That needs no mount.
        _root, *rules = sorted(self._rules.items())
        for path, visibility in rules:
            if visibility is Visibility.WRITE:
                options += ["--bind", str(path), str(path)]
            elif visibility is Visibility.READ and self.visibility(path.parent) is not Visibility.READ:
                options += ["--ro-bind-try", str(path), str(path)]
            elif self._needs_cover(path):
                options += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        for link, target in self._links.items():
            if self.visibility(link.parent) in (Visibility.HIDDEN, Visibility.SCRATCH):
                options += ["--symlink", target, str(link)]
        return options

    def seal(self) -> list[str]:
        """Return the options that make the hidden folders read-only, which stops any further mount inside them."""
        hidden = [path for path, visibility in self._rules.items() if visibility is Visibility.HIDDEN and path.is_dir()]
        return [word for path in hidden if self._needs_cover(path) for word in ("--remount-ro", str(path))]

    def _needs_cover(self, path: Path) -> bool:
        """Whether something empty has to be mounted over this path. Inside a hidden folder it is gone already."""
        visibility = self._rules[path]
        if visibility is Visibility.SCRATCH:
            return True
        return visibility is Visibility.HIDDEN and self.visibility(path.parent) is not Visibility.HIDDEN
