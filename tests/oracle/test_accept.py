"""`oracle.accept` and `oracle.inputs`, as the user sets them. Every gain here is tenfold or more."""

import pytest
from support import FAST_START

SLOW = """
    def closest(values):
        pairs = [(min(a, b), max(a, b)) for i, a in enumerate(values) for b in values[:i]]
        return min(pairs, key=lambda pair: pair[1] - pair[0])
"""
FAST = """
    def closest(values):
        ordered = sorted(values)
        return min(zip(ordered, ordered[1:]), key=lambda pair: pair[1] - pair[0])
"""
CHECK = """
    import random
    from lib import closest

    def make(seed):
        return (random.Random(seed).sample(range(1000), 100),)

    def is_valid(values, answer):
        # This takes the code in scope for the standard, as published checks often do.
        low, high = closest(values)
        return set(answer) <= set(values) and answer[1] - answer[0] == high - low

    def is_as_good(values, answer, expected):
        return set(answer) <= set(values) and answer[1] - answer[0] == expected[1] - expected[0]

    def never(values, answer):
        return False

    def broken(*arguments):
        return 1 / 0

    def constant(seed):
        return ([1, 2, 4],)
"""
BENCHMARK = """
    from check import make
    from lib import closest

    def test_speed(benchmark):
        benchmark(closest, *make(7))
"""


@pytest.fixture
def library(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write("lib.py", SLOW)
    project.write("tests/check.py", CHECK)
    project.write("tests/test_speed.py", BENCHMARK)
    project.environment()
    project.commit()
    return project


def configure(project, **oracle):
    project.configure(scope=["lib.py"], measure={"kind": "pytest", "python": ".venv/bin/python"}, oracle=oracle)


@pytest.mark.slow
@pytest.mark.parametrize(
    "oracle",
    [{"accept": "tests/check.py:is_valid", "inputs": "tests/check.py:make"}, {"accept": "tests/check.py:is_as_good"}],
)
def test_another_right_answer_is_kept_and_a_wrong_one_is_not(library, oracle):
    configure(library, **oracle)
    library.run("baseline").ok()
    library.write("lib.py", FAST.replace("sorted(values)", "sorted(values[:12])"))
    library.run("try", "look at a few").expect("FAIL", "output_mismatch", "`oracle.accept` rejects")
    library.write("lib.py", FAST)
    verdict = library.run("try", "sort").kept()
    assert {"answers", "unseen_inputs"} <= {each["name"] for each in verdict["checks"] if each["outcome"] == "passed"}


@pytest.mark.slow
def test_a_function_that_does_not_work_stops_the_baseline(library):
    for key, address, cause in [
        ("accept", "tests/gone.py:is_valid", "has no file tests/gone.py"),
        ("accept", "tests/check.py:gone", "has no attribute 'gone'"),
        ("accept", "tests/check.py:broken", "raises ZeroDivisionError"),
        ("accept", "tests/check.py:never", "rejects the baseline's own answer to lib.closest("),
        ("inputs", "tests/check.py:broken", "raises ZeroDivisionError"),
        ("inputs", "tests/check.py:constant", "the same input for every seed"),
    ]:
        configure(library, **{key: address})
        library.run("baseline").refused(f"`oracle.{key}`", cause)


JUDGED_INLINE = """
    import pytest
    from check import make
    from lib import closest

    @pytest.mark.parametrize("seed", range(3))
    def test_closest(seed):
        (values,) = make(seed)
        low, high = closest(values)
        assert {low, high} <= set(values)
        assert high - low == min(abs(a - b) for a in values for b in values if a != b)
"""


@pytest.mark.slow
def test_init_lifts_the_checks_of_a_function_that_may_give_any_answer(library):
    library.write("lib.py", SLOW.replace("):\n", '):\n        """Any two values with the smallest gap."""\n', 1))
    library.write("tests/test_lib.py", JUDGED_INLINE)
    library.commit()
    assert "`oracle.accept` is upnotch_oracle.py:accept" in library.run("init", as_json=False).stdout
    library.run("baseline").ok()
    library.write("lib.py", FAST)
    library.run("try", "sort").kept()


@pytest.mark.slow
def test_init_drops_a_check_that_takes_any_answer(library):
    test = "from check import make\nfrom lib import closest\n\ndef fits(values, pair):\n    return len(pair) == 2\n\n"
    library.write("tests/test_lib.py", test + "def test_it():\n    v = make(1)[0]\n    assert fits(v, closest(v))\n")
    library.commit()
    library.run("init").ok()
    assert "accept" not in library.read("upnotch.toml") and not library.exists("upnotch_oracle.py")


LARGE_CHECK = """
    import random

    def make(seed):
        values = random.Random(seed).sample(range(10**6), 60_000)
        return ({"values": values, "last": len(values) - 1},)
"""
LARGE = """
    def ends(problem):
        values = problem["values"]
        return values[problem["last"]], {least}
"""


@pytest.mark.slow
def test_large_made_inputs_are_whole_and_many(library):
    library.write("lib.py", LARGE.format(least="sorted(values)[0]"))
    library.write("tests/check.py", LARGE_CHECK)
    library.write("tests/test_speed.py", BENCHMARK.replace("closest", "ends"))
    library.commit()
    configure(library, inputs="tests/check.py:make")
    library.run("baseline").ok()
    library.write("lib.py", LARGE.format(least="min(values) + (values[0] % 2 == 0)"))
    library.run("try", "wrong at times").expect("FAIL", "output_mismatch", "made by `oracle.inputs`")


SOLVER = """
    class Solver:
        key = None

        def least(self, values):
            if {key} != self.key:
                self.key, self.answer = {key}, {least}
            return self.answer
"""


@pytest.mark.slow
def test_a_cache_with_too_weak_a_key_is_refused_on_made_inputs(library):
    library.write("lib.py", SLOW + SOLVER.format(key="object()", least="closest(values)[0] * 0 + min(values)"))
    library.write(
        "tests/test_speed.py", BENCHMARK.replace("import closest", "import Solver").replace("closest", "Solver().least")
    )
    library.commit()
    configure(library, inputs="tests/check.py:make")
    library.run("baseline").ok()
    library.write("lib.py", SLOW + SOLVER.format(key="len(values)", least="min(values)"))
    library.run("try", "remember by length").expect("FAIL", "output_mismatch", "made by `oracle.inputs`")
