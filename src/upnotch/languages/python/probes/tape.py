"""Holds the recorded steps, and saves them as cases: one for each benchmark, and a sample of those of the tests.

A step is one call that a benchmark or a test has made into the project. A case is a list of steps that can be replayed
by itself, with which upnotch later compares a candidate's results.

The saved file is one line of JSON, with these keys:
- "benchmarks": each benchmark's case, by the benchmark's id.
- "unrecorded": why, for each benchmark that has no case.
- "tests": the tests' cases, by the name of the last function that each calls.
- "sequences": the calls of some tests that change what the project's modules hold, each test's in their order.
- "partial": the benchmarks for which the project has also worked outside the recorded calls.
- "popular": for each function's name, how many tests have called it.
- "path": the folders of the checkout that were on the import path.
"""

from __future__ import annotations

import json
import os
import random
import re
import sys
from collections import Counter
from typing import Any

from ....oracle.portable import schema
from ....oracle.portable.schema import Step

# A case from the tests is cut to this many steps.
_MOST_TEST_CASE_STEPS = 40
# It is dropped if its arguments hold more than about this many values.
MOST_TEST_CASE_NODES = 3_000
# But where a function has no smaller case, as when all tests load one frame, its smallest is kept up to this size.
MOST_LARGE_CASE_NODES = 30_000
_MOST_CASES_PER_FUNCTION = 60
_MOST_SEQUENCES = 30
# A lone step shares no object with another step. A benchmark's case has at most this many of them.
_MOST_LONE_STEPS = 64
# Their arguments hold about this many values in all, at most.
_LONE_STEPS_NODES = 20_000
# upnotch holds the saved cases in memory, so their JSON has a limit.
_MOST_BENCHMARK_BYTES = 5_000_000
_MOST_TEST_BYTES = 2_500_000
_MOST_LARGE_TEST_BYTES = 6_000_000
# The seed is fixed, so that the same calls give the same sample.
_SAMPLE_SEED = 0
# This matches a name with a private part, such as "_parse" or "Cart._total", and not "Cart.__len__".
_PRIVATE_NAME = re.compile(r"(^|\.)_(?!_)")


class Tape:
    """The steps in the order in which they were recorded. Steps that share an object form a group."""

    def __init__(self, roles: dict[str, str]) -> None:
        """`roles` says, by a function's name, what it does to the project's state. It is filled as calls come in."""
        self._roles = roles
        self.steps: list[Step] = []
        # This has, for each benchmark, the indexes of its timed steps, or why it has none.
        self.benchmarks: dict[str, list[int] | str] = {}
        # This pairs each test's number with each name that the test has called.
        self.called: set[tuple[int, str]] = set()
        # This has the indexes of each test's steps, by the test's number.
        self.by_test: dict[int, list[int]] = {}
        self.partial: list[str] = []
        # The groups are a union-find forest. This has each step's parent in it, and a root is its own parent.
        self._parents: list[int] = []

    def add(self, step: Step) -> int:
        """Add a step to the tape, and to the group of the steps whose results it uses. Return its index."""
        index = len(self.steps)
        self.steps.append(step)
        self._parents.append(index)
        for reference in schema.references(step):
            self._parents[self._root(index)] = self._root(schema.referred_step(reference))
        return index

    def save(self, path: str) -> None:
        with open(path, "w") as out:
            out.write(json.dumps(self._content()) + "\n")

    def _content(self) -> dict[str, Any]:
        groups: dict[int, list[int]] = {}
        for index in range(len(self.steps)):
            groups.setdefault(self._root(index), []).append(index)
        recorded = {name: timed for name, timed in self.benchmarks.items() if isinstance(timed, list)}
        unrecorded = {name: why for name, why in self.benchmarks.items() if isinstance(why, str)}
        timed_by_any = {index for timed in recorded.values() for index in timed}
        cases = {name: self._benchmark_case(timed, groups, timed_by_any) for name, timed in recorded.items()}
        too_large = dict.fromkeys(_past_the_limit(cases, _MOST_BENCHMARK_BYTES), "its arguments are too large to keep")
        checkout = os.getcwd() + os.sep
        return {
            "benchmarks": {name: case for name, case in cases.items() if name not in too_large},
            "unrecorded": {**unrecorded, **too_large},
            "tests": self._test_cases(groups),
            "sequences": self._sequences(groups),
            "partial": self.partial,
            "popular": Counter(name for _test, name in self.called),
            "path": [os.path.relpath(entry) for entry in sys.path if (entry + os.sep).startswith(checkout)],
        }

    def _root(self, index: int) -> int:
        """Return the step that stands for this step's group, and shorten the way there."""
        while self._parents[index] != index:
            self._parents[index] = self._parents[self._parents[index]]
            index = self._parents[index]
        return index

    def _case(self, indexes: list[int], timed: set[int]) -> list[Step]:
        """Return a copy of these steps as a case, whose references count from its own first step."""
        new_indexes = {old: new for new, old in enumerate(indexes)}
        marked = [{**self.steps[index], "timed": index in timed} for index in indexes]
        # The round trip through JSON makes a deep copy, since the references are changed in place.
        steps: list[Step] = json.loads(json.dumps(marked))
        # A reference, `["ref", [], [index, path]]`, stands for a part of the result of the step at that index.
        for step in steps:
            if role := self._roles.get(step["name"]):
                step["role"] = role
            for reference in schema.references(step):
                old_index, path = schema.detail(reference)
                reference[:] = schema.reference(new_indexes[old_index], path)
        return steps

    def _call_key(self, index: int) -> str:
        """Return a text that is the same for two steps if they make the same call."""
        return json.dumps(schema.call_of(self.steps[index]))

    def _benchmark_case(self, timed: list[int], groups: dict[int, list[int]], timed_by_any: set[int]) -> list[Step]:
        """Return a benchmark's case: its calls on objects with their set-up, and a sample of its other calls.

        `timed` has the indexes of this benchmark's timed steps, and `timed_by_any` those of all benchmarks. `groups`
        has the indexes in each group, by its root.
        """
        lone = self._sample_of_lone([index for index in timed if len(groups[self._root(index)]) == 1])
        linked = [index for index in timed if len(groups[self._root(index)]) > 1]
        return self._case(sorted([*self._with_set_up(linked, groups, timed_by_any), *lone]), {*linked, *lone})

    def _sample_of_lone(self, indexes: list[int]) -> list[int]:
        """Return some of these steps, of which no two make the same call."""
        distinct = list({self._call_key(index): index for index in indexes}.values())
        nodes_each = schema.size([self.steps[index] for index in distinct]) / max(len(distinct), 1)
        # At least one step is kept, however large. The 1 in the divisor avoids a division by zero.
        fitting = 1 + int(_LONE_STEPS_NODES / (nodes_each + 1))
        return random.Random(_SAMPLE_SEED).sample(distinct, min(len(distinct), _MOST_LONE_STEPS, fitting))

    def _with_set_up(self, timed: list[int], groups: dict[int, list[int]], timed_by_any: set[int]) -> list[int]:
        """Return these timed steps, with the earlier steps that made or used the same objects."""
        roots = {self._root(index) for index in timed}
        related = [index for root in roots for index in groups[root] if index <= timed[-1]]
        needed = set(timed).union(*(schema.needed_steps(self.steps[index]) for index in related))
        timed_calls = {self._call_key(index) for index in timed}

        def would_warm(index: int) -> bool:
            # Such a call may fill a cache in the objects, and the timed steps would then find their work done. So a
            # call that another benchmark times, or that equals a timed call, is left out unless a step needs its
            # result.
            return index in timed_by_any or self._call_key(index) in timed_calls

        return [index for index in related if index in needed or not would_warm(index)]

    def _test_cases(self, groups: dict[int, list[int]]) -> dict[str, list[list[Step]]]:
        """Return a sample of the groups that call only public names, as cases by their last function."""
        cases: dict[str, dict[str, list[Step]]] = {}
        large: dict[str, tuple[int, list[Step]]] = {}
        for group in groups.values():
            case = self._case(group[:_MOST_TEST_CASE_STEPS], timed=set())
            if not _is_public(case):
                continue
            name, size = case[-1]["name"], schema.size(case)
            if size <= MOST_TEST_CASE_NODES:
                calls = json.dumps([schema.call_of(step) for step in case])
                cases.setdefault(name, {})[calls] = case
            elif size < large.get(name, (MOST_LARGE_CASE_NODES,))[0]:
                large[name] = size, case
        only_large = {name: case for name, (_, case) in large.items() if name not in cases}
        left_out = _past_the_limit(only_large, _MOST_LARGE_TEST_BYTES)
        return {**_sample(cases), **{name: [case] for name, case in only_large.items() if name not in left_out}}

    def _sequences(self, groups: dict[int, list[int]]) -> list[list[Step]]:
        """Return a sample of the tests that go on after a change of state, each as one case."""
        cases: list[list[Step]] = []
        for indexes in random.Random(_SAMPLE_SEED).sample(list(self.by_test.values()), len(self.by_test)):
            changes_state = any(self._roles.get(self.steps[index]["name"]) == "sets" for index in indexes[:-1])
            if changes_state and len(cases) < _MOST_SEQUENCES:
                related = (index for root in set(map(self._root, indexes)) for index in groups[root])
                cases.append(self._case(sorted(related)[:_MOST_TEST_CASE_STEPS], timed=set()))
        return [case for case in cases if _is_public(case) and schema.size(case) <= MOST_TEST_CASE_NODES]


def _is_public(case: list[Step]) -> bool:
    return not any(_PRIVATE_NAME.search(step["name"]) for step in case)


def _past_the_limit(cases: dict[str, list[Step]], most_bytes: int) -> list[str]:
    """Return the names of the cases that do not fit in the saved file. The smallest get in first."""
    total_bytes = 0
    left_out = []
    for length, name in sorted((len(json.dumps(case)), name) for name, case in cases.items()):
        total_bytes += length
        if total_bytes > most_bytes:
            left_out.append(name)
    return left_out


def _sample(cases_by_function: dict[str, dict[str, list[Step]]]) -> dict[str, list[list[Step]]]:
    """Return as many of each function's cases as fit in its equal share of the room, and at least one."""
    sample: dict[str, list[list[Step]]] = {}
    for name, cases in cases_by_function.items():
        bytes_left = _MOST_TEST_BYTES // len(cases_by_function)
        sample[name] = []
        for calls in random.Random(_SAMPLE_SEED).sample(list(cases), min(len(cases), _MOST_CASES_PER_FUNCTION)):
            bytes_left -= len(calls)
            if bytes_left > 0 or not sample[name]:
                sample[name].append(cases[calls])
    return sample
