"""What a dear measure remembers of the night."""

import random
import sys
from pathlib import Path

import pytest

from upnotch.verdict import spread
from upnotch.verdict.history import EarlierVerdict, recall, values_of
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair

BASELINE = [Observation(seed, {"loss": value}) for seed, value in enumerate([2.0, 2.01, 1.99])]


def alone(new):
    return Pair({"loss": (1.99, new)}, is_stored=True)


def both(old, new):
    return Pair({"loss": (old, new)}, seed=7)


def after(*verdicts, parent="first"):
    earlier = [EarlierVerdict(number, "first", kept, pairs) for number, (kept, pairs) in enumerate(verdicts)]
    return recall("loss", False, {"first": BASELINE}, earlier, parent)


def test_a_keeps_own_runs_stand_for_it_and_the_old_parents_only_tell_the_noise():
    known = after(("second", [alone(1.5), both(2.005, 1.51)]), parent="second")
    assert values_of("loss", known.stored) == [1.5, 1.51] and not known.is_stale
    assert [values_of("loss", group) for group in known.groups] == [[2.0, 2.01, 1.99, 2.005]]


def test_stored_runs_grow_stale_and_a_fresh_run_renews_them():
    ties = [(None, [alone(2.0)])] * 16
    assert not after(*ties[:-1]).is_stale and after(*ties).is_stale
    assert not after(*ties, (None, [both(2.0, 2.0)])).is_stale


def test_plain_losses_in_a_row_suggest_a_slower_machine_and_are_void_if_it_was():
    losses = [(None, [alone(2.5)])] * 4
    assert not after(*losses[:-1]).is_stale and after(*losses).is_stale
    assert after(*losses, (None, [both(2.0, 2.5)])).misjudged == []
    slower = after(*losses, (None, [both(2.5, 2.5)]))
    assert slower.misjudged == [0, 1, 2, 3] and values_of("loss", slower.stored) == [2.5]


def test_one_wild_candidate_does_not_swamp_the_noise():
    calm = [[0, 0.01, -0.01], [0, 0.01]]
    assert spread.pooled([*calm, [0, 50]]).deviation < 3 * spread.pooled(calm).deviation


@pytest.mark.slow
def test_a_simulated_night_tries_many_ideas_and_seldom_keeps_an_empty_one(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2] / "benchmarks"), *sys.path])
    import dear_night

    generator = random.Random(1)
    # A night has about seven keeps, so it takes this many nights to know their share to within a point.
    nights = [dear_night.judged_night(generator, dear_night.CONDITIONS[0]) for _ in range(150)]
    outcome = dear_night.Outcome.of(nights)
    assert outcome.ideas >= 70 and outcome.gain >= 30 and outcome.false_share <= 0.05
