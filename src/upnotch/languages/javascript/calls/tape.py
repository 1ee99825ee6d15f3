"""Makes cases of a *tape*: the lines in which one Node process has noted its calls into the project.

A line with "f" is a step, and its "ref" specs name earlier steps by their "id". "begin" and "end" enclose a benchmark,
and "clock" says that a script's benchmark has lasted until here. "uses" names a sort of object on which a method was
called, and "reads" a field that was read. "rejected" names a step whose promise was, and "left_out" says why a call
could not be stored.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from upnotch.oracle.editing import renumbered_step
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step

_MOST_TIMED_STEPS = 2000
# A test's case has at most this many of the first calls on its objects, and then the call that it is about.
_MOST_STEPS_BEFORE = 60
_MOST_CASES_PER_FUNCTION = 150
# The cases of one function hold about this many values at most.
_MOST_NODES_PER_FUNCTION = 100_000
# A function with such a name that returns nothing is taken to change what its module holds.
_SETTER = re.compile(r"(^|\.)(set|register|add|config|use|define|extend|enable|disable|init)\w*$")
# A function with such a name may count on sorted input.
_SPEAKS_OF_ORDER = re.compile(r"(?i)sorted|bisect|binary_?search|(lower|upper)_?bound")

_Line = dict[str, Any]
Lines = list[_Line]


class TapedCalls(NamedTuple):
    """The cases on some tapes."""

    # Both are by the name that the runner gives a benchmark. The second says why a benchmark has no case.
    benchmarks: dict[str, list[Step]]
    unrecorded: dict[str, str]
    # These are the calls outside any benchmark, by the name of each case's last function.
    tests: dict[str, list[list[Step]]]


class Tape:
    """The steps of one process. Calls that share an object form a *group*, and are replayed together."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.steps: dict[int, Step] = {}
        # Each step's group has the ids of its members.
        self._groups: dict[int, list[int]] = {}
        # These are the ids of each benchmark's timed steps, and the calls that it has left out.
        self.timed: dict[str, list[int]] = {}
        self.left_out: dict[str, list[_Line]] = {}
        # A step of the set-up is written late if it is a repeat whose result is first needed in a benchmark.
        running, last_of_set_up = None, 0
        since_clock: list[int] = []
        for line in lines:
            if "f" in line and self._add(line) and line["id"] > last_of_set_up:
                since_clock.append(line["id"])
            elif "begin" in line:
                running, last_of_set_up, since_clock = line["begin"], line["after"], []
                self.timed[running], self.left_out[running] = [], []
            elif running is not None and ("end" in line or "clock" in line):
                self.timed[running] += since_clock
                running, since_clock = None if "end" in line else running, []
            elif running is not None and "left_out" in line:
                self.left_out[running].append(line)
            elif line.get("rejected") in self.steps:
                self.steps[line["rejected"]]["raised"] = line["raised"]

    def _add(self, line: _Line) -> bool:
        """Take a step, unless it needs one that the tape lacks."""
        step = {**line, "kwargs": {}, "timed": False}
        needed = schema.needed_steps(step)
        if not needed <= self.steps.keys():
            return False
        self.steps[step["id"]] = step
        group = self._groups[step["id"]] = [step["id"]]
        for other in needed:
            if self._groups[other] is not group:
                smaller, group = sorted((group, self._groups[other]), key=len)
                group += smaller
                self._groups.update(dict.fromkeys(smaller, group))
        return True

    def benchmark(self, name: str) -> list[Step]:
        """Return a benchmark's timed calls, after the calls that have set their objects up."""
        timed = self.timed[name][:_MOST_TIMED_STEPS]
        of_benchmarks = {step_id for ids in self.timed.values() for step_id in ids}
        groups = {id(self._groups[step_id]): self._groups[step_id] for step_id in timed}.values()
        set_up = {each for group in groups for each in group if each < timed[0] and each not in of_benchmarks}
        return self._case({*set_up, *timed}, set(timed))

    def test_case(self, step_id: int) -> list[Step]:
        """Return the case that ends in this step."""
        earlier = sorted(each for each in self._groups[step_id] if each < step_id)
        return self._case({*earlier[:_MOST_STEPS_BEFORE], step_id}, set())

    def _case(self, ids: set[int], timed: set[int]) -> list[Step]:
        """Return these steps and all that they need, with references by position."""
        unread = list(ids)
        while unread:
            missing = schema.needed_steps(self.steps[unread.pop()]) - ids
            ids |= missing
            unread += missing
        positions = {step_id: position for position, step_id in enumerate(sorted(ids))}
        steps = ({**renumbered_step(self.steps[each], positions), "timed": each in timed} for each in positions)
        return [{key: value for key, value in step.items() if key not in ("id", "returns")} for step in steps]


def read(runs: Iterable[Iterable[Lines]]) -> list[TapedCalls]:
    """Return the cases of each run, which has a tape for each process. All runs together tell what is public."""
    tapes = [list(map(Tape, run)) for run in runs]
    _annotate([tape for run in tapes for tape in run])
    return list(map(_cases, tapes))


def _cases(own: Sequence[Tape]) -> TapedCalls:
    calls = TapedCalls({}, {}, _tests(own))
    for tape in own:
        for name, timed in tape.timed.items():
            left_out = tape.left_out[name]
            if not timed:
                calls.unrecorded[name] = left_out[0]["left_out"] if left_out else "no call into the scope was seen"
            # Of the processes of one command, the one with the most calls is taken for the benchmark.
            elif len(timed) > len(calls.benchmarks.get(name, ())):
                steps = calls.benchmarks[name] = tape.benchmark(name)
                recorded = {step["name"] for step in steps}
                if missed := [line["left_out"] for line in left_out if line["name"] not in recorded]:
                    steps[-1]["left out"] = missed[0]
    return calls


def _tests(tapes: Sequence[Tape]) -> dict[str, list[list[Step]]]:
    """Return different cases for each function, spread over all of its calls."""
    calls: dict[str, list[tuple[Tape, int]]] = {}
    for tape in tapes:
        for step_id, step in tape.steps.items():
            calls.setdefault(step["name"], []).append((tape, step_id))
    tests = {}
    for name, places in calls.items():
        cases: dict[str, list[Step]] = {}
        nodes = 0
        for tape, step_id in places[:: 1 + len(places) // (2 * _MOST_CASES_PER_FUNCTION)]:
            if len(cases) < _MOST_CASES_PER_FUNCTION and nodes < _MOST_NODES_PER_FUNCTION:
                steps = tape.test_case(step_id)
                cases[json.dumps([schema.call_of(step) for step in steps])] = steps
                nodes += schema.size(steps)
        tests[name] = list(cases.values())
    return tests


def _annotate(tapes: Sequence[Tape]) -> None:
    """Mark each step with what all the tapes together show about its function."""
    lines = [line for tape in tapes for line in tape.lines]
    reads = {
        sort: sorted({line["reads"] for line in lines if line.get("of") == sort})
        for sort in {line["uses"] for line in lines if "uses" in line}
    }
    steps = [step for tape in tapes for step in tape.steps.values()]
    answering = {step["name"] for step in steps if step.get("returns") == "value"}
    # A function that never returns anything is there to change its first argument. What has made that gives a handle.
    handles = {
        tape.steps[schema.referred_step(step["args"][0])]["name"]
        for tape in tapes
        for step in tape.steps.values()
        if step.get("returns") == "nothing" and step["name"] not in answering
        if schema.tag(step["f"]) == "global" and _starts_with_result(step)
    }
    for step in steps:
        marks = {"reads": reads, "handle": step["name"] in handles, "role": _role(step)}
        marks["answers"] = step.get("returns") == "nothing" and step["name"] in answering
        marks["sorted"] = bool(_SPEAKS_OF_ORDER.search(step["name"]))
        step.update({key: mark for key, mark in marks.items() if mark})


def _starts_with_result(step: Step) -> bool:
    return bool(step["args"]) and schema.tag(step["args"][0]) == "ref"


def _role(step: Step) -> str:
    """Guess whether a call "reads" an object, or "sets" what its module holds. A wrong guess only wastes a case."""
    if schema.needed_steps(step):
        return "reads" if step.get("returns") == "value" else ""
    # `configure({ ... })` has options for its argument, and `set({ ... }, path, value)` has what it is to change.
    first, *others = map(schema.tag, step["args"] or [None])
    changes_argument = first == "list" or (first == "dict" and bool(others))
    is_setter = step.get("assign") or (_SETTER.search(step["name"]) and not changes_argument)
    return "sets" if is_setter and step.get("returns") == "nothing" else ""
