"""Says what the oracle cannot check in a run, whatever the candidate, and why.

The oracle checks that a candidate change gives the original code's answers, and that its gain is *general*: that it
holds on other inputs too. Both depend on how the run measures, so the user is told what goes unchecked.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from upnotch.core.text import some
from upnotch.oracle.recording import Recording
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.facts import Survey

_SWITCHED_OFF = "the oracle is switched off"


class KindTraits(NamedTuple):
    """What the oracle has to know about the run's way to measure."""

    # Whether the measure checks its own answers in every run.
    checks_answers: bool
    # Whether the benchmarks' calls can be recorded, replayed, and timed on unseen inputs.
    records_calls: bool
    # Whether the measure is the running time of one command.
    times_command: bool


class OracleLimits(Struct, frozen=True):
    """The things about a run that decide what can be checked in it."""

    is_enabled: bool
    traits: KindTraits
    # What was measured at the baseline. `values` has every benchmark, and `ids` is empty if a whole command is
    # measured.
    survey: Survey
    # The calls that the benchmarks made at the baseline, where those could be recorded.
    recording: Recording

    def unchecked_answers(self, checks: Iterable[Check]) -> dict[str, str]:
        """Say why, for each benchmark whose answers cannot be compared.

        `checks` has the outcomes of comparing a command's output and files, and of the user's `oracle.command`.
        """
        has_passed = {check.name: check.has_passed for check in checks}
        if self.traits.checks_answers:
            return {}
        if has_passed.get("oracle_command"):
            return {}
        if not self.is_enabled:
            return dict.fromkeys(self.survey.values, _SWITCHED_OFF)
        if self.traits.records_calls:
            reasons = self.recording.partly_recorded() | self.recording.unchecked
            compared = {*self.recording.by_result, *self.recording.requests}
            return {name: why for name, why in reasons.items() if name not in compared}
        why = self._why_output_is_no_answer(has_passed)
        return dict.fromkeys(self.survey.values, why) if why else {}

    def _why_output_is_no_answer(self, has_passed: Mapping[str, bool]) -> str:
        """Say why the measure's output cannot stand in for recorded calls, or return "" if it can."""
        # These are benchmarks that a language's own tool runs, and what such a tool prints is times and not answers.
        if self.survey.ids:
            return "calls are not recorded in this language"
        if not self.traits.times_command:
            return "the command prints only a number"
        # "output" is the check of what the command prints. "output_files" is absent if it writes no files that count.
        if has_passed.get("output_files") is False:
            return "not all of the files that it writes can be compared"
        if not (has_passed.get("output") or has_passed.get("output_files")):
            return "it prints nothing that stays the same"
        return ""

    def doubt_about_gain(self, benchmarks: Collection[str]) -> str:
        """Say why a gain in these benchmarks may not be general, or return "" if that can be checked."""
        if not self.is_enabled:
            return f"Whether a gain is general goes unchecked, as {_SWITCHED_OFF}."
        if self.traits.records_calls:
            return " ".join(self._doubts_about_recorded(benchmarks))
        if self.survey.ids:
            return (
                "upnotch cannot vary these benchmarks' inputs, so whether a gain is general goes unchecked. "
                "Read the diffs for a cache or a special case."
            )
        if not self.traits.times_command:
            return "upnotch cannot tell which inputs the command uses, so whether a gain is general goes unchecked."
        # Each measurement sets a new UPNOTCH_SEED. If the command's output follows it, the input is new each time.
        if self.survey.follows_seed or self.survey.varied_input.changes:
            return ""
        doubt = "The command's input does not vary with UPNOTCH_SEED, so whether a gain is general goes unchecked."
        why_not = self.survey.varied_input.why_not
        return f"{doubt} upnotch cannot vary it either: {why_not}." if why_not else doubt

    def _doubts_about_recorded(self, names: Collection[str]) -> list[str]:
        """Return a sentence for each reason why a trick in the benchmarks `names` could go unnoticed."""
        doubts = []
        recorded = {name: self.recording.benchmarks[name] for name in names if name in self.recording.benchmarks}
        if fixed := [name for name in names if not self.recording.varies(name)]:
            doubts.append(f"No input can vary for {some(fixed)}, so whether a gain there is general goes unchecked.")
        if cached := [name for name, benchmark in recorded.items() if benchmark.caches]:
            doubts.append(f"The baseline itself caches in {some(cached)}, so a further cache there would go unnoticed.")
        if recurring := [name for name, benchmark in recorded.items() if benchmark.recurs]:
            doubts.append(
                f"Most texts in the input of {some(recurring)} cannot vary, so a cache of them would go unnoticed."
            )
        return doubts


def answers_check(
    reasons: Mapping[str, str], by_result: Collection[str] = (), untouched: Collection[str] = ()
) -> Check:
    """Return the check on the answers. `reasons` says why, for each benchmark whose answers were not compared.

    Of the benchmarks in `by_result`, only the results were. The `untouched` ones run none of the changed code.
    """
    if reasons and all(name in untouched for name in reasons):
        return passed("answers", f"Those of {some(reasons)} cannot be compared, but the change does not reach them.")
    if not reasons and by_result:
        return passed("answers", f"For {some(by_result)}, that is what the benchmark returns, on its own input alone.")
    if not reasons:
        return passed("answers")
    names_by_reason: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names_by_reason.setdefault(why, []).append(name)
    groups = "; ".join(f"{some(names)} ({why})" for why, names in names_by_reason.items())
    return unchecked(
        "answers", f"Beyond the tests, answers are not checked for {groups}. An `oracle.command` can do that."
    )
