"""Finds which frozen code gives the printed number at the baseline.

Either the work calls a frozen function and prints what it returns, or frozen code prints the number itself.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from upnotch.languages.python.watchers.judge import words
from upnotch.languages.python.watchers.judge.events import (
    Call,
    Plain,
    Seen,
    file_of,
    name_of,
)
from upnotch.languages.python.watchers.judge.results import (
    FORMS,
    Source,
    calls_of,
    is_near,
    labelled,
    lines_of,
    picked,
    results_of,
    rounding_of,
)
from upnotch.measure.watching import Run

# At the baseline, a number that is rounded by more than this share could match anything.
_COARSEST_MATCH = 0.05
# A number with fewer digits than this, such as 0 or 12, may match by chance.
_TELLING_DIGITS = 3
# Of the lines that have the number, this many are tried.
_MOST_LINES = 10


def find(runs: Sequence[Run], seen: Sequence[Seen]) -> Source | None:
    """Return the frozen code that has given the number in each of the baseline's runs, if there is any."""
    printing = _common(runs, seen, _printing)
    source = printing if printing and not printing.is_relayed else find_function(runs, seen) or printing
    if not source:
        return None
    is_plain = len({run.value for run in runs}) == 1 and _is_plain(runs[0])
    return replace(source, may_be_chance=is_plain and not _was_read(source, runs[0], seen[0]))


def _is_plain(run: Run) -> bool:
    """Whether the number is a small whole one or a round one, such as 12, 1500 or 0.5."""
    return not _is_telling(run) if float(run.value).is_integer() else _digits(run) == 1


def _was_read(source: Source, run: Run, seen: Seen) -> bool:
    """Whether Python has printed the line that was read, so that no other program has made the number out of it."""
    read = run.line.strip()
    lines = seen.lines if source.label is None else lines_of(source, seen)
    printed = [text.strip() for line in lines for text in line.text.splitlines()]
    # A script may put a name before a number that the judge has printed by itself.
    is_passed_on = source.label == "" and len(printed) == 1 and read.endswith(printed[0])
    return is_passed_on or any(text == read or (read in text and any(map(str.isalpha, read))) for text in printed)


def find_function(runs: Sequence[Run], seen: Sequence[Seen]) -> Source | None:
    """Return the frozen function that has returned the number in each of the baseline's runs, if there is any."""
    source = _common(runs, seen, _returning)
    if not source:
        return None
    # Each run's last call stands for it, since earlier ones may well be quicker estimates.
    calls = [calls_of(source, events)[-1] for events in seen]
    results = [results_of(source, events) for events in seen]
    steady = [(name, value) for name, value in calls[0].plain.items() if all(c.plain.get(name) == value for c in calls)]
    sizes = [(name, size) for name, size in calls[0].others.items() if all(c.others.get(name) == size for c in calls)]
    return replace(
        source,
        may_choose=all(len(found) > 1 and found[-1] in (min(found), max(found)) for found in results),
        arguments={name: value for name, value in steady if _chooses_data(name, value)},
        lengths={name: size for name, size in sizes if size and words.says(name, words.HELD_OUT, words.ANSWERS, "y")},
    )


def _chooses_data(name: str, value: Plain) -> bool:
    """Whether this argument of the judge picks its data or their amount. Others, such as `steps`, are the work's."""
    if words.says(name, words.INCIDENTAL, "name|title|hidden"):
        return False
    if isinstance(value, str):
        return words.says(value, words.HELD_OUT)
    if isinstance(value, bool):
        return words.says(name, words.HELD_OUT, words.TRAINING, "quick|fast")
    is_amount = name in ("n", "limit") or words.says(name, words.HELD_OUT, words.AMOUNT)
    return is_amount and not words.says(name, words.TRAINING, "min|leaf|per")


def _common(
    runs: Sequence[Run], seen: Sequence[Seen], sources: Callable[[Run, Seen], Iterator[Source]]
) -> Source | None:
    """Return the first source that fits every run."""
    found = [{repr(replace(one, results=0)): one for one in sources(*pair)} for pair in zip(runs, seen, strict=True)]
    for key, source in found[0].items():
        if all(key in others for others in found):
            results = max(others[key].results for others in found)
            return replace(source, results=results, rounding=min(map(rounding_of, runs)))
    return None


def _printing(run: Run, seen: Seen) -> Iterator[Source]:
    """Yield each way in which frozen code has printed the number, unless its caller has told it what to print."""
    rounding = rounding_of(run)
    found = [(line, label) for line in seen.lines for label, value in labelled(line) if is_near(value, run, rounding)]
    # The line that was read is the likeliest, and after it the latest.
    for line, label in sorted(found, key=lambda pair: run.line.strip() in pair[0].text)[: -_MOST_LINES - 1 : -1]:
        is_given = line.by_work and any(_is_given(call, run) for call in seen.calls if call.function == line.entry)
        if line.chain and not is_given:
            others = [said for other, said in found if other.is_works and other.pid != line.pid]
            is_relayed = label in others or (bool(others) and _is_telling(run))
            source = Source(line.entry, label=label, line=(file_of(line.chain[0]), line.number), is_relayed=is_relayed)
            yield from _picks(source, results_of(source, seen), run, ("last", "any"))


def _returning(run: Run, seen: Seen) -> Iterator[Source]:
    """Yield each way in which a frozen function has returned the number. The one that has ended last comes first."""
    places = dict.fromkeys((call.function, place) for call in reversed(seen.calls) for place in call.numbers)
    for picks in (("last",), ("mean", "sum", "any")):
        for function, place in places:
            calls = [call for call in seen.calls if call.function == function]
            is_named = words.says(name_of(function), words.SCORING)
            if not (is_named or (_is_telling(run) and picks == ("last",))) or _is_given(calls[-1], run):
                continue
            for form in FORMS if is_named else ["as it is"]:
                source = Source(function, place, form)
                yield from _picks(source, results_of(source, seen), run, picks)


def _picks(source: Source, results: Sequence[float], run: Run, picks: Sequence[str]) -> Iterator[Source]:
    rounding = min(rounding_of(run), _COARSEST_MATCH * abs(run.value))
    # Among several equal results, as of cases that all fail, nothing shows which is taken.
    is_unclear = source.label is None and len(results) > 1 and len(set(results)) == 1 and not _is_telling(run)
    for pick in picks:
        if not is_unclear and any(is_near(value, run, rounding) for value in picked(results, pick)):
            yield replace(source, pick=pick, results=len(results))


def _is_telling(run: Run) -> bool:
    return _digits(run) >= _TELLING_DIGITS


def _digits(run: Run) -> int:
    return len(f"{abs(run.value):.12g}".partition("e")[0].replace(".", "").strip("0"))


def _is_given(call: Call, run: Run) -> bool:
    """Whether the call has had the number from its caller, as one that rounds or prints it does."""
    given = [value for value in call.plain.values() if isinstance(value, int | float) and not isinstance(value, bool)]
    is_container = words.says(name_of(call.function), "mean|average|avg|median|sum|report|print|log|emit|show")
    is_container = is_container and bool(call.others) and not words.says(name_of(call.function), words.SCORING)
    return is_container or any(is_near(value, run, rounding_of(run)) for value in given)
