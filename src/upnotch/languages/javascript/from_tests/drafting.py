"""Records the calls that the tests make, keeps those that work by themselves, and writes the benchmark file.

A side is the checkout in which all this runs, and the scope is the code that experiments may edit. A *case* is a list
of calls, of which the earlier ones make the objects that the last one needs.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.config import FROM_NODE_TESTS
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, some
from upnotch.execution.side import Side
from upnotch.languages.detection import Draft
from upnotch.languages.javascript import visits
from upnotch.languages.javascript.calls import capture
from upnotch.languages.javascript.calls.replayer import Player
from upnotch.languages.javascript.from_tests import benchmark_file, choice
from upnotch.languages.javascript.from_tests.choice import TriedCase
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.cases import parse_answer
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recording import Recording

_MOST_TRIED_CASES = 1500
_TRYING_SECONDS = 30
# A case that takes longer than this waits for something, or would drown the others of its benchmark.
_SLOWEST_CASE_SECONDS = 0.1
_LONGEST_CASE_CHARACTERS = 20_000
# The player reads this many items of an iterator at most, so one that gives as many may be endless.
_MOST_DRAINED = 2000
_OTHER_WAYS = (
    "Write a benchmark with tinybench, mitata or benchmark.js, or time a command with `upnotch init --time CMD`."
)


def draft(side: Side) -> Draft:
    """Return the benchmark file, and leave it in the side's checkout too. Raise `UsageError` if no call is usable."""
    side.transcript.step("the calls that the tests make")
    recorded = capture.record_tests(side, side.config.gates.test)
    if not recorded:
        done = side.shell("test", side.config.gates.test)
        if not done.ok:
            raise side.failed("tests_failed", "The test gate is red: it", done)
        raise UsageError(
            f"`{side.config.gates.test}` was seen to make no call into {some(side.config.scope)}. Check that it runs, "
            f"or name the right files with --scope and the tests with --guard. {_OTHER_WAYS}"
        )
    side.transcript.step("each call by itself")
    tried, reasons = _try_cases(side, recorded)
    cases = {name: choice.cases_of(each) for name, each in tried.items()}
    cases = _those_that_run(side, {name: cases[name] for name in choice.functions_of(cases)})
    if not cases:
        why = some(reason for reason, _ in reasons.most_common()) or "it fails outside its test"
        raise UsageError(f"No call of the tests can be a benchmark, for these reasons: {why}. {_OTHER_WAYS}")
    text = benchmark_file.render(cases)
    replace_file(side.path / FROM_NODE_TESTS, text.encode())
    notes = [
        f"The tests' calls gave {count(len(cases), 'benchmark')}: {some(cases)}. "
        f"Read {FROM_NODE_TESTS}, and edit it if you like, before `baseline` freezes it."
    ]
    if missed := [name for name in recorded if name not in cases]:
        notes.append(f"These functions have no benchmark of their own: {some(missed)}.")
    return Draft(text, notes)


def _try_cases(
    side: Side, recorded: Mapping[str, Sequence[list[Step]]]
) -> tuple[dict[str, list[TriedCase]], Counter[str]]:
    """Play the cases without their tests. Return the usable ones by function, and why the others are not."""
    share = max(1, _MOST_TRIED_CASES // len(recorded))
    reasons: Counter[str] = Counter()
    waiting = []
    for name, cases in recorded.items():
        for place, steps in enumerate(cases[:: 1 + (len(cases) - 1) // share]):
            if reason := _flaw(side, steps):
                reasons[reason] += 1
            else:
                waiting.append((place, name, steps))
    # Should the time run out, each function has had its first cases tried.
    waiting.sort(key=lambda each: each[0])
    wired = [
        {"steps": [*steps[:-1], {**steps[-1], "timed": True}], "limit": _SLOWEST_CASE_SECONDS} for *_, steps in waiting
    ]
    player = Player(side, Recording(), side.tool_caches / "replay")
    lines = player.play(wired, fresh_seed(), budget_seconds=_TRYING_SECONDS, costs=True) if wired else []
    tried: dict[str, list[TriedCase]] = {}
    for (_, name, steps), answer in zip(waiting, map(parse_answer, lines), strict=False):
        if reason := _failure(answer):
            reasons[reason] += 1
        else:
            tried.setdefault(name, []).append(_as_tried(steps, answer))
    return tried, reasons


def _flaw(side: Side, steps: list[Step]) -> str:
    """Say why this case is no benchmark, as far as its recording shows."""
    if any(step.get("raised") for step in steps):
        return "it throws"
    if steps[-1].get("assign") or any(step.get("role") == "sets" for step in steps):
        return "it changes a setting"
    if steps[-1]["name"].rpartition(".")[2].startswith("_") and not steps[-1]["name"].endswith("_"):
        return "it is private"
    code = benchmark_file.code_of(TriedCase(steps, frozenset(), 0))
    if len(code) > _LONGEST_CASE_CHARACTERS:
        return "its arguments are too long to be written out"
    # The file is going to be committed.
    if secrets.hide(code) != code or any(f"{folder}/" in code for folder in (side.path, side.tmp, Path.home())):
        return "it has a secret or a path of this machine"
    return ""


def _failure(answer: Answer) -> str:
    """Say why a case is no benchmark, going by how it has fared outside its test."""
    if "outcomes" not in answer:
        return "it waits, or takes too long"
    if answer.get("effect"):
        return str(answer["effect"])
    for outcome in answer["outcomes"]:
        if "value" not in outcome and outcome.keys() & {"unbuilt", "raises"}:
            return str(outcome.get("unbuilt") or "it fails outside its test")
        if outcome.get("printed") or outcome.get("polluted"):
            return "it prints, or changes a prototype"
        if f'".length": {_MOST_DRAINED}' in json.dumps(outcome.get("value")) and _is_iterator(outcome):
            return "its iterator may be endless"
    return ""


def _is_iterator(outcome: Answer) -> bool:
    view = outcome.get("value")
    return isinstance(view, list) and view[:2] == ["data", "iterator"]


def _as_tried(steps: list[Step], answer: Answer) -> TriedCase:
    needed = {index for step in steps for index in schema.needed_steps(step)}
    lazy = {outcome["step"] for outcome in answer["outcomes"] if _is_iterator(outcome)}
    return TriedCase(steps, frozenset(map(str, answer["lines"])), answer["work"], frozenset(lazy - needed))


def _those_that_run(side: Side, cases: Mapping[str, Sequence[TriedCase]]) -> dict[str, list[TriedCase]]:
    """Return the cases that work as they are written, where a callback has none of its test's variables."""
    numbered = dict(enumerate((name, case) for name, each in cases.items() for case in each))
    if not numbered:
        return {}
    text = benchmark_file.render({str(number): [case] for number, (_, case) in numbered.items()})
    replace_file(side.path / FROM_NODE_TESTS, text.encode())
    problems = visits.call_each_once(side.unlogged(), {f"{FROM_NODE_TESTS}::{number}" for number in numbered}, {})
    if FROM_NODE_TESTS in problems:
        raise UsageError(f"{problems[FROM_NODE_TESTS]}\n{_OTHER_WAYS}")
    working: dict[str, list[TriedCase]] = {}
    for number, (name, case) in numbered.items():
        if f"{FROM_NODE_TESTS}::{number}" not in problems:
            working.setdefault(name, []).append(case)
    return working
