"""Runs Go's race detector on a candidate that touches shared state or goroutines.

Several goroutines play a recorded case at once, each with arguments of its own. A call that only reads an object is
also made on one object by all of them. A race counts only where the baseline commit has none.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from upnotch.core.errors import Refusal
from upnotch.core.text import quote, some
from upnotch.execution.side import Side
from upnotch.languages.go.calls.overlay import Report
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import Case
from upnotch.oracle.compiled.replayers import on_wire, run_once
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording
from upnotch.verdict.checks import Check, passed, unchecked

CHECK = "races"
_CASES_PER_FUNCTION = 4
# The detector slows code down many times over.
_LIMIT_SECONDS = 3
_LIMIT_FACTOR = 100
_BUDGET_SECONDS = 10
# The program ends at a race, and is started again for the other functions this many times.
_MOST_RESTARTS = 12
_BASELINE_TRIES = 3
_DETECTOR = {"GORACE": "halt_on_error=1 atexit_sleep_ms=0"}
_RACE = re.compile(r"WARNING: DATA RACE|fatal error: concurrent map")
# This matches a line of a stack trace, such as `      /checkout/parse.go:12 +0x44`.
_PLACE = re.compile(r"^\s+(/.+\.go:\d+)", re.MULTILINE)


def is_called_for(baseline: Report, candidate: Report) -> bool:
    """Whether the candidate uses variables, fields, locks or goroutines otherwise than the baseline commit."""

    def sharing(report: Report) -> set[tuple[str, str]]:
        return {(key, what) for key, each in report.functions.items() for what in each.sharing}

    return sharing(baseline) != sharing(candidate)


def check(
    reference: Side,
    candidate: Side,
    recording: Recording,
    program: Callable[[Side], Path],
    write_code: Callable[[list[Step]], list[str]],
) -> Check:
    """Raise `Refusal` for a new race. `program` builds a side's player with the detector."""
    pending = list(_cases(recording))
    unfinished = []
    for _ in range(_MOST_RESTARTS):
        played, output = _play(candidate, program(candidate), pending)
        if played == len(pending):
            pending = []
            break
        case, pending = pending[played], pending[played + 1 :]
        name = case["steps"][-1]["name"]
        if not _RACE.search(output):
            unfinished.append(name)
            continue
        tries = (_play(reference, program(reference), [case])[1] for _ in range(_BASELINE_TRIES))
        if not any(map(_RACE.search, tries)):
            raise Refusal("output_mismatch", _message(candidate, case, output, write_code(case["recorded"])))
        pending = [each for each in pending if each["steps"][-1]["name"] != name or each["shared"] < case["shared"]]
    if left := sorted({*unfinished, *(each["steps"][-1]["name"] for each in pending)}):
        return unchecked(CHECK, f"The race detector did not get through the calls of {some(left)}.")
    return passed(CHECK)


def _cases(recording: Recording) -> Iterator[dict[str, Any]]:
    benchmarks = [each.steps for each in recording.benchmarks.values()]
    tests = [steps for cases in recording.tests.values() for steps in cases[:_CASES_PER_FUNCTION]]
    for steps in (*benchmarks, *tests):
        # Nobody expects to change a setting while others make calls.
        if all(step.get("role") != "sets" for step in steps):
            case = on_wire(Case("", steps, _LIMIT_SECONDS + _LIMIT_FACTOR * schema.recorded_seconds(steps)))
            yield {**case, "shared": False, "recorded": steps}
            if steps[-1].get("role") == "reads":
                yield {**case, "shared": True, "recorded": steps}


def _play(side: Side, program: Path, cases: Sequence[dict[str, Any]]) -> tuple[int, str]:
    """Return how many of the cases the program has got through, and what it has printed as errors."""
    bare = [{key: value for key, value in case.items() if key != "recorded"} for case in cases]
    request = {"mode": "race", "seed": fresh_seed(), "cases": bare, "budget": _BUDGET_SECONDS}
    lines, done = run_once(side, [str(program)], request, _DETECTOR)
    # A race in a goroutine that outlives its call may be reported after the last case.
    return min(len(lines), len(cases) - (not done.ok)), done.stderr


def _message(side: Side, case: dict[str, Any], output: str, code: list[str]) -> str:
    root = f"{side.path}/"
    places = (place.removeprefix(root) for place in _PLACE.findall(output) if place.startswith(root))
    where = next((f", at {place}" for place in places if "upnotchplayer/" not in place), "")
    how = "make the last call on the same objects" if case["shared"] else "run this"
    return (
        f"Go's race detector finds a data race that the baseline commit does not have{where}, on a recorded input, "
        f"when several goroutines {how} at once:{quote(chr(10).join(code), len(code))}\n"
        "Keep the state local to the call, or take it from a `sync.Pool`. No key under [oracle] allows this."
    )
