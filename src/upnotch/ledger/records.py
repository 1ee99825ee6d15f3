"""The rows of the ledger."""

from typing import NamedTuple

BASELINE = "BASELINE"


class Run(NamedTuple):
    id: int
    tag: str
    target: str
    folder: str
    results: str
    # Runs of one series share a results file and count their iterations together.
    series: int
    baseline_commit: str
    measure_commit: str
    started: float
    # The last iteration that the lessons file has an entry on, or the baseline's.
    lessons_upto: int

    @property
    def branch(self) -> str:
        return f"upnotch/{self.tag}"


class Attempt(NamedTuple):
    """Less its verdict, which is most of a row and is seldom needed."""

    id: int
    run: int
    iteration: int
    attempt: int
    lane: int
    base_commit: str
    candidate_commit: str
    tree: str
    machine: str
    description: str
    started: float
    # None until the verdict is in.
    status: str | None
    reason: str
    score: float
    metric: float
    delta: float
    metrics: str
    kept_commit: str | None
    # What is still to be done to the branch, so that the next command can finish it after a crash.
    move: str | None

    @property
    def name(self) -> str:
        return f"{self.iteration}.{self.attempt}"


class Spent(NamedTuple):
    """By a run's agents."""

    turns: int
    seconds: float
    input_tokens: int
    output_tokens: int
    # None where no agent has given one.
    cost: float | None
