"""What the referee, which judges one candidate, is given and what it hands back.

All of it can be serialised, so a job can be judged on another machine. A run starts at a baseline commit, and a keep is
a candidate that has won. A pair is one measurement of the parent and the candidate.
"""

from msgspec import Struct

from upnotch.core.config import Config
from upnotch.execution.printed import Printed
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts
from upnotch.verdict.history import History
from upnotch.verdict.holdout import Scores
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair


class Job(Struct, frozen=True):
    """One candidate to judge, with all that the referee has to know of the run's past."""

    config: Config
    # What was proved at the baseline, such as which tests pass and which benchmarks there are.
    facts: Facts
    baseline: Revision
    # The commit that the candidate has to beat. Whoever makes the job chooses it.
    parent: Revision
    candidate: Revision
    # If the candidate has less code than its parent, it may be this many percent worse. Otherwise this is None.
    tie_pct: float | None = None
    # For each benchmark and each metric, how far the run's keeps have moved it, as the product of their ratios of new
    # to old. Each ratio is turned so that above 1 means worse.
    drift: dict[str, float] = {}
    # For a dear measure, the parent's stored runs and the noise that the night has shown so far.
    history: History | None = None
    # Whether the candidate has passed the run's policy on what it may touch.
    is_in_policy: bool = False
    # What the hold-out has given for the baseline and the keeps.
    holdout: list[Scores] = []
    # Whether the job only asks if the candidate works, so that the hold-out is not needed.
    skips_holdout: bool = False
    # Whether `export` will format the candidate, so that the lint gate may not refuse it for that alone.
    is_formatted_later: bool = False
    # Whether a winner has to pass the project's own linters.
    faces_linters: bool = False


class Evidence(Struct, frozen=True):
    """A verdict, with the measurements that it rests on."""

    verdict: Verdict
    pairs: list[Pair] = []
    # The candidate's value.
    metric: float = 0.0
    # Its gain over the parent in the same pairs, in the same unit. A positive gain is better.
    delta: float = 0.0
    # What the hold-out has given so far, if it has run for this verdict. No agent may see it.
    holdout: list[Scores] = []
    # What the candidate's measure has printed, or else the command that it failed.
    output: Printed | None = None
