"""Makes the new baseline commit of an amended run: the old one or a newer commit, with the judge as it now is.

The judge is the config, the instructions, and the frozen files, such as tests and benchmarks. They are taken from the
user's working tree, whichever branch that is on.
"""

from collections.abc import Callable
from typing import NamedTuple

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.repo import trees
from upnotch.repo.artifacts import stamp
from upnotch.repo.git import Git
from upnotch.runs import preflight
from upnotch.runs.amending import steps
from upnotch.runs.amending.steps import Branch, Step
from upnotch.runs.baseline import SET_UP
from upnotch.runs.session import RunSession


class Start(NamedTuple):
    commit: str
    config: Config
    # These paths were taken from the working tree.
    taken: list[str]


def make(session: RunSession, old: Branch, onto: str | None, advice: Callable[[Step], str]) -> Start:
    """Return the new baseline. No ref points to it yet."""
    git, run = session.git, session.run
    head = _moved_onto(session, onto, advice) if onto else run.baseline_commit
    head = steps.copied(git, old.users_own, head, advice)
    preflight.check_config_is_no_link(session.repo)
    with_config = trees.with_files(git, head, _edited_set_up(session, [CONFIG_FILE]))
    _, config = config_file.parse(git.read("cat-file", "blob", f"{with_config}:{CONFIG_FILE}"), run.target)

    set_up = _edited_set_up(session, preflight.set_up_files(session.repo, config))
    frozen = sorted(_edited_frozen(session, config, with_commits=not onto) - set(set_up))
    head = _committed(git, head, frozen, "Update the tests and benchmarks")
    # The export knows the start of a run by this commit, so it is made even if it is empty.
    commit = git.commit(trees.with_files(git, head, set_up), SET_UP + run.tag, head)
    return Start(commit, config, [*set_up, *frozen])


def _moved_onto(session: RunSession, onto: str, advice: Callable[[Step], str]) -> str:
    """Return `onto` with the commits that only the baseline has. Where both have changed the judge, `onto` wins."""
    git, baseline = session.git, session.run.baseline_commit
    commit = git.resolve(onto)
    if not commit:
        raise UsageError(f"There is no commit {onto}. Name a branch, a tag or a commit, such as `--onto main`.")
    fork = git.merge_base(commit, baseline)
    if not fork:
        raise UsageError(
            f"{onto} has no history in common with the run. Start a new run there with `upnotch baseline`."
        )
    judge = set(preflight.set_up_files(session.repo, session.config))
    newer = {path for path in git.changes(fork, commit) if path in judge or session.policy.paths.frozen(path)}
    own = steps.parts(git, steps.between(git, commit, baseline), lambda path: path not in newer)
    return steps.copied(git, own, commit, advice)


def _edited_set_up(session: RunSession, names: list[str]) -> list[str]:
    """Return those of the set-up files that the working tree has, and has otherwise than the baseline."""
    git, baseline = session.git, session.run.baseline_commit
    present = [name for name in names if (git.root / name).is_file()]
    return sorted(git.changes(baseline, trees.with_files(git, baseline, present)))


def _edited_frozen(session: RunSession, config: Config, with_commits: bool) -> set[str]:
    """Return the frozen files that are new or edited in the working tree.

    `with_commits` adds those that the user's branch has changed since it parted from the run. Files that it merely has
    in an older version are not among them.
    """
    git = session.git
    paths = languages.paths(config, session.facts.judging_files)
    # An untracked file that is as it was at the baseline has been left out of the run on purpose.
    new = (path for path in git.untracked() if session.facts.untracked.get(path) != stamp(git.root / path))
    changed = {*trees.edited(git), *filter(paths.taken, new)}
    if with_commits and git.branch() != session.run.branch:
        fork = git.merge_base("HEAD", session.run.baseline_commit)
        changed |= git.changes(fork or "HEAD", git.head()).keys()
    return {path for path in changed if paths.frozen(path) and not paths.is_personal(path)}


def _committed(git: Git, head: str, paths: list[str], message: str) -> str:
    tree = trees.with_files(git, head, paths)
    return head if tree == git.tree(head) else git.commit(tree, message, head)
