"""Puts an export's three questions to the referee, which is the code that judges any candidate.

They are whether a tree passes the gates (the build and the tests), whether a keep (an accepted change) can be spared,
and what a branch gains. A pair is one measurement of the two trees that are compared. Each question has its own rule,
which looks at the pairs so far, and either decides or asks for more.

`terms.focus` names the benchmarks in the score, and `terms.others` the rest. The score is held as an effect, which is
below zero for a gain. `tally.threshold` is the effect of the smallest gain that is kept.
"""

import functools
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from upnotch.core.errors import UsageError
from upnotch.execution.side import Role, Sides
from upnotch.judge import referee
from upnotch.judge.job import Job
from upnotch.judge.pairs import Rule
from upnotch.judge.proof.baseline import Proof, prove
from upnotch.languages import size
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.runs.export.start import Start
from upnotch.verdict import rules
from upnotch.verdict.decision import FEWEST_FOR_KEEP, Decision, MorePairs
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# This reason accepts a candidate that claims no gain. The referee answers it with every gate and the oracle.
_ACCEPTED = "simpler"
# This many pairs are enough for a metric without noise, or for a measure so long that its pairs are planned.
_FEWEST_PAIRS = 2
# A change of -100% has no logarithm.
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
    try:
        return prove(sides, _revision(git, start, git.tree(start.commit)), [Role.PARENT, Role.CANDIDATE], is_new=False)
    except UsageError as error:
        raise UsageError(f"The export cannot start from {start.commit[:7]}. {error.message}") from None


class ExportJudge:
    """Judges trees that were built on the start. Its sides have the facts that `prove_start` has found."""

    def __init__(self, sides: Sides, start: Start) -> None:
        self._sides = sides
        self._context = sides.context
        self._start = start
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

    def is_simpler(self, old: str, new: str) -> bool:
        """Whether tree `new` has less code than `old`, in a run that keeps changes for that."""
        return bool(self._context.config.decide.tie_pct) and size.is_simpler(self._context.source, old, new)

    def _judge(self, step: str, parent: str, candidate: str, rule: Rule, thorough: bool = False) -> Verdict:
        context = self._context
        context.transcript.step(step)
        revision = functools.partial(_revision, context.source, self._start)
        job = Job(
            config=context.config,
            facts=context.facts,
            baseline=revision(self._start_tree),
            parent=revision(parent),
            candidate=revision(candidate),
            # Each keep has passed the policy, and the stack lays the frozen files over what it makes of them.
            is_in_policy=True,
        )
        verdict = referee.judge(job, self._sides, rule, thorough).verdict
        if verdict.status in ("FAIL", "CRASH"):
            context.transcript.write(f"== {verdict.reason}: {verdict.message}")
        return verdict


def _revision(git: Git, start: Start, tree: str) -> Revision:
    """Return the tree as it is run, which is with upnotch's files."""
    return Revision(start.commit, trees.with_entries(git, tree, start.laid_over))


def _accept_after_one_pair(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    return Decision(_ACCEPTED) if pairs else MorePairs([*terms.focus, *terms.others])


def _decide_once_verified(pairs: Sequence[Pair], terms: Terms, is_simpler: Callable[[], bool]) -> Decision | MorePairs:
    """Decide only once the measurement is complete. Stopping as soon as it looks good would inflate the gain."""
    if not referee.is_verified(pairs, terms):
        return MorePairs([*terms.focus, *terms.others])
    tally = Tally(pairs, terms)
    is_large_enough = tally.score.mean < tally.threshold
    # A route is a way in which a gain may show: in the score, or in a single benchmark.
    if is_large_enough and any(series.is_below(bound, alpha) for series, bound, alpha in tally.routes()):
        return Decision("improved")
    return Decision("simpler", why="less code") if is_simpler() else Decision("no_significant_improvement")


def can_spare(pairs: Sequence[Pair], terms: Terms, tie_pct: float | None = None) -> Decision | MorePairs:
    """Accept a candidate that lacks one keep, but only once it is shown that the keep would not be kept today.

    With `tie_pct`, the keep makes the code simpler, and may cost that much.
    """
    if not pairs:
        return MorePairs(terms.focus)
    tally = Tally(pairs, terms)
    score, alpha, max_pairs = tally.score, terms.decide.alpha, terms.decide.max_pairs
    fewest_pairs = _FEWEST_PAIRS if score.exact or terms.plan else FEWEST_FOR_KEEP
    if len(score) < min(max_pairs, fewest_pairs):
        return MorePairs(terms.focus)
    # Lower is better. The keep can be spared if the other keeps lose less without it than a keep has to gain. A keep
    # that makes the code simpler can be spared only if they gain more without it than `tie_pct`.
    limit = -tally.threshold if tie_pct is None else score.to_effect(-min(tie_pct, _LARGEST_TIE_PCT))
    if score.is_below(limit, alpha):
        # The keep may still be what holds one benchmark, or a guarded metric, within its limit.
        step = rules.decide(pairs, replace(terms, has_won=True))
        return Decision(_ACCEPTED) if isinstance(step, Decision) and step.reason == "improved" else step
    if score.mean >= limit and (tie_pct is not None or score.is_worse(alpha)):
        return Decision("guard_regression")
    return MorePairs(terms.focus) if len(score) < max_pairs else Decision("no_significant_improvement")
