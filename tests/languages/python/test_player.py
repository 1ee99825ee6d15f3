from upnotch.languages.python.probes import player
from upnotch.oracle.portable import schema


def calls(count, is_chain):
    arguments = [[schema.reference(index - 1, [])] if index and is_chain else [] for index in range(count)]
    return [{"f": None, "args": args, "kwargs": {}, "timed": True} for args in arguments]


def test_of_a_long_chain_of_calls_only_the_start_and_the_end_are_viewed():
    viewed = player._steps_to_view(calls(10_000, is_chain=True))
    assert {0, 9_999} < viewed and sum(viewed) < 12_000
    assert len(player._steps_to_view(calls(10_000, is_chain=False))) > 200
    assert player._steps_to_view(calls(40, is_chain=True)) == set(range(40))
