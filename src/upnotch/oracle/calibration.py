"""Makes the recording: the calls that the baseline commit's benchmarks and tests make into the project.

Every candidate change is later checked on those calls. A language's `Recorder` captures them on a side, which is a
checkout. Each benchmark is then replayed, to learn whether its answers can be compared and how its input may vary.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from upnotch.core import secrets
from upnotch.core.config import Oracle
from upnotch.core.errors import EnvironmentChangedError, ReasonError
from upnotch.execution.side import Side
from upnotch.measure.selection import in_focus
from upnotch.oracle import benchmark_results, compare, packed_arguments, user_functions
from upnotch.oracle.cases import Case
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.shape import TOKEN
from upnotch.oracle.recorder import Calibration, Recorder
from upnotch.oracle.recording import Recording

# The search for a way to vary the inputs gets this long for all benchmarks together.
_SEARCH_SECONDS = 60
# Each benchmark's share of that time is held between these two bounds.
_SHORTEST_SEARCH_SECONDS = 2
_LONGEST_SEARCH_SECONDS = 10
# Besides its search, a benchmark's replay may take this long.
_REPLAY_SECONDS = 5
# On top of that, it may take this many times as long as its recorded calls took.
_REPLAY_FACTOR = 10
# It also gets this long for each value in its arguments.
_REPLAY_SECONDS_PER_NODE = 5e-5


def record(recorder: Recorder, side: Side) -> Recording:
    """Record the baseline commit, which `side` holds. A failure only leaves its benchmarks unchecked."""
    # These are the benchmarks that were found and measured at the baseline, by name.
    survey = side.facts.survey
    benchmarks = survey.values if survey.times_itself else survey.ids
    if recorder.is_compiled:
        user_functions.refuse_in_compiled_language(side)
    if obstacle := recorder.obstacle(side):
        user_functions.check_files(side, can_replay=False)
        return Recording(unchecked=dict.fromkeys(survey.ids, obstacle))
    side.transcript.step("recording calls")
    try:
        captured = user_functions.apply(recorder, side, packed_arguments.keep(side, recorder.capture(side)))
        vocabulary = _vocabulary(captured.literals)
        recording = Recording({}, captured.unrecorded, captured.tests, captured.path, vocabulary, captured.made)
        recording = replace(recording, sequences=captured.sequences, type_checks=captured.type_checks)
        recording = replace(recording, expects_gaps=captured.expects_gaps, plan=captured.plan)
        if captured.benchmarks:
            recording = _with_benchmarks(recorder, side, recording, captured.benchmarks)
        return benchmark_results.prove(recorder, side, recording, captured.partial)
    except (EnvironmentChangedError, user_functions.SettingError):
        # Unchanged code that worked before now fails, or the user's own check does. So no verdict could be trusted.
        raise
    except ReasonError as error:
        side.transcript.write(error.message)
        return Recording(unchecked=dict.fromkeys(benchmarks, "recording its calls failed"))
    finally:
        # This removes the files that the benchmarks and tests have left in the checkout.
        side.sweep()


def _vocabulary(literals: Sequence[str]) -> list[str]:
    """Return the words in the source's string literals, in small letters and without any secret.

    When an input is varied, these words are taken for keywords that the code looks for, and as a rule they stay.
    """
    text = secrets.hide("\n".join(literals)).replace(secrets.HIDDEN, " ")
    return sorted({token for token in TOKEN.findall(text.lower()) if not token.isdigit()})


def _with_benchmarks(
    recorder: Recorder, side: Side, recording: Recording, captured: Mapping[str, list[Step]]
) -> Recording:
    """Replay the `captured` benchmarks, and return `recording` with them added.

    One that can be replayed goes into `benchmarks`. One whose answers cannot be compared goes into `unchecked`. A
    benchmark may be in both.
    """
    side.transcript.step("deriving inputs")
    search_seconds = _search_seconds(side)
    cases = []
    for name, steps in captured.items():
        limit = _REPLAY_SECONDS + search_seconds.get(name, 0) + _REPLAY_FACTOR * schema.recorded_seconds(steps)
        cases.append(Case(name, steps, limit + _REPLAY_SECONDS_PER_NODE * schema.size(steps)))
    calibrations = recorder.calibrate(side, recording, cases, search_seconds)
    # `effect` names a side effect, such as writing files, that rules out a replay.
    benchmarks = {name: each.benchmark for name, each in calibrations.items() if not each.effect}
    reasons = {name: _why_unchecked(calibrations.get(name), side.config.oracle) for name in captured}
    unchecked = recording.unchecked | {name: why for name, why in reasons.items() if why}
    return replace(recording, benchmarks=benchmarks, unchecked=unchecked)


def _search_seconds(side: Side) -> dict[str, float]:
    """Return the search time by benchmark. Only those in the score, the focus, are ever timed on unseen inputs."""
    focus = in_focus(side.config, side.facts.survey)
    share = _SEARCH_SECONDS / max(len(focus), 1)
    return dict.fromkeys(focus, min(_LONGEST_SEARCH_SECONDS, max(_SHORTEST_SEARCH_SECONDS, share)))


def _why_unchecked(calibration: Calibration | None, settings: Oracle) -> str:
    """Say why a benchmark's answers cannot be compared, or return "" if they can."""
    if calibration is None:
        return "its replay does not end"
    if calibration.effect:
        return calibration.effect
    # These are the results of two replays in a row, on the same code.
    first, second = {"outcomes": calibration.first}, {"outcomes": calibration.second}
    if compare.difference(calibration.benchmark.steps, first, second, settings):
        return "its answer differs from call to call"
    # A result such as None, or an object that shows nothing of itself, cannot tell a wrong answer from a right one.
    return "" if compare.shows_something(calibration.first) else "its result shows nothing in public"
