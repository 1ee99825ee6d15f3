"""All that the oracle asks of one candidate."""

import contextlib
import functools
import time
from collections.abc import Iterator

from upnotch.errors import Refusal
from upnotch.job import Job
from upnotch.measure import output, pairs
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import cases, limits, recording, unseen
from upnotch.oracle.answers import Answers, Replay
from upnotch.oracle.recording import Recording
from upnotch.process.child import Finished
from upnotch.rig import Rig, Side
from upnotch.verdict.checks import Check, only_before_keep, passed, unchecked
from upnotch.verdict.result import Checked, Findings

_COMMAND = "`oracle.command`"
_QUICK_SECONDS = 1
# Below this, the tests would be over before the answers were in.
_WORTH_OVERLAPPING_SECONDS = 1.5


def _replays(rig: Rig) -> bool:
    """Only Python's calls are recorded. For a metric, such as a model's loss, different answers are the whole point."""
    return rig.config.oracle.enabled and (rig.config.measure.is_live or rig.config.measure.kind == "time")


def _recording(side: Side) -> Recording:
    return recording.load(side) if _replays(side.rig) else Recording()


def _run_command(side: Side, seed: int) -> Finished:
    side.sweep()
    return side.shell("oracle", side.rig.config.oracle.command, {"UPNOTCH_SEED": str(seed)})


def _command_check(compared: Check, printed: str) -> Check:
    """A command that prints nothing judges by its exit code. One whose every line varies tells nothing."""
    if compared.has_passed or not printed.strip():
        return passed("oracle_command", compared.why if compared.has_passed else "")
    return unchecked("oracle_command", compared.why)


def _try_command(side: Side) -> Check:
    seed, comparison = fresh_seed(), output.Comparison(_COMMAND, side.rig.config.oracle.command, [side])
    first, second = (_run_command(side, seed) for _ in range(2))
    if not first.ok:
        raise side.failed("output_mismatch", _COMMAND, first)
    runs = [comparison.read(side, done) for done in (first, second)]
    comparison.learn(runs)
    check = _command_check(comparison.checks(runs[0])[0], first.stdout)
    if not check.has_passed:
        raise side.failure("output_mismatch", f"{_COMMAND} prints something else each time. Seed it with UPNOTCH_SEED.")
    return check


def prove(side: Side) -> list[str]:
    """At the baseline: record, try `oracle.command`, and return warnings of what the run cannot check."""
    rig = side.rig
    config, survey = rig.config, rig.facts.survey
    outputs = list(survey.checks)
    if config.oracle.enabled and config.oracle.command:
        outputs.append(_try_command(side))
    recorded = _recording(side)
    reasons = limits.unchecked_answers(config, survey, recorded, outputs)
    found = [limits.answers(reasons)]
    if reasons and config.oracle.enabled:
        found += [check for check in outputs if check.name == "output_files"]
    if why := limits.unseen_inputs(config, survey, recorded, pairs.terms(rig).focus):
        found.append(unchecked(unseen.NAME, why))
    rig.facts.unchecked = list(reasons)
    rig.facts.oracle_limits = [check for check in found if not check.has_passed]
    return [check.why for check in rig.facts.oracle_limits]


class Examiner(contextlib.ExitStack):
    def __init__(self, job: Job, rig: Rig) -> None:
        super().__init__()
        self._job, self._rig = job, rig
        self._reference = rig.base
        self._recording = Recording()
        self._replay: Replay | None = None

    def _open(self) -> Answers | None:
        job, rig = self._job, self._rig
        if job.baseline.tree != job.base.tree and self._reference is rig.base:
            self._reference = self.enter_context(rig.baseline.holding(job.baseline))
        self._recording = _recording(self._reference)
        if not (self._recording.tests or self._recording.benchmarks):
            return None
        answers = self.enter_context(Answers(self._reference, rig.candidate, self._recording, self._twin))
        answers.start()
        return answers

    def _twin(self) -> Side:
        rig = self._rig
        return self.enter_context(rig.baseline.holding(self._job.baseline)) if self._reference is rig.base else rig.base

    def _ask(self, answers: Answers, in_background: bool) -> None:
        diff = self._rig.source.read("diff-tree", "-p", "-U0", self._job.base.tree, self._job.candidate.tree)
        answers.begin(
            cases.choose(self._recording, diff[:200_000].decode(errors="replace"), fresh_seed()), in_background
        )

    @contextlib.contextmanager
    def beside_tests(self) -> Iterator[None]:
        """On a spare core the answers cost no time, and then a wrong change is told so even where it is no faster."""
        rig = self._rig
        seconds = rig.facts.seconds.get("quick_test", rig.facts.seconds.get("test", 0))
        # Project code beside the tests could meet them at a database or in a folder, and fail them.
        may_overlap = seconds > _WORTH_OVERLAPPING_SECONDS and not rig.config.reaches_outside
        if not (_replays(rig) and may_overlap and (answers := self._open())):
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

    def _record(self, found: Findings, are_compared: bool) -> None:
        """Add the check on the answers. The count of benchmarks comes from the same reasons, so the two agree."""
        config, survey = self._rig.config, self._rig.facts.survey
        reasons = limits.unchecked_answers(config, survey, self._recording, found.checks.values())
        command = found.checks.get("oracle_command")
        if config.measure.is_live and not (command and command.has_passed):
            reasons = dict.fromkeys(self._untold(), "the baseline gave no steady answer this time") | reasons
        check = limits.answers(reasons)
        # A command's output is compared in every pair. Calls and `oracle.command` may have had to wait for a win.
        is_pending = config.measure.is_live or (config.oracle.command and reasons)
        if is_pending and config.oracle.enabled and not are_compared:
            check, reasons = only_before_keep("answers"), dict.fromkeys(survey.values, "")
        found.add(check)
        found.oracle = Checked(len(survey.values) - len(reasons), len(survey.values))

    def _untold(self) -> list[str]:
        """The benchmarks that the replay was meant to compare, and could not."""
        compared = self._replay.compared if self._replay else set()
        return [name for name in self._rig.facts.survey.values if name not in compared]

    def pass_over(self, found: Findings) -> None:
        """For a candidate that has lost: record what has been compared on the way, and run nothing."""
        self._record(found, are_compared=self._replay is not None)
        found.add(only_before_keep(unseen.NAME))

    def compare_answers(self, found: Findings) -> None:
        """Refuse a candidate that gives other answers, or record which were compared."""
        rig = self._rig
        if self._replay is None and rig.config.oracle.enabled:
            rig.transcript.step("comparing answers")
            if answers := self._open():
                with answers:
                    self._ask(answers, in_background=False)
                    self._replay = answers.finish()
        if rig.config.oracle.enabled and rig.config.oracle.command:
            found.add(self._compare_command())
        found.warnings += self._replay.warnings if self._replay else []
        self._record(found, are_compared=True)

    def check_gain(self, found: Findings) -> None:
        """Record whether the gain is general, or refuse it. The answers have been compared."""
        rig, config = self._rig, self._rig.config
        assert found.measured
        if found.measured.decision.reason != "improved":
            found.add(unchecked(unseen.NAME, "There is no gain to try on them."))
        elif config.measure.is_live and config.oracle.enabled:
            with Answers(self._reference, rig.candidate, self._recording, self._twin) as answers:
                unseen.check(rig, self._recording, answers, found.measured.tally, found)
        elif why := limits.unseen_inputs(config, rig.facts.survey, self._recording, ()):
            found.add(unchecked(unseen.NAME, why))
        else:
            found.add(passed(unseen.NAME, "Each pair had a new UPNOTCH_SEED, which the command follows."))

    def _compare_command(self) -> Check:
        sides = reference, candidate = self._reference, self._rig.candidate
        comparison = output.Comparison(_COMMAND, self._rig.config.oracle.command, sides)
        self._rig.transcript.step("oracle.command")
        for _ in range(3 if self._rig.facts.seconds.get("oracle", 0) < _QUICK_SECONDS else 1):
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
