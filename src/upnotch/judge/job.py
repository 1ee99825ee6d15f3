"""What the referee is given and what it hands back. All of it can be serialised."""

from msgspec import Struct

from upnotch.core.config import Config
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair


class Job(Struct, frozen=True):
    """One candidate to judge, with all that the referee has to know of the run's past."""

    config: Config
    facts: Facts
    baseline: Revision
    # The commit that the candidate has to beat. Whoever makes the job chooses it.
    parent: Revision
    candidate: Revision
    # A candidate with less code may be worse by this many percent.
    tie_pct: float | None = None
    # This is each benchmark's and each metric's score over the run's keeps so far.
    drift: dict[str, float] = {}
    # A long measure learns its noise from these values, which each measure commit had in the run's earlier pairs.
    history: list[list[float]] = []
    # Whether the candidate has passed the run's policy on what it may touch.
    is_in_policy: bool = False


class Evidence(Struct, frozen=True):
    """A verdict, with the measurements that it rests on."""

    verdict: Verdict
    pairs: list[Pair] = []
    # These are the candidate's value, and its gain over the parent in the same pairs.
    metric: float = 0.0
    delta: float = 0.0
