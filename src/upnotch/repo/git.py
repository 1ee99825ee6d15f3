"""The git program, with hooks and signing off."""

import errno
import functools
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from upnotch.core import secrets
from upnotch.core.errors import DISK_IS_FULL, UsageError

LINK = "120000"
SUBMODULE = "160000"
ABSENT = "000000"
EXECUTABLE = "100755"
# Goes before a filter's command where the working tree is not the user's.
IN_USERS_TREE = 'cd "$UPNOTCH_USERS_TREE" || exit; unset GIT_WORK_TREE GIT_INDEX_FILE; '

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "gc.auto=0", "color.ui=false")
# Set inside git hooks, where they would point every command at the hook's repository.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
# Unless a filter is `required`, git only prints this, and goes on with the unfiltered file.
_FILTER_FAILED = re.compile(r"(?m)^(error|fatal): .*(external filter|filter '?.+ failed|initialization for subprocess)")


class FilterError(UsageError):
    """One of the user's clean or smudge filters does not work."""


class Entry(NamedTuple):
    mode: str
    oid: str


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATORS}


class Git:
    def __init__(self, root: Path, env: dict[str, str] | None = None, settings: dict[str, str] | None = None) -> None:
        self.root = root
        self._settings = settings or {}
        self._env = env or {}
        self._paths: dict[str, Path] = {}

    @classmethod
    def find(cls, folder: Path) -> "Git":
        try:
            return cls(Path(cls(folder)("rev-parse", "--show-toplevel")))
        except UsageError as error:
            if "not a git repository" not in error.message:
                raise
            raise UsageError(
                f"{folder} is not in a git repository. Change to one, pass -C DIR, or start one with "
                "`git init && git add -A && git commit -m start`."
            ) from None

    def using(self, **env: str) -> "Git":
        return Git(self.root, self._env | env, self._settings)

    def at(self, root: Path, settings: dict[str, str]) -> "Git":
        return Git(root, self._env, settings)

    def run(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        own = [f"{name}={value}" for name, value in self._settings.items()]
        settings = [word for setting in (*_SETTINGS, *own) for word in ("-c", setting)]
        env = environment() | {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"} | self._env
        try:
            # In a session of its own, git finishes and frees its lock files even if upnotch's group is killed.
            return subprocess.run(
                ["git", "-C", self.root, *settings, *args],
                input=os.fsencode(stdin),
                env=env,
                capture_output=True,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise UsageError("git is not on the PATH. Install it, then try again.") from None

    def read(self, *args: str, stdin: str = "") -> bytes:
        done = self.run(*args, stdin=stdin)
        complaint = done.stderr.decode(errors="replace").strip().replace(IN_USERS_TREE, "")
        if _FILTER_FAILED.search(complaint):
            raise FilterError(
                f"A git filter failed in {self.root}. Nothing was lost. Install or mend the filter, which "
                f"`git config --get-regexp ^filter` shows, and run the command again. git said:\n{complaint}"
            )
        if done.returncode:
            if os.strerror(errno.ENOSPC) in complaint:
                complaint += f"\n{DISK_IS_FULL}"
            raise UsageError(f"`git {args[0]}` failed in {self.root}: {complaint}")
        return done.stdout

    def __call__(self, *args: str, stdin: str = "") -> str:
        return os.fsdecode(self.read(*args, stdin=stdin)).removesuffix("\n")

    def ok(self, *args: str) -> bool:
        return self.run(*args).returncode == 0

    def paths(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    def path(self, name: str) -> Path:
        """A file of the git folder."""
        if name not in self._paths:
            self._paths[name] = self.root / self("rev-parse", "--git-path", name)
        return self._paths[name]

    def _about(self, revisions: tuple[str, ...], *args: str) -> str:
        """What git says of objects that are named by their hashes never changes, so it is asked once."""
        by_hash = all(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", revision) for revision in revisions)
        return _remembered(self.root, tuple(self._env.items()), *args) if by_hash else self(*args)

    def resolve(self, revision: str) -> str | None:
        done = self.run("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return done.stdout.decode().strip() or None

    def head(self) -> str:
        if commit := self.resolve("HEAD"):
            return commit
        raise UsageError("The repository has no commit yet. Run `git add -A && git commit -m start` first.")

    def branch(self) -> str | None:
        return os.fsdecode(self.run("symbolic-ref", "--quiet", "HEAD").stdout).strip()[len("refs/heads/") :] or None

    def tree(self, commit: str) -> str:
        return self._about((commit,), "rev-parse", f"{commit}^{{tree}}")

    def subject(self, commit: str) -> str:
        return self("log", "-1", "--no-show-signature", "--format=%s", commit)

    def files(self, tree: str) -> dict[str, Entry]:
        rows = (row.split("\t", 1) for row in self._about((tree,), "ls-tree", "-z", "-r", tree).split("\0")[:-1])
        return {path: Entry(about[:6], about.rsplit(" ", 1)[1]) for about, path in rows}

    def changes(self, old: str, new: str) -> dict[str, tuple[Entry, Entry]]:
        if old == new:
            return {}
        fields = self._about((old, new), "diff-tree", "-z", "-r", "--no-renames", old, new).split("\0")[:-1]
        rows = ((about[1:].split(), path) for about, path in zip(fields[::2], fields[1::2], strict=True))
        return {path: (Entry(about[0], about[2]), Entry(about[1], about[3])) for about, path in rows}

    def text(self, entry: Entry) -> str:
        absent = entry.mode in (ABSENT, SUBMODULE)
        return "" if absent else self.read("cat-file", "blob", entry.oid).decode(errors="replace")

    def untracked(self) -> list[str]:
        """Less virtual environments and node_modules, which people forget to ignore."""
        paths = self.paths("ls-files", "--others", "--exclude-standard", "--exclude=node_modules/")
        marks = (path for path in paths if path.endswith(("/pyvenv.cfg", "/conda-meta/history")))
        environments = tuple(mark.removesuffix("pyvenv.cfg").removesuffix("conda-meta/history") for mark in marks)
        return [path for path in paths if not path.startswith(environments)]

    def commit(self, tree: str, message: str, *parents: str) -> str:
        message = secrets.hide(message)
        args = ("commit-tree", tree, *(word for parent in parents for word in ("-p", parent)))
        try:
            return self(*args, stdin=message + "\n")
        except UsageError:
            if self.ok("var", "GIT_AUTHOR_IDENT") and self.ok("var", "GIT_COMMITTER_IDENT"):
                raise
        who = {"NAME": "upnotch", "EMAIL": "upnotch@localhost"}
        git = self.using(**{f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who})
        return git(*args, stdin=message + "\n")


@functools.lru_cache(maxsize=32)
def _remembered(root: Path, env: tuple[tuple[str, str], ...], *args: str) -> str:
    return Git(root, dict(env))(*args)
