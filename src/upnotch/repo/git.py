"""Runs the git program, with hooks and signing off, and parses what it prints.

Every use of git in upnotch goes through the class `Git`. It fixes the language and the colours of git's output, so that
the output can be parsed, and turns a failure into an error for the user.
"""

import errno
import functools
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from upnotch.core import secrets
from upnotch.core.errors import DISK_IS_FULL, UsageError

# These are modes of a tree's entries. A diff gives `ABSENT` for the side on which a path does not exist.
LINK = "120000"
SUBMODULE = "160000"
ABSENT = "000000"
EXECUTABLE = "100755"
# This goes before the command of a clean or smudge filter, so that the filter runs in the user's working tree even when
# git is filling one of upnotch's.
IN_USERS_TREE = 'cd "$UPNOTCH_USERS_TREE" || exit; unset GIT_WORK_TREE GIT_INDEX_FILE; '

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "gc.auto=0", "color.ui=false")
_VARIABLES = {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
# These are set inside git hooks, where they would point every command at the hook's repository.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
# Commits are made in this name where the user has told git none.
_FALLBACK_IDENTITY = {
    "GIT_AUTHOR_NAME": "upnotch",
    "GIT_AUTHOR_EMAIL": "upnotch@localhost",
    "GIT_COMMITTER_NAME": "upnotch",
    "GIT_COMMITTER_EMAIL": "upnotch@localhost",
}
# An example is "error: external filter 'nbstripout' failed". Unless the filter is `required`, git only prints that,
# and goes on with the unfiltered file.
_FILTER_FAILED = re.compile(r"(?m)^(error|fatal): .*(external filter|filter '?.+ failed|initialization for subprocess)")
_FULL_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
# A folder that holds one of these is a virtual or a conda environment.
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta/history")
_CACHED_ANSWERS = 32


class FilterError(UsageError):
    """One of the user's clean or smudge filters does not work."""


class Entry(NamedTuple):
    """A path's mode and object id in a tree."""

    mode: str
    oid: str


class EntryChange(NamedTuple):
    before: Entry
    after: Entry


def environment() -> dict[str, str]:
    """Return this process's variables, without those that tell git where a repository is."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATORS}


class Git:
    """Git in one folder, with extra variables and settings. Calling the object runs a command and returns its text."""

    def __init__(self, root: Path, env: dict[str, str] | None = None, settings: dict[str, str] | None = None) -> None:
        self.root = root
        self._env = env or {}
        self._settings = settings or {}
        self._git_paths: dict[str, Path] = {}

    @classmethod
    def find(cls, folder: Path) -> "Git":
        """Return git at the top of the working tree that the folder is in."""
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
        """Return this git with further environment variables."""
        return Git(self.root, self._env | env, self._settings)

    def at(self, root: Path, settings: dict[str, str]) -> "Git":
        """Return git with the same variables, in another folder and with other settings."""
        return Git(root, self._env, settings)

    def run(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        """Run a command, and leave its exit code to the caller."""
        own_settings = [f"{name}={value}" for name, value in self._settings.items()]
        options = [word for setting in (*_SETTINGS, *own_settings) for word in ("-c", setting)]
        try:
            # In a session of its own, git finishes and frees its lock files even if upnotch's group is killed.
            return subprocess.run(
                ["git", "-C", self.root, *options, *args],
                input=os.fsencode(stdin),
                env=environment() | _VARIABLES | self._env,
                capture_output=True,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise UsageError("git is not on the PATH. Install it, then try again.") from None

    def read(self, *args: str, stdin: str = "") -> bytes:
        """Run a command that has to succeed, and return its output."""
        process = self.run(*args, stdin=stdin)
        complaint = process.stderr.decode(errors="replace").strip().replace(IN_USERS_TREE, "")
        if _FILTER_FAILED.search(complaint):
            raise FilterError(
                f"A git filter failed in {self.root}. Nothing was lost. Install or mend the filter, which "
                f"`git config --get-regexp ^filter` shows, and run the command again. git said:\n{complaint}"
            )
        if process.returncode:
            if os.strerror(errno.ENOSPC) in complaint:
                complaint += f"\n{DISK_IS_FULL}"
            raise UsageError(f"`git {args[0]}` failed in {self.root}: {complaint}")
        return process.stdout

    def __call__(self, *args: str, stdin: str = "") -> str:
        return os.fsdecode(self.read(*args, stdin=stdin)).removesuffix("\n")

    def ok(self, *args: str) -> bool:
        """Whether the command succeeds."""
        return self.run(*args).returncode == 0

    def paths(self, command: str, *args: str) -> list[str]:
        """Run a command with `-z`, and return the items that it lists."""
        return split_nul(self(command, "-z", *args))

    def path(self, name: str) -> Path:
        """Return where a file of the git folder is, such as "index". It need not be in `.git`."""
        if name not in self._git_paths:
            self._git_paths[name] = self.root / self("rev-parse", "--git-path", name)
        return self._git_paths[name]

    def init_like(self, other: "Git") -> None:
        """Make an empty repository here, with no hooks, whose objects are hashed as the other's are."""
        self("init", "--quiet", "--template=", f"--object-format={other('rev-parse', '--show-object-format')}")

    def resolve(self, revision: str) -> str | None:
        """Return the hash of the commit that the revision names, or None if there is none."""
        process = self.run("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return process.stdout.decode().strip() or None

    def head(self) -> str:
        if commit := self.resolve("HEAD"):
            return commit
        raise UsageError("The repository has no commit yet. Run `git add -A && git commit -m start` first.")

    def branch(self) -> str | None:
        """Return the branch that is checked out, or None where HEAD is detached."""
        ref = os.fsdecode(self.run("symbolic-ref", "--quiet", "HEAD").stdout).strip()
        return ref[len("refs/heads/") :] or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ok("merge-base", "--is-ancestor", older, newer)

    def merge_base(self, one: str, other: str) -> str:
        """Return the commit at which two histories have parted, or "" if they have none in common."""
        return self.run("merge-base", one, other).stdout.decode().strip()

    def tree(self, commit: str) -> str:
        return self._ask_about((commit,), "rev-parse", f"{commit}^{{tree}}")

    def subject(self, commit: str) -> str:
        return self("log", "-1", "--no-show-signature", "--format=%s", commit)

    def files(self, tree: str) -> dict[str, Entry]:
        """Return every file of a tree or a commit, by its path."""
        files = {}
        for row in split_nul(self._ask_about((tree,), "ls-tree", "-z", "-r", tree)):
            header, path = row.split("\t", 1)
            mode, _object_type, oid = header.split(" ")
            files[path] = Entry(mode, oid)
        return files

    def changes(self, old: str, new: str) -> dict[str, EntryChange]:
        """Return the paths that differ between two trees or commits. A rename is a deletion and an addition."""
        if old == new:
            return {}
        fields = split_nul(self._ask_about((old, new), "diff-tree", "-z", "-r", "--no-renames", old, new))
        changes = {}
        # The fields alternate: a header with both modes and ids, and then its path.
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, _status = header.removeprefix(":").split()
            changes[path] = EntryChange(Entry(old_mode, old_oid), Entry(new_mode, new_oid))
        return changes

    def text(self, entry: Entry) -> str:
        """Return a file's content or a link's target. An entry that has neither gives an empty text."""
        if entry.mode in (ABSENT, SUBMODULE):
            return ""
        return self.read("cat-file", "blob", entry.oid).decode(errors="replace")

    def exact_text(self, entry: Entry) -> str:
        """Return a file's text with its own line ends, decoded so that every byte can be written back."""
        return os.fsdecode(self.read("cat-file", "blob", entry.oid))

    def write_text(self, text: str, mode: str) -> Entry:
        """Store a text, and return the entry of a file that holds it."""
        return Entry(mode, self("hash-object", "-w", "--stdin", stdin=text))

    def untracked(self) -> list[str]:
        """Return the untracked files, but none in an environment or in node_modules, which people forget to ignore."""
        paths = self.paths("ls-files", "--others", "--exclude-standard", "--exclude=node_modules/")
        environments = tuple(
            path.removesuffix(marker)
            for marker in _ENVIRONMENT_MARKERS
            for path in paths
            if path.endswith(f"/{marker}")
        )
        return [path for path in paths if not path.startswith(environments)]

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """Make a commit, with secrets hidden in its message, and return its hash. No ref moves."""
        stdin = secrets.hide(message) + "\n"
        args = ("commit-tree", tree, *(word for parent in parents for word in ("-p", parent)))
        try:
            return self(*args, stdin=stdin)
        except UsageError:
            if self.ok("var", "GIT_AUTHOR_IDENT") and self.ok("var", "GIT_COMMITTER_IDENT"):
                raise
        return self.using(**_FALLBACK_IDENTITY)(*args, stdin=stdin)

    def _ask_about(self, revisions: tuple[str, ...], *args: str) -> str:
        """Run a query on these revisions. If they are all hashes the answer never changes, and so it is cached."""
        if all(map(_FULL_HASH.fullmatch, revisions)):
            return _cached_answer(self.root, tuple(self._env.items()), *args)
        return self(*args)


def split_nul(output: str) -> list[str]:
    """Return the items of a command's `-z` output, in which a NUL ends each."""
    return output.split("\0")[:-1]


@functools.lru_cache(maxsize=_CACHED_ANSWERS)
def _cached_answer(root: Path, env: tuple[tuple[str, str], ...], *args: str) -> str:
    return Git(root, dict(env))(*args)
