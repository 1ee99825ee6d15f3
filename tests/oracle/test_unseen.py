"""When a gain that shrinks on unseen inputs is put down to the replay, and not to the candidate."""

from types import SimpleNamespace

import pytest

from upnotch.oracle import unseen


def is_elsewhere(measured, recorded, on_unseen, others, vanished=()):
    """The first three have an effect for each benchmark that has gained. `others` more are in the score."""
    focus = [None] * (len(measured) + others)
    gain = SimpleNamespace(
        tally=SimpleNamespace(focus=focus),
        claim=SimpleNamespace(gain=sum(measured) / len(focus)),
        retimed=[SimpleNamespace(name=name, mean=effect) for name, effect in enumerate(measured)],
    )
    retimer = SimpleNamespace(effects_on_recorded=lambda _seconds: dict(enumerate(recorded)))
    retiming = SimpleNamespace(effects=[sum(on_unseen) / len(focus)], vanished=vanished)
    return unseen._is_elsewhere(retimer, gain, retiming)


@pytest.mark.parametrize("others", [0, 9])
def test_the_benchmarks_that_have_not_gained_do_not_decide(others):
    assert is_elsewhere([-0.9, -0.7], recorded=[-0.3, -0.2], on_unseen=[-0.3, -0.2], others=others)
    assert is_elsewhere([-0.9, -0.7], recorded=[-0.1, -0.1], on_unseen=[0, 0], others=others)
    assert not is_elsewhere([-0.9, -0.7], recorded=[-0.3, -0.3], on_unseen=[0, -0.1], others=others)


def test_a_general_gain_does_not_hide_a_special_case_beside_it():
    assert not is_elsewhere([-3, -1], recorded=[-1.5, -1], on_unseen=[-1.5, 0], others=0, vanished=[1])
