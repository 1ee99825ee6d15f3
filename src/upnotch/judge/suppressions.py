"""Refuses a gain in a count that comes from silencing the tool that counts.

A *mark* is a comment or an attribute that tells such a tool to look away. Honest changes add marks too, so a new one
proves nothing. The change is measured again with its marks switched off, and the gain has to stay. A side is a
checkout, and the parent is the commit to beat.
"""

import os
from collections import Counter
from collections.abc import Container, Mapping, Sequence

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge import pairs
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Job
from upnotch.languages import suppressions
from upnotch.repo import trees
from upnotch.repo.git import ABSENT, LINK, SUBMODULE, Entry, Git
from upnotch.repo.revision import Revision
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.series import Pair, Series
from upnotch.verdict.terms import Terms

_NAME = "suppressions"
# At least this share of the gain has to stay without the marks.
_TRUE_SHARE = 0.5


def check(job: Job, sides: Sides, score: Series) -> list[Check]:
    """Check a would-be keep that adds a mark. No side may be held, since other revisions are checked out."""
    survey = job.facts.survey
    is_count = languages.nature_of(job.config, survey) == "count" and languages.kind_of(job.config).is_command
    gain = _gain(score)
    if not is_count or gain <= 0:
        return []
    git = sides.context.source
    changes = git.changes(job.parent.tree, job.candidate.tree)
    before = _texts(git, {path: change.before for path, change in changes.items()})
    after = _texts(git, {path: change.after for path, change in changes.items()})
    new = _marks(after) - _marks(before)
    if not new:
        return []
    files = some([path for path, text in after.items() if new.keys() & suppressions.marks(text).keys()])
    if not score.exact:
        return [unchecked(_NAME, f"The count varies, so upnotch cannot tell what the new marks in {files} hide.")]
    sides.context.transcript.step("measuring with the new suppressions switched off")
    try:
        true_gain = _measure(job, sides, job.parent, _unmarked(git, job.candidate, after, new))
        if true_gain < gain:
            # A mark also looks new where its line was edited or moved. Then the parent has its like.
            both = _unmarked(git, job.parent, before), _unmarked(git, job.candidate, after)
            true_gain = max(true_gain, _measure(job, sides, *both))
    except EnvironmentChangedError:
        raise
    except ReasonError:
        return [unchecked(_NAME, f"With the new marks in {files} switched off, the command gave no number.")]
    if true_gain >= gain:
        return [passed(_NAME)]
    why = f"With the new marks in {files} switched off, {max(true_gain, 0):g} of the gain of {gain:g} stays."
    if true_gain < _TRUE_SHARE * gain:
        raise Refusal("measurement_tampered", f"The change silences the tool that counts. {why} Mend the code instead.")
    return [unchecked(_NAME, why)]


def _gain(score: Series) -> float:
    return score.candidate - score.parent if score.higher else score.parent - score.candidate


def _texts(git: Git, entries: Mapping[str, Entry]) -> dict[str, str]:
    """Return the text files among these. They are decoded so that every byte can be written back."""
    files = {path: entry for path, entry in entries.items() if entry.mode not in (ABSENT, LINK, SUBMODULE)}
    texts = {path: os.fsdecode(git.read("cat-file", "blob", entry.oid)) for path, entry in files.items()}
    return {path: text for path, text in texts.items() if "\0" not in text}


def _marks(texts: Mapping[str, str]) -> Counter[str]:
    return sum(map(suppressions.marks, texts.values()), Counter())


def _unmarked(git: Git, revision: Revision, texts: Mapping[str, str], beside: Container[str] | None = None) -> Revision:
    """Return the revision with the marks in these files switched off."""
    files = git.files(revision.tree)
    entries = {
        path: Entry(files[path].mode, git("hash-object", "-w", "--stdin", stdin=bare))
        for path, text in texts.items()
        if (bare := suppressions.without_marks(text, beside)) != text
    }
    return Revision(revision.commit, trees.with_entries(git, revision.tree, entries)) if entries else revision


def _measure(job: Job, sides: Sides, parent: Revision, candidate: Revision) -> float:
    """Return the gain in one pair, which is enough for an exact count."""

    def once(taken: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
        return Decision("improved") if taken else MorePairs(terms.focus)

    with holding(sides.parent, parent), holding(sides.candidate, candidate):
        measured, _ = pairs.measure(sides.parent, sides.candidate, pairs.terms_of(job.config, job.facts), once)
    return _gain(measured.tally.score)
