from upnotch.languages.python import quick_test


def test_tests_named_after_measured_code_come_first():
    texts = {"test_other.py": "x", "test_api.py": "parse(1)", "test_lexer.py": "y"}
    reach = ["pkg/_lexer.py:3:parse", "builtins::len"]
    assert quick_test.by_relevance(texts, reach) == ["test_lexer.py", "test_api.py", "test_other.py"]


def test_a_quick_test_leaves_out_slow_tests_and_files_that_were_not_timed():
    seconds = {"a.py::fast": 0.1, "a.py::slow": 1.0, "b.py::slow": 1.0, "c.py::one": 0.1}
    assert quick_test.select([*seconds, "c.py::untimed"], seconds) == (["a.py"], ["a.py::slow"])
