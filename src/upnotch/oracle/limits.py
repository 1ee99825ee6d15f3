"""What the oracle cannot check in a run, whatever the candidate."""

from collections.abc import Collection, Iterable, Mapping

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import some
from upnotch.oracle.recording import Recording
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.facts import Survey

SWITCHED_OFF = "the oracle is switched off"


def unchecked_answers(config: Config, survey: Survey, recording: Recording, outputs: Iterable[Check]) -> dict[str, str]:
    """For each benchmark whose answers cannot be compared: why. `outputs` are the checks on what a command gives."""
    outcomes = {check.name: check.has_passed for check in outputs}
    if languages.kind_of(config).checks_answers:
        return {}
    if not config.oracle.enabled:
        return dict.fromkeys(survey.values, SWITCHED_OFF)
    if outcomes.get("oracle_command"):
        return {}
    if languages.kind_of(config).records_calls:
        return dict(recording.unchecked)
    if survey.ids:
        why = "calls are recorded only in Python"
    elif not languages.kind_of(config).times_command:
        why = "it is a number, not a call"
    elif outcomes.get("output_files") is False:
        why = "not all of the files that it writes can be compared"
    elif not (outcomes.get("output") or outcomes.get("output_files")):
        why = "it prints nothing that stays the same"
    else:
        return {}
    return dict.fromkeys(survey.values, why)


def answers(reasons: Mapping[str, str]) -> Check:
    """The check on the answers, given why those of some benchmarks were not compared."""
    if not reasons:
        return passed("answers")
    groups = [
        f"{some(name for name in reasons if reasons[name] == why)} ({why})" for why in dict.fromkeys(reasons.values())
    ]
    return unchecked(
        "answers",
        f"Beyond the tests, answers are not checked for {'; '.join(groups)}. An `oracle.command` can do that.",
    )


def unseen_inputs(config: Config, survey: Survey, recording: Recording, names: Collection[str]) -> str:
    """Why a gain in these benchmarks may not be general. Empty where that can be checked."""
    if not config.oracle.enabled:
        return f"Whether a gain is general goes unchecked, as {SWITCHED_OFF}."
    if languages.kind_of(config).records_calls:
        return " ".join(_of_recorded(recording, names))
    if survey.ids:
        return (
            "upnotch cannot vary these benchmarks' inputs, so whether a gain is general goes unchecked. "
            "Read the diffs for a cache or a special case."
        )
    if not languages.kind_of(config).times_command:
        return "upnotch cannot tell which inputs the command uses, so whether a gain is general goes unchecked."
    if survey.follows_seed:
        return ""
    return "The command's input does not vary with UPNOTCH_SEED, so whether a gain is general goes unchecked."


def _of_recorded(recording: Recording, names: Collection[str]) -> list[str]:
    found = []
    recorded = {name: recording.benchmarks[name] for name in names if name in recording.benchmarks}
    if fixed := [name for name in names if not recording.varies(name)]:
        found.append(f"No input can vary for {some(fixed)}, so whether a gain there is general goes unchecked.")
    if cached := [name for name, benchmark in recorded.items() if benchmark.caches]:
        found.append(f"The baseline itself caches in {some(cached)}, so a further cache there would go unnoticed.")
    if recurring := [name for name, benchmark in recorded.items() if benchmark.recurs]:
        found.append(
            f"Most texts in the input of {some(recurring)} cannot vary, so a cache of them would go unnoticed."
        )
    return found
