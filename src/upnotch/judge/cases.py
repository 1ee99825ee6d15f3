"""Judges a candidate by its cases, which a measured command reports on `CASE name=number` lines.

A *rule* decides from the pairs of measurements so far, or asks for another. `Cases.guarding` wraps one, so that it also
refuses a candidate that loses cases, or that makes a case worse which `measure.must_pass` names.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import STATUS, Refusal, UsageError
from upnotch.core.text import count, some
from upnotch.judge.pairs import Rule
from upnotch.verdict.cases import must_pass
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.cases.comparison import Comparison, has_cases
from upnotch.verdict.cases.must_pass import Stage, Standing
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.decision import FEWEST_FOR_KEEP, Decision, MorePairs
from upnotch.verdict.facts import Survey
from upnotch.verdict.findings import Findings, Refused
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms

_NO_CASES = "The baseline has recorded no CASE lines."
_SAMPLED = "The baseline's runs did not all report the same cases, so only their number is held."


class Cases:
    """The cases of a run. Where its command reports none, no method has any effect."""

    def __init__(self, config: Config, survey: Survey) -> None:
        self._config = config
        self._survey = survey
        self._patterns = config.measure.must_pass
        self._alpha = config.decide.alpha
        self._metric_is_higher = languages.higher_is_better(config.measure)
        self.exist = has_cases(survey)

    def compare(self, pairs: Sequence[Pair] = ()) -> Comparison:
        """Set the two sides of these pairs beside each other. With no pairs, it describes the baseline."""
        return Comparison(self._config.measure, self._metric_is_higher, self._survey, pairs)

    def changes(self, pairs: Sequence[Pair] = ()) -> CaseChanges | None:
        """Return the cases that the pairs show as fixed or broken, and those that still fail."""
        return self.compare(pairs).changes(self._alpha) if self.exist else None

    def check_patterns(self) -> None:
        """Refuse a `must_pass` pattern that would guard nothing."""
        names = self.compare().names if self.exist else []
        for pattern in self._patterns:
            if not must_pass.matching(names, [pattern]):
                remedy = f"The cases are {some(names)}." if names else "The command prints no `CASE name=number` line."
                raise UsageError(
                    f"{pattern!r} matches no case. {remedy} Correct `must_pass` under [measure] in {CONFIG_FILE}."
                )

    def guarding(self, rule: Rule) -> Rule:
        """Return the rule with the checks on cases. Only a would-be keep gets further pairs for their sake."""

        def decide(pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
            step = rule(pairs, terms)
            if not pairs:
                return step
            cases = self.compare(pairs)
            if problem := cases.roster.problem(cases.candidate):
                if not must_pass.matching(cases.roster.missing(cases.candidate), self._patterns):
                    raise Refusal("measurement_tampered", problem)
                return _refusal(self._standing(cases, Stage.OPEN).broken)
            if isinstance(step, MorePairs):
                return step
            step = self._settle(cases, step, terms)
            if isinstance(step, Decision) and _would_keep(step):
                self._refuse_flattery(cases)
            return step

        return decide if self.exist else rule

    def record(self, findings: Findings, pairs: Sequence[Pair]) -> None:
        """Add the changed cases, and what has been checked of them, to the findings on a measured candidate."""
        if not self.exist:
            findings.add(*([unchecked("must_pass", _NO_CASES)] if self._patterns else []))
            return
        cases = self.compare(pairs)
        broken = findings.measured.decision.broken_cases if findings.measured else []
        findings.cases = cases.changes(self._alpha, broken)
        if not cases.roster.problem(cases.candidate):
            is_whole = cases.roster.is_fixed or cases.roster.has_only_failures
            findings.add(passed("cases") if is_whole else unchecked("cases", _SAMPLED))
        if self._patterns and not broken:
            self._record_must_pass(findings, cases)

    def may_have_slid(self, pairs: Sequence[Pair], terms: Terms) -> bool:
        """Whether `must_pass` has to be measured against the baseline commit too, so that losses cannot add up."""
        if not self.exist or not self._patterns:
            return False
        return must_pass.may_have_slid(self.compare(pairs), self._patterns, self._alpha, is_dear=bool(terms.plan))

    def against_baseline(self, pairs: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
        """The rule for that measurement. It asks for no gain."""
        if len(pairs) < min(terms.decide.max_pairs, 1 if terms.plan else FEWEST_FOR_KEEP):
            return MorePairs(terms.focus)
        return self._settle(self.compare(pairs), Decision("improved"), terms)

    def record_total(self, findings: Findings, decision: Decision, pairs: Sequence[Pair]) -> None:
        """Add what that measurement has shown to the findings."""
        if decision.broken_cases:
            findings.refused = Refused(decision.reason, f"with the earlier keeps, {decision.why}")
            del findings.checks["must_pass"]
        elif findings.checks["must_pass"].has_passed:
            self._record_must_pass(findings, self.compare(pairs))

    def _record_must_pass(self, findings: Findings, cases: Comparison) -> None:
        check = self._must_pass_check(cases) if findings.would_keep else only_before_keep("must_pass")
        findings.add(check)
        if findings.would_keep and not check.has_passed:
            findings.warnings.append(check.why)

    def _settle(self, cases: Comparison, decision: Decision, terms: Terms) -> Decision | MorePairs:
        """Let the decision stand, unless `must_pass` refuses it or leaves it in doubt."""
        stage = Stage.LOST
        if _would_keep(decision):
            stage = Stage.OPEN if len(cases.candidate) < terms.decide.max_pairs else Stage.LAST
        standing = self._standing(cases, stage)
        if standing.broken:
            return (
                replace(decision, broken_cases=standing.broken) if decision.regressions else _refusal(standing.broken)
            )
        return MorePairs(terms.focus) if standing.in_doubt and stage is Stage.OPEN else decision

    def _refuse_flattery(self, cases: Comparison) -> None:
        """Refuse a gain in a mean or a sum that is taken over other cases than the parent's."""
        for parent, candidate in zip(cases.parent, cases.candidate, strict=True):
            if problem := cases.roster.flattery(parent, candidate, self._metric_is_higher):
                raise Refusal("measurement_tampered", problem)

    def _standing(self, cases: Comparison, stage: Stage) -> Standing:
        return must_pass.standing(cases, self._patterns, self._alpha, stage)

    def _must_pass_check(self, cases: Comparison) -> Check:
        if in_doubt := self._standing(cases, Stage.OPEN).in_doubt:
            pairs = count(len(cases.candidate), "pair")
            why = f"These `must_pass` cases look worse, but are too noisy to tell in {pairs}: {some(in_doubt)}."
            return unchecked("must_pass", why)
        if unmeasured := must_pass.unmeasured(cases, self._patterns):
            return unchecked("must_pass", f"These `must_pass` cases did not run on both sides: {some(unmeasured)}.")
        return passed("must_pass")


def _would_keep(decision: Decision) -> bool:
    return STATUS[decision.reason] == "KEEP"


def _refusal(broken: list[str]) -> Decision:
    return Decision("guard_regression", why=f"worse in `must_pass`: {some(broken)}", broken_cases=broken)


def for_storing(pairs: Sequence[Pair], terms: Terms) -> list[Pair]:
    """Return the pairs as they are stored. Cases take much room, and only a dear measure uses its runs again."""
    return list(pairs) if terms.plan else [replace(pair, cases=None, case_lines=[]) for pair in pairs]
