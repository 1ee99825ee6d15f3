"""Chooses the calls that reach the most of the scope in a short file, and groups them into benchmarks.

This is a stage of `init --from-tests`. The scope is the code that experiments may edit. A call's `lines` are the
different lines of the scope that it reaches, and its `work` is how many lines it runs, with repeats. "File lines" are
the lines that it takes in the written file.

The project's entry points get a benchmark each. Then come other functions, and then the remaining methods of classes,
for as long as they reach new lines. Whatever still reaches a new line after that goes into benchmarks of "others".

A call has `steps`: the recorded calls that make its objects, and then itself. The first `set_up_steps` of them are not
timed.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from upnotch.languages.python.from_tests.names import numbered, snake_case
from upnotch.languages.python.from_tests.usable_call import UsableCall, steps_key
from upnotch.oracle.portable import schema


class _Allowance(NamedTuple):
    """What one benchmark may hold. Its first call may exceed `file_lines` and `seconds`."""

    # Up to this number, calls are taken even if they reach no new line.
    fewest_calls: int
    most_calls: int
    file_lines: int
    seconds: float


_FOR_ENTRY_POINT = _Allowance(fewest_calls=5, most_calls=12, file_lines=24, seconds=0.006)
_FOR_LARGE_INPUT = _Allowance(fewest_calls=2, most_calls=4, file_lines=24, seconds=0.03)
_FOR_FUNCTION = _Allowance(fewest_calls=3, most_calls=8, file_lines=10, seconds=0.001)
_FOR_CLASS = _Allowance(fewest_calls=0, most_calls=10, file_lines=14, seconds=0.001)
# This is for all the "others" together.
_FOR_OTHERS = _Allowance(fewest_calls=0, most_calls=72, file_lines=80, seconds=0.006)
# The "others" are then split into benchmarks of at most this many calls.
_MOST_CALLS_IN_OTHERS = 12

# Each is the most benchmarks that there may be after a stage: entry points, more for those, functions, and classes.
_MOST_ENTRY_POINTS = 6
_MOST_WITH_REPEATS = 8
_MOST_WITH_FUNCTIONS = 14
_MOST_WITH_CLASSES = 18
# Every benchmark weighs the same in the score, so after the first few, each has to reach `_WORTHWHILE_LINES` new lines.
_FIRST_FEW_BENCHMARKS = 8
_WORTHWHILE_LINES = 8
# Even one of the first few has to add this share to the lines that are reached.
_WORTHWHILE_SHARE = 0.02
# An entry point gets a further benchmark while its calls reach this many new lines.
_LINES_FOR_REPEAT = 40
# A function is no entry point if it weighs less than this share of the heaviest, and also does so much less work.
_MINOR_SHARE = 0.05
# A benchmark is negligible under both this share of the slowest one's time, and this share of all the lines reached.
_NEGLIGIBLE_TIME_SHARE = 0.01
_NEGLIGIBLE_LINE_SHARE = 0.03

# No call is chosen that takes more lines of the file, or more time, than this.
_MOST_CALL_LINES = 60
_MOST_CALL_SECONDS = 0.1
# No benchmark of a function or a class is begun once the file has this many lines. The "others" come on top.
_MOST_FILE_LINES = 220
_LINES_PER_BENCHMARK = 6

# Running this many lines is worth as much as reaching one new line, so work matters mostly where reach is equal.
_WORK_PER_NEW_LINE = 10**6
# As a sign of an entry point, a function that calls it counts as much as this many tests that do.
_TESTS_PER_CALLER = 3
# A function that answers yes or no within this many lines is a short check, such as `is_array`.
_SHORT_CHECK_LINES = 2
# The weight of a function that only reads a field, makes a short check, or is given nothing, is divided by this.
_ACCESSOR_DISCOUNT = 100


def choose(file_lines: Mapping[UsableCall, int], test_counts: Mapping[str, int]) -> dict[str, list[UsableCall]]:
    """Return the calls of each benchmark, by its name.

    `file_lines` has every call on offer, with the lines that it would take. `test_counts` has how many tests call each
    function.
    """
    calls_by_function = _grouped(_candidates(file_lines), lambda call: call.name)
    chooser = _Chooser(file_lines)
    calls_by_entry_point = {}
    for entry_point in _entry_points(calls_by_function, test_counts):
        if chooser.is_one_more_reader(calls_by_function[entry_point]):
            continue
        calls_by_entry_point[entry_point] = calls_by_function.pop(entry_point)
        chooser.add(_title(entry_point), chooser.pick(calls_by_entry_point[entry_point], _FOR_ENTRY_POINT))
    # Most of a linter or a parser lies behind one entry point, and one benchmark's calls cannot reach it all.
    while name := chooser.most_promising(calls_by_entry_point, _MOST_WITH_REPEATS, _LINES_FOR_REPEAT):
        chooser.add(_title(name), chooser.pick(calls_by_entry_point[name], _FOR_ENTRY_POINT))
    while function := chooser.most_promising(calls_by_function, _MOST_WITH_FUNCTIONS):
        chooser.add(_title(function), chooser.pick(calls_by_function.pop(function), _FOR_FUNCTION))

    remaining = [call for calls in calls_by_function.values() for call in calls]
    methods = [call for call in remaining if "." in call.name]
    calls_by_class = _grouped(methods, lambda call: call.name.partition(".")[0])
    while class_name := chooser.most_promising(calls_by_class, _MOST_WITH_CLASSES):
        chooser.add(f"{class_name} methods", chooser.pick(calls_by_class.pop(class_name), _FOR_CLASS))

    # A benchmark can await its calls only if all of them are asynchronous.
    others = _grouped(chooser.pick(remaining, _FOR_OTHERS), lambda call: "async" if call.is_asynchronous else "plain")
    for alike in others.values():
        for calls in _split_by_cost(alike):
            chooser.add("others", calls)
    return _without_negligible(chooser.benchmarks)


def choose_large(file_lines: Mapping[UsableCall, int], taken_names: Collection[str]) -> dict[str, list[UsableCall]]:
    """Return one benchmark of a function's calls with grown input, or none if no such call will do."""
    calls = _Chooser(file_lines).pick(_candidates(file_lines), _FOR_LARGE_INPUT)
    return {numbered(f"test_{snake_case(_title(calls[0].name))}_large", taken_names): calls} if calls else {}


def _without_negligible(benchmarks: dict[str, list[UsableCall]]) -> dict[str, list[UsableCall]]:
    """Drop a benchmark that takes next to no time and reaches next to no code. It would weigh as much as any other."""
    seconds = {name: sum(call.seconds for call in calls) for name, calls in benchmarks.items()}
    reached = _lines_of([call for calls in benchmarks.values() for call in calls])
    return {
        name: calls
        for name, calls in benchmarks.items()
        if seconds[name] >= _NEGLIGIBLE_TIME_SHARE * max(seconds.values())
        or len(_lines_of(calls)) >= _NEGLIGIBLE_LINE_SHARE * len(reached)
    }


class _Chooser:
    """Builds up the benchmarks, and keeps count of the lines of the scope that they reach and of the file's length."""

    def __init__(self, file_lines: Mapping[UsableCall, int]) -> None:
        self._file_lines = file_lines
        self._file_lines_left = _MOST_FILE_LINES
        self._reached: set[int | str] = set()
        self.benchmarks: dict[str, list[UsableCall]] = {}

    def pick(self, calls: Sequence[UsableCall], allowance: _Allowance) -> list[UsableCall]:
        """Pick the calls for one benchmark, the most worthwhile first. Their lines count as reached from here on."""
        picked: list[UsableCall] = []
        lines_left = allowance.file_lines
        seconds_left = allowance.seconds
        while len(picked) < allowance.most_calls:
            options: Sequence[UsableCall] = [
                call
                for call in calls
                if call not in picked and self._file_lines[call] <= lines_left and call.seconds <= seconds_left
            ]
            if not options and not picked:
                options = calls
            if not options:
                break
            best = max(options, key=lambda call: self._worth(call, allowance))
            # `<=` tests for a subset: even the best call reaches no new line.
            if best.lines <= self._reached and len(picked) >= allowance.fewest_calls:
                break
            picked.append(best)
            self._reached |= best.lines
            lines_left -= self._file_lines[best]
            seconds_left -= best.seconds
        # A call is dropped if another picked call times it anyway.
        return [call for call in picked if not any(_includes(other, call) for other in picked)]

    def _worth(self, call: UsableCall, allowance: _Allowance) -> float:
        """Return the new lines that a call reaches, over the shares that it takes of the three allowances."""
        gain = len(call.lines - self._reached) + call.work / _WORK_PER_NEW_LINE
        share_of_calls = 1 / allowance.most_calls
        share_of_lines = self._file_lines[call] / allowance.file_lines
        share_of_time = call.seconds / allowance.seconds
        return gain / (share_of_calls + share_of_lines + share_of_time)

    def is_one_more_reader(self, calls: Sequence[UsableCall]) -> bool:
        """Whether the calls only read their objects, and mostly through lines that are reached already."""
        lines = _lines_of(calls)
        only_read = all(call.set_up_steps and call.has_no_data for call in calls)
        return only_read and len(lines - self._reached) < min(_WORTHWHILE_LINES, len(lines) / 2)

    def add(self, title: str, calls: list[UsableCall]) -> None:
        """Add a benchmark, under a fresh name that is made from the title."""
        name = numbered(f"test_{snake_case(title) or 'calls'}", self.benchmarks)
        self.benchmarks[name] = calls
        self._file_lines_left -= _LINES_PER_BENCHMARK + sum(self._file_lines[call] for call in calls)

    def most_promising(
        self, groups: Mapping[str, list[UsableCall]], most_benchmarks: int, least: int = 1
    ) -> str | None:
        """Return the group that reaches the most new lines, if there is room, and they are `least` and worthwhile."""
        if not groups or len(self.benchmarks) >= most_benchmarks or self._file_lines_left <= 0:
            return None
        new_lines = {name: len(_lines_of(calls) - self._reached) for name, calls in groups.items()}
        best = max(new_lines, key=new_lines.__getitem__)
        worthwhile: float = _WORTHWHILE_LINES
        if len(self.benchmarks) < _FIRST_FEW_BENCHMARKS:
            worthwhile = min(worthwhile, _WORTHWHILE_SHARE * len(self._reached))
        return best if new_lines[best] >= max(least, worthwhile) else None


def _candidates(file_lines: Mapping[UsableCall, int]) -> list[UsableCall]:
    """Return the calls that are short and quick enough. Private and trivial ones stay only if there are no others."""
    small = [
        call for call, lines in file_lines.items() if lines <= _MOST_CALL_LINES and call.seconds <= _MOST_CALL_SECONDS
    ]
    public = [call for call in small if not call.uses_private_module] or small
    return [call for call in public if not call.is_trivial and not call.makes_an_error] or public


def _grouped(calls: Sequence[UsableCall], key: Callable[[UsableCall], str]) -> dict[str, list[UsableCall]]:
    groups = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return dict(groups)


def _lines_of(calls: Sequence[UsableCall]) -> set[int | str]:
    return {line for call in calls for line in call.lines}


def _includes(longer: UsableCall, call: UsableCall) -> bool:
    """Whether `longer` times all the steps of `call`, and more."""
    if longer.set_up_steps or len(longer.steps) <= len(call.steps):
        return False
    return steps_key(longer.steps[: len(call.steps)]) == steps_key(call.steps)


def _entry_points(calls_by_function: Mapping[str, list[UsableCall]], test_counts: Mapping[str, int]) -> list[str]:
    """Return the functions that the most tests call, or that the most other functions do."""
    reaches = [_lines_of(calls) for calls in calls_by_function.values()]
    weights = {}
    for name, calls in calls_by_function.items():
        # Another function calls `name` if it reaches the first line that `name` runs, its "entry". Each function counts
        # as its own caller.
        first_line = calls[0].steps[-1]["entry"]
        callers = [reach for reach in reaches if first_line in reach]
        weight: float = test_counts.get(name, 0) + _TESTS_PER_CALLER * len(callers)
        weights[name] = weight / _ACCESSOR_DISCOUNT if _is_accessor(calls) else weight
    ranked = sorted(weights, key=lambda name: (-weights[name], name))
    work = {name: max(call.work for call in calls) for name, calls in calls_by_function.items()}

    def is_minor(name: str) -> bool:
        # Compiled code shows no work.
        return weights[name] < _MINOR_SHARE * weights[ranked[0]] and 0 < work[name] < _MINOR_SHARE * work[ranked[0]]

    return [name for name in ranked if weights[name] >= 1 and not is_minor(name)][:_MOST_ENTRY_POINTS]


def _is_accessor(calls: Sequence[UsableCall]) -> bool:
    """Whether a function only reads a field, makes a short check, or is given nothing.

    Every test may call such a function, and it is no entry point.
    """
    reads_a_field = all(call.set_up_steps and 0 < call.work < _WORTHWHILE_LINES for call in calls)
    is_given_nothing = all(len(call.steps) == 1 and not schema.arguments(call.steps[0]) for call in calls)
    is_short_check = all(type(call.view) is bool and 0 < call.work <= _SHORT_CHECK_LINES for call in calls)
    return reads_a_field or is_short_check or is_given_nothing


def _title(function: str) -> str:
    """Return what a function's benchmark is named after. That of a constructor is named after its class."""
    return function.removesuffix(".__init__").removesuffix(".__new__")


def _split_by_cost(calls: Sequence[UsableCall]) -> list[list[UsableCall]]:
    """Split calls into groups of even size and like cost, so that a slow call cannot hide a change in a quick one."""
    slowest_first = sorted(calls, key=lambda call: -call.seconds)
    groups = math.ceil(len(calls) / _MOST_CALLS_IN_OTHERS)
    return [slowest_first[n * len(calls) // groups : (n + 1) * len(calls) // groups] for n in range(groups)]
