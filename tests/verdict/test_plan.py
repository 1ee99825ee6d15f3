"""Dear measures, on seeded simulated runs."""

import itertools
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
from upnotch.verdict.history import History
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

NOISE = 0.01


SEEDS = itertools.count(1)


def runs_of(values):
    return [Observation(next(SEEDS), {"loss": value}) for value in values]


def terms(runs, seconds=300, tie_pct=None, exact=(), earlier=(), follows_seed=False, nature=None, **decide):
    """With the default of an hour, six pairs fit. The `runs` are the parent's stored ones."""
    survey = Survey(values={"loss": runs[0]}, runs=runs, exact=list(exact), follows_seed=follows_seed)
    known = History(runs_of(runs), groups=[runs_of(group) for group in earlier])
    config = Config(measure=Measure("metric", nature=nature), decide=Decide(**decide))
    return measuring.terms_of(config, Facts(survey=survey, seconds={"measure": seconds}), tie_pct, known)


def take(terms, draw):
    """`draw` gives the parent's value and the candidate's. It is told the stored value, where one is used."""
    pairs = []
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        stored = terms.plan.stored_run_for(pairs) if terms.plan else None
        old, new = runs_of(draw(stored.values["loss"] if stored else None))
        pairs.append(Pair.against("loss", stored, new) if stored else Pair.of("loss", old, new))
        assert len(pairs) <= max(3, terms.decide.max_pairs)
    return step, pairs


def judge(terms, draw):
    step, pairs = take(terms, lambda _: draw())
    return conclude(Findings(Measured(step, Tally(pairs, terms), len(pairs), "")))


def verdicts(change, wildness=1, trials=300, level=2.0, flat=False, **settings):
    rng = random.Random(1)

    def run(change=0, noise=NOISE):
        return level + abs(level) * (change + noise * (rng.uniform(-1.73, 1.73) if flat else rng.gauss(0, 1)))

    def known():
        return terms([run(), run(), run()], earlier=[[run() for _ in range(10)]], **settings)

    return [judge(known(), lambda: (run(), run(change, NOISE * wildness))) for _ in range(trials)]


def share(found, reason, within=math.inf):
    return sum(verdict.reason == reason and verdict.pairs <= within for verdict in found) / len(found)


@pytest.mark.parametrize("max_pairs", [2, 6])
@pytest.mark.parametrize(("wildness", "flat"), [(1, False), (3, False), (20, False), (20, True)])
def test_a_change_that_gains_nothing_is_seldom_kept_however_noisy(max_pairs, wildness, flat):
    found = verdicts(0, wildness, 600, flat=flat, max_pairs=max_pairs)
    assert share(found, "improved") <= (0.03 if wildness == 1 else 0.11)


@pytest.mark.parametrize("level", [2.0, -50.0])
def test_most_ideas_take_one_run_and_a_clear_gain_two_pairs(level):
    assert share(verdicts(-0.15, level=level), "improved", within=2) >= 0.8
    assert share(verdicts(0.2, level=level), "guard_regression", within=1) == 1
    assert share(verdicts(-0.05, level=level), "improved") >= 0.95
    assert share(verdicts(0, level=level), "no_significant_improvement", within=1) >= 0.88


@pytest.mark.parametrize("max_pairs", [2, 6])
def test_a_plain_win_is_not_lost(max_pairs):
    assert share(verdicts(-0.15, max_pairs=max_pairs), "improved") >= 0.99


def test_a_gain_far_under_one_percent_counts_unless_it_is_a_time():
    steady = [2, 2.0001, 2.0002]
    assert judge(terms(steady), lambda: (2.0001, 1.995)).reason == "improved"
    assert judge(terms(steady, nature="time"), lambda: (2.0001, 1.995)).reason == "improvement_below_min_effect"


def test_no_keep_rests_on_stored_runs_of_a_machine_that_has_since_drifted():
    stored = [2, 2.01, 1.99]
    _, pairs = take(terms(stored), lambda _: (2, 1.8))
    assert [pair.is_stored for pair in pairs] == [True, False]
    assert judge(terms(stored), lambda: (1.5, 1.5)).reason == "no_significant_improvement"
    verdict = judge(terms(stored), lambda: (1.5, 1.4))
    assert verdict.reason == "improved" and verdict.benchmarks[0].base == 1.5


def test_a_drift_that_no_test_can_prove_yet_makes_no_keep():
    """These are the values of a training run on a machine that grew quieter. The change did nothing."""
    known = terms([2.357091, 2.345925], earlier=[[3.489867, 3.552556, 3.574519, 3.609341]])
    fresh, new = iter([2.232718, 2.19, 2.185, 2.19]), iter([2.218295, 2.179807, 2.177185, 2.19, 2.185, 2.19])
    decision, _ = take(known, lambda stored: (stored or next(fresh), next(new)))
    assert decision.reason == "no_significant_improvement"


def test_a_short_timing_is_never_compared_with_a_stored_run():
    _, pairs = take(terms([2, 2.01, 1.99], seconds=10, nature="time", max_time="1m"), lambda _: (3, 2.5))
    assert pairs and not any(pair.is_stored for pair in pairs)


def test_a_gain_far_under_the_noise_of_the_seeds_shows_on_shared_seeds():
    rng = random.Random(2)

    def reason(gain):
        def draw(stored):
            old = stored or rng.gauss(2, 0.1)
            return old, old * (1 - gain * rng.gauss(1, 0.05))

        return take(terms([rng.gauss(2, 0.1) for _ in range(3)], follows_seed=True), draw)[0].reason

    assert [reason(0.005) for _ in range(50)].count("improved") >= 45
    assert "improved" not in [reason(0) for _ in range(50)]


def test_one_pair_is_never_a_keep_and_the_warning_names_a_max_pairs_that_is():
    short = judge(terms([2, 2.01, 2.02], max_pairs=1), lambda: (2, 1))
    assert short.status == "DISCARD" and any("needs max_pairs = 2" in warning for warning in short.warnings)
    enough = judge(terms([2, 2.01, 2.02], max_pairs=2), lambda: (2, 1))
    assert (enough.status, enough.warnings) == ("KEEP", []) and enough.benchmarks[0].p < 0.05


def test_a_narrow_gain_takes_a_further_run_or_is_called_inconclusive():
    assert {verdict.pairs for verdict in verdicts(-0.025) if verdict.status == "KEEP"} >= {2, 3, 4}
    hurried = [verdict for verdict in verdicts(-0.025, max_time="20m") if verdict.warnings]
    assert hurried and all(verdict.status == "DISCARD" and verdict.pairs == 2 for verdict in hurried)
    assert "Inconclusive" in hurried[0].warnings[0] and "max_time" in hurried[0].warnings[0]


def test_small_gains_ties_and_exact_metrics_keep_their_reasons():
    assert share(verdicts(-0.1, min_effect_pct=20), "improvement_below_min_effect") >= 0.8
    assert share(verdicts(0, tie_pct=4.5), "simpler") >= 0.8
    assert share(verdicts(0.045, tie_pct=3), "simpler") <= 0.01
    loss, gain = (judge(terms([2, 2, 2], exact=["loss"]), lambda new=new: (2, new)) for new in (2.01, 1.99))
    assert (loss.status, loss.pairs, gain.status, gain.pairs) == ("DISCARD", 1, "KEEP", 2)


def test_only_a_dear_measure_gets_a_plan():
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
