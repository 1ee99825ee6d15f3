"""Reads a run's keeps as a reviewer should get them: one change for each idea, and nothing of upnotch's.

A keep is a change that the run has accepted. `upnotch export` commits the keeps afresh on a clean branch. The
baseline commit is the one that the run began with, and the ledger is the record of the run's experiments.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, HARNESS_FILE, ORACLE_FILE, RUNNER_FILE, WRITTEN_BENCHMARKS
from upnotch.core.text import one_line
from upnotch.ledger.records import Run
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.patterns import SKILL_FILES
from upnotch.repo.policy import Policy
from upnotch.runs import detour_steps, proposals, reviews
from upnotch.runs.candidate import combination_of
from upnotch.runs.export import commits, places
from upnotch.runs.export.prose import Style
from upnotch.runs.proposals import Proposal
from upnotch.runs.repository import Repository
from upnotch.verdict.checks import Check
from upnotch.verdict.result import Verdict


class Keep(NamedTuple):
    """One kept change of a run, and what the export has made of it."""

    iteration: int
    description: str
    # The tree before the change, without edits to frozen files, such as tests, or to upnotch's own files.
    old: str
    # The tree after the change, likewise without those edits.
    new: str
    # When it was tried, in Unix time.
    time: int
    # This is one of `choice.OUTCOMES`. It is empty until the export has decided.
    outcome: str = ""
    # This is the verdict on the other keeps without this one, if that was measured.
    left_out: Verdict | None = None
    # This is the outcome of its review, if it needed one.
    review: Check | None = None
    # This is the verdict by which it was kept, and what the agent has proposed with it.
    verdict: Verdict | None = None
    proposal: Proposal = Proposal()
    # This is how the project writes the subject of a commit, and the part of the project that the keep changes.
    style: Style = Style()
    area: str = ""

    @property
    def words(self) -> str:
        """The shortest that the agent has said of it."""
        return self.proposal.subject or self.description

    @property
    def subject(self) -> str:
        return self.style.subject(self.words, self.area)


def own_files(git: Git, run: Run) -> set[str]:
    """Return the paths that are upnotch's and not the project's, such as its config and the benchmarks it wrote.

    A config file may have several targets, which are separate things to improve. Each has its instructions for the
    agent (`program`) and its results and logs (`own_files`), and those of all targets count.
    """
    content = git.read("cat-file", "blob", f"{run.baseline_commit}:{CONFIG_FILE}")
    configs = config_file.parse_all(content).values()
    in_every_project = {CONFIG_FILE, *WRITTEN_BENCHMARKS, RUNNER_FILE, ORACLE_FILE, HARNESS_FILE, *SKILL_FILES}
    return in_every_project | {name for config in configs for name in (config.program, *config.own_files)}


def keeps_of(repo: Repository, run: Run, policy: Policy, own: Collection[str], style: Style) -> list[Keep]:
    """Return the run's keeps in the order of its branch, without any change to the paths in `own`."""
    git = repo.git
    keeps = []
    reviewed = reviews.of_keeps(repo, run)
    parent = run.baseline_commit
    old_tree = git.tree(parent)
    for row in repo.ledger.keeps(run):
        assert row.kept_commit
        # This is the tree that was run for the commit, without its edits to files that no experiment may change.
        judged = policy.judged(row.kept_commit)
        new_tree = trees.without_changes(git, run.baseline_commit, judged, lambda path: path in own)
        parts, unmarked = combination_of(detour_steps.unmarked(row.description))
        keep = Keep(
            row.iteration, _describe(git, unmarked, parent, row.kept_commit), old_tree, new_tree, int(row.started)
        )
        keeps.append(
            keep._replace(
                review=reviewed.get(row.iteration),
                verdict=Verdict.of_json(repo.ledger.verdict(row) or ""),
                proposal=_proposal(repo, run, row.iteration, [] if row.lane else parts),
                style=style,
                area=places.area(list(git.changes(old_tree, new_tree))),
            )
        )
        parent, old_tree = row.kept_commit, new_tree
    return keeps


def _proposal(repo: Repository, run: Run, iteration: int, parts: Sequence[int]) -> Proposal:
    """Return what the agent has proposed with a keep, or with the near misses that it is combined from."""
    of_parts = [proposals.load(repo, run, part) for part in parts]
    combined = Proposal(
        why=" ".join(part.why for part in of_parts).strip(),
        safe=" ".join(part.safe for part in of_parts).strip(),
        behaviour=" ".join(part.safety_and_differences()[1] for part in of_parts if part.behaviour).strip(),
        tests={path: text for part in of_parts for path, text in part.tests.items()},
    )
    return proposals.load(repo, run, iteration).over(combined)


def _describe(git: Git, description: str, parent: str, kept_commit: str) -> str:
    """Return the idea behind a keep.

    That is the `description` that was given to `upnotch eval --desc`. Without that option, the description is the last
    commit's subject, which may be that of a repair or a revert. In that case the idea is the subject of the first
    commit since `parent`, the previous keep, that was not taken back.
    """
    if description != one_line(git.subject(kept_commit)):
        return commits.clean_subject(description)
    lasting = commits.lasting(commits.log(git, f"{parent}..{kept_commit}"), git.tree(parent))
    subjects = [commit.subject for commit in lasting]
    ideas = (text for text in subjects if not text.startswith('Revert "') and f'Revert "{text}"' not in subjects)
    return commits.clean_subject(next(ideas, description))
