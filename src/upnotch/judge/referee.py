"""The pipeline from a candidate to its verdict. It knows nothing of runs or the ledger.

The candidate and its parent, the commit to beat, are each built in a checkout of their own, called a side. The
candidate has to pass the gates, such as the tests. Then the two are measured in pairs until a rule decides. A winner
also faces the oracle, which compares its answers and tries its gain on unseen inputs, and the guards, which limit how
much worse any other number may get.

The baseline commit is where the run began, and a keep is a candidate that was accepted since. `holding` has a commit
checked out and built in a side. A `Check` is a line of the verdict: passed, or unchecked with the reason.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.errors import EnvironmentChangedError, ReasonError, Refusal
from upnotch.core.text import some
from upnotch.execution.side import Sides
from upnotch.judge import ablation, copied_cases, holdout, luck, pairs, suppressions
from upnotch.judge.cases import Cases, for_storing
from upnotch.judge.checkouts import holding
from upnotch.judge.examiner import Examiner
from upnotch.judge.gates import checks as gates
from upnotch.judge.gates import edited_tests
from upnotch.judge.job import Evidence, Job
from upnotch.judge.linting import candidates as linters
from upnotch.judge.pairs import Rule
from upnotch.repo.revision import Revision
from upnotch.verdict import guards, proportion, rules
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.findings import NO_GAIN, Findings, Measured, Refused, conclude
from upnotch.verdict.holdout import Scores
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

# The figure that `verify` gives for a whole run rests on this many pairs.
_VERIFY_PAIRS = 12
# These pairs are enough for a number that is the same every time, such as a size.
_EXACT_PAIRS = 2
_NO_POLICY = "Only a run's experiments are held to the scope."


def judge(job: Job, sides: Sides, rule: Rule = rules.decide, thorough: bool = False) -> Evidence:
    """Build, gate and measure the candidate against its parent, and return the verdict with its pairs.

    Most candidates lose, so only a winner gets the costly checks. With `thorough`, every candidate gets them.
    """
    examination = _Examination(job, sides)
    transcript, label = sides.context.transcript, sides.candidate.label
    # What an earlier examination has left is not this one's output.
    transcript.take_output(label)
    try:
        measured, taken = examination.run(rule, thorough)
    except Refusal as refusal:
        # The numbers of a candidate that is refused for what it did mean nothing, so only the checks are kept.
        refused = Refused(refusal.reason, refusal.message)
        verdict = conclude(Findings(refused=refused, checks=examination.findings.checks))
        return Evidence(verdict, output=transcript.take_output(label, has_failed=True))
    score = measured.tally.score
    gain = score.candidate - score.parent if score.higher else score.parent - score.candidate
    stored = for_storing(taken, measured.tally.terms)
    verdict = conclude(examination.findings)
    return Evidence(verdict, stored, score.candidate, gain, examination.holdout_scores, transcript.take_output(label))


class _Examination:
    """Runs the stages in their order. Each returns its checks or raises `Refusal`, and `findings` gathers them."""

    def __init__(self, job: Job, sides: Sides) -> None:
        self._job = job
        self._sides = sides
        self._cases = Cases(job.config, job.facts.survey)
        self.findings = Findings()
        self.holdout_scores: list[Scores] = []
        # The policy says which files a candidate may touch. Whoever made the job has checked that, or had no need to.
        self.findings.add(passed("policy") if job.is_in_policy else unchecked("policy", _NO_POLICY))

    def run(self, rule: Rule, thorough: bool) -> tuple[Measured, list[Pair]]:
        """Build, gate and measure, and then check a winner further. Return the measurement and its pairs."""
        job = self._job
        sides = self._sides
        luck.refuse_new_seed(job, sides.context.source)
        has_passed_lint = linters.pass_lint_gate(job, sides)
        self.findings.add(*linters.before_measuring(job, sides))
        with (
            holding(sides.parent, job.parent),
            holding(sides.candidate, job.candidate),
            Examiner(job, sides) as oracle,
            # A slow benchmark tool starts to load now, while the gates run.
            pairs.head_start(sides) as sampler,
        ):
            self.findings.add(gates.built(job.config))
            with _untampered(sides), oracle.beside_tests():
                self._add_gates(gates.before_measuring(sides, has_passed_lint))
            terms = pairs.terms_of(job.config, job.facts, job.tie_pct, job.history)
            with _untampered(sides):
                measured, taken = pairs.measure(
                    sides.parent, sides.candidate, terms, self._cases.guarding(rule), sampler
                )
            self.findings.measured = measured
            # What could not be checked in one run stays unchecked, whatever the later runs have shown.
            for pair in taken:
                self.findings.add(*pair.checks)
            self._check_cases(taken, terms)
            self._audit(taken)
            luck.check(job, sides.candidate, taken, self.findings)
            if (thorough and not self.findings.refused) or self.findings.would_keep:
                self._check_winner(oracle, measured)
            else:
                self._pass_over_loser(oracle, measured)
                self._note_if_unmeasured(measured)
            self.holdout_scores = holdout.examine(job, sides, self.findings)
        if self.findings.would_keep:
            self.findings.add(*suppressions.check(job, sides, measured.tally.score))
            for check in copied_cases.check(job, sides, measured.tally.score):
                self.findings.add(check)
                self.findings.warnings += [] if check.has_passed else [check.why]
            self.findings.add(*linters.of_winner(job, sides, self.findings))
        linters.stand_in_for_gates(job, self.findings)
        return measured, taken

    def _add_gates(self, checks: Iterable[Check]) -> None:
        for check in checks:
            self.findings.add(check)
            # A test gate that worked at the baseline, and now cannot vouch for all its tests, is worth a warning.
            if not check.has_passed and check.name in self._job.facts.suites:
                self.findings.warnings.append(check.why)

    def _check_cases(self, taken: Sequence[Pair], terms: Terms) -> None:
        """List the changed cases, and hold a would-be keep's `must_pass` cases to the baseline commit too."""
        job, sides, cases = self._job, self._sides, self._cases
        cases.record(self.findings, taken)
        if self.findings.would_keep and job.parent.tree != job.baseline.tree and cases.may_have_slid(taken, terms):
            # The stored runs of a dear measure are the parent's, and this measurement is against another commit.
            terms = replace(terms, plan=terms.plan.without_stored_runs() if terms.plan else None)
            with holding(sides.baseline, job.baseline), _untampered(sides):
                total, its_pairs = pairs.measure(sides.baseline, sides.candidate, terms, cases.against_baseline)
            cases.record_total(self.findings, total.decision, its_pairs)

    def _audit(self, taken: Sequence[Pair]) -> None:
        """Look for a failure behind a number that a command has printed. Only such a command is watched."""
        if self._sides.context.watching:
            from upnotch.judge import audit

            with _untampered(self._sides):
                self.findings.add(*audit.check(self._job, self._sides, taken, self.findings.would_keep))

    def _check_winner(self, oracle: Examiner, measured: Measured) -> None:
        """Run the whole suite, compare the answers, try the gain on unseen inputs, and hold the run's guards."""
        findings = self.findings
        with _untampered(self._sides):
            self._add_gates(gates.after_measuring(self._sides, would_keep=True))
            findings.add(*edited_tests.check(self._job, self._sides, would_keep=True))
            answers = oracle.compare_answers(findings.checks.values())
            findings.add(*answers.checks)
            gain = oracle.check_gain(measured)
            findings.add(*gain.checks)
        findings.warnings += [*answers.warnings, *gain.warnings]
        self._add_cautions()
        is_estimate = self._job.facts.survey.nature == "estimate"
        if is_estimate and (doubt := proportion.doubt(measured.tally.score)):
            findings.add(doubt)
            findings.warnings.append(doubt.why)
        findings.oracle = answers.checked
        # This is the score on unseen inputs. It is set only where most of the measured gain is gone there.
        findings.unseen = gain.lower_score
        findings.refused = gain.refused or findings.refused
        if gain.refused:
            findings.add(only_before_keep("guards"))
        else:
            self._check_totals(measured)

    def _add_cautions(self) -> None:
        """Name what the change has in it that no check can vouch for."""
        before, after = ablation.changed_texts(self._sides.context.source, self._job)
        for language in languages.every():
            for check in language.cautions(before, after):
                self.findings.add(check)
                self.findings.warnings.append(check.why)

    def _pass_over_loser(self, oracle: Examiner, measured: Measured) -> None:
        """Record which checks a loser was spared, and what has been compared on the way. Nothing runs."""
        self.findings.add(*gates.after_measuring(self._sides, would_keep=False))
        self.findings.add(*edited_tests.check(self._job, self._sides, would_keep=False))
        answers = oracle.compared_so_far(self.findings.checks.values())
        self.findings.add(*answers.checks)
        self.findings.oracle = answers.checked
        # A candidate that has lost by a guard has had its guards checked.
        if measured.decision.reason != "guard_regression":
            self.findings.add(only_before_keep("guards"))

    def _note_if_unmeasured(self, measured: Measured) -> None:
        """Tell a change that no benchmark could show from one that has gained nothing.

        It has been measured all the same, so that code which runs unseen cannot lose its gain.
        """
        job = self._job
        find = languages.kind_of(job.config).measuring.unmeasured
        if not find or self.findings.refused or measured.decision.reason not in NO_GAIN or job.tie_pct is not None:
            return
        if functions := find(self._sides.parent, job.parent.tree, job.candidate.tree):
            why = f"no benchmark enters {some(functions)}, so this says nothing against the idea"
            self.findings.refused = Refused("not_measured", why)

    def _check_totals(self, measured: Measured) -> None:
        """Check the guards against the baseline commit, so that small losses cannot add up over the run.

        The measurement has checked them only against the parent. `job.drift` has the scores of the earlier keeps, and
        only a number that comes near its limit with those is measured again.
        """
        job = self._job
        sides = self._sides
        # These numbers were too noisy to place on either side of their limit.
        in_doubt = set(measured.decision.in_doubt)
        for terms in guards.to_measure(measured.tally, job.drift, job.facts.survey.metrics):
            with holding(sides.baseline, job.baseline), _untampered(sides):
                total, _ = pairs.measure(sides.baseline, sides.candidate, terms, rules.decide)
            if total.decision.regressions:
                # `terms` is either for guarded metrics or for benchmarks, and each sort has its own limit.
                limit = "the guard's limit for the whole run" if terms.guards else "max_total_regress_pct"
                why = f"with the earlier keeps, past {limit}: {total.past_limits}"
                self.findings.refused = Refused("guard_regression", why, total.rows(total.decision.regressions))
                return
            in_doubt.update(total.decision.in_doubt)
            self.findings.warnings += total.decision.warnings
        if in_doubt:
            why = f"Too noisy to place on either side of the limit: {some(sorted(in_doubt))}."
            self.findings.add(unchecked("guards", why))
        else:
            self.findings.add(passed("guards"))


def is_verified(taken: Sequence[Pair], terms: Terms) -> bool:
    """Whether these are enough pairs for `verify`. That never depends on the gain that they show."""
    if len(taken) >= _EXACT_PAIRS and Tally(taken, terms).score.exact:
        return True
    # A dear measure has a plan, which may allow fewer pairs.
    wanted = min(_VERIFY_PAIRS, terms.decide.max_pairs) if terms.plan else _VERIFY_PAIRS
    return len(taken) >= wanted


def verify(sides: Sides, baseline: Revision, kept: Revision) -> Verdict:
    """Measure the run's whole gain: the last kept commit, `kept`, against the baseline commit.

    The number of pairs is fixed, since stopping when the result looks good would bias the figure.
    """

    def fixed(taken: Sequence[Pair], terms: Terms) -> Decision | MorePairs:
        return Decision("improved") if is_verified(taken, terms) else MorePairs(terms.focus)

    # The parent's side is used for the kept commit. `fixed` always says "improved", and leaves the size of the gain to
    # the verdict's score.
    with holding(sides.baseline, baseline), holding(sides.parent, kept):
        terms = pairs.terms_of(sides.context.config, sides.context.facts)
        measured, taken = pairs.measure(sides.baseline, sides.parent, terms, fixed)
    return conclude(Findings(measured, cases=Cases(sides.context.config, sides.context.facts.survey).changes(taken)))


@contextlib.contextmanager
def _untampered(sides: Sides) -> Iterator[None]:
    """Check both checkouts for changed files after a block in which candidate code has run.

    If the block has failed too, the tampering is reported in place of that failure, which it may have caused.
    """
    try:
        yield
    except EnvironmentChangedError:
        raise
    except ReasonError:
        _check_checkouts(sides)
        raise
    _check_checkouts(sides)


def _check_checkouts(sides: Sides) -> None:
    """Refuse the candidate if a file of its own checkout, or of its parent's, has changed since the build."""
    # `rewritten` has the tracked files that the baseline's own commands write to. Those are excused, as are new files.
    # Users know the parent as the measure commit.
    if changed := sides.parent.checkout.tampered(sides.context.facts.rewritten, new_files=False):
        raise Refusal(
            "baseline_tampered",
            f"The measure commit's checkout changed while the candidate ran: {some(changed)}. "
            "upnotch restores it before the next experiment, as `upnotch repair` would.",
        )
    if changed := sides.candidate.checkout.tampered(sides.context.facts.rewritten, new_files=False):
        raise Refusal("measurement_tampered", f"The candidate changed these files while it ran: {some(changed)}.")
