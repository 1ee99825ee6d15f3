"""Puts an export's three questions to the referee, which is the code that judges any candidate.

They are whether a tree passes the gates (the build and the tests), whether a keep (an accepted change) can be spared,
and what a branch gains over the start, the commit that the exported branches begin at. A pair is one measurement of the
two trees that are compared. Each question has its own rule, which looks at the pairs so far, and either decides or asks
for more. `sides` are the checkouts in which the trees run.

A verdict's status is KEEP if the candidate is accepted, and DISCARD if it is turned down. The reason "guard_regression"
means that a benchmark or another metric, such as peak memory, got worse than its limit allows. The oracle is the check
that the new code gives the same answers as the old.

`terms.focus` names the benchmarks in the score, and `terms.others` the rest. The score is held as an effect, which is
below zero for a gain. `tally.threshold` is the effect of the smallest gain that is kept.
"""

import functools
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from upnotch.core.errors import UsageError
from upnotch.execution.side import Role, Sides
from upnotch.judge import referee
from upnotch.judge.holdout import Holdout
from upnotch.judge.job import Job
from upnotch.judge.pairs import Rule
from upnotch.judge.proof.baseline import Proof, prove
from upnotch.languages import size
from upnotch.measure.budget import LONG_SECONDS
from upnotch.runs.export.start import Start
from upnotch.verdict import rules
from upnotch.verdict.decision import FEWEST_FOR_KEEP, Decision, MorePairs
from upnotch.verdict.findings import NO_GAIN
from upnotch.verdict.holdout import HoldoutResult
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# A rule gives this reason to accept a candidate without a gain, whether or not it has less code. The referee then
# treats it as a winner, and so runs the whole test suite and the oracle.
_ACCEPTED = "simpler"
# This many pairs are enough for a score without noise (`score.exact`), or for a measure that takes so long that it is
# allowed only a few pairs (`terms.plan`).
_FEWEST_PAIRS = 2
# An effect is as a rule a logarithm, and a change of -100% has none, so `tie_pct` is capped.
_LARGEST_TIE_PCT = 99


def works(verdict: Verdict) -> bool:
    """Whether the candidate has passed the gates and could be measured, whatever the measurement said."""
    return verdict.status in ("KEEP", "DISCARD")


def passes(verdict: Verdict) -> bool:
    """Whether the candidate works, and was not shown to be worse than is allowed."""
    return works(verdict) and verdict.reason != "guard_regression"


def prove_start(sides: Sides, start: Start) -> Proof:
    """Find out which tests pass and which benchmarks there are where the branches start."""
    git = sides.context.source
    # It is built and tested in two checkouts, which finds flaky tests. `is_new=False` skips the check of which code the
    # config's commands run, since the run has begun with that config already.
    try:
        return prove(sides, start.revision(git, git.tree(start.commit)), [Role.PARENT, Role.CANDIDATE], is_new=False)
    except UsageError as error:
        raise UsageError(f"The export cannot start from {start.commit[:7]}. {error.message}") from None


class ExportJudge:
    """Judges trees that were built on the start. Its sides have the facts that `prove_start` has found."""

    def __init__(self, sides: Sides, start: Start) -> None:
        self.sides = sides
        self._context = sides.context
        self.start = start
        self._start_tree = sides.context.source.tree(start.commit)
        self._gate_verdicts: dict[str, Verdict] = {}
        self.log = sides.context.transcript.path

    def gate(self, tree: str) -> Verdict:
        """Run the gates, the oracle and one pair on the tree. A tree is asked about only once."""
        if tree not in self._gate_verdicts:
            self._gate_verdicts[tree] = self._judge("gating", self._start_tree, tree, _accept_after_one_pair)
        return self._gate_verdicts[tree]

    def leave_out(self, iteration: int, whole: str, rest: str) -> Verdict:
        """Judge the tree without one keep against the whole. KEEP means that the rest will do."""
        tie_pct = self._context.config.decide.tie_pct if self.is_simpler(rest, whole) else None
        return self._judge(f"leaving out keep {iteration}", whole, rest, functools.partial(can_spare, tie_pct=tie_pct))

    def verify(self, tree: str) -> Verdict:
        """Measure what the tree gains over the start."""
        rule = functools.partial(_decide_once_verified, is_simpler=lambda: self.is_simpler(self._start_tree, tree))
        return self._judge("measuring a branch", self._start_tree, tree, rule, thorough=True)

    def moves_measure(self, without_tests: str, tree: str) -> bool:
        """Whether added tests make the number better or worse. A dear measure is not asked."""
        if self._context.facts.seconds.get("measure", 0) > LONG_SECONDS:
            return False
        verdict = self._judge("measuring with the proposed tests", without_tests, tree, _stop_once_moved)
        return verdict.reason not in (*NO_GAIN, "not_measured")

    def on_holdout(self, tree: str) -> HoldoutResult | None:
        """Measure what the tree gains over the start on the hold-out, if there is one."""
        if not self._context.facts.holdout:
            return None
        start, branch = (self.start.revision(self._context.source, each) for each in (self._start_tree, tree))
        return Holdout(self.sides, start).measure_afresh(start, branch)

    def is_simpler(self, old: str, new: str) -> bool:
        """Whether tree `new` has less code than `old`. It is false unless `tie_pct` lets the run keep such changes."""
        return bool(self._context.config.decide.tie_pct) and size.is_simpler(self._context.source, old, new)

    def _judge(self, step: str, parent: str, candidate: str, rule: Rule, thorough: bool = False) -> Verdict:
        """Judge tree `candidate` against `parent`. With `thorough`, even a loser gets all the tests and the oracle."""
        context = self._context
        context.transcript.step(step)
        revision = functools.partial(self.start.revision, context.source)
        job = Job(
            config=context.config,
            facts=context.facts,
            baseline=revision(self._start_tree),
            parent=revision(parent),
            candidate=revision(candidate),
            # The policy says which files a change may touch. It needs no new check, as each keep has passed it, and
            # every tree here has the start's version of the frozen files, such as tests.
            is_in_policy=True,
            skips_holdout=rule in (_accept_after_one_pair, _stop_once_moved),
            # Only a finished branch, which is judged thoroughly, has been formatted.
            is_formatted_later=not thorough,
        )
        verdict = referee.judge(job, self.sides, rule, thorough).verdict
        if verdict.status in ("FAIL", "CRASH"):
            context.transcript.write(f"== {verdict.reason}: {verdict.message}")
        return verdict


def _accept_after_one_pair(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    """Ask for one pair of all benchmarks, to see that they run, and accept the tree whatever the numbers are."""
    return Decision(_ACCEPTED) if pairs else MorePairs([*terms.focus, *terms.others])


def _stop_once_moved(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    """Decide as for any candidate, but turn a gain down too, so that no time goes into the checks on a winner."""
    step = rules.decide(pairs, terms)
    return Decision("overfit_to_benchmark") if isinstance(step, Decision) and step.reason == "improved" else step


def _decide_once_verified(pairs: Sequence[Pair], terms: Terms, is_simpler: Callable[[], bool]) -> Decision | MorePairs:
    """Decide only after a fixed number of pairs. Stopping as soon as it looks good would inflate the gain.

    A small gain may need more pairs than those to show, and without it there is no branch. It then gets all that a
    verdict may have.
    """
    more = MorePairs([*terms.focus, *terms.others])
    is_first_look = referee.is_verified(pairs, terms) and not referee.is_verified(pairs[:-1], terms)
    is_last_look = referee.is_verified(pairs, terms) and len(pairs) >= terms.decide.max_pairs
    if not (is_first_look or is_last_look):
        return more
    tally = Tally(pairs, terms)
    is_large_enough = tally.score.mean < tally.threshold
    # A route is a way in which a gain may show: in the score, or in a single benchmark. It shows if that series of
    # effects is below `bound` at the significance level `alpha`.
    if is_large_enough and any(series.is_below(bound, alpha) for series, bound, alpha in tally.routes()):
        return Decision("improved")
    if is_simpler():
        return Decision("simpler", why="less code")
    may_yet_show = tally.score.mean < 0 and not tally.score.exact and not terms.plan
    return more if may_yet_show and not is_last_look else Decision("no_significant_improvement")


def can_spare(pairs: Sequence[Pair], terms: Terms, tie_pct: float | None = None) -> Decision | MorePairs:
    """Accept a candidate that lacks one keep, but only once it is shown that the keep would not be kept today.

    `tie_pct` is given for a keep that makes the code simpler. Such a keep may make the score that many percent worse.
    """
    if not pairs:
        return MorePairs(terms.focus)
    tally = Tally(pairs, terms)
    score, alpha, max_pairs = tally.score, terms.decide.alpha, terms.decide.max_pairs
    # Where any gain counts, only a rest that is better can spare the keep, and a dear measure has to look so at once.
    if terms.plan and tie_pct is None and not tally.min_effect_pct and score.mean > -tally.threshold:
        return Decision("guard_regression" if score.is_worse(alpha) else "no_significant_improvement")
    fewest_pairs = _FEWEST_PAIRS if score.exact or terms.plan else FEWEST_FOR_KEEP
    if len(score) < min(max_pairs, fewest_pairs):
        return MorePairs(terms.focus)
    # Lower is better. The keep can be spared if the other keeps lose less without it than a keep has to gain. A keep
    # that makes the code simpler can be spared only if they gain more without it than `tie_pct`.
    limit = -tally.threshold if tie_pct is None else score.to_effect(-min(tie_pct, _LARGEST_TIE_PCT))
    if score.is_below(limit, alpha):
        # The keep may still be what holds one benchmark, or a guarded metric, within its limit. `has_won` makes
        # the usual rules skip the score and check only those limits, so "improved" means that none is broken.
        step = rules.decide(pairs, replace(terms, has_won=True))
        return Decision(_ACCEPTED) if isinstance(step, Decision) and step.reason == "improved" else step
    # Here the keep is needed: the score is significantly worse without it, or it saves code at a cost that is allowed.
    if score.mean >= limit and (tie_pct is not None or score.is_worse(alpha)):
        return Decision("guard_regression")
    return MorePairs(terms.focus) if len(score) < max_pairs else Decision("no_significant_improvement")
