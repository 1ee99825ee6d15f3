"""The calls of the tests that are fit for a benchmark, each with the steps that lead up to it."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upnotch.measure.selection import fresh_seed
from upnotch.oracle import compare
from upnotch.oracle.edges import only_steps
from upnotch.oracle.replayer import Answer, Case, Replayer, parse
from upnotch.probes import values
from upnotch.probes.values import Spec, Step
from upnotch.project.from_tests import source
from upnotch.rig import Side

_AUDITION_SECONDS = 15
_MOST_CASES = 1500
_MOST_TAKEN = 1000
_SECRET = re.compile("TOKEN|SECRET|PASSW|KEY|CREDENTIAL")


@dataclass(eq=False)
class Use:
    """The last of the steps is the call itself. Each also has what its audition saw, such as "lazy" and "kind"."""

    name: str
    steps: list[Step]
    # How many of the steps come before the timing: all the others if the call only reads their objects, else none.
    set_up: int
    blobs: dict[str, Spec]
    outcome: Answer
    # Of the scope: the lines that the call reaches, and how many it runs.
    lines: frozenset[int | str]
    work: int
    seconds: float

    @property
    def is_trivial(self) -> bool:
        """A getter; or a call that runs nothing of the scope, such as a generated `__init__` or a cache's hit."""
        given = [spec for spec in values.arguments(self.steps[-1]) if type(spec) is not list or spec[0] != "name"]
        return not self.lines or (self.work <= 2 and all(type(spec) is list and spec[0] == "ref" for spec in given))

    @property
    def modules(self) -> list[str]:
        specs = (spec for step in self.steps for spec in (step["f"], *values.arguments(step)))
        return [n[2][0] for spec in specs for n in values.nodes(spec) if type(n) is list and n[0] == "global"]


def _needs(step: Step) -> set[int]:
    return {reference[2][0] for reference in values.references(step)}


def _writable(steps: list[Step], hidden: Sequence[str]) -> list[Step]:
    """Without the calls that raised, or that cannot be written, and those that build on them."""
    writer, kept = source.Writer(source.Names(), None), set[int]()
    for index, step in enumerate(steps):
        texts = (n for spec in values.arguments(step) for n in values.nodes(spec) if type(n) is str)
        if "raised" in step or not _needs(step) <= kept or any(part in text for text in texts for part in hidden):
            continue
        try:
            writer.call(step)
        except source.UnwritableError:
            continue
        kept.add(index)
        # A result that the test hardly began to read, or only passed on, is read to its end if it has one.
        if not 0 < step.get("take", 1) <= _MOST_TAKEN:
            del step["take"]
    return only_steps(steps, kept)


def key(steps: list[Step]) -> str:
    return json.dumps([[step[part] for part in ("f", "args", "kwargs")] for step in steps])


def _cases(side: Side, recorded: dict[str, list[list[Step]]], popular: dict[str, int]) -> list[list[Step]]:
    """In turns, so that where time runs out every function has had its share."""
    # Paths of this machine would not work elsewhere, and the file is going to be committed.
    hidden = [f"{path}" for path in (side.path.parent, side.rig.source.root, Path.home()) if len(path.parts) > 2]
    hidden += [value for name, value in os.environ.items() if _SECRET.search(name) and len(value) > 11]
    columns = []
    for name in sorted(recorded, key=lambda name: (-popular.get(name, 0), name)):
        cases = sorted(filter(None, (_writable(steps, hidden) for steps in recorded[name])), key=values.size)
        # From both ends: large inputs do more work, and small ones are sure to fit in the file.
        middle = len(cases) // 2
        columns.append([c for pair in itertools.zip_longest(cases[middle:][::-1], cases[:middle][::-1]) for c in pair])
    unique = {key(case): case for row in itertools.zip_longest(*columns) for case in row if case}
    return list(unique.values())[:_MOST_CASES]


def _uses(steps: list[Step], answer: Answer) -> Iterator[Use]:
    steps = [step | seen for step, seen in zip(steps, answer["calls"], strict=True)]
    outcomes = {outcome["step"]: outcome for outcome in answer["first"] if "value" in outcome}
    for index, step in enumerate(steps):
        if step["name"] == "setattr" or step["kind"] == "NotImplementedType":
            continue
        earlier = {n for n in range(index) if steps[n]["changes"]} if _needs(step) else set()
        own = only_steps(steps, {*earlier, index})
        set_up = 0 if step["changes"] else len(own) - 1
        if not compare.shows_something([outcomes[index]]) and not (step["changes"] or step.get("object")):
            continue
        named = [other for other in own[set_up:] if other["name"] == step["name"]]
        # The name stands in for the lines of compiled code.
        lines = frozenset([*[step["name"]] * step["compiled"], *(line for other in named for line in other["lines"])])
        work, ns = sum(other["work"] for other in named), sum(other["ns"] for other in own[set_up:])
        yield Use(step["name"], own, set_up, answer["blobs"], outcomes[index], lines, work, ns / 1e9)


def _why_unfit(side: Side, steps: list[Step], answer: Answer) -> str:
    if "calls" not in answer:
        return str(answer.get("unfit", "it is too slow"))
    first, second = ({"outcomes": answer[play]} for play in ("first", "second"))
    if any("value" not in outcome and "objects" not in outcome for outcome in answer["first"]):
        return "it fails outside its test"
    return "its answer differs from call to call" * bool(
        compare.difference(steps, first, second, side.rig.config.oracle)
    )


def audition(side: Side, recorded: dict[str, Any], scope: list[str]) -> tuple[list[Use], dict[str, str]]:
    """The uses, and for each function that has none, why."""
    cases = _cases(side, recorded["tests"], recorded["popular"])
    with Replayer(side, [], fresh_seed()) as replayer:
        replayer.begin(
            "audition", [Case("", steps) for steps in cases], fresh_seed(), scope=scope, budget=_AUDITION_SECONDS
        )
        answers = [parse(line) for line in replayer.lines()]
    found: dict[str, Use] = {}
    unfit: dict[str, str] = {}
    for steps, answer in zip(cases, answers, strict=False):
        if why := _why_unfit(side, steps, answer):
            unfit.setdefault(steps[-1]["name"], why)
        else:
            found |= {key(use.steps): use for use in _uses(steps, answer)}
    for name, some in recorded["tests"].items():
        if not any(steps[-1]["name"] == name for steps in cases):
            only_raises = all("raised" in steps[-1] for steps in some)
            unfit[name] = "it raises in the tests" if only_raises else "its arguments cannot be written as literals"
    fit = {use.name for use in found.values()}
    return list(found.values()), {name: why for name, why in unfit.items() if name not in fit}


def spoilers(side: Side, chosen: Sequence[Use]) -> list[Use]:
    """Those that cannot share a process with the rest: one that changes others' answers, or else those others."""

    def differing(uses: Sequence[Use]) -> list[bool]:
        answers = replayer.ask([Case(use.name, use.steps, 2) for use in uses])
        return [_differs(side, use, answer) for use, answer in zip(uses, answers, strict=True)]

    with Replayer(side, [], fresh_seed()) as replayer:
        twice = [*chosen, *chosen]
        if not (spoiled := list(itertools.compress(twice, differing(twice)))):
            return []
        witnessed = differing([spoiled[0], *(use for other in chosen for use in (other, spoiled[0]))])[::2]
    return [chosen[witnessed.index(True) - 1]] if any(witnessed) and not witnessed[0] else spoiled


def _differs(side: Side, use: Use, answer: Answer) -> bool:
    last = [o for o in answer.get("outcomes", ()) if o["step"] == len(use.steps) - 1 and "value" in o]
    old, new = ({"outcomes": [{"step": 0, "value": o["value"]} for o in found]} for found in ([use.outcome], last))
    return bool(compare.difference(use.steps, old, new, side.rig.config.oracle))
