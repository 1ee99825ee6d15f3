from collections import Counter

from upnotch.oracle import changed_code, derivation
from upnotch.oracle.recording import Recording

SOURCE = '''\
_PATTERN = compile(
    "a",
)

def _split(
    text,
):
    def inner():
        return _PATTERN
    return inner()

class Cart:
    def __init__(self, text):
        self.items = _split(text)

    def total(self):
        """It is no user of _split."""
        return 0  # Nor of _PATTERN.

def load(text):
    return Cart(text)
'''


def distances(lines, source=SOURCE):
    return changed_code.distances({"a b.py": source}, f"--- a/a b.py\t\n+++ b/a b.py\t\n@@ -{lines} +1 @@\n+x\n")


def test_a_change_is_followed_to_the_functions_that_reach_it():
    assert distances("2") == {"_PATTERN": 0, "_split": 1, "Cart": 2, "load": 3}
    assert distances("9,0") == {"_split": 0, "Cart": 1, "load": 2}
    assert distances("17,2") == {"total": 0}
    assert changed_code.of_recorded(["Cart.__len__", "load", "other"], distances("14")) == {
        "Cart.__len__": 0,
        "load": 1,
    }
    go = "func (c *Cart) sum() int {\n\treturn 0\n}\n\nfunc Total() int {\n\treturn c.sum()\n}\n"
    assert distances("2", go) == {"sum": 0, "Total": 1}


def test_the_changed_function_gets_the_most_cases_and_early():
    def recorded(name):
        args = [["list", [3, 1, 4, 1, 5], None], "some words", 7]
        return [[{"f": ["global", [], ["lib", name]], "args": args, "kwargs": {}, "name": name, "timed": False}]]

    recording = Recording(tests={f"f{n}": recorded(f"f{n}") for n in range(60)})
    even = derivation.choose(recording, "", seed=1)
    cases = derivation.choose(recording, "", seed=1, distances={"f7": 0, "f8": 1})
    counts = Counter(case.name for case in cases)
    assert len(counts) == 60 and len(cases) < 1.1 * len(even)
    assert counts["f7"] > 10 * counts["f9"] and counts["f8"] > 5 * counts["f9"]
    assert Counter(case.name for case in cases[:300])["f7"] > 50


def test_a_changed_function_that_is_only_called_midway_gets_cases_of_its_own():
    def step(name, *args):
        return {"f": ["global", [], ["lib", name]], "args": list(args), "kwargs": {}, "name": name, "timed": False}

    def result(index):
        return ["ref", [], [index, []]]

    steps = [step("make", 1.5), step("scale", result(0), 3), step("parts", result(1)), step("show", result(1))]
    cases = derivation.choose(Recording(tests={"show": [steps]}), "", seed=1, distances={"parts": 0})
    own = [case.steps for case in cases if case.name == "parts"]
    assert [steps[0], step("scale", result(0), -3), steps[2]] in own[:10]
