"""Long measures, on seeded simulated runs."""

import math
import random
from collections import Counter

import pytest

from upnotch.core.config import Config, Decide, Measure
from upnotch.judge import pairs as measuring
from upnotch.verdict import rules, stats
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.facts import Facts, Survey
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.forecast import forecast
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

NOISE = 0.01


def terms(runs, seconds=300, tie_pct=None, exact=(), history=(), **decide):
    """With the default of an hour, six pairs fit."""
    facts = Facts(survey=Survey(values={"loss": runs[0]}, runs=runs, exact=list(exact)), seconds={"measure": seconds})
    return measuring.terms_of(Config(measure=Measure("metric"), decide=Decide(**decide)), facts, tie_pct, history)


def judge(terms, draw):
    pairs = []
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        pairs.append(Pair({"loss": draw()}))
        assert len(pairs) <= terms.decide.max_pairs
    return conclude(Findings(Measured(step, Tally(pairs, terms), len(pairs), "")))


def verdicts(change, wildness=1, trials=300, level=2.0, flat=False, **settings):
    rng = random.Random(1)

    def run(change=0, noise=NOISE):
        return level + abs(level) * (change + noise * (rng.uniform(-1.73, 1.73) if flat else rng.gauss(0, 1)))

    return [
        judge(terms([run(), run(), run()], **settings), lambda: (run(), run(change, NOISE * wildness)))
        for _ in range(trials)
    ]


def share(found, reason, within=math.inf):
    return sum(verdict.reason == reason and verdict.pairs <= within for verdict in found) / len(found)


@pytest.mark.parametrize("max_pairs", [2, 6])
@pytest.mark.parametrize(("wildness", "flat"), [(1, False), (3, False), (20, False), (20, True)])
def test_false_keeps_stay_under_alpha_however_noisy_the_candidate(max_pairs, wildness, flat):
    found = verdicts(0, wildness, 1000, flat=flat, max_pairs=max_pairs)
    assert share(found, "improved") <= (0.015 if wildness == 1 else 0.05)


@pytest.mark.parametrize("level", [2.0, -50.0])
def test_a_clear_gain_or_loss_takes_three_pairs_at_most(level):
    assert share(verdicts(-0.15, level=level), "improved", within=3) >= 0.95
    assert share(verdicts(0.2, level=level), "guard_regression", within=1) >= 0.95
    assert share(verdicts(-0.05, level=level), "improved") >= 0.9
    assert share(verdicts(0, level=level), "no_significant_improvement", within=3) >= 0.8


def test_one_pair_is_never_a_keep_and_the_warning_names_a_max_pairs_that_is():
    short = judge(terms([2, 2.01, 2.02], max_pairs=1), lambda: (2, 1))
    assert short.status == "DISCARD" and any("needs max_pairs = 2" in warning for warning in short.warnings)
    enough = judge(terms([2, 2.01, 2.02], max_pairs=2), lambda: (2, 1))
    assert (enough.status, enough.warnings) == ("KEEP", []) and enough.benchmarks[0].p < 0.05


def test_a_gain_within_the_known_noise_has_to_repeat():
    assert judge(terms([1.8, 2, 2.2]), lambda: (2, 1.9)).pairs == 3
    steady = [[2 + n / 1e4 for n in range(200)]]
    assert judge(terms([1.9, 2, 2.1], history=steady), lambda: (2, 1.9)).pairs == 2


def test_a_gain_that_the_time_cannot_settle_is_called_inconclusive():
    values = iter([1.8, 2.05])
    verdict = judge(terms([1.9, 2, 2.1], max_time="20m"), lambda: (2, next(values)))
    assert verdict.status == "DISCARD" and "Inconclusive" in verdict.warnings[0] and "max_time" in verdict.warnings[0]


def test_small_gains_ties_and_exact_metrics_keep_their_reasons():
    assert share(verdicts(-0.1, min_effect_pct=20), "improvement_below_min_effect") >= 0.8
    assert share(verdicts(0, tie_pct=4.5), "simpler") >= 0.8
    assert share(verdicts(0.045, tie_pct=3), "simpler") <= 0.01
    loss, gain = (judge(terms([2, 2, 2], exact=["loss"]), lambda new=new: (2, new)) for new in (2.01, 1.99))
    assert (loss.status, loss.pairs, gain.status, gain.pairs) == ("DISCARD", 1, "KEEP", 3)


def test_only_a_long_measure_gets_a_plan():
    assert terms([1], seconds=29).plan is None and terms([1], seconds=1, max_time="5m").plan is None
    assert [terms([1], seconds).decide.max_pairs for seconds in (31, 300, 3000)] == [30, 6, 2]
    assert terms([1], seconds=10, max_time="1m").decide.max_pairs == 3


def test_any_values_end_in_a_verdict():
    rng = random.Random(3)
    for _ in range(500):
        pool = rng.sample([0, 1, -1, 1.5, 1e-300, 1e300, -1e300, 1e15, 1e15 + 1], rng.randint(1, 3))
        settings = {"max_pairs": rng.choice([1, 2, 6]), "alpha": rng.choice([1e-9, 0.05, 0.9])}
        given = terms(rng.choices(pool, k=rng.choice([1, 3])), tie_pct=rng.choice([None, 3]), **settings)
        verdict = judge(given, lambda pool=pool: tuple(rng.choices(pool, k=2)))
        assert math.isfinite(verdict.score) and (verdict.reason != "improved" or verdict.score < 1)


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (3, 3.182), (10, 2.228), (29, 2.045)])
def test_students_quantiles_are_the_tabled_ones(freedom, tabled):
    assert stats.student_quantile(freedom, 0.05) == pytest.approx(tabled, abs=1e-3)


@pytest.mark.parametrize("seconds", [1, 300])
def test_the_forecast_gain_is_kept_about_nine_times_in_ten(seconds):
    gain = forecast(terms([2, 2, 2], seconds), NOISE * math.sqrt(2)).smallest_gain_pct / 100
    found = Counter(verdict.reason for verdict in verdicts(-gain, trials=200, seconds=seconds))
    assert 160 <= found["improved"] <= 196


def test_the_forecast_says_when_nothing_can_be_kept():
    assert forecast(terms([2, 2, 2], 1, max_pairs=4), NOISE).smallest_gain_pct is None
