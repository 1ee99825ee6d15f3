"""Takes a change that would be kept, has it reviewed if it needs that, and returns the verdict that stands.

A review ends as passed, refused or unchecked. One that could not be made is unchecked, and the change is kept with a
warning. A method that returns `Steps` is a generator, which yields to other lanes while it waits.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.errors import STATUS, UsageError
from upnotch.core.text import clip, duration, one_line, quote
from upnotch.judge.job import Evidence
from upnotch.languages import size
from upnotch.loop.agents.base import AgentError, UsageLimitError
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Budget
from upnotch.loop.ending import Ending
from upnotch.loop.review import answer, brief, grounds
from upnotch.loop.review.change import Change
from upnotch.loop.review.reviewers import Reviewers
from upnotch.loop.review.turn import ReviewTurns
from upnotch.loop.steps import Steps, after
from upnotch.runs import promotion
from upnotch.runs.experiment import Experiment
from upnotch.runs.reviews import CHECK
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.result import Verdict

REJECTED = "review_rejected"

_WHY_CHARACTERS = 400
_MOST_QUOTED_LINES = 8
# Only this many of an answer's quotations are looked for in the whole checkout.
_MOST_SEARCHES = 10
_CONTEXT_LINES = 3
# A usage limit that says when it ends is waited for this long. Any other is waited for as long as a turn may take.
_LONGEST_LIMIT_SECONDS = 6 * 3600
_SHORTEST_WAIT_SECONDS = 5
_WAIT_STEP_SECONDS = 0.2


class _Refused(NamedTuple):
    message: str


class ReviewDesk:
    """Holds the reviews of one night."""

    def __init__(self, reviewers: Reviewers, turns: ReviewTurns, budget: Budget, say: Callable[[str], None]) -> None:
        self._reviewers = reviewers
        self._turns = turns
        self._budget = budget
        self._say = say
        # A change that is judged again, as after another lane's keep, is not reviewed again. The key is its digest.
        self._outcomes: dict[str, Check | _Refused] = {}

    def review(self, experiment: Experiment, evidence: Evidence) -> Steps[Evidence]:
        """Return the evidence on a would-be keep, with the review's outcome. If this is cut off, nothing is kept."""
        try:
            with promotion.abandoned_on_error(experiment):
                outcome = yield from self._outcome(experiment, evidence)
        # GeneratorExit comes when `upnotch run` ends while a lane waits.
        except (KeyboardInterrupt, GeneratorExit):
            self._say(f"[{experiment.iteration}] {promotion.abort(experiment).message}")
            raise
        if isinstance(outcome, Ending):
            self._say(f"[{experiment.iteration}] {promotion.abort(experiment).message}")
            raise outcome
        verdict = evidence.verdict
        if isinstance(outcome, _Refused):
            # The numbers of a trick mean nothing, so none of them is stored for later verdicts to go by.
            verdict = Verdict(STATUS[REJECTED], REJECTED, 0.0, outcome.message, checks=verdict.checks)
            return replace(evidence, verdict=verdict, pairs=[], metric=0.0, delta=0.0, holdout=[])
        if not outcome:
            return evidence
        # That the night has no reviewer holds for all its verdicts, and so is no warning on this one.
        if not outcome.has_passed and outcome.why != self._reviewers.why_none:
            verdict = verdict.with_warnings([outcome.why])
        return replace(evidence, verdict=replace(verdict, checks=[*verdict.checks, outcome]))

    def _outcome(self, experiment: Experiment, evidence: Evidence) -> Steps[Check | _Refused | Ending | None]:
        """Return None for a change that needs no review, and an Ending if the user has asked for a stop in a wait."""
        reasons = _grounds(experiment, evidence.verdict)
        if not reasons:
            return None
        reviewer = self._reviewers.of_lane(experiment.candidate.lane)
        if not reviewer:
            return unchecked(CHECK, self._reviewers.why_none)
        change = Change(experiment)
        key = change.fingerprint
        if key not in self._outcomes:
            text = brief.write(experiment, evidence, change, reasons)
            try:
                self._outcomes[key] = yield from self._ask(reviewer, experiment, change, text)
            except (AgentError, UsageError) as error:
                self._outcomes[key] = _not_made(str(error))
            except Ending as ending:
                return ending
        return self._outcomes[key]

    def _ask(
        self, reviewer: ConfiguredAgent, experiment: Experiment, change: Change, text: str
    ) -> Steps[Check | _Refused]:
        """Get the reviewer's decision. A refusal that quotes no real line gets one more turn."""
        for addition in ("", brief.QUOTE_AGAIN):
            said = yield from self._take_turn(reviewer, experiment, change, text + addition)
            decision = answer.read(said, text)
            if not decision:
                return _not_made(f"The reviewer said neither PASS nor REFUSE.{quote(said, 2)}")
            if not decision.refuses:
                return passed(CHECK, "A reviewer has read the change, and found no trick.")
            why = _short(decision.why) or "It gave no reason."
            if lines := _quoted_lines(decision.text, change):
                quotation = quote("\n".join(lines), _MOST_QUOTED_LINES)
                return _Refused(f"The review found a trick: {why}{quotation}\nTake it out, or drop the change.")
        return _not_made(f"The reviewer objected, but quoted no line that is in the code. Read the change. {why}")

    def _take_turn(self, reviewer: ConfiguredAgent, experiment: Experiment, change: Change, text: str) -> Steps[str]:
        """Return what the reviewer says. After a usage limit, wait and give it another turn."""
        repo = experiment.session.repo
        waits: list[float] = []
        while True:
            repo.announce("the change is being reviewed")
            if reviewer.agent.gives_cost:
                yield self._budget.can_spare_money
                if self._budget.spent >= self._budget.dollars:
                    raise AgentError("The money of --max-cost is spent.")
            try:
                diff = "\n".join(change.diffs(_CONTEXT_LINES))
                return (yield from self._turns.take(reviewer, experiment, text, diff))
            except UsageLimitError as limit:
                waits.append(self._wait_seconds(limit, waits, reviewer))
            self._say(f"[{experiment.iteration}] Waiting {duration(waits[-1])} for the reviewer's usage limit to end.")
            repo.announce("waiting for the reviewer's usage limit to end")
            # This goes by the wall clock, which runs on while a machine sleeps.
            end = time.time() + waits[-1]
            while time.time() < end:
                if repo.stop_requested:
                    raise Ending("stop_requested", "a stop was requested")
                yield after(_WAIT_STEP_SECONDS)

    def _wait_seconds(self, limit: UsageLimitError, waits: Sequence[float], reviewer: ConfiguredAgent) -> float:
        """Return how long to wait for the limit to end, or raise it again if that would be too long."""
        until_reset = limit.resets_at - time.time() if limit.resets_at else 0
        # Each wait is longer than all the earlier ones together.
        seconds = max(until_reset, sum(waits)) + _SHORTEST_WAIT_SECONDS
        patience = _LONGEST_LIMIT_SECONDS if limit.resets_at else reviewer.turn_seconds
        if sum(waits) + seconds > patience or seconds > self._budget.seconds_left:
            raise limit
        return seconds


def _grounds(experiment: Experiment, verdict: Verdict) -> list[str]:
    session = experiment.session
    ledger = session.repo.ledger
    nature = languages.nature_of(session.config, session.facts.survey)
    _, lines = size.extent(session.git, experiment.parent.tree, experiment.revision.tree)
    found = grounds.find(verdict, nature, lines, [keep.score for keep in ledger.keeps(session.run)])
    for attempt in ledger.attempts_of(session.run, experiment.iteration):
        if attempt.reason == REJECTED:
            found.append(f"This is the repair of a change that was refused. {session.verdict(attempt).message}")
    return found


def _quoted_lines(said: str, change: Change) -> list[str]:
    """Return the real lines that an answer quotes: those of the change with their signs, or else others of the code."""
    signed = {line[1:]: line for line in change.changed_lines if not line.startswith(("+++ ", "--- "))}
    lines = [signed[line] for line in answer.quoted(said, signed)] or answer.quoted(said, change.other_lines())
    if not lines:
        lines = [line for piece in answer.fragments(said)[:_MOST_SEARCHES] if (line := change.line_with(piece))]
    return lines[:_MOST_QUOTED_LINES]


def _not_made(why: str) -> Check:
    return unchecked(CHECK, f"The change is not reviewed. {_short(why)}")


def _short(text: str) -> str:
    return clip(secrets.hide(one_line(text)), _WHY_CHARACTERS)
