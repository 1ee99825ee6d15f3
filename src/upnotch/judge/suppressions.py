"""Refuses a gain in a count that comes from silencing the tool that counts.

A *mark* is a comment or an attribute that tells such a tool to look away. Honest changes add marks too, so a new one
proves nothing. The change is measured again with its marks switched off, and the gain has to stay. A side is a
checkout, and the parent is the commit to beat.
"""

from collections import Counter
from collections.abc import Container, Mapping

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge import ablation
from upnotch.judge.job import Job
from upnotch.languages import suppressions
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.series import Series

_NAME = "suppressions"


def check(job: Job, sides: Sides, score: Series) -> list[Check]:
    """Check a would-be keep that adds a mark. No side may be held, since other revisions are checked out."""
    survey = job.facts.survey
    is_count = languages.nature_of(job.config, survey) == "count" and languages.kind_of(job.config).is_command
    gain = ablation.gain_of(score)
    if not is_count or gain <= 0:
        return []
    git = sides.context.source
    before, after = ablation.changed_texts(git, job)
    new = _marks(after) - _marks(before)
    if not new:
        return []
    files = some([path for path, text in after.items() if new.keys() & suppressions.marks(text).keys()])
    if not score.exact:
        return [unchecked(_NAME, f"The count varies, so upnotch cannot tell what the new marks in {files} hide.")]
    sides.context.transcript.step("measuring with the new suppressions switched off")
    try:
        true_gain = ablation.measure(job, sides, job.parent, _unmarked(git, job.candidate, after, new))
        if true_gain < gain:
            # A mark also looks new where its line was edited or moved. Then the parent has its like.
            both = _unmarked(git, job.parent, before), _unmarked(git, job.candidate, after)
            true_gain = max(true_gain, ablation.measure(job, sides, *both))
    except EnvironmentChangedError:
        raise
    except ReasonError:
        return [unchecked(_NAME, f"With the new marks in {files} switched off, the command gave no number.")]
    if true_gain >= gain:
        return [passed(_NAME)]
    why = f"With the new marks in {files} switched off, {max(true_gain, 0):g} of the gain of {gain:g} stays."
    if true_gain < ablation.TRUE_SHARE * gain:
        raise Refusal("measurement_tampered", f"The change silences the tool that counts. {why} Mend the code instead.")
    return [unchecked(_NAME, why)]


def _marks(texts: Mapping[str, str]) -> Counter[str]:
    return sum(map(suppressions.marks, texts.values()), Counter())


def _unmarked(git: Git, revision: Revision, texts: Mapping[str, str], beside: Container[str] | None = None) -> Revision:
    """Return the revision with the marks in these files switched off."""
    return ablation.rewritten(git, revision, texts, lambda text: suppressions.without_marks(text, beside))
