"""Works out the mounts that give a sandbox its view of the files."""

import enum
import os
from pathlib import Path

_MOST_LINKS = 40


class Access(enum.Enum):
    # An empty folder that cannot be written, or an empty file.
    HIDDEN = enum.auto()
    # An empty folder that can be written, and is gone when the command ends.
    SCRATCH = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


class View:
    """A rule holds for a path and all below it, until a deeper rule takes over. With no rule, a file can be read."""

    def __init__(self) -> None:
        self._rules: dict[Path, Access] = {Path("/"): Access.READ}
        # The links on the way to a shown path, each with its target. Those in a hidden folder have to be made again.
        self._links: dict[Path, str] = {}

    def copy(self) -> "View":
        other = View()
        other._rules, other._links = dict(self._rules), dict(self._links)
        return other

    def set(self, path: str | Path, access: Access) -> None:
        """A path that does not exist is passed over."""
        if os.path.exists(path) and (real := self._follow(Path(path).absolute())).name:
            self._rules[real] = access

    def access(self, real: Path) -> Access:
        """`real` has no link in it."""
        return next(self._rules[place] for place in (real, *real.parents) if place in self._rules)

    def shows(self, path: str | Path) -> bool:
        return self.access(Path(os.path.realpath(path))) in (Access.READ, Access.WRITE)

    def shown(self) -> list[Path]:
        return [path for path, access in self._rules.items() if access in (Access.READ, Access.WRITE)]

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
        words = []
        for path, access in sorted(self._rules.items())[1:]:
            above = self.access(path.parent)
            if access is Access.WRITE:
                words += ["--bind", str(path), str(path)]
            elif access is Access.READ and above is not Access.READ:
                words += ["--ro-bind-try", str(path), str(path)]
            elif self._needs_cover(path):
                words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        for link, target in self._links.items():
            if self.access(link.parent) in (Access.HIDDEN, Access.SCRATCH):
                words += ["--symlink", target, str(link)]
        return words

    def seal(self) -> list[str]:
        hidden = [path for path, access in self._rules.items() if access is Access.HIDDEN and path.is_dir()]
        return [word for path in hidden if self._needs_cover(path) for word in ("--remount-ro", str(path))]

    def _needs_cover(self, path: Path) -> bool:
        access = self._rules[path]
        return access is Access.SCRATCH or (access is Access.HIDDEN and self.access(path.parent) is not Access.HIDDEN)
