"""Measures a change again with a suspect part of it taken out, to see how much of its gain rests on that part.

A side is a checkout, and the parent is the commit to beat.
"""

from collections.abc import Callable, Mapping, Sequence

from upnotch.execution.side import Sides
from upnotch.judge import pairs
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Job
from upnotch.repo import trees
from upnotch.repo.git import ABSENT, LINK, SUBMODULE, Entry, Git
from upnotch.repo.revision import Revision
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.series import Pair, Series
from upnotch.verdict.terms import Terms

# At least this share of the gain has to stay without the suspect part.
TRUE_SHARE = 0.5


def gain_of(score: Series) -> float:
    return score.candidate - score.parent if score.higher else score.parent - score.candidate


def changed_texts(git: Git, job: Job) -> tuple[dict[str, str], dict[str, str]]:
    """Return the text files that the candidate changes, by path, as they were before and as they are after."""
    changes = git.changes(job.parent.tree, job.candidate.tree)
    before = _texts(git, {path: change.before for path, change in changes.items()})
    after = _texts(git, {path: change.after for path, change in changes.items()})
    return before, after


def _texts(git: Git, entries: Mapping[str, Entry]) -> dict[str, str]:
    """Return the text files among these. They are decoded so that every byte can be written back."""
    files = {path: entry for path, entry in entries.items() if entry.mode not in (ABSENT, LINK, SUBMODULE)}
    texts = {path: git.exact_text(entry) for path, entry in files.items()}
    return {path: text for path, text in texts.items() if "\0" not in text}


def rewritten(git: Git, revision: Revision, texts: Mapping[str, str], rewrite: Callable[[str], str]) -> Revision:
    """Return the revision with these of its files rewritten."""
    files = git.files(revision.tree)
    entries = {
        path: git.write_text(new, files[path].mode) for path, text in texts.items() if (new := rewrite(text)) != text
    }
    return Revision(revision.commit, trees.with_entries(git, revision.tree, entries)) if entries else revision


def measure(job: Job, sides: Sides, parent: Revision, candidate: Revision) -> float:
    """Return the gain in one pair, which is enough for an exact number. No side may be held."""

    def once(taken: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
        return Decision("improved") if taken else MorePairs(terms.focus)

    with holding(sides.parent, parent), holding(sides.candidate, candidate):
        measured, _ = pairs.measure(sides.parent, sides.candidate, pairs.terms_of(job.config, job.facts), once)
    return gain_of(measured.tally.score)
