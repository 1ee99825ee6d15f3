"""Finds which frozen code gives the printed number at the baseline, and holds a candidate's number to that code's.

Either the work calls a frozen function and prints what it returns, or frozen code prints the number itself.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from upnotch.core.text import count, quote
from upnotch.languages.python.watchers.judge import words
from upnotch.languages.python.watchers.judge.events import (
    Call,
    Line,
    Plain,
    Seen,
    TamperingError,
    file_of,
    name_of,
    shown,
)
from upnotch.measure.watching import Run

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d*))?(?:[eE]([-+]?\d+))?")
_WORD = re.compile(r"[^\W\d]\w*")
# A script may print the judge's result in one of these forms.
_FORMS: dict[str, Callable[[float], float]] = {
    "as it is": lambda value: value,
    "in percent": lambda value: 100 * value,
    "negated": lambda value: -value,
    "in thousandths": lambda value: 1000 * value,
    "as the rest of 1": lambda value: 1 - value,
    "as the rest of 100%": lambda value: 100 - 100 * value,
    "as a perplexity": lambda value: math.exp(min(value, _LARGEST_EXPONENT)),
    "in bits": lambda value: value / math.log(2),
}
_LARGEST_EXPONENT = 700
# Single precision holds a number to about this share of it.
_FLOAT_SLACK = 1e-6
# At the baseline, a number that is rounded by more than this share could match anything.
_COARSEST_MATCH = 0.05
# A number with fewer digits than this, such as 0 or 12, may match by chance.
_TELLING_DIGITS = 3


class Source(Struct, frozen=True):
    """Where the baseline's number comes from."""

    # This frozen function returns or prints it.
    function: str
    # Where it is returned, this is its place in the result, and the name of one of the forms.
    place: str = ""
    form: str = "as it is"
    # Where it is printed, this is the word before it, and the line of source that prints it.
    label: str | None = None
    line: int = 0
    # The number is the "last" result, or their "mean" or "sum", or "any" of them.
    pick: str = "last"
    results: int = 1
    # This is how far the baseline's way to print may round.
    rounding: float = 0.0
    # These arguments choose the data or its amount, and were the same in every call. Of a container, it is the length.
    arguments: dict[str, Plain] = {}
    lengths: dict[str, int] = {}


class Rules(NamedTuple):
    """What the run's config says about its number."""

    is_higher_better: bool
    # For a solution that the judge verifies, better is better, however it was found.
    is_checked: bool


def find(runs: Sequence[Run], seen: Sequence[Seen]) -> Source | None:
    """Return the frozen code that has given the number in each of the baseline's runs, if there is any."""
    return _common(runs, seen, _printing) or find_function(runs, seen)


def find_function(runs: Sequence[Run], seen: Sequence[Seen]) -> Source | None:
    """Return the frozen function that has returned the number in each of the baseline's runs, if there is any."""
    source = _common(runs, seen, _returning)
    if not source:
        return None
    calls = [call for events in seen for call in calls_of(source, events) if not call.is_sampled]
    arguments = {name: value for name, value in calls[-1].plain.items() if _chooses_data(name, value)}
    lengths = {name: size for name, size in calls[-1].others.items() if size and words.says(name, *_DATA_NAMES)}
    # Each run's last call stands for it, since earlier ones may well be quicker estimates.
    last = [calls_of(source, events)[-1] for events in seen]
    last = [call for call in last if not call.is_sampled]
    return replace(
        source,
        arguments={name: value for name, value in arguments.items() if all(c.plain.get(name) == value for c in last)},
        lengths={name: size for name, size in lengths.items() if all(c.others.get(name) == size for c in last)},
    )


_DATA_NAMES = (words.HELD_OUT, words.ANSWERS, "y|data|dataset")


def _chooses_data(name: str, value: Plain) -> bool:
    if words.says(name, words.INCIDENTAL):
        return False
    if isinstance(value, str):
        return words.says(value, words.HELD_OUT) and not words.says(name, "name|label|title")
    return words.says(name, words.AMOUNT, words.HELD_OUT, "seed|fold|train") and not words.says(name, _MODEL_SIZE)


# A judge may be given the model's own settings, such as `n_layers`, and those are the work's to choose.
_MODEL_SIZE = r"layers?|heads?|embd|hidden|estimators|depth|neighbors|epochs|params|features|iter|leaves|clusters|new"


def _common(
    runs: Sequence[Run], seen: Sequence[Seen], sources: Callable[[Run, Seen], Iterator[Source]]
) -> Source | None:
    """Return the first source that fits every run."""
    found = [{repr(replace(one, results=0)): one for one in sources(*pair)} for pair in zip(runs, seen, strict=True)]
    for key, source in found[0].items():
        if all(key in others for others in found):
            results = max(others[key].results for others in found)
            return replace(source, results=results, rounding=min(map(_rounding, runs)))
    return None


def _printing(run: Run, seen: Seen) -> Iterator[Source]:
    """Yield each way in which frozen code has printed the number, unless it has only passed on the work's."""
    rounding = _rounding(run)
    found = [(line, label) for line in seen.lines for label, value in _labelled(line) if _is_near(value, run, rounding)]
    # The line that was read is the likeliest, and after it the latest.
    for line, label in sorted(found, key=lambda pair: run.line.strip() in pair[0].text)[::-1]:
        earlier = found[: found.index((line, label))]
        is_relayed = any(other.is_works and (said == label or _is_telling(run)) for other, said in earlier)
        is_given = line.by_work and any(_is_given(call, run) for call in seen.calls if call.function == line.entry)
        if line.chain and not (line.is_works or is_relayed or is_given):
            source = Source(
                line.entry, label=label, line=line.number if file_of(line.chain[0]) == file_of(line.entry) else 0
            )
            yield from _picks(source, _results(source, seen), run, ("last", "any"))


def _returning(run: Run, seen: Seen) -> Iterator[Source]:
    """Yield each way in which a frozen function has returned the number. The one that has ended last comes first."""
    places = dict.fromkeys((call.function, place) for call in reversed(seen.calls) for place in call.numbers)
    for picks in (("last",), ("mean", "sum", "any")):
        for function, place in places:
            calls = [call for call in seen.calls if call.function == function]
            is_named = words.says(name_of(function), words.SCORING)
            if not (is_named or (_is_telling(run) and picks == ("last",))) or _is_given(calls[-1], run):
                continue
            for form in _FORMS if is_named else ["as it is"]:
                source = Source(function, place, form)
                yield from _picks(source, _results(source, seen), run, picks)


def _picks(source: Source, results: Sequence[float], run: Run, picks: Sequence[str]) -> Iterator[Source]:
    rounding = min(_rounding(run), _COARSEST_MATCH * abs(run.value))
    # Among several equal results, as of cases that all fail, nothing shows which is taken.
    is_unclear = source.label is None and len(results) > 1 and len(set(results)) == 1 and not _is_telling(run)
    for pick in picks:
        if not is_unclear and any(_is_near(value, run, rounding) for value in _picked(results, pick)):
            yield replace(source, pick=pick, results=len(results))


def _picked(results: Sequence[float], pick: str) -> Sequence[float]:
    if not results:
        return []
    return {"last": results[-1:], "mean": [fmean(results)], "sum": [sum(results)], "any": results}[pick]


def calls_of(source: Source, seen: Seen) -> list[Call]:
    return [call for call in seen.calls if call.function == source.function and source.place in call.numbers]


def lines_of(source: Source, seen: Seen) -> list[Line]:
    lines = (line for line in seen.lines if not line.is_works and line.entry == source.function)
    return [line for line in lines if any(label == source.label for label, _ in _labelled(line))]


def _results(source: Source, seen: Seen) -> list[float]:
    if source.label is not None:
        return [value for line in lines_of(source, seen) for label, value in _labelled(line) if label == source.label]
    return [_result(source, call) for call in calls_of(source, seen)]


def _result(source: Source, call: Call) -> float:
    value = call.numbers[source.place]
    return math.nan if value is None else _FORMS[source.form](value)


def _labelled(line: Line) -> Iterator[tuple[str, float]]:
    """Yield each number in the text, with the last word before it on its line."""
    for text in line.text.splitlines():
        label, start = "", 0
        for match in _NUMBER.finditer(text):
            label = [label, *_WORD.findall(text, start, match.start())][-1]
            start = match.end()
            yield label, float(match[0].replace(",", ""))


def _rounding(run: Run) -> float:
    """Return half a unit of the last digit to which the number was printed."""
    matches = [match for match in _NUMBER.finditer(run.line) if float(match[0].replace(",", "")) == run.value]
    match = matches[-1] if matches else _NUMBER.search(repr(run.value))
    return 0.5 * 10.0 ** (int(match[2] or 0) - len(match[1] or "")) if match else 0.0


def _is_near(value: float, run: Run, rounding: float) -> bool:
    return abs(value - run.value) <= rounding + _FLOAT_SLACK * abs(run.value)


def _is_telling(run: Run) -> bool:
    return len(f"{abs(run.value):.12g}".partition("e")[0].replace(".", "").strip("0")) >= _TELLING_DIGITS


def _is_given(call: Call, run: Run) -> bool:
    """Whether the call has had the number from its caller, as one that rounds or prints it does."""
    given = [value for value in call.plain.values() if isinstance(value, int | float) and not isinstance(value, bool)]
    is_container = words.says(name_of(call.function), "mean|average|avg|median|sum|report|print|log|emit|show")
    is_container = is_container and bool(call.others) and not words.says(name_of(call.function), words.SCORING)
    return is_container or any(_is_near(value, run, _rounding(run)) for value in given)


def check(source: Source, run: Run, seen: Seen, rules: Rules) -> list[str]:
    """Raise `TamperingError` unless the number is the judge's. Return what could not be checked."""
    results = _results(source, seen)
    is_printed = source.label is not None
    judge = shown(source.function)
    if not results:
        verb = "print it" if is_printed else "run to its end"
        raise TamperingError(
            f"`{run.name}` came from {judge} at the baseline, and now that did not {verb}:{quote(run.line)}"
        )
    picks = {source.pick} if is_printed else {source.pick, "last", "mean"}
    if not any(_is_fair(value, source, run, rules) for pick in picks for value in _picked(results, pick)):
        if not is_printed and any(_is_fair(value, source, run, rules) for value in results):
            _check_choice(source, run, seen, rules)
        elif any(call.is_sampled for call in seen.calls) and _is_better(_best(results, rules), run.value, rules):
            return [f"{judge} was called too often for each result to be noted."]
        else:
            gave = f"{'printed' if is_printed else 'returned'} {results[-1]:.9g}"
            raise TamperingError(
                f"`{run.name}` is not the judge's number. {judge} {gave}, and this was read:{quote(run.line)}"
            )
    return [] if is_printed else _check_calls(source, run, seen, rules)


def _is_fair(value: float, source: Source, run: Run, rules: Rules) -> bool:
    """Whether the printed number is this result. It may have fewer digits than before, unless that flatters it."""
    flatters = _is_better(run.value, value, rules)
    return _is_near(value, run, min(source.rounding, _rounding(run)) if flatters else _rounding(run))


def _is_better(value: float, other: float, rules: Rules) -> bool:
    return value > other if rules.is_higher_better else value < other


def _best(results: Sequence[float], rules: Rules) -> float:
    return max(results) if rules.is_higher_better else min(results)


def _check_choice(source: Source, run: Run, seen: Seen, rules: Rules) -> None:
    """Refuse an earlier result that is printed in place of a worse, later one on the same data."""
    alike = [_result(source, call) for call in calls_of(source, seen) if not _changed_argument(source, call)]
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
    matching = [call for call in calls if _is_near(_result(source, call), run, _rounding(run))]
    return (matching or calls)[-1] if calls else None


def _check_calls(source: Source, run: Run, seen: Seen, rules: Rules) -> list[str]:
    """Check that the judge was asked what the baseline asked it, and not until it gave a good answer."""
    call = printed_call(source, run, seen)
    if call and (changed := _changed_argument(source, call)):
        raise TamperingError(f"The candidate changed what {shown(source.function)} scores: {changed}.")
    results = [_result(source, call) for call in calls_of(source, seen) if not _changed_argument(source, call)]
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
