"""What the review has made of a run's keeps, for the report and the pull request.

A keep is a change that was accepted. The review is a model's look for a trick, and only a doubtful keep has had one.
"""

from collections.abc import Mapping

from upnotch.core.text import numbered
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository
from upnotch.verdict.checks import Check, passed, unchecked

CHECK = "review"


def of_keeps(repo: Repository, run: Run) -> dict[int, Check]:
    """Return the review's outcome for each keep that needed one, by its iteration."""
    return {
        iteration: Check(CHECK, outcome, why) for iteration, outcome, why in repo.ledger.checks_of_keeps(run, CHECK)
    }


def summed_up(reviews: Mapping[int, Check]) -> Check | None:
    """Return one outcome for all these keeps, which is unchecked if any of theirs is."""
    missed = {iteration: check for iteration, check in reviews.items() if not check.has_passed}
    if missed:
        return unchecked(CHECK, f"No reviewer has passed {numbered('keep', missed)}. {missed[max(missed)].why}")
    return passed(CHECK, f"A reviewer has found no trick in {numbered('keep', reviews)}.") if reviews else None
