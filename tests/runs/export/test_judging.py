import random

import pytest

from upnotch.core.config import Decide, Guard
from upnotch.runs.export.judging import can_spare
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms


def leave_out(costs, noise, seed, memory=1.0, tie_pct=None):
    """`costs` has each benchmark's ratio without the keep. Only the first is in the score."""
    draw, names = random.Random(seed), list(costs)
    terms = Terms(Decide(), names[:1], names[1:], guards={"memory": Guard(10)}, exact=["memory"])
    pairs = []
    while isinstance(step := can_spare(pairs, terms, tie_pct), MorePairs):
        values = {name: (100, 100 * costs[name] * draw.lognormvariate(0, noise)) for name in step.benchmarks}
        pairs.append(Pair(values, metrics={"memory": (1, memory)}))
    return {"simpler": "drop", "guard_regression": "stay", "no_significant_improvement": "unknown"}[step.reason]


@pytest.mark.parametrize(
    ("costs", "noise", "more", "allowed"),
    [
        ({"a": 1.0}, 0.003, {}, {"drop"}),
        ({"a": 0.9}, 0.02, {}, {"drop"}),
        ({"a": 1.03}, 0.01, {}, {"stay"}),
        ({"a": 1.03}, 0.1, {}, {"stay", "unknown"}),
        ({"a": 1.0, "b": 1.3}, 0.003, {}, {"stay"}),
        ({"a": 1.0}, 0.003, {"memory": 1.2}, {"stay"}),
        ({"a": 0.99}, 0.003, {"tie_pct": 3}, {"stay"}),
        ({"a": 0.9}, 0.003, {"tie_pct": 3}, {"drop"}),
    ],
)
def test_only_proof_drops_a_keep(costs, noise, more, allowed):
    assert {leave_out(costs, noise, seed, **more) for seed in range(10)} == allowed
