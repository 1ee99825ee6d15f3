"""Reads a run's history as a reviewer should get it: one change for each idea, and nothing of upnotch's."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, DRAFT, FROM_TESTS, HARNESS_FILE
from upnotch.core.text import clip, one_line
from upnotch.ledger.records import Run
from upnotch.repo import trees
from upnotch.repo.git import Entry, Git
from upnotch.repo.patterns import SKILL_FILES
from upnotch.repo.policy import Policy
from upnotch.runs.baseline import SET_UP
from upnotch.runs.repository import Repository
from upnotch.verdict.result import Verdict

_PREFIX = re.compile(r"\bautoresearch iter(?:ation)? \d+: *", re.IGNORECASE)
# A percentage, or a plain difference with its unit.
_FIGURE = re.compile(r" \([+-]\d[\d.,]*(?:e[+-]\d+)?(?:%| [^\s()]+)?\)$")
_LONGEST_SUBJECT = 100
_USERS_REFS = ("--exclude=upnotch/*", "--branches", "--exclude=*/upnotch/*", "--remotes", "--tags")


@dataclass(eq=False)
class Keep:
    iteration: int
    description: str
    # The trees before and after it, without edits to frozen files or to upnotch's.
    old: str
    new: str
    time: int
    # One of `choice.OUTCOMES`, and what leaving it out gave.
    outcome: str = ""
    left_out: Verdict | None = None

    @property
    def subject(self) -> str:
        return clip(self.description, _LONGEST_SUBJECT)

    @property
    def message(self) -> str:
        return self.subject + f"\n\n{self.description}" * (self.subject != self.description)


class Start(NamedTuple):
    """Where the branches begin."""

    commit: str
    # The commits up to it that are copies of an earlier run's, and so are on none of the user's branches.
    copied: int
    # upnotch's files, which only the checkouts get.
    laid_over: Mapping[str, Entry]


class _Commit(NamedTuple):
    oid: str
    tree: str
    subject: str


def own_files(git: Git, run: Run) -> set[str]:
    content = git.read("cat-file", "blob", f"{run.baseline_commit}:{CONFIG_FILE}")
    every = config_file.parse_all(content).values()
    fixed = {CONFIG_FILE, FROM_TESTS, DRAFT, HARNESS_FILE, *SKILL_FILES}
    return fixed | {name for config in every for name in (config.program, *config.own_files)}


def clean(description: str) -> str:
    """An agent that commits by itself may have copied the prefix and the figure of upnotch's subjects."""
    bare, prefixes = _PREFIX.subn("", one_line(description))
    return (_FIGURE.sub("", bare) if prefixes else bare).strip() or "no description"


def commit_on(git: Git, parent: str, tree: str, message: str, time: int) -> str:
    """With dates that do not depend on today's, so that the same export gives the same commits."""
    latest = max(time, int(git("log", "-1", "--no-show-signature", "--format=%ct", parent)))
    dated = git.using(GIT_AUTHOR_DATE=f"@{time} +0000", GIT_COMMITTER_DATE=f"@{latest} +0000")
    return dated.commit(tree, message, parent)


def _log(git: Git, *revisions: str) -> list[_Commit]:
    rows = git.paths("log", "--first-parent", "--reverse", "--no-show-signature", "--format=%H %T %s", *revisions, "--")
    return [_Commit(*row.split(" ", 2)) for row in rows]


def _lasting(commits: list[_Commit], first_tree: str) -> list[_Commit]:
    """Less those that change nothing, those that were rolled back, and their rollbacks."""
    lasting: list[_Commit] = []
    for commit in commits:
        earlier = [first_tree, *(other.tree for other in lasting)]
        lasting = lasting[: earlier.index(commit.tree)] if commit.tree in earlier else [*lasting, commit]
    return lasting


def _restoring(git: Git, original: str, paths: Collection[str]) -> Callable[[str], str]:
    def restore(tree: str) -> str:
        changes = git.changes(original, tree)
        return trees.with_entries(git, tree, {path: changes[path][0] for path in changes if path in paths})

    return restore


def start_at(git: Git, commit: str, run: Run, own: Collection[str]) -> Start:
    """The commit, less what `baseline` has committed. A run may also have begun on the branch of an earlier one."""
    unshared = _log(git, commit, "--not", *_USERS_REFS)
    if not unshared and git.subject(commit) == SET_UP + run.tag:
        unshared = _log(git, "-1", commit)
    ours = [n for n, made in enumerate(unshared) if made.subject.startswith(SET_UP) or _PREFIX.match(made.subject)]
    copies: list[_Commit] = []
    if ours and (parent := git.resolve(f"{unshared[ours[0]].oid}^")):
        commit, unshared = parent, unshared[ours[0] :]
        set_ups = (made.oid for made in unshared if made.subject.startswith(SET_UP))
        restore = _restoring(git, commit, {*own, *(path for oid in set_ups for path in git.changes(f"{oid}^", oid))})
        stripped = [made._replace(tree=restore(made.tree)) for made in _lasting(unshared, git.tree(commit))]
        copies = _lasting(stripped, git.tree(commit))
    for made in copies:
        about = git("log", "-1", "--no-show-signature", "--format=%at%n%an%n%ae%n%B", made.oid)
        time, name, email, message = about.split("\n", 3)
        message = clean(made.subject) if _PREFIX.match(made.subject) else message.strip()
        commit = commit_on(
            git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email), commit, made.tree, message, int(time)
        )
    # The run's own version, unless the user's history has gone on to a newer benchmark.
    shared = git.run("merge-base", commit, run.baseline_commit).stdout.decode().strip()
    newer = git.files(commit).keys() & git.changes(shared or commit, commit).keys() - {CONFIG_FILE}
    needed = git.files(run.baseline_commit).items()
    laid_over = {path: entry for path, entry in needed if path in own and path not in newer}
    return Start(commit, len(copies), laid_over)


def _idea(git: Git, description: str, base: str, kept: str) -> str:
    """With no `--desc`, `eval` logs the last commit's subject, which may be that of a repair or a revert."""
    if description != one_line(git.subject(kept)):
        return clean(description)
    subjects = [made.subject for made in _lasting(_log(git, f"{base}..{kept}"), git.tree(base))]
    ideas = (text for text in subjects if not text.startswith('Revert "') and f'Revert "{text}"' not in subjects)
    return clean(next(ideas, description))


def keeps_of(repo: Repository, run: Run, policy: Policy, own: Collection[str]) -> list[Keep]:
    git, keeps = repo.git, []
    restore = _restoring(git, run.baseline_commit, own)
    base, old = run.baseline_commit, git.tree(run.baseline_commit)
    for row in repo.ledger.keeps(run):
        assert row.kept_commit
        new = restore(policy.judged(row.kept_commit))
        keeps.append(
            Keep(row.iteration, _idea(git, row.description, base, row.kept_commit), old, new, int(row.started))
        )
        base, old = row.kept_commit, new
    return keeps
