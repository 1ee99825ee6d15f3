from durations import parse


def test_parse():
    assert parse("1h30m") == 5400
