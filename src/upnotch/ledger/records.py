"""The values that go into the ledger and come out of it.

The fields of a row have the names of its columns. They are named tuples, since `status` has no time to import more.

The ledger is the database of all runs. A run starts at a baseline commit. In each experiment a candidate change is
judged against its parent, and a keep is a candidate that has won and is the next parent.
"""

from typing import NamedTuple

# The status of a run's first attempt. Every other status is a verdict's, or `ABORTED`.
BASELINE = "BASELINE"
# The reason of an ABORTED attempt that once had a verdict, which `amend` or `drop` has replaced with a new one.
SUPERSEDED = "superseded"


class Run(NamedTuple):
    """A baseline and the experiments that follow it, on a branch of their own."""

    id: int
    tag: str
    # The target in upnotch.toml that the run measures. It is empty for a config without targets.
    target: str
    # The name of the run's folder in the repository's state.
    folder: str
    # The path of the run's results file.
    results: str
    # Runs of one series share a results file and count their iterations together.
    series: int
    baseline_commit: str
    # The commit of the last keep, or else the baseline.
    measure_commit: str
    started: float
    # The lessons file sums up experiments for later agents. This is the last that it covers, or else the baseline's
    # iteration.
    lessons_upto: int

    @property
    def branch(self) -> str:
        return f"upnotch/{self.tag}"


class NewRun(NamedTuple):
    """What it takes to add a `Run`."""

    tag: str
    target: str
    folder: str
    results: str
    series: int
    baseline_commit: str
    # The baseline's iteration. It is 0 unless the run continues a series.
    first_iteration: int


class Attempt(NamedTuple):
    """One judging of a candidate. An experiment has several where it was rebased, repaired or cut off.

    The verdict itself is most of a row and is seldom needed, so `Ledger.verdict` reads it apart.
    """

    id: int
    run: int
    # The experiment's number in its series.
    iteration: int
    # The attempt's number in that experiment, from 1.
    attempt: int
    # Agents that work side by side each have a lane, and this is its number.
    lane: int
    # The parent, which the candidate is compared with.
    base_commit: str
    candidate_commit: str
    # The candidate's files as they were run.
    tree: str
    # A digest of the machine and the compilers that judged it.
    machine: str
    description: str
    started: float
    # This is None until the verdict is in. `Conclusion` describes the fields from here on.
    status: str | None
    reason: str
    score: float
    metric: float
    delta: float
    metrics: str
    kept_commit: str | None
    move: str | None

    @property
    def name(self) -> str:
        return f"{self.iteration}.{self.attempt}"


class NewAttempt(NamedTuple):
    """What it takes to open an `Attempt`."""

    run: int
    iteration: int
    attempt: int
    base_commit: str
    candidate_commit: str
    tree: str
    description: str
    lane: int = 0


class Conclusion(NamedTuple):
    """How an attempt has ended. A baseline has no reason, score or verdict."""

    machine: str
    status: str
    # The candidate's measured value.
    metric: float
    # Its gain over the parent, as measured beside it.
    delta: float
    # The other metrics' values by name, as JSON.
    metrics: str
    # The commit that the run has kept. For a baseline that is its own commit, and for a loser it is None.
    kept_commit: str | None
    # The code for why it has this status, such as "no_significant_improvement".
    reason: str | None = None
    # The candidate's cost divided by the parent's, so that lower is better.
    score: float | None = None
    # The whole verdict, as JSON.
    verdict: str | None = None
    # What is still to be done to the branch, as JSON, so that the next command can finish it after a crash.
    move: str | None = None


class TurnRecord(NamedTuple):
    """What an agent has used in one turn, which is one call of it to make an edit."""

    run: int
    iteration: int
    agent: str
    model: str | None
    started: float
    seconds: float
    input_tokens: int
    output_tokens: int
    # This is in US dollars, or None where the agent gives no cost.
    cost: float | None


class Spent(NamedTuple):
    """What all the turns of a run's agents have used together."""

    turns: int
    seconds: float
    input_tokens: int
    output_tokens: int
    # This is in US dollars, or None where no agent has given a cost.
    cost: float | None


class AgentCost(NamedTuple):
    """What one agent has cost in a run, with one model."""

    agent: str
    model: str | None
    cost: float | None
