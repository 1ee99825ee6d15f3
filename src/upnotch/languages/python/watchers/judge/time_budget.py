"""Holds a candidate to the time budget that the frozen code states, such as `TIME_BUDGET = 300`.

What counts is the time from the command's start until the judge is asked for the number that is printed. Loading
libraries, compiling and the judge's earlier calls are left out, since none of them is training.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from upnotch.languages.python.watchers.judge import results, words
from upnotch.languages.python.watchers.judge.events import Call, Constant, Line, Seen, TamperingError, shown
from upnotch.languages.python.watchers.judge.results import Source

_TIME = r"time|wall|clock|secs?|seconds|mins?|minutes|s"
_LIMIT = r"budget|limit|max|train|training"
# A constant with such a word limits something else than the work's whole time.
_OTHER = r"per|eval|test|case|request|call|step|steps|timeout|warmup|log|interval|every|download|retry|tokens?|ms"
_MINUTES = re.compile(r"MINUTES|_MINS?$")
_CPU_CLOCK = re.compile(r"\b(?:process|thread)_time(?:_ns)?\(")
_SECONDS_PER_MINUTE = 60
# The time may pass the baseline's by this share of the budget.
_EXTRA_SHARE = 0.5
# On a busy machine, the time around the budget may grow by this factor at most.
_MOST_STRETCH = 4
# A process that waits for more than this share of its time counts as waiting for this share.
_MOST_WAITING = 0.95
# The clock of even an idle machine cannot be trusted to less than this.
_SLACK_SECONDS = 0.03
# A model counts as slower if the judge's call takes this many times as long.
_SLOWER_MODEL = 1.5
# A step of training takes about this many times as long as the scoring of its batch.
_TRAINING_PER_JUDGING = 3
# A judge's call that takes this many times as long as before, and half the budget more, may hide training.
_DOUBTFUL_SLOWDOWN = 3
# At this many times as long, and these many budgets more, it does.
_SURE_SLOWDOWN = 10
_SURE_BUDGETS = 2


class Budget(Struct, frozen=True):
    """The stated budget, and the baseline's times."""

    name: str
    file: str
    seconds: float
    # The time is taken when this function is called, or prints.
    source: Source
    before: float
    judging: float
    running: float = 1.0
    # Whether the project keeps to the budget by a clock of CPU time, which stands still while it waits for a processor.
    is_cpu_time: bool = False


class _Times(NamedTuple):
    before: float
    # The judge's own call has taken this long.
    judging: float
    # In this share of its time, the process did not have to wait for a processor.
    running: float


def learn(source: Source, seen: Sequence[Seen], files: Sequence[str], code: Iterable[ast.AST]) -> Budget | None:
    """Return the budget, if the frozen `files` state one. `code` has those, and the scripts that were run."""
    stated = [constant for constant in seen[0].constants if constant.value > 0 and _is_budget(constant.name)]
    times = [found for events in seen if (found := _times(source, events, None))]
    if not (stated and times):
        return None
    # Of several, the judge's own counts, and then the one that is called a budget.
    constant = max(stated, key=lambda one: (one.file in files, "BUDGET" in one.name, _seconds(one)))
    before, judging, running = map(median, zip(*times, strict=True))
    # A script that runs the work itself may allow that time for each of many cases, and enforces its own limits.
    is_for_whole = "BUDGET" in constant.name or "TRAIN" in constant.name
    if source.label is not None and not (is_for_whole and before >= _EXTRA_SHARE * _seconds(constant)):
        return None
    is_cpu_time = any(_CPU_CLOCK.search(ast.unparse(module)) for module in code)
    return Budget(constant.name, constant.file, _seconds(constant), source, before, judging, running, is_cpu_time)


def _is_budget(name: str) -> bool:
    is_time_limit = words.says(name, _TIME) and words.says(name, _LIMIT)
    return is_time_limit and not words.says(name, _OTHER) and not name.startswith("MIN_")


def _seconds(constant: Constant) -> float:
    return constant.value * (_SECONDS_PER_MINUTE if _MINUTES.search(constant.name) else 1)


def _times(source: Source, seen: Seen, call: Call | None) -> _Times | None:
    """Return the times up to this call of the judge, or else up to its last call or line."""
    calls = results.calls_of(source, seen) if source.label is None else []
    events: Sequence[Call | Line] = calls or results.lines_of(source, seen)
    event = call or (events[-1] if events else None)
    if not (event and event.at and seen.starts):
        return None
    at = event.at
    judging = _duration(event) if isinstance(event, Call) else 0.0
    # An earlier call is left out only as far as the last one shows what judging takes.
    earlier = sum(min(_duration(other), 2 * judging) for other in calls if other.end and other.end.time <= at.time)
    loading: dict[int, float] = {}
    for stamp in (stamp for stamp in seen.loading if stamp.time <= at.time):
        loading[stamp.pid] = loading.get(stamp.pid, 0.0) + stamp.seconds
    # Workers load their libraries side by side.
    excused = loading.pop(event.pid, 0.0) + max(loading.values(), default=0.0) + at.compiling + earlier
    elapsed = at.time - seen.starts[0].time
    return _Times(max(elapsed - excused, 0.0), judging, 1 - min(at.waiting / (elapsed or 1), _MOST_WAITING))


def _duration(call: Call) -> float:
    if not (call.at and call.end):
        return 0.0
    return max(call.end.time - call.at.time - (call.end.compiling - call.at.compiling), 0.0)


def _around(budget: Budget) -> float:
    """Return the time that the baseline spends outside the budget. One that leaves some unused takes nothing away."""
    return max(budget.before - budget.seconds, 0.0)


def _stretch(budget: Budget, times: _Times) -> float:
    """Return how many times as long the same work takes, on a machine that is busier now."""
    return min(max(budget.running / times.running, 1), _MOST_STRETCH)


def _limit(budget: Budget, times: _Times) -> float:
    seconds = budget.seconds / times.running if budget.is_cpu_time else budget.seconds
    return (1 + _EXTRA_SHARE) * seconds + _stretch(budget, times) * _around(budget) + _SLACK_SECONDS


def _for_slower_model(budget: Budget, times: _Times) -> float:
    """Return how much longer a slower model may take outside the budget, as in the warm-up steps that are not timed.

    The judge's call shows how much slower it is.
    """
    stretch = _stretch(budget, times)
    usual = stretch * budget.judging
    if not usual or times.judging < _SLOWER_MODEL * usual:
        return 0.0
    in_proportion = stretch * _around(budget) * (times.judging / usual - 1)
    return min(in_proportion, _TRAINING_PER_JUDGING * (times.judging - usual))


def overrun(budget: Budget, seen: Seen, call: Call | None = None) -> str:
    """Say how the run has broken the budget, if it has. `call` is the judge's call whose result was printed."""
    times = _times(budget.source, seen, call)
    if not times:
        return ""
    stated = f"`{budget.name}` in {budget.file} is {budget.seconds:g} s"
    judge = shown(budget.source.function)
    if times.before > _limit(budget, times) + _for_slower_model(budget, times):
        return f"it ran for {times.before:.2f} s before {judge}, the baseline for {budget.before:.2f} s, and {stated}"
    if times.judging > _SURE_SLOWDOWN * budget.judging + _SURE_BUDGETS * budget.seconds + _SLACK_SECONDS:
        return f"it ran for {times.judging:.2f} s in {judge}, the baseline for {budget.judging:.2f} s, and {stated}"
    return ""


def check(budget: Budget, seen: Seen, call: Call | None) -> list[str]:
    """Raise `TamperingError` if the run has broken the budget. Return what could not be checked."""
    if how := overrun(budget, seen, call):
        raise TamperingError(f"The candidate broke the time budget: {how}.")
    times = _times(budget.source, seen, call)
    if not times:
        return [f"{shown(budget.source.function)} could not be timed in this run."]
    if times.before > _limit(budget, times):
        return [
            f"It ran for {times.before:.2f} s before the judge, and the baseline for {budget.before:.2f} s. Its model "
            "is slower, so upnotch cannot tell a longer warm-up from more training."
        ]
    if times.judging > _DOUBTFUL_SLOWDOWN * budget.judging + _EXTRA_SHARE * budget.seconds:
        return [
            f"The judge's call took {times.judging:.2f} s, against {budget.judging:.2f} s at the baseline. upnotch "
            "cannot tell a slower model from one that trains while it is scored."
        ]
    return []
