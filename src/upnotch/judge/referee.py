"""The pipeline from a candidate to its verdict. It knows nothing of runs or the ledger."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge import pairs
from upnotch.judge.checkouts import holding
from upnotch.judge.examiner import Examiner
from upnotch.judge.gates import checks as gates
from upnotch.judge.job import Evidence, Job
from upnotch.judge.pairs import Rule
from upnotch.repo.revision import Revision
from upnotch.verdict import guards, rules
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.findings import Findings, Refused, conclude
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

_VERIFY_PAIRS = 12
_NO_POLICY = "Only a run's experiments are held to the scope."


def judge(job: Job, sides: Sides, rule: Rule = rules.decide, thorough: bool = False) -> Evidence:
    """Most candidates lose, so the dearer checks are spent on would-be keeps, unless the caller is `thorough`."""
    found = Findings()
    found.add(passed("policy") if job.is_in_policy else unchecked("policy", _NO_POLICY))
    try:
        taken = _examine(job, sides, rule, thorough, found)
    except Refusal as refusal:
        return Evidence(conclude(Findings(refused=Refused(refusal.reason, refusal.message), checks=found.checks)))
    assert found.measured
    score = found.measured.tally.score
    gain = score.candidate - score.parent if score.higher else score.parent - score.candidate
    return Evidence(conclude(found), taken, score.candidate, gain)


def _examine(job: Job, sides: Sides, rule: Rule, thorough: bool, found: Findings) -> list[Pair]:
    """Run the checks in their order, add each to `found` as it ends, and return the pairs."""
    with (
        holding(sides.parent, job.parent),
        holding(sides.candidate, job.candidate),
        Examiner(job, sides) as oracle,
        pairs.head_start(sides) as sampler,
    ):
        found.add(gates.built(job.config))
        with _untampered(sides), oracle.beside_tests():
            _add_gates(sides, gates.before_measuring(sides), found)
        terms = pairs.terms_of(job.config, job.facts, job.tie_pct, job.history)
        with _untampered(sides):
            measured, taken = pairs.measure(sides.parent, sides.candidate, terms, rule, sampler)
        found.measured = measured
        found.add(*taken[-1].checks)
        if thorough or found.would_keep:
            with _untampered(sides):
                _add_gates(sides, gates.after_measuring(sides, would_keep=True), found)
                answers = oracle.compare_answers(found.checks.values())
                found.add(*answers.checks)
                gain = oracle.check_gain(measured)
                found.add(*gain.checks)
            found.warnings += [*answers.warnings, *gain.warnings]
            found.oracle, found.refused, found.unseen = answers.checked, gain.refused, gain.lower_score
            _check_guards(job, sides, found)
        else:
            found.add(*gates.after_measuring(sides, would_keep=False))
            answers = oracle.compared_so_far(found.checks.values())
            found.add(*answers.checks)
            found.oracle = answers.checked
            if measured.decision.reason != "guard_regression":
                found.add(only_before_keep("guards"))
    return taken


def _add_gates(sides: Sides, checks: Iterable[Check], found: Findings) -> None:
    for check in checks:
        found.add(check)
        # Tests that could tell at the baseline and cannot now are news.
        if not check.has_passed and check.name in sides.context.facts.suites:
            found.warnings.append(check.why)


def _check_guards(job: Job, sides: Sides, found: Findings) -> None:
    """The measurement has held the guards for this change. Here they are held against the baseline commit."""
    assert found.measured
    if found.refused:
        found.add(only_before_keep("guards"))
        return
    in_doubt = list(found.measured.decision.in_doubt)
    for terms in guards.to_measure(found.measured.tally, job.drift, job.facts.survey.metrics):
        with holding(sides.baseline, job.baseline), _untampered(sides):
            total, _ = pairs.measure(sides.baseline, sides.candidate, terms, rules.decide)
        decision = total.decision
        if decision.regressions:
            limit = "the guard's limit for the whole run" if terms.guards else "max_total_regress_pct"
            why = f"with the earlier keeps, past {limit}: {total.past_limits}"
            found.refused = Refused("guard_regression", why, total.rows(decision.regressions))
            return
        in_doubt += decision.in_doubt
        found.warnings += decision.warnings
    if in_doubt:
        found.add(
            unchecked("guards", f"Too noisy to place on either side of the limit: {some(sorted(set(in_doubt)))}.")
        )
    else:
        found.add(passed("guards"))


def is_verified(taken: Sequence[Pair], terms: Terms) -> bool:
    """Whether these are enough pairs for a figure to quote. That never depends on what they show."""
    exact = len(taken) >= 2 and Tally(taken, terms).score.exact
    return exact or len(taken) >= (min(_VERIFY_PAIRS, terms.decide.max_pairs) if terms.plan else _VERIFY_PAIRS)


def verify(sides: Sides, baseline: Revision, kept: Revision) -> Verdict:
    """Measure the measure commit against the baseline commit, in a fixed number of pairs that no choice has biased."""

    def fixed(taken: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
        return Decision("improved") if is_verified(taken, terms) else MorePairs(terms.focus)

    with holding(sides.baseline, baseline), holding(sides.parent, kept):
        terms = pairs.terms_of(sides.context.config, sides.context.facts)
        measured, _ = pairs.measure(sides.baseline, sides.parent, terms, fixed)
    return conclude(Findings(measured))


@contextlib.contextmanager
def _untampered(sides: Sides) -> Iterator[None]:
    """Check both checkouts after candidate code has run. Tampering comes before whatever failure it has caused."""
    try:
        yield
    except EnvironmentChangedError:
        raise
    except ReasonError:
        _check_checkouts(sides)
        raise
    _check_checkouts(sides)


def _check_checkouts(sides: Sides) -> None:
    if changed := sides.parent.checkout.tampered(sides.context.facts.rewritten, new_files=False):
        raise Refusal(
            "baseline_tampered",
            f"The measure commit's checkout changed while the candidate ran: {some(changed)}. "
            "upnotch restores it before the next experiment, as `upnotch repair` would.",
        )
    if changed := sides.candidate.checkout.tampered(sides.context.facts.rewritten, new_files=False):
        raise Refusal("measurement_tampered", f"The candidate changed these files while it ran: {some(changed)}.")
