"""Reads the times in the JSON that a Google Benchmark program prints, for `gbench.py`.

The JSON is read row by row, and not as a whole, since what a benchmark prints comes between the rows.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from upnotch.core.text import one_line
from upnotch.languages.cpp.catalogue import ListedBenchmark
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError

# A row is a JSON object that starts with `"name"`, and has each field on a line of its own.
_ROW = re.compile(rb'\{\n +"name": .*\n(?: +"[^\n]*\n)+ +\}')
_FIELD = re.compile(r'^ +"(\w+)": (.*?),?$', re.MULTILINE)
# A benchmark's name shows these settings, as in `Sort/repeats:3`.
_IS_REPEATED = re.compile(r"/repeats:(?!1\b)")
_HAS_REPEATS_OR_THREADS = re.compile(r"/(repeats|threads):")
_NS_PER_UNIT = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_MOST_MESSAGE_CHARACTERS = 200
_MOST_UNIT_CHARACTERS = 20


class _TimedRow(NamedTuple):
    """What one row says of the benchmark that it names."""

    run_name: str
    ns_per_call: float
    calls: int


def times(name: str, benchmark: ListedBenchmark, least_calls: int, ran: CommandRun) -> Iterator[tuple[str, float]]:
    """Yield a name and the nanoseconds per call for each result in the output of the command that `ran`.

    The result of `benchmark` is yielded under `name`. Any other result gets an empty name, which the caller refuses. A
    result of fewer than `least_calls` operations is an error.
    """
    for printed_row in _ROW.finditer(ran.printed):
        try:
            row = _read_row(_fields(printed_row[0]), benchmark)
        except (KeyError, ValueError):
            raise UnreadableError("its result is not as Google Benchmark 1.5 or later writes it.") from None
        if row is None:
            continue
        if row.calls < least_calls:
            raise UnreadableError(f"it ran {row.calls} operations, and not the {least_calls} that it was asked for.")
        # Two checkouts may run in turns, and the benchmark's clock goes on while it is suspended. `share` is the part
        # of the timed span in which it ran. With repeats or threads a row does not tell that span, so the share of the
        # whole run stands in.
        if _HAS_REPEATS_OR_THREADS.search(benchmark.name):
            share = ran.share()
        else:
            share = ran.share(row.ns_per_call * row.calls / 1e9, printed_row.start())
        yield (name if row.run_name == benchmark.name else "", row.ns_per_call * share)


def _fields(row: bytes) -> dict[str, str]:
    """Return the JSON text of each field of a row, by name.

    Where a name occurs twice the first counts, since a benchmark's own counters come last and may have any name.
    """
    return dict(reversed(_FIELD.findall(row.decode(errors="replace"))))


def _read_row(fields: Mapping[str, str], benchmark: ListedBenchmark) -> _TimedRow | None:
    """Return a row's result, or None for a row to pass over. Of a repeated benchmark only the mean counts."""
    if "true" in (fields.get("error_occurred"), fields.get("skipped")):
        message = json.loads(fields.get("error_message") or fields["skip_message"], strict=False)
        raise UnreadableError(f"it was skipped: {one_line(message)[:_MOST_MESSAGE_CHARACTERS]}")
    wanted_aggregate = '"mean"' if _IS_REPEATED.search(benchmark.name) else None
    if fields.get("aggregate_name") != wanted_aggregate:
        return None
    unit = fields["time_unit"].strip('"')
    if unit not in _NS_PER_UNIT:
        raise UnreadableError(f"its time has the unknown unit {one_line(unit)[:_MOST_UNIT_CHARACTERS]}.")
    return _TimedRow(
        run_name=json.loads(fields["run_name"], strict=False),
        ns_per_call=float(fields["real_time"]) * _NS_PER_UNIT[unit],
        calls=int(fields["iterations"]),
    )
