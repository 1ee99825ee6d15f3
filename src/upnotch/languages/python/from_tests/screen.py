"""Has a probe try the calls that the tests have made, to find those that are fit for a benchmark.

This is a stage of `init --from-tests`. The probe is a script of upnotch's that runs in the project's interpreter, in
the checkout `side`. A case is a list of recorded calls, its steps. A view describes a result as plain data. The oracle
is the part of upnotch that later compares a candidate's results.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from upnotch.execution.side import Side
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.languages.python.from_tests import cases
from upnotch.languages.python.from_tests.usable_call import UsableCall, steps_key
from upnotch.languages.python.probes.screening import LIGHT_WORK_LINES, SETS_STATE
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import compare
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step

_BUDGET_CPU_SECONDS = 15
_NS_PER_SECOND = 1e9
_MUTABLE_TAGS = ("list", "dict", "set", "deque", "bytearray", "ndarray", "StringIO", "BytesIO")


class ScreenedCalls(NamedTuple):
    """What the screening of a recording has found."""

    usable: list[UsableCall]
    # For each function that has no usable call, this says why.
    unfit: dict[str, str]


def screen_recording(
    side: Side, recorded: Mapping[str, list[list[Step]]], test_counts: Mapping[str, int], scope: list[str]
) -> ScreenedCalls:
    """Try as many of the cases as there is time for, each in a process of its own. `recorded` has them by function."""
    prepared = cases.prepare(side, recorded, test_counts)
    answers = _ask_probe(side, prepared, scope, together=False)
    side.transcript.write(f"{len(answers)} of {len(prepared)} cases were tried")
    calls_by_key: dict[str, UsableCall] = {}
    unfit: dict[str, str] = {}
    for steps, answer in zip(prepared, answers, strict=False):
        if reason := _why_unfit(side, answer):
            unfit.setdefault(steps[-1]["name"], reason)
        else:
            calls_by_key |= {steps_key(call.steps): call for call in _usable_calls(steps, answer)}
    unfit |= _never_prepared(recorded, prepared)

    # A setter changes nothing when it is given the value that is set already. So if one call of a function was seen to
    # set global state, its other light calls are dropped too.
    setters = {name for name, reason in unfit.items() if reason == SETS_STATE}
    usable = [call for call in calls_by_key.values() if call.name not in setters or call.work >= LIGHT_WORK_LINES]
    usable_names = {call.name for call in usable}
    return ScreenedCalls(usable, {name: reason for name, reason in unfit.items() if name not in usable_names})


def fit_calls(side: Side, step_lists: Sequence[list[Step]], scope: list[str]) -> list[UsableCall]:
    """Try cases that no test has made, and return the calls of those that are fit."""
    answers = _ask_probe(side, step_lists, scope, together=False) if step_lists else []
    fit = [(steps, answer) for steps, answer in zip(step_lists, answers, strict=False) if not _why_unfit(side, answer)]
    return [call for steps, answer in fit for call in _usable_calls(steps, answer)]


def incompatible_calls(side: Side, chosen: Sequence[UsableCall]) -> list[UsableCall]:
    """Return the calls to drop, so that the rest can share a process.

    That is one call which changes another's answer, if it can be found. Otherwise it is every call whose answer
    changes.
    """
    # The second round shows what a later call does to an earlier one.
    twice = [*chosen, *chosen]
    disturbed = [call for call, differs in zip(twice, _answers_differ(side, twice), strict=True) if differs]
    if not disturbed:
        return []

    # One of the disturbed calls is made first, and again after each of the others.
    witness = disturbed[0]
    sequence = [witness]
    for suspect in chosen:
        sequence += [suspect, witness]
    # The witness stands at every second place in the sequence.
    differs_alone, *differs_after = _answers_differ(side, sequence)[::2]
    if differs_alone or not any(differs_after):
        return disturbed
    return [chosen[differs_after.index(True)]]


def _answers_differ(side: Side, calls: Sequence[UsableCall]) -> list[bool]:
    """Make the calls in one process. Say for each whether it fails, or gives another answer than it did alone."""
    answers = _ask_probe(side, [call.steps for call in calls], scope=[], together=True)
    differs = []
    for index, call in enumerate(calls):
        # Answers are missing if the process has ended early.
        answer = answers[index] if index < len(answers) else {}
        differs.append("value" not in answer or _views_differ(side, call.view, answer["value"]))
    return differs


def _ask_probe(side: Side, step_lists: Sequence[list[Step]], scope: list[str], together: bool) -> list[Answer]:
    """Return the answers of the probe `screening`, in order. There are fewer than cases if its time has run out.

    With `together`, all cases run in one process, and otherwise each in its own. The probe notes the lines that run in
    the files of `scope`.
    """
    # The empty list adds no folders to the import path, and the cases need no names.
    with ReplayProbe(side, [], fresh_seed()) as probe:
        jobs = [Case("", steps) for steps in step_lists]
        probe.submit("screening", jobs, fresh_seed(), scope=scope, budget=_BUDGET_CPU_SECONDS, together=together)
        return [parse_answer(line) for line in probe.lines()]


def _why_unfit(side: Side, answer: Answer) -> str:
    """Return the reason why a screened case is unfit, or "" if it is fit.

    "first" and "second" have the views of the case's results in two runs, and "calls" has what was seen of
    each step. An answer without "calls" is that of a case which did not get so far.
    """
    if "calls" not in answer:
        return str(answer.get("unfit", "it is too slow"))
    if _views_differ(side, ["list", answer["first"]], ["list", answer["second"]]):
        return "its answer differs from call to call"
    return ""


def _views_differ(side: Side, first: Any, second: Any) -> bool:
    """Whether the oracle would take these two views of a result for different answers."""

    def as_answer(view: Any) -> Answer:
        return {"outcomes": [{"step": 0, "value": view}]}

    step: Step = {"args": [], "kwargs": {}}
    return bool(compare.difference([step], as_answer(first), as_answer(second), side.config.oracle))


def _never_prepared(recorded: Mapping[str, list[list[Step]]], prepared: list[list[Step]]) -> dict[str, str]:
    """Say why, for each function of which no call was offered to the probe. An iterator's own methods do not count."""
    offered = {step["name"] for steps in prepared for step in steps}
    reasons = {}
    for name, its_cases in recorded.items():
        if name not in offered and not name.endswith(("__next__", "__iter__")):
            first_case = its_cases[0]
            reasons[name] = cases.why_left_out(first_case[-1])
    return reasons


def _usable_calls(steps: list[Step], answer: Answer) -> Iterator[UsableCall]:
    """Yield a call for each step of a fit case that is worth timing."""
    observed_steps = [step | observation for step, observation in zip(steps, answer["calls"], strict=True)]
    for index, step in enumerate(observed_steps):
        # An assignment is only set-up, and an operator that returns NotImplemented has declined to do the work.
        if step["name"] == "setattr" or step["kind"] == "NotImplementedType":
            continue
        view = answer["first"][index]
        if _can_be_checked(step, view):
            yield _usable_call(_steps_leading_to(observed_steps, index), view, answer["blobs"])


def _can_be_checked(step: Step, view: Any) -> bool:
    """Whether the oracle has anything to compare. If not, it cannot tell a quick call from one that skips work.

    It does if the call "changes" its objects, could change an argument, makes an "object" of the project's, or
    returns something telling.
    """
    has_mutable_argument = any(schema.tag(spec) in _MUTABLE_TAGS for spec in schema.arguments(step))
    if step["changes"] or has_mutable_argument or step.get("object"):
        return True
    return compare.shows_something([{"value": view}])


def _steps_leading_to(steps: list[Step], index: int) -> list[Step]:
    """Return the step at `index`, after all the steps that it depends on.

    If it uses earlier results, it is taken to depend on every earlier step that changes an object.
    """
    wanted = {index}
    if schema.needed_steps(steps[index]):
        wanted |= {earlier for earlier in range(index) if steps[earlier]["changes"]}
    return only_steps(steps, wanted)


def _usable_call(steps: list[Step], view: Any, blobs: dict[str, schema.Spec]) -> UsableCall:
    """Describe the last of `steps`. A call that changes its objects needs fresh ones, so then all steps are timed.

    A step's "lines" are the different lines of the editable code that it ran, and its "work" counts them with repeats.
    A "compiled" function shows no lines, so its name stands in for them.
    """
    call = steps[-1]
    set_up_steps = 0 if call["changes"] else len(steps) - 1
    timed = steps[set_up_steps:]
    of_same_function = [step for step in timed if step["name"] == call["name"]]
    lines: set[int | str] = {line for step in of_same_function for line in step["lines"]}
    if call["compiled"]:
        lines.add(call["name"])
    return UsableCall(
        name=call["name"],
        steps=steps,
        set_up_steps=set_up_steps,
        blobs=blobs,
        view=view,
        lines=frozenset(lines),
        work=sum(step["work"] for step in of_same_function),
        seconds=sum(step["ns"] for step in timed) / _NS_PER_SECOND,
    )
