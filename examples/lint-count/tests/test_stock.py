from stock import missing


def test_missing():
    assert missing({"tea": 3}, ["tea", "jam"]) == ["jam"]
