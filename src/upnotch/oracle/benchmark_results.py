"""Compares what a benchmark returns, where its calls cannot be recorded or replayed.

A web client or a database connection cannot be copied, but the benchmark that sets it up can be run again. Here a case
has one step, which names a benchmark under "benchmark". Its answer has the results of that benchmark's first calls. A
side is a checkout, and the reference is the one that holds the baseline commit.
"""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace

from upnotch.execution.side import Side
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import compare
from upnotch.oracle.cases import Case
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import Recorder, Replayer
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayers import Replayers, ask


class ResultReplayers(Replayers):
    """Replayers that answer a case by running its benchmark."""

    def start(self, side: Side, seed: int) -> AbstractContextManager[Replayer]:
        return self.recorder.result_replayer(side, seed)


def cases(side: Side, benchmarks: Iterable[str]) -> list[Case]:
    """Return a case for each of these benchmarks."""
    blank: Step = {"f": None, "args": [], "kwargs": {}, "timed": False}
    ids = side.facts.survey.ids
    return [Case(name, [{**blank, "name": name, "benchmark": ids[name]}], origin="recorded") for name in benchmarks]


def prove(recorder: Recorder, side: Side, recording: Recording, partly_recorded: Collection[str]) -> Recording:
    """Return the recording with the benchmarks whose results are to be compared. `side` holds the baseline commit.

    Those are the ones that the replay leaves unchecked in whole or in part, and that return the same in two runs.
    """
    names = [name for name in side.facts.survey.ids if name in recording.unchecked or name in partly_recorded]
    # Where several answers are right, only `accept` can tell, and it needs a call's arguments.
    if not names or side.config.oracle.accept:
        return recording
    side.transcript.step("comparing the benchmarks' results")
    batch = cases(side, names)
    runs = []
    for _ in range(2):
        with recorder.result_replayer(side, fresh_seed()) as replayer:
            runs.append(ask(replayer, batch))
    steady, unchecked = [], dict(recording.unchecked)
    for case, first, second in zip(batch, *runs, strict=True):
        if not compare.shows_something(first.get("outcomes", [])):
            why = "the benchmark returns nothing to compare"
        elif compare.difference(case.steps, first, second, side.config.oracle):
            why = "what the benchmark returns differs from run to run"
        else:
            steady.append(case.name)
            continue
        if case.name in unchecked:
            unchecked[case.name] += f", and {why}"
    return replace(recording, by_result=steady, unchecked=unchecked)
