"""What the referee is given and what it hands back. All of it can be serialised."""

from msgspec import Struct

from upnotch.core.config import Config
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair


class Job(Struct, frozen=True):
    config: Config
    facts: Facts
    baseline: Revision
    # The commit that the candidate has to beat. Whoever makes the job chooses it.
    parent: Revision
    candidate: Revision
    # For a candidate with less code: how much worse it may be, in percent.
    tie_pct: float | None = None
    # Each benchmark's and each metric's score over the run's keeps so far.
    drift: dict[str, float] = {}
    # For a long measure: the values of each measure commit in the run's earlier pairs.
    history: list[list[float]] = []
    # Whether the candidate has passed the run's policy on what it may touch.
    is_in_policy: bool = False


class Evidence(Struct, frozen=True):
    verdict: Verdict
    pairs: list[Pair] = []
    # The candidate's value, and its gain over the measure commit in the same pairs.
    metric: float = 0.0
    delta: float = 0.0
