"""Compares what a benchmark returns, where its calls cannot be recorded or replayed.

A web client or a database connection cannot be copied, but the benchmark that sets it up can be run again. Here a case
has one step, which names a benchmark under "benchmark". Its answer has the results of that benchmark's first calls. If
the step has a "change", the answer is the response to the benchmark's web request with that change. A side is a
checkout, and the reference is the one that holds the baseline commit.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import call_changes, compare, request_changes
from upnotch.oracle.cases import Case
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import Recorder, Replayer
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayers import Replayers, ask

# A changed request is kept if the baseline commit answers it this quickly. A candidate gets far longer.
_QUICK_SECONDS = 0.25
_PATIENT_SECONDS = 10
_MOST_REQUESTS = 100


class ResultReplayers(Replayers):
    """Replayers that answer a case by running its benchmark."""

    def start(self, side: Side, seed: int) -> AbstractContextManager[Replayer]:
        return self.recorder.result_replayer(side, seed)


def cases(side: Side, benchmarks: Iterable[str]) -> list[Case]:
    """Return a case for each of these benchmarks."""
    blank: Step = {"f": None, "args": [], "kwargs": {}, "timed": False}
    ids = side.facts.survey.ids
    return [Case(name, [{**blank, "name": name, "benchmark": ids[name]}], origin="recorded") for name in benchmarks]


def request_cases(recording: Recording) -> list[Case]:
    """Return a case for each changed request that the baseline commit has answered steadily."""
    return [
        Case(name, [step], _PATIENT_SECONDS, origin="recorded")
        for name, steps in recording.requests.items()
        for step in steps
    ]


def prove(recorder: Recorder, side: Side, recording: Recording, partly_recorded: Collection[str]) -> Recording:
    """Return the recording with the benchmarks whose results are to be compared. `side` holds the baseline commit.

    Those are the ones that the replay leaves unchecked in whole or in part, and that return the same in two runs.
    """
    names = [name for name in side.facts.survey.ids if name in recording.unchecked or name in partly_recorded]
    # Where several answers are right, only `accept` can tell, and it needs a call's arguments.
    if not names or side.config.oracle.accept or not recorder.has_results:
        return recording
    side.transcript.step("comparing the benchmarks' results")
    batch = cases(side, names)
    changed = _with_changed_requests(side, batch)
    runs = []
    for _ in range(2):
        with recorder.result_replayer(side, fresh_seed()) as replayer:
            runs.append(ask(replayer, [*batch, *changed]))
    steady, unchecked = [], dict(recording.unchecked)
    for case, first, second in zip(batch, *runs, strict=False):
        if not compare.shows_something(first.get("outcomes", [])):
            why = "the benchmark returns nothing to compare"
        elif compare.difference(case.steps, first, second, side.config.oracle):
            why = "what the benchmark returns differs from run to run"
        else:
            steady.append(case.name)
            continue
        if case.name in unchecked:
            unchecked[case.name] += f", and {why}"
    requests = _telling_requests(side, [*batch, *changed], *runs)
    return replace(recording, by_result=steady, unchecked=unchecked, requests=requests)


def _with_changed_requests(side: Side, batch: Sequence[Case]) -> list[Case]:
    """Return each case with each change to its request or its test. It will answer only those that apply to it."""
    paths = side.context.paths(side.facts.survey.files)
    files = (side.path / path for path in side.checkout.tracked() if path.endswith(".py") and paths.editable(path))
    sources = _texts(files)
    tables = _texts(side.path / path for path in side.facts.survey.files)
    tests = _texts(side.path / path for table in tables for path in call_changes.files_of_tests(table))
    changes = [*request_changes.propose(sources), *call_changes.propose(sources, tests)]
    return [
        replace(case, steps=[{**case.steps[0], "change": change}], limit=_QUICK_SECONDS)
        for case in batch
        for change in changes
    ]


def _texts(files: Iterable[Path]) -> list[str]:
    return [file.read_text(errors="replace") for file in files if file.is_file()]


def _telling_requests(
    side: Side, batch: Sequence[Case], firsts: Sequence[Answer], seconds: Sequence[Answer]
) -> dict[str, list[Step]]:
    """Return the steps of the changed requests that have a steady response, unlike any before it, by benchmark."""
    requests: dict[str, list[Step]] = {}
    seen = set()
    for case, first, second in zip(batch, firsts, seconds, strict=True):
        if not first.get("outcomes") or compare.difference(case.steps, first, second, side.config.oracle):
            continue
        outcome = first["outcomes"][0]
        response = (case.name, json.dumps(outcome.get("value")))
        if "sent" in outcome and response not in seen:
            requests.setdefault(case.name, []).append({**case.steps[0], "sent": str(outcome["sent"])})
        seen.add(response)
    # A page that echoes its address answers every change differently. The sample is spread over all sorts of change.
    return {name: steps[:: 1 + (len(steps) - 1) // _MOST_REQUESTS] for name, steps in requests.items()}
