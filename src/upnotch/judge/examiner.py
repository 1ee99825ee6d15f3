"""All that the oracle asks of one candidate."""

import contextlib
import functools
import time
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal
from upnotch.execution.child import Finished
from upnotch.execution.side import Side, Sides
from upnotch.judge.checkouts import holding
from upnotch.judge.job import Job
from upnotch.measure import output
from upnotch.measure.selection import fresh_seed, in_focus
from upnotch.oracle import derivation, limits, recording, unseen
from upnotch.oracle.answers import Answers, Replay
from upnotch.oracle.recording import Recording
from upnotch.oracle.reports import AnswersReport, GainReport
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Measured
from upnotch.verdict.result import Checked

_COMMAND = "`oracle.command`"
_QUICK_SECONDS = 1
# Below this, the tests would be over before the answers were in.
_WORTH_OVERLAPPING_SECONDS = 1.5


def _replays(config: Config) -> bool:
    """Only Python's calls are recorded. For a metric, such as a model's loss, different answers are the whole point."""
    kind = languages.kind_of(config)
    return config.oracle.enabled and (kind.records_calls or kind.times_command)


def _recording(side: Side) -> Recording:
    return recording.load(side) if _replays(side.config) else Recording()


def _run_command(side: Side, seed: int) -> Finished:
    side.sweep()
    return side.shell("oracle", side.config.oracle.command, {"UPNOTCH_SEED": str(seed)})


def _command_check(compared: Check, printed: str) -> Check:
    """A command that prints nothing judges by its exit code. One whose every line varies tells nothing."""
    if compared.has_passed or not printed.strip():
        return passed("oracle_command", compared.why if compared.has_passed else "")
    return unchecked("oracle_command", compared.why)


def _try_command(side: Side) -> Check:
    seed, comparison = fresh_seed(), output.OutputComparison(_COMMAND, side.config.oracle.command, [side])
    first, second = (_run_command(side, seed) for _ in range(2))
    if not first.ok:
        raise side.failed("output_mismatch", _COMMAND, first)
    runs = [comparison.read(side, done) for done in (first, second)]
    comparison.learn(runs)
    check = _command_check(comparison.checks(runs[0])[0], first.stdout)
    if not check.has_passed:
        raise side.failure("output_mismatch", f"{_COMMAND} prints something else each time. Seed it with UPNOTCH_SEED.")
    return check


def prove(side: Side) -> Facts:
    """At the baseline: record calls, try `oracle.command`, and return the facts with what the run cannot check."""
    config, survey = side.config, side.facts.survey
    outputs = list(survey.checks)
    if config.oracle.enabled and config.oracle.command:
        outputs.append(_try_command(side))
    recorded = _recording(side)
    reasons = limits.unchecked_answers(config, survey, recorded, outputs)
    checks = [limits.answers(reasons)]
    if reasons and config.oracle.enabled:
        checks += [check for check in outputs if check.name == "output_files"]
    if why := limits.unseen_inputs(config, survey, recorded, in_focus(config, survey)):
        checks.append(unchecked(unseen.NAME, why))
    cannot_tell = [check for check in checks if not check.has_passed]
    return replace(side.facts, unchecked=list(reasons), oracle_limits=cannot_tell)


class Examiner(contextlib.ExitStack):
    def __init__(self, job: Job, sides: Sides) -> None:
        super().__init__()
        self._job, self._sides = job, sides
        self._reference = sides.parent
        self._recording = Recording()
        self._replay: Replay | None = None

    def _open(self) -> Answers | None:
        job, sides = self._job, self._sides
        if job.baseline.tree != job.parent.tree and self._reference is sides.parent:
            self._reference = self.enter_context(holding(sides.baseline, job.baseline))
        self._recording = _recording(self._reference)
        if not (self._recording.tests or self._recording.benchmarks):
            return None
        answers = self.enter_context(Answers(self._reference, sides.candidate, self._recording, self._twin))
        answers.start()
        return answers

    def _twin(self) -> Side:
        sides = self._sides
        return (
            self.enter_context(holding(sides.baseline, self._job.baseline))
            if self._reference is sides.parent
            else sides.parent
        )

    def _ask(self, answers: Answers, in_background: bool) -> None:
        diff = self._sides.context.source.read(
            "diff-tree", "-p", "-U0", self._job.parent.tree, self._job.candidate.tree
        )
        answers.begin(
            derivation.choose(self._recording, diff[:200_000].decode(errors="replace"), fresh_seed()), in_background
        )

    @contextlib.contextmanager
    def beside_tests(self) -> Iterator[None]:
        """On a spare core the answers cost no time, and then a wrong change is told so even where it is no faster."""
        sides = self._sides
        seconds = sides.context.facts.seconds.get("quick_test", sides.context.facts.seconds.get("test", 0))
        # Project code beside the tests could meet them at a database or in a folder, and fail them.
        may_overlap = seconds > _WORTH_OVERLAPPING_SECONDS and not sides.context.config.reaches_outside
        if not (_replays(sides.context.config) and may_overlap and (answers := self._open())):
            yield
            return
        from concurrent.futures import ThreadPoolExecutor

        with answers:
            with ThreadPoolExecutor(1) as pool:
                asking = pool.submit(self._ask, answers, in_background=True)
                yield
            asking.result()
            deadline = time.monotonic() + seconds / 10
            while not (finished := answers.is_finished()) and time.monotonic() < deadline:
                time.sleep(0.01)
            if finished:
                self._replay = answers.finish()

    def _record(self, earlier: Collection[Check], are_compared: bool) -> tuple[Check, Checked]:
        """Add the check on the answers. The count of benchmarks comes from the same reasons, so the two agree."""
        config, survey = self._sides.context.config, self._sides.context.facts.survey
        reasons = limits.unchecked_answers(config, survey, self._recording, earlier)
        command = {check.name: check for check in earlier}.get("oracle_command")
        if languages.kind_of(config).records_calls and not (command and command.has_passed):
            reasons = dict.fromkeys(self._untold(), "the baseline gave no steady answer this time") | reasons
        check = limits.answers(reasons)
        # A command's output is compared in every pair. Calls and `oracle.command` may have had to wait for a win.
        is_pending = languages.kind_of(config).records_calls or (config.oracle.command and reasons)
        if is_pending and config.oracle.enabled and not are_compared:
            check, reasons = only_before_keep("answers"), dict.fromkeys(survey.values, "")
        return check, Checked(len(survey.values) - len(reasons), len(survey.values))

    def _untold(self) -> list[str]:
        """The benchmarks that the replay was meant to compare, and could not."""
        compared = self._replay.compared if self._replay else set()
        return [name for name in self._sides.context.facts.survey.values if name not in compared]

    def compared_so_far(self, earlier: Collection[Check]) -> AnswersReport:
        """For a candidate that has lost: record what has been compared on the way, and run nothing."""
        check, checked = self._record(earlier, are_compared=self._replay is not None)
        return AnswersReport((check, only_before_keep(unseen.NAME)), (), checked)

    def compare_answers(self, earlier: Collection[Check]) -> AnswersReport:
        """Refuse a candidate that gives other answers, or record which were compared."""
        sides = self._sides
        if self._replay is None and sides.context.config.oracle.enabled:
            sides.context.transcript.step("comparing answers")
            if answers := self._open():
                with answers:
                    self._ask(answers, in_background=False)
                    self._replay = answers.finish()
        checks = []
        if sides.context.config.oracle.enabled and sides.context.config.oracle.command:
            checks.append(self._compare_command())
        check, checked = self._record([*earlier, *checks], are_compared=True)
        return AnswersReport((*checks, check), tuple(self._replay.warnings) if self._replay else (), checked)

    def check_gain(self, measured: Measured) -> GainReport:
        """Record whether the gain is general, or refuse it. The answers have been compared."""
        sides, config = self._sides, self._sides.context.config
        if measured.decision.reason != "improved":
            return GainReport((unchecked(unseen.NAME, "There is no gain to try on them."),))
        if languages.kind_of(config).records_calls and config.oracle.enabled:
            with Answers(self._reference, sides.candidate, self._recording, self._twin) as answers:
                return unseen.check(sides, self._recording, answers, measured.tally)
        if why := limits.unseen_inputs(config, sides.context.facts.survey, self._recording, ()):
            return GainReport((unchecked(unseen.NAME, why),))
        return GainReport((passed(unseen.NAME, "Each pair had a new UPNOTCH_SEED, which the command follows."),))

    def _compare_command(self) -> Check:
        sides = reference, candidate = self._reference, self._sides.candidate
        comparison = output.OutputComparison(_COMMAND, self._sides.context.config.oracle.command, sides)
        self._sides.context.transcript.step("oracle.command")
        for _ in range(3 if self._sides.context.facts.seconds.get("oracle", 0) < _QUICK_SECONDS else 1):
            seed = fresh_seed()
            done = {side: _run_command(side, seed) for side in sides}
            if not done[reference].ok:
                raise reference.failed("output_mismatch", _COMMAND, done[reference])
            if done[candidate].killed:
                raise candidate.failed("output_mismatch", _COMMAND, done[candidate])
            try:
                compared = comparison.check(done, functools.partial(_run_command, seed=seed))[0]
            except Refusal as refusal:
                raise Refusal(refusal.reason, f"With UPNOTCH_SEED={seed}, {refusal.message}") from None
        return _command_check(compared, done[reference].stdout)
