"""The pipeline from a candidate to its verdict. It knows nothing of runs or the ledger."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import msgspec

from upnotch.errors import ReasonError, Refusal
from upnotch.gates import checks
from upnotch.job import Evidence, Job, Revision
from upnotch.measure import pairs
from upnotch.oracle.examiner import Examiner
from upnotch.rig import Rig
from upnotch.text import percent, some
from upnotch.verdict import rules
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair

_VERIFY_PAIRS = 12

Rule = Callable[[Sequence[Pair], rules.Terms], rules.Decision | rules.More]


def judge(job: Job, rig: Rig, rule: Rule = rules.decide) -> Evidence:
    try:
        with (
            rig.base.holding(job.base),
            rig.candidate.holding(job.candidate),
            Examiner(job, rig) as oracle,
            pairs.head_start(rig) as sampler,
        ):
            with _untampered(rig), oracle.beside_tests():
                gates = checks.before_measuring(rig)
            terms = pairs.terms(rig, job.tie_pct, job.history)
            with _untampered(rig):
                decision, taken = pairs.measure(rig.base, rig.candidate, terms, rule, sampler)
            tally = rules.Tally(taken, terms)
            verdict = Verdict.of_decision(decision, tally, len(taken), job.facts.survey.unit)
            verdict.oracle = oracle.checked
            # Most candidates lose, so the dearer checks are spent on would-be winners.
            if verdict.status == "KEEP":
                with _untampered(rig):
                    gates += checks.before_keep(rig)
                    oracle.examine(tally, verdict)
            if verdict.status == "KEEP":
                _guard_total(job, rig, verdict)
    except Refusal as refusal:
        return Evidence(Verdict.of_error(refusal))
    verdict.checks += gates
    gain = (tally.score.candidate - tally.score.base) * (1 if terms.higher else -1)
    return Evidence(verdict, taken, tally.score.candidate, gain)


def is_verified(taken: Sequence[Pair], terms: rules.Terms) -> bool:
    """Whether these are enough pairs for a figure to quote. That never depends on what they show."""
    exact = len(taken) >= 2 and rules.Tally(taken, terms).score.exact
    return exact or len(taken) >= (min(_VERIFY_PAIRS, terms.decide.max_pairs) if terms.plan else _VERIFY_PAIRS)


def verify(rig: Rig, baseline: Revision, base: Revision) -> Verdict:
    """Measure the measure commit against the baseline commit, in a fixed number of pairs that no choice has biased."""

    def fixed(taken: Sequence[Pair], terms: rules.Terms) -> rules.Decision | rules.More:
        return rules.Decision("improved") if is_verified(taken, terms) else rules.More(terms.focus)

    with rig.baseline.holding(baseline), rig.base.holding(base):
        terms = pairs.terms(rig)
        decision, taken = pairs.measure(rig.baseline, rig.base, terms, fixed)
    return Verdict.of_decision(decision, rules.Tally(taken, terms), len(taken), rig.facts.survey.unit)


@contextlib.contextmanager
def _untampered(rig: Rig) -> Iterator[None]:
    """Check both checkouts after candidate code has run. Tampering comes before whatever failure it has caused."""
    try:
        yield
    except ReasonError:
        _check_checkouts(rig)
        raise
    _check_checkouts(rig)


def _check_checkouts(rig: Rig) -> None:
    if changed := rig.base.checkout.tampered(rig.facts.rewritten, new_files=False):
        raise Refusal(
            "baseline_tampered",
            f"The measure commit's checkout changed while the candidate ran: {some(changed)}. "
            "upnotch restores it before the next experiment, as `upnotch repair` would.",
        )
    if changed := rig.candidate.checkout.tampered(rig.facts.rewritten, new_files=False):
        raise Refusal("measurement_tampered", f"The candidate changed these files while it ran: {some(changed)}.")


def _guard_total(job: Job, rig: Rig, verdict: Verdict) -> None:
    """Small losses may not add up. Their product holds every keep's noise, so it only says where to measure."""
    limit = job.config.decide.max_total_regress_pct
    near = [
        row.name
        for row in verdict.benchmarks
        if row.score * job.drift.get(row.name, 1) > 1 + 0.7 * limit / 100 and row.score > 1
    ]
    if not near:
        return
    decide = msgspec.structs.replace(job.config.decide, max_regress_pct=limit)
    terms = dataclasses.replace(pairs.terms(rig), decide=decide, focus=near, others=(), guards={}, has_won=True)
    with rig.baseline.holding(job.baseline):
        decision, taken = pairs.measure(rig.baseline, rig.candidate, terms, rules.decide)
    if decision.regressions:
        total = Verdict.of_decision(decision, rules.Tally(taken, terms), len(taken), job.facts.survey.unit)
        verdict.regressions = total.regressions
        worse = some(f"{row.name} {percent(row.score)}" for row in total.regressions)
        verdict.overrule("guard_regression", f"with the earlier keeps, past max_total_regress_pct: {worse}")
