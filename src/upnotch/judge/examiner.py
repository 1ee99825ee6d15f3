"""Puts the oracle to work on one candidate, with the right language's recorder and the right checkouts.

The oracle checks that a candidate gives the same answers as the baseline commit, and that its gain holds on inputs that
it has not seen. A recorder notes the calls that the benchmarks make at the baseline. Cases are those calls and
variations of them, and a replayer is a process that runs cases in one checkout (a side). `oracle/` knows how to do all
that. This module chooses when, and in which sides.

The kind is the config's way to measure. One that `records_calls` has benchmarks whose calls can be replayed, one that
`times_command` times a whole command, and one that `checks_answers` does that by itself in every run. The config's
`oracle.command` is a command of the user's whose output has to stay the same. The parent is the commit that the
candidate has to beat, and a pair is one measurement of both. A `Check` is a line of the verdict: passed, or unchecked
with the reason.

Most candidates lose, and many runs have no calls to replay. So each of the oracle's larger parts is imported by the
function that starts it.
"""

import contextlib
import time
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from upnotch import languages
from upnotch.execution.context import Context
from upnotch.execution.side import Side, Sides
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Job
from upnotch.measure.selection import fresh_seed, in_focus
from upnotch.oracle import recording_cache, user_functions
from upnotch.oracle.limits import KindTraits, OracleLimits, answers_check
from upnotch.oracle.recorder import Recorder
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayers import Replayers, ReplaySides
from upnotch.oracle.reports import COMMAND_CHECK, UNSEEN_CHECK, AnswersReport, GainReport
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Measured
from upnotch.verdict.result import Checked

if TYPE_CHECKING:
    from upnotch.oracle.answers import AnswerComparison, ComparedAnswers

# Answers are compared beside the tests only if the tests take longer than this. Shorter tests would end first.
_WORTH_OVERLAPPING_SECONDS = 1.5
# Once the tests are over, the answers are waited for this share of the tests' time.
_GRACE_SHARE = 0.1
_POLL_SECONDS = 0.01
_MOST_DIFF_BYTES = 200_000


def prove(side: Side) -> Facts:
    """At the baseline, try the config's `oracle.command` and record the benchmarks' calls.

    Return the side's facts, with what the oracle cannot check in this run and why.
    """
    config = side.config
    # The survey is what the measure gave at the baseline. Its checks say if a command's output can be compared.
    survey = side.facts.survey
    output_checks = list(survey.checks)
    if config.oracle.command:
        from upnotch.oracle import command

        output_checks.append(command.prove(side))
    recorder = find_recorder(side.context)
    if config.oracle.enabled and not recorder:
        user_functions.check_files(side, can_replay=False)
    limits = _limits(side.context, recording_cache.load(recorder, side) if recorder else Recording())
    # This says why, for each benchmark whose answers cannot be compared.
    reasons = limits.unchecked_answers(output_checks)
    checks = [answers_check(reasons)]
    # The user then also learns why the files that a command writes cannot be compared.
    if reasons and config.oracle.enabled:
        checks += [check for check in output_checks if check.name == "output_files"]
    # This says why a gain in the scored benchmarks could not be tried on unseen inputs, or is empty.
    doubt = limits.doubt_about_gain(in_focus(config, survey))
    # A hold-out tries each gain on other inputs, and has a check of its own.
    if doubt and not side.facts.holdout:
        checks.append(unchecked(UNSEEN_CHECK, doubt))
    # It would mislead to advise comparing the answers where a change is meant to give better ones.
    cannot_tell = [check for check in checks if not (check.has_passed or survey.scores_answers)]
    return replace(side.facts, unchecked=list(reasons), oracle_limits=cannot_tell)


def find_recorder(context: Context) -> Recorder | None:
    """Return the recorder of the language that the measure's kind belongs to, or else the first that another offers."""
    config = context.config
    kind = languages.kind_of(config)
    # Any other number, such as a model's loss, may well be meant to come from different answers.
    is_time = kind.records_calls or kind.times_command or context.facts.survey.times_itself
    if not (config.oracle.enabled and is_time):
        return None
    # False sorts first, so the language that has this kind is asked first.
    for language in sorted(languages.every(), key=lambda language: language.own_kind(config) is None):
        if recorder := language.recorder(context):
            return recorder
    return None


def _limits(context: Context, recording: Recording) -> OracleLimits:
    """Return the object that says what the oracle cannot check with this config and this recording."""
    kind = languages.kind_of(context.config)
    # A script that times itself is a benchmark like any other, if its language has tried to record it.
    is_recorded_script = context.facts.survey.times_itself and bool(recording.benchmarks or recording.unchecked)
    traits = KindTraits(kind.checks_answers, kind.records_calls or is_recorded_script, kind.times_command)
    return OracleLimits(context.config.oracle.enabled, traits, context.facts.survey, recording)


class Examiner(contextlib.ExitStack):
    """Runs the oracle's checks on one candidate. The checkouts and processes that it takes end with this context.

    For a candidate that has won its measurement, call `compare_answers` and then `check_gain`. For one that has lost,
    call `compared_so_far`. A wrong answer raises `Refusal`.
    """

    def __init__(self, job: Job, sides: Sides) -> None:
        super().__init__()
        self._job = job
        self._sides = sides
        self._config = sides.context.config
        self._facts = sides.context.facts
        self._recorder = find_recorder(sides.context)
        # The reference is the side whose answers count as right. It holds the baseline commit once `_hold_reference`
        # has run. Until a candidate has been kept, the parent is the baseline commit, so its side will do.
        self._reference = sides.parent
        self._recording = Recording()
        self._compared: ComparedAnswers | None = None

    @contextlib.contextmanager
    def beside_tests(self) -> Iterator[None]:
        """Compare the answers while the caller runs the tests, if that can be done for free.

        On a spare core the answers cost no time, and a wrong change is then reported as wrong even if it is no faster.
        """
        test_seconds = self._facts.seconds.get("quick_test", self._facts.seconds.get("test", 0))
        # Project code beside the tests could meet them at a database, in a folder or on a GPU, and fail them.
        may_overlap = test_seconds > _WORTH_OVERLAPPING_SECONDS and self._sides.context.may_run_beside_gates
        replayers = self._start_replayers() if may_overlap else None
        if replayers is None:
            yield
            return
        from concurrent.futures import ThreadPoolExecutor

        with replayers:
            with ThreadPoolExecutor(1) as pool:
                beginning = pool.submit(self._begin_comparison, replayers, in_background=True)
                yield
            comparison = beginning.result()
            if _finishes_within(comparison, _GRACE_SHARE * test_seconds):
                self._compared = comparison.finish()

    def compared_so_far(self, earlier: Collection[Check]) -> AnswersReport:
        """Report what has been compared on the way, and run nothing. `earlier` has the verdict's checks so far."""
        are_compared = self._compared is not None and not self._recording.has_results
        check, checked = self._answers_check(earlier, are_compared)
        return AnswersReport((check, only_before_keep(UNSEEN_CHECK)), (), checked)

    def compare_answers(self, earlier: Collection[Check]) -> AnswersReport:
        """Refuse a candidate that gives other answers, or report which answers were compared.

        `earlier` has the verdict's checks so far.
        """
        settings = self._config.oracle
        if settings.enabled and self._compared is None:
            self._sides.context.transcript.step("comparing answers")
            if replayers := self._start_replayers():
                with replayers:
                    self._compared = self._begin_comparison(replayers, in_background=False).finish()
        if self._recorder and self._compared and self._compared.unasked:
            self._compared = self._with_second_round(self._recorder, self._compared)
        if self._recorder and self._recording.has_results:
            self._compare_results(self._recorder)
        if settings.enabled and (varied := self._facts.survey.varied_input).changes:
            from upnotch.oracle.command_input import check as varied_runs

            varied_runs.compare(self._sides.parent, self._sides.candidate, varied)
        on_command = []
        if settings.command:
            from upnotch.oracle import command

            on_command.append(command.compare(self._hold_reference(), self._sides.candidate))
        check, checked = self._answers_check([*earlier, *on_command], are_compared=True)
        further = []
        if self._recorder:
            further = self._recorder.further_checks(self._reference, self._sides.candidate, self._recording)
        return AnswersReport((*on_command, check, *further), self._compared.warnings if self._compared else (), checked)

    def check_gain(self, measured: Measured) -> GainReport:
        """Report whether the measured gain holds on unseen inputs. Call `compare_answers` first."""
        limits = _limits(self._sides.context, self._recording)
        if measured.decision.reason != "improved":
            return GainReport((unchecked(UNSEEN_CHECK, "There is no gain to try on them."),))
        if limits.traits.records_calls and limits.is_enabled:
            from upnotch.oracle import unseen

            assert self._recorder, "The language of a kind that records calls has a recorder."
            with self._replayers(self._recorder) as replayers:
                return unseen.check(self._sides.parent, replayers, limits, measured.tally)
        if limits.is_enabled and limits.survey.varied_input.changes:
            from upnotch.oracle.command_input import check as varied_runs

            sampler = languages.kind_of(self._config).measuring.sampler
            return varied_runs.check_gain(self._sides.parent, self._sides.candidate, measured.tally, sampler)
        # With nothing to time again, only a command whose input changes with each pair's seed leaves no doubt.
        if doubt := limits.doubt_about_gain(()):
            return GainReport((unchecked(UNSEEN_CHECK, doubt),))
        return GainReport((passed(UNSEEN_CHECK, "Each pair had a new UPNOTCH_SEED, which the command follows."),))

    def _with_second_round(self, recorder: Recorder, first: "ComparedAnswers") -> "ComparedAnswers":
        """Compare the cases that the first round had no time for, so that slow code is checked as well as fast code."""
        from upnotch.oracle import answers

        self._sides.context.transcript.step("comparing more answers")
        with self._replayers(recorder) as replayers:
            comparison = answers.AnswerComparison(replayers, first.unasked, answers.SECOND_ROUND_SECONDS)
            comparison.begin(in_background=False)
            return first.joined(comparison.finish())

    def _compare_results(self, recorder: Recorder) -> None:
        """Run the benchmarks whose calls cannot all be replayed, and add what comes of comparing their results."""
        from upnotch.oracle import answers, benchmark_results

        self._sides.context.transcript.step("comparing the benchmarks' results")
        sides = ReplaySides(self._reference, self._sides.candidate, self._twin)
        with benchmark_results.ResultReplayers(recorder, self._recording, sides) as replayers:
            cases = benchmark_results.cases(self._reference, self._recording.by_result)
            cases += benchmark_results.request_cases(self._recording)
            comparison = answers.AnswerComparison(replayers, cases)
            comparison.begin(in_background=False)
            results = comparison.finish()
        calls = self._compared or answers.ComparedAnswers(frozenset(), ())
        self._compared = replace(calls, names=calls.names | results.names, warnings=calls.warnings + results.warnings)

    def _hold_reference(self) -> Side:
        """Return a side that holds the baseline commit. If the parent is a later commit, that is the baseline's own."""
        if self._job.baseline.tree != self._job.parent.tree and self._reference is self._sides.parent:
            self._reference = self._hold_baseline_side()
        return self._reference

    def _hold_baseline_side(self) -> Side:
        """Check out and build the baseline commit in its own side, and keep it there until this context ends."""
        return self.enter_context(holding(self._sides.baseline, self._job.baseline))

    def _twin(self) -> Side:
        """Return a side that holds the parent commit and is not the reference, as a second checkout of trusted code.

        The oracle asks this twin whether the parent gives a differing answer too, so that the candidate is not to
        blame.
        """
        return self._hold_baseline_side() if self._reference is self._sides.parent else self._sides.parent

    def _replayers(self, recorder: Recorder) -> Replayers:
        return Replayers(recorder, self._recording, ReplaySides(self._reference, self._sides.candidate, self._twin))

    def _start_replayers(self) -> Replayers | None:
        """Load the recording, and start both sides' replayers. Return None if there is nothing to replay."""
        if not self._recorder:
            return None
        self._recording = recording_cache.load(self._recorder, self._hold_reference())
        if not self._recording.has_cases:
            return None
        replayers = self.enter_context(self._replayers(self._recorder))
        # This starts the reference's replayer and the candidate's, so that they load while the cases are derived.
        replayers.pair()
        return replayers

    def _begin_comparison(self, replayers: Replayers, in_background: bool) -> "AnswerComparison":
        """Derive cases with the candidate's diff in view, and start both sides on them.

        The diff gives constants to try as inputs, and shows which functions deserve the most cases.
        """
        from upnotch.oracle import answers, changed_code, derivation

        trees = (self._job.parent.tree, self._job.candidate.tree)
        diff = self._sides.context.source.read("diff-tree", "-p", "-U0", *trees)
        text = diff[:_MOST_DIFF_BYTES].decode(errors="replace")
        distances = changed_code.find(self._sides.parent, text)
        further = replayers.recorder.further_cases(self._reference, self._recording, text, distances, fresh_seed())
        cases = derivation.choose(self._recording, text, fresh_seed(), further, distances)
        cases += replayers.recorder.swept_cases(self._recording, text, fresh_seed(), distances)
        comparison = answers.AnswerComparison(replayers, cases)
        comparison.begin(in_background)
        return comparison

    def _answers_check(self, earlier: Collection[Check], are_compared: bool) -> tuple[Check, Checked]:
        """Return the check on the answers, and how many of all the benchmarks had their answers compared.

        `are_compared` says whether the comparison has been run. For a losing candidate it may have been skipped.
        """
        limits = _limits(self._sides.context, self._recording)
        benchmarks = limits.survey.values
        # This says why, for each benchmark whose answers cannot be compared.
        reasons = limits.unchecked_answers(earlier)
        has_command_passed = any(check.name == COMMAND_CHECK and check.has_passed for check in earlier)
        if limits.traits.records_calls and not has_command_passed:
            compared = self._compared.names if self._compared else frozenset()
            missed = [name for name in benchmarks if name not in compared]
            # Where a benchmark has a reason already, that reason wins.
            reasons = dict.fromkeys(missed, "the baseline gave no steady answer this time") | reasons
            if self._compared and self._compared.cut_short:
                reasons = dict.fromkeys(benchmarks, self._compared.cut_short) | reasons
        # A measured command's output is compared in every pair. Calls and `oracle.command` may have to wait for a win.
        waits_for_win = limits.traits.records_calls or bool(self._config.oracle.command and reasons)
        waits_for_win |= limits.survey.times_itself and not self._facts.unchecked
        if waits_for_win and (limits.is_enabled or self._config.oracle.command) and not are_compared:
            return only_before_keep("answers"), Checked(0, len(benchmarks))
        untouched: set[str] = set()
        if reasons and self._recorder and self._compared:
            untouched = self._recorder.untouched(self._reference, self._sides.candidate, self._recording)
        check = answers_check(reasons, self._recording.on_own_input_alone(), untouched)
        return check, Checked(len(benchmarks) - len(reasons), len(benchmarks))


def _finishes_within(comparison: "AnswerComparison", seconds: float) -> bool:
    """Wait up to `seconds` for the comparison to finish, and return whether it has."""
    deadline = time.monotonic() + seconds
    while not comparison.is_finished():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
