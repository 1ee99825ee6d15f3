"""The calls of the tests that are fit for a benchmark, each with the steps that lead up to it."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upnotch.core import secrets
from upnotch.execution.side import Side
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.languages.python.from_tests import source
from upnotch.languages.python.probes.screening import LIGHT_WORK, SETS_STATE
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import compare
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Spec, Step

_AUDITION_SECONDS = 15
_MOST_CASES = 1500
_MOST_TAKEN = 1000
_SLOW_SECONDS = 0.3
_CHANGEABLE = ("list", "dict", "set", "deque", "bytearray", "ndarray", "StringIO", "BytesIO")


@dataclass(eq=False)
class Use:
    """The last of the steps is the call itself. Each also has what its audition saw, such as "lazy" and "kind"."""

    name: str
    steps: list[Step]
    # How many of the steps come before the timing: all the others if the call only reads their objects, else none.
    set_up: int
    blobs: dict[str, Spec]
    view: Any
    # Of the scope: the lines that the call reaches, and how many it runs.
    lines: frozenset[int | str]
    work: int
    seconds: float

    @property
    def is_trivial(self) -> bool:
        """A getter; or a call that runs nothing of the scope, such as a generated `__init__` or a cache's hit."""
        given = [spec for spec in schema.arguments(self.steps[-1]) if type(spec) is not list or spec[0] != "name"]
        return not self.lines or (self.work <= 2 and all(type(spec) is list and spec[0] == "ref" for spec in given))

    @property
    def modules(self) -> list[str]:
        specs = (spec for step in self.steps for spec in (step["f"], *schema.arguments(step)))
        return [n[2][0] for spec in specs for n in schema.nodes(spec) if type(n) is list and n[0] == "global"]


def _needs(step: Step) -> set[int]:
    return {reference[2][0] for reference in schema.references(step)}


def _iterated(steps: list[Step]) -> list[Step]:
    """An iterator of the project's that the test only read becomes a result to drain, as a generator is."""
    gone: set[int] = set()
    for index, step in enumerate(steps):
        users = {n: other for n, other in enumerate(steps) if index in _needs(other)}
        reads = [other for other in users.values() if other["name"].endswith(".__next__")]
        itself = [["attribute", [["ref", [], [index, []]]], name] for name in ("__iter__", "__next__")]
        if reads and all(other["f"] in itself for other in users.values()):
            step |= {"object": False} | ({} if "raised" in reads[-1] else {"take": len(reads)})
            gone.update(users)
        elif _needs(step) & gone:
            gone.add(index)
    return only_steps(steps, set(range(len(steps))) - gone)


def _writable(steps: list[Step], hidden: Sequence[str]) -> list[Step]:
    """Without the calls that raised, were slow or cannot be written, and those that build on them."""
    writer, kept = source.Writer(source.Names(), None), set[int]()
    for index, step in enumerate(steps):
        texts = (n for spec in schema.arguments(step) for n in schema.nodes(spec) if type(n) is str)
        if "raised" in step or step.get("seconds", 0) > _SLOW_SECONDS or not _needs(step) <= kept:
            continue
        if any(part in text for text in texts for part in hidden):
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
    """In turns, so that where time runs out every function has had a share, and the popular ones more."""
    # Paths of this machine would not work elsewhere, and the file is going to be committed.
    places = (side.path.parent, side.tmp, side.context.source.root, Path.home())
    hidden = [str(path) for path in places if len(path.parts) > 2]
    hidden += secrets.values()
    columns = {}
    for name in sorted(recorded, key=lambda name: (-popular.get(name, 0), name)):
        cases = sorted(filter(None, (_writable(_iterated(steps), hidden) for steps in recorded[name])), key=schema.size)
        # From both ends: large inputs do more work, and small ones are sure to fit in the file.
        middle = len(cases) // 2
        columns[name] = [c for pair in itertools.zip_longest(cases[middle:][::-1], cases[:middle][::-1]) for c in pair]
    turns = [
        (turn / (1 + popular.get(name, 0)) ** 0.5, case)
        for name, column in columns.items()
        for turn, case in enumerate(filter(None, column))
    ]
    unique = {key(case): case for _, case in sorted(turns, key=lambda turn: turn[0])}
    return list(unique.values())[:_MOST_CASES]


def _uses(steps: list[Step], answer: Answer) -> Iterator[Use]:
    steps = [step | seen for step, seen in zip(steps, answer["calls"], strict=True)]
    for index, step in enumerate(steps):
        if step["name"] == "setattr" or step["kind"] == "NotImplementedType":
            continue
        earlier = {n for n in range(index) if steps[n]["changes"]} if _needs(step) else set()
        own = only_steps(steps, {*earlier, index})
        set_up = 0 if step["changes"] else len(own) - 1
        # With nothing to compare, the oracle could not tell a quicker call from one that skips its work.
        may_change = step["changes"] or any(type(s) is list and s[0] in _CHANGEABLE for s in schema.arguments(step))
        if not (may_change or step.get("object") or compare.shows_something([{"value": answer["first"][index]}])):
            continue
        named = [other for other in own[set_up:] if other["name"] == step["name"]]
        # The name stands in for the lines of compiled code.
        lines = frozenset([*[step["name"]] * step["compiled"], *(line for other in named for line in other["lines"])])
        work, ns = sum(other["work"] for other in named), sum(other["ns"] for other in own[set_up:])
        yield Use(step["name"], own, set_up, answer["blobs"], answer["first"][index], lines, work, ns / 1e9)


def _differ(side: Side, old: Any, new: Any) -> bool:
    views = ({"outcomes": [{"step": 0, "value": view}]} for view in (old, new))
    return bool(compare.difference([], next(views), next(views), side.config.oracle))


def _why_unfit(side: Side, answer: Answer) -> str:
    if "calls" not in answer:
        return str(answer.get("unfit", "it is too slow"))
    return "its answer differs from call to call" * _differ(side, ["list", answer["first"]], ["list", answer["second"]])


def _why_unwritten(step: Step) -> str:
    if step.get("seconds", 0) > _SLOW_SECONDS:
        return "it is too slow"
    return "it raises in the tests" if "raised" in step else "its arguments cannot be written as literals"


def _ask(side: Side, cases: Sequence[list[Step]], scope: list[str], together: bool) -> list[Answer]:
    with ReplayProbe(side, [], fresh_seed()) as replayer:
        jobs = [Case("", steps) for steps in cases]
        replayer.submit("screening", jobs, fresh_seed(), scope=scope, budget=_AUDITION_SECONDS, together=together)
        return [parse_answer(line) for line in replayer.lines()]


def audition(side: Side, recorded: dict[str, Any], scope: list[str]) -> tuple[list[Use], dict[str, str]]:
    """The uses, and for each function that has none, why."""
    cases = _cases(side, recorded["tests"], recorded["popular"])
    answers = _ask(side, cases, scope, together=False)
    side.transcript.write(f"{len(answers)} of {len(cases)} cases were tried")
    found: dict[str, Use] = {}
    unfit: dict[str, str] = {}
    for steps, answer in zip(cases, answers, strict=False):
        if why := _why_unfit(side, answer):
            unfit.setdefault(steps[-1]["name"], why)
        else:
            found |= {key(use.steps): use for use in _uses(steps, answer)}
    for name, some in recorded["tests"].items():
        if not name.endswith(("__next__", "__iter__")) and all(s["name"] != name for steps in cases for s in steps):
            unfit[name] = _why_unwritten(some[0][-1])
    # A setter that was given the value which it had already changed nothing, and is a setter all the same.
    setters = {name for name, why in unfit.items() if why == SETS_STATE}
    kept = [use for use in found.values() if use.name not in setters or use.work >= LIGHT_WORK]
    fit = {use.name for use in kept}
    return kept, {name: why for name, why in unfit.items() if name not in fit}


def spoilers(side: Side, chosen: Sequence[Use]) -> list[Use]:
    """Those that cannot share a process with the rest: one that changes others' answers, or else those others."""

    def differing(uses: Sequence[Use]) -> list[bool]:
        answers = itertools.chain(_ask(side, [use.steps for use in uses], [], together=True), itertools.repeat({}))
        return [
            "value" not in new or _differ(side, use.view, new["value"]) for use, new in zip(uses, answers, strict=False)
        ]

    twice = [*chosen, *chosen]
    if not (spoiled := list(itertools.compress(twice, differing(twice)))):
        return []
    witnessed = differing([spoiled[0], *(use for other in chosen for use in (other, spoiled[0]))])[::2]
    return [chosen[witnessed.index(True) - 1]] if any(witnessed) and not witnessed[0] else spoiled
