"""Proves `oracle.accept` and `oracle.inputs` at the baseline, and finds the functions that they are meant for.

Neither names its function. Each is tried on the calls that the benchmarks time, and applies to the functions that it
fits. A step is one recorded call, and a case is a list of steps. A side is the checkout of the baseline commit.
"""

from collections.abc import Iterable
from dataclasses import replace

from upnotch.core.errors import UsageError
from upnotch.core.text import LONGEST_ITEM, clip
from upnotch.execution.side import Side
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import acceptance, packed_arguments
from upnotch.oracle.cases import Case
from upnotch.oracle.editing import only_steps
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls, Recorder, Replayer
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayers import ask

_MOST_FUNCTIONS = 20
_MOST_CASES_PER_FUNCTION = 3
_MAKING_LIMIT_SECONDS = 60
_USAGE = {
    "accept": "It gets a call's arguments and then its answer, and returns whether that is right.",
    "inputs": "It gets a seed, and returns the arguments of a call.",
}


class SettingError(UsageError):
    """`oracle.accept` or `oracle.inputs` does not work."""

    def __init__(self, side: Side, key: str, problem: str) -> None:
        address = getattr(side.config.oracle, key)
        super().__init__(
            f"`oracle.{key}`, {address}, {problem}. {_USAGE[key]} Mend it and commit, or take the key out."
        )


def check_files(side: Side, can_replay: bool) -> None:
    """Raise if one of the two settings is of no use in this checkout."""
    for key in _USAGE:
        if address := getattr(side.config.oracle, key):
            path, _, name = address.rpartition(":")
            if not (path and name):
                raise SettingError(side, key, "has to have the form `tests/check.py:name`")
            if not (side.path / path).is_file():
                raise SettingError(side, key, f"is missing, as the commit has no file {path}")
            if not can_replay:
                raise SettingError(side, key, "cannot be used, as no calls are recorded for this measure")


def refuse_in_compiled_language(side: Side) -> None:
    """Raise if one of the two settings is there, since a generated program cannot call a function of the tests."""
    for key in _USAGE:
        if getattr(side.config.oracle, key):
            raise UsageError(
                f"`oracle.{key}` works in Python and JavaScript, and not in Go or Rust. Take it out of upnotch.toml. "
                "To judge answers by a function of your own, set `enabled = false` under [oracle], and a `command` "
                "there that prints whether the answers to inputs drawn from UPNOTCH_SEED are valid."
            )


def apply(recorder: Recorder, side: Side, captured: CapturedCalls) -> CapturedCalls:
    """Return the calls with those marked that `accept` judges, and with the cases from `inputs`."""
    settings = side.config.oracle
    check_files(side, can_replay=bool(captured.benchmarks or captured.tests))
    if settings.accept:
        names = _accepted_functions(recorder, side, captured)
        captured = replace(
            captured,
            benchmarks={name: _marked(steps, names) for name, steps in captured.benchmarks.items()},
            tests={name: [_marked(steps, names) for steps in cases] for name, cases in captured.tests.items()},
            sequences=[_marked(steps, names) for steps in captured.sequences],
        )
    return replace(captured, made=_made_cases(recorder, side, captured)) if settings.inputs else captured


def tells_answers_apart(recorder: Recorder, side: Side, captured: CapturedCalls) -> bool:
    """Whether `accept` ever rejects the answer to one input as that to another. It does, if there is only one input."""
    for name, cases in _calls_by_function(captured).items():
        known = [Case(name, steps, _MAKING_LIMIT_SECONDS) for steps in (*cases, *captured.made.get(name, ()))]
        known = [case for case in known if acceptance.is_judged(case)][: 2 * _MOST_CASES_PER_FUNCTION]
        if len(known) > 1:
            with recorder.replayer(side, Recording(path=captured.path), fresh_seed()) as replayer:
                return _rejects_a_swap(replayer, side.config.oracle.accept, known)
    return True


def _rejects_a_swap(replayer: Replayer, address: str, cases: list[Case]) -> bool:
    answers = ask(replayer, [acceptance.storing(case) for case in cases])
    outcomes = [answer.get("outcomes", ()) for answer in answers]
    results = [next((each["stored"] for each in found if "stored" in each), "") for found in outcomes]
    offers = [{len(case.steps) - 1: results[place - 1]} for place, case in enumerate(cases)]
    replies = acceptance.consult(replayer, address, cases, offers)
    return any(each.get("offered") != each.get("own") for reply in replies for each in reply.get("outcomes", ()))


def _marked(steps: list[Step], names: Iterable[str]) -> list[Step]:
    return [{**step, "accept": True} if step["name"] in names else step for step in steps]


def _calls_by_function(captured: CapturedCalls) -> dict[str, list[list[Step]]]:
    """Return a few cases that end in a timed call, by its function. With no benchmarks, the tests' calls serve."""
    found: dict[str, list[list[Step]]] = {}
    for steps in captured.benchmarks.values():
        for index, step in enumerate(steps):
            cases = found.setdefault(step["name"], []) if step["timed"] else None
            if cases is not None and len(cases) < _MOST_CASES_PER_FUNCTION:
                cases.append(_up_to(steps, index))
    found = found or {name: cases[:_MOST_CASES_PER_FUNCTION] for name, cases in captured.tests.items()}
    return dict(list(found.items())[:_MOST_FUNCTIONS])


def _up_to(steps: list[Step], last: int) -> list[Step]:
    """Return the case that ends in this step, with its set-up and with the calls whose results it needs."""
    return only_steps(steps, {last, *(index for index in range(last) if not steps[index]["timed"])})


def _accepted_functions(recorder: Recorder, side: Side, captured: CapturedCalls) -> set[str]:
    """Return the functions whose recorded answers `accept` takes. Raise if there are none, or if it takes only some."""
    cases = [
        Case(name, [*steps[:-1], {**steps[-1], "accept": True}], schema.recorded_seconds(steps))
        for name, calls in _calls_by_function(captured).items()
        for steps in calls
    ]
    with recorder.replayer(side, Recording(path=captured.path), fresh_seed()) as replayer:
        replies = acceptance.consult(replayer, side.config.oracle.accept, cases, [{}] * len(cases))
    accepted, problems = set(), {}
    for case, reply in zip(cases, replies, strict=True):
        verdicts = [outcome["own"] for outcome in reply.get("outcomes", ()) if "own" in outcome]
        verdict = verdicts[0] if verdicts else "does not end" if "outcomes" not in reply else ""
        if verdict in acceptance.APPROVALS:
            accepted.add(case.name)
        elif verdict:
            problems[case.name] = (verdict, clip(recorder.write_call(case.steps[-1]), LONGEST_ITEM))
    # A call with further arguments may not fit, but a function cannot be both right and wrong.
    faults = [
        (verdict, call) for name, (verdict, call) in problems.items() if name in accepted and verdict == "rejects"
    ]
    if accepted and not faults:
        return accepted
    verdict, call = next(iter(faults or problems.values()), ("has no call to judge", ""))
    if verdict == "rejects":
        raise SettingError(side, "accept", f"rejects the baseline's own answer to {call}")
    raise SettingError(side, "accept", f"{verdict}, on {call}" if verdict.startswith("raises") else verdict)


def _made_cases(recorder: Recorder, side: Side, captured: CapturedCalls) -> dict[str, list[list[Step]]]:
    """Return the cases from `inputs`, by the functions that take them. Raise if none does."""
    cases = [Case(name, calls[0], _MAKING_LIMIT_SECONDS) for name, calls in _calls_by_function(captured).items()]
    # The two settings describe the same problem.
    cases = [case for case in cases if case.steps[-1].get("accept")] or cases
    replies = recorder.make_inputs(side, Recording(path=captured.path), cases, fresh_seed())
    kept = (packed_arguments.keep_made(side, reply.get("made", [])) for reply in replies)
    made = {case.name: its_own for case, its_own in zip(cases, kept, strict=False) if its_own}
    if not made:
        problem = next((reply["problem"] for reply in replies if reply.get("problem")), "does not end")
        raise SettingError(side, "inputs", problem)
    if all(len(distinct) == 1 for distinct in made.values()):
        raise SettingError(side, "inputs", "gives the same input for every seed")
    return made
