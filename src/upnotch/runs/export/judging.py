"""The three questions that an export puts to the referee. Each has its own rule for when the pairs are enough."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from upnotch.core.errors import UsageError
from upnotch.execution.side import Role, Sides
from upnotch.judge import referee
from upnotch.judge.job import Job
from upnotch.judge.pairs import Rule
from upnotch.judge.proof.baseline import Proof, prove
from upnotch.languages import size
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.runs.export.history import Start
from upnotch.verdict import rules
from upnotch.verdict.decision import FEWEST_FOR_KEEP, Decision, MorePairs
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# A candidate that will do, though it claims no gain. The referee answers that with every gate and the oracle.
_ACCEPTED = "simpler"


def _runs_at_all(taken: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
    return Decision(_ACCEPTED) if taken else MorePairs([*terms.focus, *terms.others])


def _unbiased(taken: Sequence[Pair], terms: Terms, is_simpler: Callable[[], bool]) -> Decision | MorePairs:
    if not referee.is_verified(taken, terms):
        return MorePairs([*terms.focus, *terms.others])
    tally = Tally(taken, terms)
    if tally.score.mean < tally.threshold and any(s.is_below(bound, alpha) for s, bound, alpha in tally.routes()):
        return Decision("improved")
    return Decision("simpler", why="less code") if is_simpler() else Decision("no_significant_improvement")


def can_spare(taken: Sequence[Pair], terms: Terms, tie_pct: float | None = None) -> Decision | MorePairs:
    """The candidate lacks one keep, and is accepted only if it is shown that the keep would not be kept today.

    With `tie_pct`, the keep makes the code simpler, and may cost that much.
    """
    if not taken:
        return MorePairs(terms.focus)
    tally = Tally(taken, terms)
    score, alpha, most = tally.score, terms.decide.alpha, terms.decide.max_pairs
    if len(score) < min(most, 2 if score.exact or terms.plan else FEWEST_FOR_KEEP):
        return MorePairs(terms.focus)
    limit = -tally.threshold if tie_pct is None else score.to_effect(-min(tie_pct, 99))
    if score.is_below(limit, alpha):
        # It may still be what holds one benchmark, or a guarded metric, within its limit.
        step = rules.decide(taken, dataclasses.replace(terms, has_won=True))
        return Decision(_ACCEPTED) if isinstance(step, Decision) and step.reason == "improved" else step
    if score.mean >= limit and (tie_pct is not None or score.is_worse(alpha)):
        return Decision("guard_regression")
    return MorePairs(terms.focus) if len(score) < most else Decision("no_significant_improvement")


class ExportJudge:
    def __init__(self, sides: Sides, start: Start) -> None:
        self._sides, self._start = sides, start
        self._bottom = sides.context.source.tree(start.commit)
        self._gated: dict[str, Verdict] = {}
        self.log = sides.context.transcript.path

    def _revision(self, tree: str) -> Revision:
        return Revision(self._start.commit, trees.with_entries(self._sides.context.source, tree, self._start.laid_over))

    def _judge(self, step: str, base: str, candidate: str, rule: Rule, thorough: bool = False) -> Verdict:
        sides = self._sides
        sides.context.transcript.step(step)
        start, old, new = map(self._revision, (self._bottom, base, candidate))
        # Each keep has passed the policy, and the stack lays the frozen files over what it makes of them.
        job = Job(sides.context.config, sides.context.facts, start, old, new, is_in_policy=True)
        verdict = referee.judge(job, sides, rule, thorough).verdict
        if verdict.status in ("FAIL", "CRASH"):
            sides.context.transcript.write(f"== {verdict.reason}: {verdict.message}")
        return verdict

    def prove(self) -> Proof:
        """Find out which tests pass and which benchmarks there are where the branches start."""
        try:
            proof = prove(self._sides, self._revision(self._bottom), [Role.PARENT, Role.CANDIDATE], is_new=False)
        except UsageError as error:
            raise UsageError(f"The export cannot start from {self._start.commit[:7]}. {error.message}") from None
        self._sides = self._sides.for_judging(proof.facts)
        return proof

    def gate(self, tree: str) -> Verdict:
        if tree not in self._gated:
            self._gated[tree] = self._judge("gating", self._bottom, tree, _runs_at_all)
        return self._gated[tree]

    def is_simpler(self, old: str, new: str) -> bool:
        return bool(self._sides.context.config.decide.tie_pct) and size.is_simpler(self._sides.context.source, old, new)

    def leave_out(self, iteration: int, whole: str, rest: str) -> Verdict:
        """KEEP if the rest will do."""
        tie_pct = self._sides.context.config.decide.tie_pct if self.is_simpler(rest, whole) else None
        return self._judge(f"leaving out keep {iteration}", whole, rest, functools.partial(can_spare, tie_pct=tie_pct))

    def verify(self, tree: str) -> Verdict:
        rule = functools.partial(_unbiased, is_simpler=lambda: self.is_simpler(self._bottom, tree))
        return self._judge("measuring a branch", self._bottom, tree, rule, thorough=True)

    @staticmethod
    def works(verdict: Verdict) -> bool:
        return verdict.status in ("KEEP", "DISCARD")

    @classmethod
    def passes(cls, verdict: Verdict) -> bool:
        return cls.works(verdict) and verdict.reason != "guard_regression"
