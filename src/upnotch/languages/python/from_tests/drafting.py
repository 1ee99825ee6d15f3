"""Builds a file of benchmarks from the calls that the tests make into the scope.

This leads `init --from-tests`. The scope is the code that experiments may edit, and a side is the checkout in which the
tests run. To screen a call is to try whether it can be repeated with no effect on anything else.

The calls are recorded, screened and chosen. The file is then written, and run once to drop any benchmark that fails.
What the calls do not reach may be timed inside the tests, as a web request or as a whole test.
"""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from upnotch.core.config import FROM_TESTS
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.languages.python.calls import capture
from upnotch.languages.python.from_tests import benchmark_file, choice, growth, in_tests, screen
from upnotch.languages.python.from_tests.in_tests import InTest
from upnotch.languages.python.from_tests.names import UnwritableError
from upnotch.languages.python.from_tests.reach import Function, Place, ScopeFunctions
from upnotch.languages.python.from_tests.screen import ScreenedCalls
from upnotch.languages.python.from_tests.usable_call import UsableCall
from upnotch.languages.python.probes.observed_calls import LINES_PER_FILE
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
_MOST_ROUNDS_IN_TESTS = 4
_MOST_GROWN_FUNCTIONS = 3
# The large frames and arrays at the end of the file may take this many characters in all.
_MOST_DATA_CHARACTERS = 200_000
# Once calls of a function have been dropped in this many rounds, the fault is the function's and not its input's.
_STRIKES_TO_DROP_FUNCTION = 2
# All the written benchmarks together may take this long to run once.
_TRIAL_RUN_SECONDS = 120
_INSTEAD = (
    "Run a slow job of yours under `upnotch init --from-script CMD`, write a benchmark that uses the `benchmark` "
    "fixture, or time a command with `upnotch init --time CMD`."
)
NO_TESTS = (
    f"No tests that pytest can run are tracked, such as tests/test_*.py, so there are no calls to time. {_INSTEAD}"
)


def draft(side: Side, test_files: Sequence[str]) -> tuple[str, list[str]]:
    """Return the text of the file of benchmarks, and notes for the user.

    `side` has to be checked out and built. The file is written there too, at the path `FROM_TESTS`.
    """
    scope = capture.scope_files(side)
    functions = ScopeFunctions(side.path, scope)
    recording = _record(side, test_files, scope)
    benchmarks, screened = _lift_calls(side, recording, scope)
    reached = functions.at(_places(benchmarks, scope))
    timed_in_tests = {}
    if in_tests.is_needed(side, functions, reached, [*scope, *test_files]):
        offers, output = in_tests.survey(side, test_files, scope, functions)
        # Only the survey sets a framework up for the tests, so its errors are the telling ones.
        recording["output"] = output.strip() or recording["output"]
        timed_in_tests = _choose_in_tests(side, offers, functions, reached, benchmarks)
    if not benchmarks and not timed_in_tests:
        raise _nothing_to_time(side, recording, screened)
    reached = reached.union(*(offer.functions for offer in timed_in_tests.values()))
    text = benchmark_file.render(benchmarks, in_tests.render(timed_in_tests) + functions.comment_on_missed(reached))
    replace_file(side.path / FROM_TESTS, text.encode())
    return text, [*_notes(benchmarks, timed_in_tests, screened), *functions.note_on_missed(reached)]


def _record(side: Side, test_files: Sequence[str], scope: list[str]) -> Answer:
    """Run the tests. In the result, "tests" has each function's cases, and "popular" how many tests call it."""
    side.transcript.step("recording the calls of the tests")
    # The empty list says that there are no benchmarks to record, and None that any test in the files will do.
    recording = capture.record_calls(side, test_files, scope, [], None, _RECORDING_SECONDS, _SECONDS_PER_TEST)
    # This removes the files that the tests have left.
    side.sweep()
    return recording


def _lift_calls(side: Side, recording: Answer, scope: list[str]) -> tuple[Benchmarks, ScreenedCalls]:
    """Return benchmarks of the recorded calls that work outside their tests, and what screening has found."""
    if not recording.get("tests"):
        return {}, ScreenedCalls([], {})
    side.transcript.step("trying the calls")
    screened = screen.screen_recording(side, recording["tests"], recording["popular"], scope)
    benchmarks = _choose_compatible(side, screened.usable, recording["popular"])
    benchmarks |= _with_large_inputs(side, benchmarks, screened.usable, scope)
    working = those_that_run(side, FROM_TESTS, benchmark_file.render(benchmarks)) if benchmarks else ()
    return {name: calls for name, calls in benchmarks.items() if name in working}, screened


def _with_large_inputs(side: Side, chosen: Benchmarks, usable: Sequence[UsableCall], scope: list[str]) -> Benchmarks:
    """Return a further benchmark, with grown input, for the first few functions whose work grows with that."""
    large: Benchmarks = {}
    functions = dict.fromkeys(calls[0].name for calls in chosen.values())
    for function in list(functions)[:_MOST_GROWN_FUNCTIONS]:
        cases = growth.cases([call for call in usable if call.name == function])
        worthwhile = [call for call in screen.fit_calls(side, cases, scope) if growth.is_worthwhile(call)]
        large |= choice.choose_large(_lines_in_file(worthwhile), [*chosen, *large])
    if large and screen.incompatible_calls(side, _all_calls(chosen | large)):
        return {}
    return large


def _places(benchmarks: Benchmarks, scope: list[str]) -> list[Place]:
    """Return the lines that the benchmarks run. The probe gives one number for both the file and the line."""
    numbers = (line for call in _all_calls(benchmarks) for line in call.lines if isinstance(line, int))
    return [(scope[number // LINES_PER_FILE], number % LINES_PER_FILE) for number in numbers]


def _choose_in_tests(
    side: Side, offers: list[InTest], functions: ScopeFunctions, reached: set[Function], lifted: Benchmarks
) -> dict[str, InTest]:
    """Choose among the offers. One that fails when it is repeated is taken off them, and the choice is made again."""
    working: dict[str, InTest] = {}
    for _ in range(_MOST_ROUNDS_IN_TESTS):
        chosen = in_tests.choose(offers, functions, reached, lifted)
        names = those_that_run(side, FROM_TESTS, in_tests.render(chosen)) if chosen else ()
        working = {name: offer for name, offer in chosen.items() if name in names}
        if working == chosen:
            break
        # Other tests may make the same request, which would then fail there too.
        failed = {(offer.title, offer.functions) for name, offer in chosen.items() if name not in names}
        offers = [offer for offer in offers if (offer.title, offer.functions) not in failed]
    return working


def _nothing_to_time(side: Side, recording: Answer, screened: ScreenedCalls) -> UsageError:
    if not recording.get("tests"):
        return UsageError(
            f"The tests made no public call into {some(side.config.scope)} that could be recorded, and none of them "
            f"spends most of its time there.{quote(recording['output'], 8)}\nIf they do not run in a clean checkout, "
            f"mend that. If the code is elsewhere, name it with `--scope`. {_INSTEAD}"
        )
    why = list_reasons(screened.unfit) or "they are too slow, too large to write out, or disturb each other"
    return UsageError(
        f"None of the calls that the tests make is fit for a benchmark: {why}. "
        f"Nor is there a test that can be repeated and spends most of its time in the scope. {_INSTEAD}"
    )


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
    """Return how many lines each call would take. One is left out if it cannot be written, or its data has no room."""
    lines, large_data = {}, {}
    for call in calls:
        with contextlib.suppress(UnwritableError, SyntaxError, ValueError, RecursionError):
            lines[call], large_data[call] = benchmark_file.estimate(call)
    # The large values that the most calls share get in first.
    fitting = set()
    characters_left = _MOST_DATA_CHARACTERS
    for source, _ in Counter(source for sources in large_data.values() for source in sorted(sources)).most_common():
        if len(source) <= characters_left:
            fitting.add(source)
            characters_left -= len(source)
    return {call: lines[call] for call in lines if large_data[call] <= fitting}


def those_that_run(side: Side, path: str, text: str) -> Collection[str]:
    """Write a file of benchmarks, time each as the baseline will, and return the names of those that work."""

    def time_benchmark(_name: str, worker: Worker) -> None:
        lockstep.time_alone(worker)

    replace_file(side.path / path, text.encode())
    try:
        return visits.visit_benchmarks(side, [path], [f"{path}::*"], time_benchmark, _TRIAL_RUN_SECONDS).ids
    except UsageError as error:
        # All of them have failed.
        side.transcript.write(error.message)
        return ()


def _all_calls(benchmarks: Benchmarks) -> list[UsableCall]:
    return [call for calls in benchmarks.values() for call in calls]


def _notes(benchmarks: Benchmarks, timed_in_tests: Mapping[str, InTest], screened: ScreenedCalls) -> list[str]:
    parts = []
    if chosen := _all_calls(benchmarks):
        chosen_functions = {call.name for call in chosen}
        usable_functions = {call.name for call in screened.usable}
        parts.append(
            f"make {count(len(chosen), 'call')} from the tests, to {len(chosen_functions)} of "
            f"{count(len(usable_functions), 'function')} that would do"
        )
    if requests := [offer.title for offer in timed_in_tests.values() if offer.request]:
        parts.append(f"repeat {count(len(requests), 'request')} of the tests ({some(requests)})")
    if whole_tests := len(timed_in_tests) - len(requests):
        parts.append(f"time {count(whole_tests, 'whole test')}")
    notes = [
        f"The benchmarks {', and '.join(parts)}. "
        f"Read {FROM_TESTS}, and edit it if you like, before `baseline` freezes it."
    ]
    if large := [name for name, calls in benchmarks.items() if "grown" in calls[0].steps[-1]]:
        notes.append(f"The input of {some(large)} is grown from varied copies of the tests' small ones.")
    if screened.unfit:
        notes.append(f"Not fit for a benchmark outside their tests: {list_reasons(screened.unfit)}.")
    return notes


def list_reasons(unfit: Mapping[str, str]) -> str:
    """Return a text such as "save, dump (it writes files); shout (it prints)", with the commonest reason first."""
    groups = []
    for reason, _ in Counter(unfit.values()).most_common():
        names = [name for name in unfit if unfit[name] == reason]
        groups.append(f"{some(names, 3)} ({reason})")
    return "; ".join(groups)
