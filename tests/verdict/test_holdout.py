import itertools
import random

import pytest

from upnotch.verdict import holdout
from upnotch.verdict.holdout import Noise, Outcome, Scores

CHEAP = holdout.effort(is_dear=False, is_measure_exact=True)
DEAR = holdout.effort(is_dear=True, is_measure_exact=True)


def decide(losses, noise, effort=CHEAP):
    return holdout.decide(losses, noise, effort, 0.05, holdout.AGAINST_PARENT)


def share_refused(true_loss, effort):
    """Return the share of candidates that are refused, and their mean number of runs. One run has a spread of 1."""
    draws, refused, runs = random.Random(1), 0, 0
    for _ in range(400):
        losses = []
        for _ in itertools.count():
            losses.append(true_loss + draws.gauss(0, 1) - draws.gauss(0, 1))
            if (outcome := decide(losses, Noise(1, 8), effort)) is not Outcome.OPEN:
                break
        refused += outcome is Outcome.WORSE
        runs += len(losses)
    return refused / 400, runs / 400


@pytest.mark.parametrize("effort", [CHEAP, DEAR])
def test_noise_seldom_refuses_and_a_plain_loss_is_refused(effort):
    assert share_refused(0, effort)[0] < 0.02
    assert share_refused(6, effort)[0] > 0.95


def test_a_dear_gain_costs_about_one_run():
    assert share_refused(-2, DEAR)[1] < 1.1


def test_one_wild_run_refuses_nothing():
    assert decide([100], Noise(1, 8), DEAR) is Outcome.OPEN
    assert decide([100, -0.1, -0.1], Noise(1, 8), DEAR) is Outcome.NOT_SHOWN_WORSE


def test_a_steady_loss_shows_though_the_seed_moves_both_sides_far_more():
    assert decide([1.0, 1.1, 0.9, 1.05], Noise(100, 8)) is Outcome.WORSE


def test_rounding_is_no_loss_and_the_direction_counts():
    assert holdout.loss(0.3, 0.1 + 0.2, higher=False) == 0
    assert holdout.loss(2, 1, higher=True) == 1 == holdout.loss(1, 2, higher=False)


def test_an_exact_holdout_stays_exact_beside_a_noisy_measure():
    assert holdout.noise_of([Scores("c", "t", "m", {1: 5.0, 2: 5.0})], prior_variance=9) == Noise()


@pytest.mark.parametrize(("fixed", "broken", "is_chance"), [(12, 10, True), (30, 5, False), (2, 0, False)])
def test_cases_that_move_both_ways_may_be_chance(fixed, broken, is_chance):
    before = [0.0] * fixed + [1.0] * (100 - fixed)
    after = [1.0] * (100 - broken) + [0.0] * broken
    old, new = (
        Scores("c", "t", "m", {1: sum(results)}, {str(number): [value] for number, value in enumerate(results)})
        for results in (before, after)
    )
    result = holdout.result("passed", "", old, new, Noise(), higher=True, alpha=0.05)
    assert (result.is_better, result.is_within_chance) == (True, is_chance)
