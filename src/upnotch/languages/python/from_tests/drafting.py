"""Builds a file of benchmarks from the calls that the tests make into the scope.

This leads `init --from-tests`. The scope is the code that experiments may edit, and a side is the checkout in which the
tests run. To screen a call is to try whether it can be repeated with no effect on anything else.

The calls are recorded, screened and chosen. The file is then written, and run once to drop any benchmark that fails.
"""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence

from upnotch.core.config import FROM_TESTS
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.languages.python.calls import capture
from upnotch.languages.python.from_tests import benchmark_file, choice, screen
from upnotch.languages.python.from_tests.names import UnwritableError
from upnotch.languages.python.from_tests.screen import ScreenedCalls
from upnotch.languages.python.from_tests.usable_call import UsableCall
from upnotch.measure import lockstep
from upnotch.measure.worker import Worker
from upnotch.oracle.portable.outcomes import Answer

# The calls of each benchmark, by its name.
Benchmarks = dict[str, list[UsableCall]]

# Recording takes at most this long for all tests.
_RECORDING_SECONDS = 20
# A single test is interrupted after this long.
_SECONDS_PER_TEST = 0.5
# Calls are chosen again, without those that disturb each other, at most this many times.
_MOST_ROUNDS = 10
# Once calls of a function have been dropped in this many rounds, the fault is the function's and not its input's.
_STRIKES_TO_DROP_FUNCTION = 2
# All the written benchmarks together may take this long to run once.
_TRIAL_RUN_SECONDS = 120
_INSTEAD = "Write a benchmark that uses the `benchmark` fixture, or time a command with `upnotch init --time CMD`."
NO_TESTS = (
    f"No tests that pytest can run are tracked, such as tests/test_*.py, so there are no calls to time. {_INSTEAD}"
)


def draft(side: Side, test_files: Sequence[str]) -> tuple[str, list[str]]:
    """Return the text of the file of benchmarks, and notes for the user.

    `side` has to be checked out and built. The file is written there too, at the path `FROM_TESTS`.
    """
    scope = capture.scope_files(side)
    recording = _record(side, test_files, scope)
    test_counts = recording["popular"]
    # This removes the files that the tests have left.
    side.sweep()
    side.transcript.step("trying the calls")
    screened = screen.screen_recording(side, recording["tests"], test_counts, scope)
    benchmarks = _choose_compatible(side, screened.usable, test_counts)
    if benchmarks:
        benchmarks = _those_that_run(side, benchmarks)
    if not benchmarks:
        why = _list_reasons(screened.unfit) or "they are too slow, too large to write out, or disturb each other"
        raise UsageError(f"None of the calls that the tests make is fit for a benchmark: {why}. {_INSTEAD}")
    text = benchmark_file.render(benchmarks)
    replace_file(side.path / FROM_TESTS, text.encode())
    return text, _notes(benchmarks, screened)


def _record(side: Side, test_files: Sequence[str], scope: list[str]) -> Answer:
    """Run the tests. In the result, "tests" has each function's cases, and "popular" how many tests call it."""
    side.transcript.step("recording the calls of the tests")
    # The empty list says that there are no benchmarks to record, and None that any test in the files will do.
    recording = capture.record_calls(side, test_files, scope, [], None, _RECORDING_SECONDS, _SECONDS_PER_TEST)
    if not recording.get("tests"):
        raise UsageError(
            f"The tests made no public call into {some(side.config.scope)} that could be recorded."
            f"{quote(recording['output'], 8)}\nIf they do not run in a clean checkout, "
            f"mend that. If the code is elsewhere, name it with `--scope`. {_INSTEAD}"
        )
    return recording


def _choose_compatible(side: Side, usable: Sequence[UsableCall], test_counts: Mapping[str, int]) -> Benchmarks:
    """Choose benchmarks whose calls give the same answers in one process as they do alone.

    A call that disturbs another is taken off the offer, and the choice is made again. Its function gets a strike.
    """
    on_offer = _lines_in_file(usable)
    strikes: Counter[str] = Counter()
    for _ in range(_MOST_ROUNDS):
        benchmarks = choice.choose(on_offer, test_counts)
        incompatible = screen.incompatible_calls(side, _all_calls(benchmarks))
        if not incompatible:
            return benchmarks
        strikes.update({call.name for call in incompatible})
        on_offer = {
            call: lines
            for call, lines in on_offer.items()
            if call not in incompatible and strikes[call.name] < _STRIKES_TO_DROP_FUNCTION
        }
    # The rounds are used up, so the last choice stands, without the calls that it has shown to be incompatible.
    remaining = {name: [call for call in calls if call in on_offer] for name, calls in benchmarks.items()}
    return {name: calls for name, calls in remaining.items() if calls}


def _lines_in_file(calls: Sequence[UsableCall]) -> dict[UsableCall, int]:
    """Return how many lines each call would take. A call that cannot be written is left out."""
    lines = {}
    for call in calls:
        with contextlib.suppress(UnwritableError, SyntaxError, ValueError, RecursionError):
            lines[call] = benchmark_file.estimate_lines(call)
    return lines


def _those_that_run(side: Side, benchmarks: Benchmarks) -> Benchmarks:
    """Write the file, time each benchmark as the baseline will, and return those that work."""

    def time_benchmark(_name: str, worker: Worker) -> None:
        lockstep.time_alone(worker)

    replace_file(side.path / FROM_TESTS, benchmark_file.render(benchmarks).encode())
    report = visits.visit_benchmarks(side, [FROM_TESTS], ["*"], time_benchmark, _TRIAL_RUN_SECONDS)
    return {name: calls for name, calls in benchmarks.items() if name in report.ids}


def _all_calls(benchmarks: Benchmarks) -> list[UsableCall]:
    return [call for calls in benchmarks.values() for call in calls]


def _notes(benchmarks: Benchmarks, screened: ScreenedCalls) -> list[str]:
    chosen = _all_calls(benchmarks)
    chosen_functions = {call.name for call in chosen}
    usable_functions = {call.name for call in screened.usable}
    notes = [
        f"The benchmarks make {count(len(chosen), 'call')} from the tests, to {len(chosen_functions)} of "
        f"{count(len(usable_functions), 'function')} that would do. "
        f"Read {FROM_TESTS}, and edit it if you like, before `baseline` freezes it."
    ]
    if screened.unfit:
        notes.append(f"Not fit for a benchmark: {_list_reasons(screened.unfit)}.")
    return notes


def _list_reasons(unfit: Mapping[str, str]) -> str:
    """Return a text such as "save, dump (it writes files); shout (it prints)", with the commonest reason first."""
    groups = []
    for reason, _ in Counter(unfit.values()).most_common():
        names = [name for name in unfit if unfit[name] == reason]
        groups.append(f"{some(names, 3)} ({reason})")
    return "; ".join(groups)
