"""Makes the user's filters, line ends and LFS act on a working tree that is not the user's.

upnotch fills and reads such a tree through the user's own git folder. So no key, login or filter command is copied.
"""

import functools
import os
import re
import shlex
from pathlib import Path

from upnotch.repo.git import IN_USERS_TREE, Git

_LINE_END_SETTINGS = ("core.autocrlf", "core.eol")
# This matches the name of a setting such as "filter.lfs.smudge". The first group is the filter's name.
_FILTER_COMMAND = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
# These override the user's settings, which describe their own index and working tree. upnotch's working trees have all
# files, and an index in one piece.
_PLAIN_INDEX = {
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "submodule.recurse": "false",
}
# LFS asks for the size of the file that it cleans, so it has to run where that file is.
_RUNS_IN_PLACE = "filter.lfs."


class Conversion:
    """How the user's repository turns what git stores into working files, and back."""

    def __init__(self, source: Git) -> None:
        # `source` is git in the user's own repository.
        self._source = source

    @functools.cached_property
    def _git_folder(self) -> str:
        return self._source("rev-parse", "--absolute-git-dir")

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        """The user's settings for line ends and filters, by name."""
        settings = {}
        for row in self._source.paths("config", "--list"):
            name, _, value = row.partition("\n")
            if name in _LINE_END_SETTINGS or _FILTER_COMMAND.fullmatch(name):
                settings[name] = value
        return settings

    @property
    def _attributes(self) -> bytes:
        """The attributes that the user has set outside any commit."""
        file = self._source.path("info/attributes")
        return file.read_bytes() if file.is_file() else b""

    @property
    def recipe(self) -> bytes:
        """All that decides, from outside a commit, what its files look like."""
        lines = "".join(f"{name}={value}\n" for name, value in sorted(self._settings.items()))
        return os.fsencode(lines) + self._attributes

    def git_in(self, folder: Path) -> Git:
        """Return the user's git, with `folder` as its working tree. The caller has to give it another index."""
        # Each filter's command first changes to the user's working tree. Its program may lie in their virtual
        # environment, or be a script that a candidate must not replace.
        filters = {
            name: IN_USERS_TREE + command
            for name, command in self._settings.items()
            if _FILTER_COMMAND.fullmatch(name) and command and not name.startswith(_RUNS_IN_PLACE)
        }
        env = {"GIT_DIR": self._git_folder, "GIT_WORK_TREE": str(folder), "UPNOTCH_USERS_TREE": str(self._source.root)}
        return self._source.using(**env).at(folder, _PLAIN_INDEX | filters)

    def configure(self, clone: Git) -> None:
        """Make the clone's own git, which an agent or a build may run, see its files as the user's git would."""
        if self._attributes:
            (clone.root / ".git/info").mkdir(exist_ok=True)
            (clone.root / ".git/info/attributes").write_bytes(self._attributes)
        for name in self._settings.keys() & _LINE_END_SETTINGS:
            # git reads a setting with no value as true.
            clone("config", name, self._settings[name] or "true")
        filter_names = {match[1] for match in map(_FILTER_COMMAND.fullmatch, self._settings) if match}
        with (clone.root / ".git/config").open("ab") as file:
            file.writelines(os.fsencode(self._forwarding_filter(name, clone.root)) for name in sorted(filter_names))

    def _forwarding_filter(self, name: str, folder: Path) -> str:
        """Return a section of git's config, for a filter that has the user's git convert each file."""
        variables = {"GIT_DIR": self._git_folder, "GIT_OBJECT_DIRECTORY": str(folder / ".git/objects")}
        exports = " ".join(f"{variable}={shlex.quote(value)}" for variable, value in variables.items())
        # In a filter's command, git replaces %f with the file's path, and %% with a percent sign.
        prelude = f"export {exports} GIT_WORK_TREE=. GIT_INDEX_FILE=.git/index; ".replace("%", "%%")
        git = "git -c core.hooksPath=/dev/null"
        # Both pass the content through git's object store. `hash-object --path` applies the user's clean filter on the
        # way in, and `cat-file --filters` applies their smudge filter on the way out.
        commands = {
            "clean": f"{prelude}oid=$({git} hash-object -w --stdin --path=%f) && git cat-file blob $oid",
            "smudge": f"{prelude}oid=$(git hash-object -w --stdin) && {git} cat-file --filters --path=%f $oid",
        }
        lines = [f"\t{key} = {_quoted(command)}\n" for key, command in commands.items()]
        return f"[filter {_quoted(name)}]\n{''.join(lines)}"


@functools.cache
def of(source: Git) -> Conversion:
    """Return the repository's conversion. Its checkouts share it, so that git is asked once."""
    return Conversion(source)


def _quoted(text: str) -> str:
    """Return the text as a quoted string of git's config."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
