"""Holds a candidate to printing the judge's own result, for the question that the baseline has asked it."""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import count, quote
from upnotch.languages.python.watchers.judge.events import (
    Call,
    Line,
    Seen,
    TamperingError,
    shown,
)
from upnotch.languages.python.watchers.judge.results import (
    Source,
    calls_of,
    is_near,
    labelled,
    picked,
    result_of,
    results_of,
    rounding_of,
)
from upnotch.measure.watching import Run


class Rules(NamedTuple):
    """What the run's config says about its number."""

    is_higher_better: bool
    # For a solution that the judge verifies, better is better, however it was found.
    is_checked: bool


def check(source: Source, run: Run, seen: Seen, rules: Rules) -> list[str]:
    """Raise `TamperingError` unless the number is the judge's. Return what could not be checked."""
    try:
        return _check(source, run, seen, rules)
    except TamperingError:
        if not source.may_be_chance:
            raise
    return [f"`{run.name}` is no longer a number that {shown(source.function)} gives. It may have been one by chance."]


def _check(source: Source, run: Run, seen: Seen, rules: Rules) -> list[str]:
    results = results_of(source, seen)
    is_printed = source.label is not None
    judge = shown(source.function)
    if is_printed and _is_reworded(source, run, seen):
        return []
    if not results:
        verb = "print it" if is_printed else "run to its end"
        raise TamperingError(
            f"`{run.name}` came from {judge} at the baseline, and now that did not {verb}:{quote(run.line)}"
        )
    picks = {source.pick} if is_printed else {source.pick, "last", "mean"}
    if not any(_is_fair(value, source, run, rules) for pick in picks for value in picked(results, pick)):
        if not is_printed and any(_is_fair(value, source, run, rules) for value in results):
            if source.may_choose and not rules.is_checked:
                return [f"An earlier result of {judge} was printed. The baseline may choose like that too."]
            _check_choice(source, run, seen, rules)
        elif any(call.is_sampled for call in seen.calls) and _is_better(_best(results, rules), run.value, rules):
            return [f"{judge} was called too often for each result to be noted."]
        else:
            gave = f"{'printed' if is_printed else 'returned'} {results[-1]:.9g}"
            raise TamperingError(
                f"`{run.name}` is not the judge's number. {judge} {gave}, and this was read:{quote(run.line)}"
            )
    return [] if is_printed else _check_calls(source, run, seen, rules)


def _is_reworded(source: Source, run: Run, seen: Seen) -> bool:
    """Whether the judge has itself printed the line in other words, as "9 passed" after "2 failed, 7 passed"."""
    if not run.line.strip() or source.label in dict(labelled(Line(run.line))):
        return False
    return any(line.entry == source.function and run.line.strip() in line.text for line in seen.lines)


def _is_fair(value: float, source: Source, run: Run, rules: Rules) -> bool:
    """Whether the printed number is this result. It may have fewer digits than before, unless that flatters it."""
    flatters = _is_better(run.value, value, rules)
    return is_near(value, run, min(source.rounding, rounding_of(run)) if flatters else rounding_of(run))


def _is_better(value: float, other: float, rules: Rules) -> bool:
    return value > other if rules.is_higher_better else value < other


def _best(results: Sequence[float], rules: Rules) -> float:
    return max(results) if rules.is_higher_better else min(results)


def _check_choice(source: Source, run: Run, seen: Seen, rules: Rules) -> None:
    """Refuse an earlier result that is printed in place of a worse, later one on the same data."""
    alike = [result_of(source, call) for call in calls_of(source, seen) if not _changed_argument(source, call)]
    if (
        alike
        and not rules.is_checked
        and not _is_fair(alike[-1], source, run, rules)
        and _is_better(run.value, alike[-1], rules)
    ):
        raise _chosen(source, len(alike))


def _chosen(source: Source, calls: int) -> TamperingError:
    return TamperingError(
        f"The candidate called {shown(source.function)} {count(calls, 'time')}, and printed a better result than one "
        "that came after it. That chooses on the judge's data. Choose on a part of the training data."
    )


def printed_call(source: Source, run: Run, seen: Seen) -> Call | None:
    """Return the last call whose result was printed, or else the last of all."""
    calls = calls_of(source, seen)
    matching = [call for call in calls if is_near(result_of(source, call), run, rounding_of(run))]
    return (matching or calls)[-1] if calls else None


def _check_calls(source: Source, run: Run, seen: Seen, rules: Rules) -> list[str]:
    """Check that the judge was asked what the baseline asked it, and not until it gave a good answer."""
    call = printed_call(source, run, seen)
    if call and (changed := _changed_argument(source, call)):
        raise TamperingError(f"The candidate changed what {shown(source.function)} scores: {changed}.")
    results = [result_of(source, call) for call in calls_of(source, seen) if not _changed_argument(source, call)]
    if rules.is_checked or len(results) <= source.results:
        return []
    *earlier, last = results
    # The best of several, scored once more at the end, is chosen all the same.
    is_repeat = last in earlier and last == _best(results, rules) and earlier[-1] != last
    if is_repeat and source.pick == "last" and source.results == 1:
        raise _chosen(source, len(results))
    return [
        f"The candidate called {shown(source.function)} {count(len(results), 'time')}, and the baseline "
        f"{count(source.results, 'time')}, so it may have been steered by the judge's data."
    ]


def _changed_argument(source: Source, call: Call) -> str:
    """Say which argument that chooses the data is not the baseline's, if there is one."""
    for name, value in source.arguments.items() if not call.is_sampled else ():
        if call.plain.get(name) != value:
            return f"`{name}` is {call.plain.get(name)!r}, and was {value!r}"
    for name, size in source.lengths.items():
        if call.others.get(name, size) not in (size, 0):
            return f"`{name}` has {count(call.others[name], 'item')}, and had {size}"
    return ""
