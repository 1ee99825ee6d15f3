def test_a_gain_is_kept(started):
    started.attempt(90).kept()
    assert started.column("status") == ["baseline", "keep"]
