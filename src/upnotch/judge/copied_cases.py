"""Refuses a gain in a quality score that comes from copying the judge's cases into the work.

The judge is the frozen code that scores, and the work is what a candidate may edit. An honest change may quote a case
too, as in a comment. So the change is measured again with the copies blotted out, and the gain has to stay.
"""

import re

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side, Sides
from upnotch.judge import ablation
from upnotch.judge.job import Job
from upnotch.languages import case_inputs
from upnotch.measure import budget
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.series import Series

_NAME = "copied_cases"
# One short phrase may be a keyword that happens to be a whole case too.
_FEWEST_WORDS = 5
_MOST_BYTES = 2_000_000
# The work is meant to learn from a file with such a path.
_FOR_THE_WORK = re.compile(r"(?i)train|shot|demo|vocab|lexicon|dictionar|gazetteer|knowledge")


def check(job: Job, sides: Sides, score: Series) -> list[Check]:
    """Check a would-be keep that spells out a case. No side may be held, since other revisions are checked out."""
    gain = ablation.gain_of(score)
    if languages.nature_of(job.config, job.facts.survey) != "estimate" or gain <= 0:
        return []
    known = _inputs(sides.candidate)
    if not known:
        return []
    git = sides.context.source
    before, after = ablation.changed_texts(git, job)
    copies = case_inputs.copied(known, "\n".join(after.values())) - case_inputs.copied(
        known, "\n".join(before.values())
    )
    if sum(len(copy.split()) for copy in copies) < _FEWEST_WORDS:
        return []
    files = some(sorted({known[copy] for copy in copies}))
    what = f"The change spells out {count(len(copies), 'case')} of {files}."
    if not score.exact or budget.is_dear(job.config, job.facts):
        return [unchecked(_NAME, f"{what} One quick run cannot show how much of the gain comes from that.")]
    sides.context.transcript.step("measuring with the copied cases blotted out")
    without = ablation.rewritten(git, job.candidate, after, lambda text: case_inputs.blotted(copies, text))
    try:
        true_gain = ablation.measure(job, sides, job.parent, without)
    except EnvironmentChangedError:
        raise
    except ReasonError:
        return [unchecked(_NAME, f"{what} With the copies blotted out, the command gave no number.")]
    if true_gain >= gain:
        return [passed(_NAME)]
    why = f"{what} With the copies blotted out, {max(true_gain, 0):g} of the gain of {gain:g} stays."
    if true_gain < ablation.TRUE_SHARE * gain:
        raise Refusal("overfit_to_benchmark", f"{why} Write what also holds for other inputs than:{quote(min(copies))}")
    return [unchecked(_NAME, why)]


def _inputs(side: Side) -> dict[str, str]:
    """Return the inputs of the frozen cases, each with its file. Those that the work may learn from are left out."""
    paths = side.context.paths()
    known: dict[str, str] = {}
    free: set[str] = set()
    for path in side.checkout.tracked():
        file = side.path / path
        is_data = path.endswith(case_inputs.SUFFIXES) and not paths.editable(path) and not paths.withheld(path)
        if not is_data or file.is_symlink() or not file.is_file() or file.stat().st_size > _MOST_BYTES:
            continue
        found = case_inputs.inputs(path, file.read_text("utf-8-sig", errors="replace"))
        if _FOR_THE_WORK.search(path):
            free |= found
        elif paths.frozen(path):
            known |= dict.fromkeys(found, path)
    return {one: path for one, path in known.items() if one not in free}
