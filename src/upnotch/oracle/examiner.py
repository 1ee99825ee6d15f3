"""All that the oracle asks of one candidate."""

import contextlib
import functools
import time
from collections.abc import Iterator

from upnotch.errors import Refusal
from upnotch.job import Job
from upnotch.measure import output, pairs
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import cases, recording, unseen
from upnotch.oracle.answers import Answers
from upnotch.oracle.recording import Recording
from upnotch.process.child import Finished
from upnotch.rig import Rig, Side
from upnotch.text import some
from upnotch.verdict.result import Checked, Verdict
from upnotch.verdict.rules import Tally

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


def _unchecked(rig: Rig, found: Recording) -> dict[str, str]:
    config, survey = rig.config, rig.facts.survey
    if config.measure.kind == "kernel":  # its harness checks them in every run
        return {}
    if not config.oracle.enabled:
        return dict.fromkeys(survey.values, "the oracle is switched off")
    if config.oracle.command or survey.output_is_steady:
        return {}
    if config.measure.is_live:
        return found.unchecked
    if survey.ids:
        return dict.fromkeys(survey.values, "calls are recorded only in Python")
    why = "it prints nothing that stays the same" if config.measure.kind == "time" else "it is a number, not a call"
    return dict.fromkeys(survey.values, why)


def _warning(unchecked: dict[str, str]) -> list[str]:
    reasons = dict.fromkeys(unchecked.values())
    groups = (f"{some(name for name in unchecked if unchecked[name] == why)} ({why})" for why in reasons)
    return [
        f"Beyond the tests, answers are not checked for {'; '.join(groups)}. An `oracle.command` can do that."
    ] * bool(unchecked)


def prove(side: Side) -> list[str]:
    """At the baseline: record, try `oracle.command`, and return warnings."""
    rig = side.rig
    if rig.config.oracle.enabled and rig.config.oracle.command:
        seed = fresh_seed()
        first, second = (_run_command(side, seed) for _ in range(2))
        if not first.ok:
            raise side.failed("output_mismatch", "`oracle.command`", first)
        if first.stdout.strip() and not output.is_steady(side, first, second):
            raise side.failure(
                "output_mismatch", "`oracle.command` prints something else each time. Seed it with UPNOTCH_SEED."
            )
    found = _recording(side)
    rig.facts.unchecked = list(unchecked := _unchecked(rig, found))
    focus = [name for name in pairs.terms(rig).focus if name in found.benchmarks]
    return [*_warning(unchecked), *unseen.warnings(found, focus)]


class Examiner(contextlib.ExitStack):
    def __init__(self, job: Job, rig: Rig) -> None:
        super().__init__()
        self._job, self._rig = job, rig
        self._reference = rig.base
        self._recording = Recording()
        self._warnings: list[str] | None = None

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
        if not (_replays(rig) and seconds > _WORTH_OVERLAPPING_SECONDS and (answers := self._open())):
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
                self._warnings = answers.finish()

    @property
    def checked(self) -> Checked:
        """How many benchmarks have had their answers compared so far."""
        survey = self._rig.facts.survey
        compared = self._warnings is not None or survey.output_is_steady or self._rig.config.measure.kind == "kernel"
        return Checked(
            (len(survey.values) - len(_unchecked(self._rig, self._recording))) * compared, len(survey.values)
        )

    def examine(self, tally: Tally, verdict: Verdict) -> None:
        """For a would-be KEEP: refuse it, overrule it, or add to it what was checked."""
        rig = self._rig
        if self._warnings is None and rig.config.oracle.enabled:
            rig.transcript.step("comparing answers")
            if answers := self._open():
                with answers:
                    self._ask(answers, in_background=False)
                    self._warnings = answers.finish()
        if rig.config.oracle.enabled and rig.config.oracle.command:
            self._compare_command()
        self._warnings = self._warnings or []
        verdict.oracle = self.checked
        verdict.warnings += [*self._warnings, *_warning(_unchecked(rig, self._recording))]
        if verdict.reason != "improved" or not rig.config.oracle.enabled:
            return
        if rig.config.measure.is_live:
            with Answers(self._reference, rig.candidate, self._recording, self._twin) as answers:
                unseen.check(rig, self._recording, answers, tally, verdict)
        elif rig.facts.survey.ids:
            verdict.warnings.append(
                "upnotch cannot vary these benchmarks' inputs, so whether the gain is general went unchecked. "
                "Read the diff for a cache or a special case."
            )
        elif rig.config.measure.kind == "time" and not rig.facts.survey.follows_seed:
            verdict.warnings.append(
                "The command's input does not vary with UPNOTCH_SEED, so whether the gain is general went unchecked."
            )

    def _compare_command(self) -> None:
        sides = reference, candidate = self._reference, self._rig.candidate
        self._rig.transcript.step("oracle.command")
        for _ in range(3 if self._rig.facts.seconds.get("oracle", 0) < _QUICK_SECONDS else 1):
            seed = fresh_seed()
            done = {side: _run_command(side, seed) for side in sides}
            if not done[reference].ok:
                raise reference.failed("output_mismatch", "`oracle.command`", done[reference])
            if done[candidate].killed:
                raise candidate.failed("output_mismatch", "`oracle.command`", done[candidate])
            try:
                output.check("`oracle.command`", *sides, done, functools.partial(_run_command, seed=seed))
            except Refusal as refusal:
                raise Refusal(refusal.reason, f"With UPNOTCH_SEED={seed}, {refusal.message}") from None
