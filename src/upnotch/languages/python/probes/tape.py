"""The recorded steps, and the cases that are made of them."""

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

TEST_NODES = 3_000
_MOST_LONE_STEPS, _TEST_STEPS, _CASES_PER_FUNCTION = 64, 40, 60
_MOST_BYTES = 5_000_000


class Tape:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # Steps that share an object form a group, kept as a forest.
        self._parents: list[int] = []
        # For each benchmark: its timed steps, or why it has none.
        self.benchmarks: dict[str, list[int] | str] = {}
        # Each test's number, with each name that it has called.
        self.called: set[tuple[int, str]] = set()

    def add(self, step: Step) -> int:
        index = len(self.steps)
        self.steps.append(step)
        self._parents.append(index)
        for reference in schema.references(step):
            self._parents[self._root(index)] = self._root(reference[2][0])
        return index

    def _root(self, index: int) -> int:
        while self._parents[index] != index:
            self._parents[index] = self._parents[self._parents[index]]
            index = self._parents[index]
        return index

    def _case(self, indexes: list[int], timed: set[int]) -> list[Step]:
        places = {old: new for new, old in enumerate(indexes)}
        steps = json.loads(json.dumps([{**self.steps[index], "timed": index in timed} for index in indexes]))
        for step in steps:
            for reference in schema.references(step):
                reference[2][0] = places[reference[2][0]]
        return list(steps)

    def _benchmark_case(self, timed: list[int], groups: dict[int, list[int]], all_timed: set[int]) -> list[Step]:
        def call(index: int) -> str:
            return json.dumps([self.steps[index][key] for key in ("f", "args", "kwargs")])

        lone = {call(index): index for index in timed if len(groups[self._root(index)]) == 1}
        chosen = [index for index in timed if len(groups[self._root(index)]) > 1]
        shared = sorted({i for root in set(map(self._root, chosen)) for i in groups[root] if i <= chosen[-1]})
        # A call that was made before the timing too, or timed by another benchmark, would warm what it leaves behind.
        needed = {reference[2][0] for index in shared for reference in schema.references(self.steps[index])}
        repeats = set(map(call, chosen))
        needed.update(chosen)
        shared = [i for i in shared if i in needed or not (i in all_timed or call(i) in repeats)]
        each = schema.size([self.steps[index] for index in lone.values()]) / max(len(lone), 1)
        sample = random.Random(0).sample(
            list(lone.values()), min(len(lone), _MOST_LONE_STEPS, 1 + int(20_000 / (each + 1)))
        )
        return self._case(sorted([*shared, *sample]), {*chosen, *sample})

    def save(self, path: str) -> None:
        with open(path, "w") as out:
            out.write(json.dumps(self._recording()) + "\n")

    def _recording(self) -> dict[str, Any]:
        groups: dict[int, list[int]] = {}
        for index in range(len(self.steps)):
            groups.setdefault(self._root(index), []).append(index)
        tests: dict[str, dict[str, list[Step]]] = {}
        for group in groups.values():
            case = self._case(group[:_TEST_STEPS], set())
            public = not any(re.search(r"(^|\.)_(?!_)", step["name"]) for step in case)
            if public and schema.size(case) <= TEST_NODES:
                key = json.dumps([[step[part] for part in ("f", "args", "kwargs")] for step in case])
                tests.setdefault(case[-1]["name"], {})[key] = case
        recorded = {name: timed for name, timed in self.benchmarks.items() if isinstance(timed, list)}
        all_timed = {index for timed in recorded.values() for index in timed}
        benchmarks = {name: self._benchmark_case(timed, groups, all_timed) for name, timed in recorded.items()}
        unrecorded = {name: why for name, why in self.benchmarks.items() if isinstance(why, str)}
        # upnotch holds all this in memory, so it has a limit. The smallest benchmarks get in first.
        room = _MOST_BYTES
        for length, name in sorted((len(json.dumps(case)), name) for name, case in benchmarks.items()):
            if (room := room - length) < 0:
                unrecorded[name] = "its arguments are too large to keep"
                del benchmarks[name]
        kept: dict[str, list[list[Step]]] = {}
        for name, cases in tests.items():
            room = _MOST_BYTES // 2 // len(tests)
            for key in random.Random(0).sample(list(cases), min(len(cases), _CASES_PER_FUNCTION)):
                if (room := room - len(key)) > 0 or name not in kept:
                    kept.setdefault(name, []).append(cases[key])
        return {
            "benchmarks": benchmarks,
            "unrecorded": unrecorded,
            "tests": kept,
            "popular": Counter(name for _, name in self.called),
            "path": [os.path.relpath(entry) for entry in sys.path if (entry + os.sep).startswith(os.getcwd() + os.sep)],
        }
