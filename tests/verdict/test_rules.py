"""The rules, on seeded simulated pairs."""

import json
import math
import random
from collections import Counter

import msgspec
import pytest

from upnotch.core.config import Decide, Guard
from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms


def judge(draw, names=("a",), decide=None, **terms):
    """`draw(name)` gives one pair's values."""
    terms, pairs = Terms(decide or Decide(), names, **terms), []
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        pairs.append(Pair({n: draw(n) for n in step.benchmarks}, metrics={n: draw(n) for n in terms.guards}))
        assert len(pairs) <= 3 * terms.decide.max_pairs
    return conclude(Findings(Measured(step, Tally(pairs, terms), len(pairs), "ns")))


def reasons(ratios, noise, runs=100, stalls=0.0, **terms):
    """`ratios` holds each benchmark's true candidate / base, and `stalls` how often a value is tripled."""
    rng = random.Random(1)

    def jitter():
        return math.exp(rng.gauss(0, noise)) * (3 if rng.random() < stalls else 1)

    names = [name for name in ratios if name not in (*terms.get("others", ()), *terms.get("guards", ()))]
    return Counter(
        judge(lambda n: (100 * jitter(), 100 * ratios[n] * jitter()), names, **terms).reason for _ in range(runs)
    )


def many(count, ratio=1.0):
    return {f"b{number}": ratio for number in range(count)}


@pytest.mark.parametrize(("count", "noise", "stalls"), [(1, 0.003, 0), (1, 0.03, 0), (1, 0.01, 0.1), (10, 0.02, 0)])
def test_no_change_is_hardly_ever_kept(count, noise, stalls):
    found = reasons(many(count), noise, 200, stalls)
    assert found["improved"] <= 1 and found["no_significant_improvement"] >= 190


@pytest.mark.parametrize(
    ("ratios", "noise"), [({"a": 0.97}, 0.01), (many(10, 0.97), 0.02), (many(9) | {"a": 0.7}, 0.02)]
)
def test_a_true_gain_is_kept_nine_times_in_ten(ratios, noise):
    assert reasons(ratios, noise)["improved"] >= 90


def test_a_real_gain_under_the_minimum_is_named_as_such():
    assert reasons({"a": 0.97}, 0.003, decide=Decide(min_effect_pct=5))["improvement_below_min_effect"] >= 95


def test_harm_trips_the_guard_whatever_the_score():
    assert reasons({"a": 1.15}, 0.02)["guard_regression"] >= 95
    assert reasons({"a": 0.01, "b": 1.1}, 0.02)["guard_regression"] >= 95
    assert reasons({"a": 0.5, "b": 1.1}, 0.01, others=["b"])["guard_regression"] >= 95
    assert reasons({"a": 0.5, "memory": 1.2}, 0.01, guards={"memory": Guard(10)})["guard_regression"] >= 95
    assert reasons({"a": 0.5, "b": 1.03}, 0.005)["improved"] >= 95


def test_a_blatant_loss_is_settled_alone_and_one_stall_that_looks_like_it_loses_no_win():
    rng, drawn = random.Random(1), Counter()

    def draw(name, ratio):
        drawn[name] += 1
        return 100, 100 * ratio * rng.uniform(0.995, 1.005)

    verdict = judge(lambda name: draw(name, 3 if name == "b0" else 1), list(many(10)))
    assert [row.name for row in verdict.regressions] == ["b0"] and drawn["b0"] > 2 and drawn["b1"] == 1
    drawn.clear()
    assert judge(lambda name: draw(name, 0.8 if drawn["b0"] else 1.5), list(many(10))).reason == "improved"


def test_a_hundred_guards_do_not_reject_a_good_change_by_chance():
    assert reasons(many(100, 0.97), 0.03, runs=10) == {"improved": 10}


def test_a_tie_has_to_be_shown():
    assert reasons({"a": 1.0}, 0.005, tie_pct=3)["simpler"] >= 95
    assert reasons({"a": 1.04}, 0.005, tie_pct=3)["simpler"] == 0
    assert reasons({"a": 1.0}, 0.3, tie_pct=3)["simpler"] <= 5


def test_benchmarks_outside_the_focus_are_measured_only_before_a_keep():
    def measured(value):
        return [row.name for row in judge(lambda name: (100, value), others=["b"]).benchmarks]

    assert (measured(100), measured(50)) == (["a"], ["a", "b"])


def test_at_max_pairs_the_median_decides_a_guard_and_a_warning_names_it():
    values = iter([130, 80, 107] * 10)
    verdict = judge(lambda name: (100, 20 if name == "a" else next(values)), ["a", "wobbly"], Decide(max_pairs=9))
    assert (verdict.reason, verdict.pairs) == ("guard_regression", 9) and "wobbly" in verdict.warnings[0]


def test_a_candidate_that_varies_loses_the_standing_of_an_exact_metric():
    values = iter([99, 99, 104, 101, 97, 103] * 5)
    assert judge(lambda name: (100, next(values)), exact=["a"]).status == "DISCARD"
    assert judge(lambda name: (100, 99.99), exact=["a"]).reason == "improved"


def test_the_max_pairs_that_the_warning_names_does_reach_a_keep():
    short = judge(lambda name: (100, 50), decide=Decide(max_pairs=3))
    assert short.status == "DISCARD" and any("needs max_pairs = 5" in warning for warning in short.warnings)
    assert judge(lambda name: (100, 50), decide=Decide(max_pairs=5)).status == "KEEP"


@pytest.mark.parametrize(
    ("old", "new", "higher", "score"),
    [(80, 100, True, 0.8), (0, 0.25, True, 0.75), (-10, -12, False, 0.8), (-10, -8, True, 0.8), (4, -4, False, -1)],
)
def test_the_score_is_the_contracts(old, new, higher, score):
    verdict = judge(lambda name: (old, new), higher=higher, exact=["a"])
    assert (verdict.status, verdict.score) == ("KEEP", pytest.approx(score))


def test_any_values_end_in_a_verdict_that_is_valid_json():
    rng = random.Random(3)
    for _ in range(500):
        pool = rng.sample([0, 1, -1, 1.5, 1e-300, 1e300, -1e300, 1e15, 1e15 + 1], rng.randint(1, 3))
        decide = Decide(max_pairs=rng.choice([1, 2, 6, 12]), alpha=rng.choice([1e-9, 0.05, 0.9]))
        terms = {"higher": rng.random() < 0.5, "exact": rng.choice([[], ["a"]]), "tie_pct": rng.choice([None, 3])}
        verdict = judge(lambda name, pool=pool: (rng.choice(pool), rng.choice(pool)), decide=decide, **terms)
        json.dumps(msgspec.to_builtins(verdict), allow_nan=False)
        assert verdict.reason != "improved" or verdict.score < 1
