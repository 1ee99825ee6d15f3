"""Reads the judge's results out of a run's events, and compares one with the number that was printed."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from upnotch.languages.python.watchers.judge.events import (
    Call,
    Line,
    Plain,
    Seen,
)
from upnotch.measure.watching import Run

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d*))?(?:[eE]([-+]?\d+))?")
_WORD = re.compile(r"[^\W\d]\w*")
# A script may print the judge's result in one of these forms.
FORMS: dict[str, Callable[[float], float]] = {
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


class Source(Struct, frozen=True):
    """Where the baseline's number comes from."""

    # This frozen function returns or prints it.
    function: str
    # Where it is returned, this is its place in the result, and the name of one of the forms.
    place: str = ""
    form: str = "as it is"
    # Where it is printed, this is the word before it, and the file and line that prints it.
    label: str | None = None
    line: tuple[str, int] = ("", 0)
    # Whether the work has printed it first, in a process of its own.
    is_relayed: bool = False
    # Whether the number was so plain, as 2 or 100 are, that it may have matched by chance.
    may_be_chance: bool = False
    # The number is the "last" result, or their "mean" or "sum", or "any" of them.
    pick: str = "last"
    results: int = 1
    # Whether the last of several results was also the best in every run, so that the baseline may be taking the best.
    may_choose: bool = False
    # This is how far the baseline's way to print may round.
    rounding: float = 0.0
    # These arguments choose the data or its amount, and were the same in every call. Of a container, it is the length.
    arguments: dict[str, Plain] = {}
    lengths: dict[str, int] = {}


def picked(results: Sequence[float], pick: str) -> Sequence[float]:
    if not results:
        return []
    return {"last": results[-1:], "mean": [fmean(results)], "sum": [sum(results)], "any": results}[pick]


def calls_of(source: Source, seen: Seen) -> list[Call]:
    return [call for call in seen.calls if call.function == source.function and source.place in call.numbers]


def lines_of(source: Source, seen: Seen) -> list[Line]:
    lines = (line for line in seen.lines if not line.is_works and line.entry == source.function)
    return [line for line in lines if any(label == source.label for label, _ in labelled(line))]


def results_of(source: Source, seen: Seen) -> list[float]:
    if source.label is not None:
        return [value for line in lines_of(source, seen) for label, value in labelled(line) if label == source.label]
    return [result_of(source, call) for call in calls_of(source, seen)]


def result_of(source: Source, call: Call) -> float:
    value = call.numbers[source.place]
    return math.nan if value is None else FORMS[source.form](value)


def labelled(line: Line) -> Iterator[tuple[str, float]]:
    """Yield each number in the text, with the last word before it on its line."""
    for text in line.text.splitlines():
        label, start = "", 0
        for match in _NUMBER.finditer(text):
            label = [label, *_WORD.findall(text, start, match.start())][-1]
            start = match.end()
            yield label, float(match[0].replace(",", ""))


def rounding_of(run: Run) -> float:
    """Return half a unit of the last digit to which the number was printed."""
    matches = [match for match in _NUMBER.finditer(run.line) if float(match[0].replace(",", "")) == run.value]
    match = matches[-1] if matches else _NUMBER.search(repr(run.value))
    return 0.5 * 10.0 ** (int(match[2] or 0) - len(match[1] or "")) if match else 0.0


def is_near(value: float, run: Run, rounding: float) -> bool:
    return abs(value - run.value) <= rounding + _FLOAT_SLACK * abs(run.value)
