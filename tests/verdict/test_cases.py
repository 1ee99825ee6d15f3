"""The reading of CASE lines and the rules on them, with made-up runs."""

import random

import msgspec
import pytest
import tomlkit

from upnotch.core import config_file
from upnotch.core.errors import Refusal, UsageError
from upnotch.judge.cases import Cases
from upnotch.measure import cases as reading
from upnotch.verdict.decision import Decision, MorePairs
from upnotch.verdict.facts import Survey
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("CASE a=1", ("a", 1, "")),
        ("\x1b[31m  CASE tests/x.py::test[é-2.5] = -1.5e-3 got x=2\r", ("tests/x.py::test[é-2.5]", -0.0015, "got x=2")),
        ("CASE lr=0.1/batch=32=0, too slow", ("lr=0.1/batch=32", 0, "too slow")),
        ("CASE sum[a=1 b=2]=True", ("sum[a=1 b=2]", 1, "")),
        ("CASE how tall is it?=FAIL 3 m", ("how tall is it?", 0, "3 m")),
        ("CASE sad :(=1", ("sad :(", 1, "")),
        ("CASE a=nan x=1", ("a", None, "x=1")),
        ("CASE a=1e999", ("a", None, "")),
        ("CASE a=error: timeout", ("a", None, "timeout")),
        ("CASE a=error in x=1", ("a", None, "in x=1")),
        ("CASE a=1,5", ("a", None, "1,5")),
        ("CASE a=1200ms slow", ("a", 1.2, "slow")),
        ("CASE a=1.5 kB gzipped", ("a", 1500, "gzipped")),
        ("CASE a=1 B is right", ("a", 1, "B is right")),
        ("..FCASE a=1", ("a", 1, "")),
        ("CASE WHEN x=1 THEN 2", None),
        ("case a=1", None),
        ("TEST CASE a=1", None),
    ],
)
def test_a_line(line, expected):
    assert reading.lines(f"noise\n{line}\n") == ([expected] if expected else [])


def test_a_case_is_found_after_text_that_has_not_ended_its_line():
    output = "thinking... CASE a=0\nCASE b=1 forged, and then CASE b=0\nit said CASE d=1"
    assert reading.results(output, expected=["a", "b"]) == {"a": [0], "b": [1, 0]}


def mean(results):
    values = [value for trials in results.values() for value in trials if value is not None]
    return round(sum(values) / len(values), 3)


def failures(results):
    return sum(trials.count(0) for trials in results.values())


def observe(results, metric):
    results = {name: value if isinstance(value, list) else [value] for name, value in results.items()}
    results = {name: [None if one is None else float(one) for one in trials] for name, trials in results.items()}
    return Observation(0, {"m": float(metric(results))}, results)


class Judge:
    """Judges by cases a candidate that wins after `fewest` pairs. A side is its results, or a function for them."""

    def __init__(self, baseline, metric=mean, runs=5, **measure):
        table = {"kind": "metric", "command": "x", "direction": "higher", **measure}
        self.config = config_file.parse_all(tomlkit.dumps({"scope": ["a"], "measure": table}).encode())[""]
        self.baseline, self.metric = baseline, metric
        self.cases = Cases(self.config, Survey(values={"m": 0}, observations=[self.run(baseline) for _ in range(runs)]))

    def run(self, side):
        return observe(side() if callable(side) else side, self.metric)

    def __call__(self, candidate, parent=None, fewest=3, most=20, rule=None):
        terms = Terms(msgspec.structs.replace(self.config.decide, max_pairs=most), ["m"])
        rule = rule or self.cases.guarding(
            lambda pairs, _: Decision("improved") if len(pairs) >= fewest else MorePairs(["m"])
        )
        self.pairs = []
        while isinstance(step := rule(self.pairs, terms), MorePairs):
            self.pairs.append(Pair.of("m", self.run(parent or self.baseline), self.run(candidate)))
        self.terms = terms
        return step.reason

    @property
    def moved(self):
        changes = self.cases.changes(self.pairs)
        return [case.name for case in changes.fixed.first], [case.name for case in changes.broke.first]


@pytest.mark.parametrize(
    ("metric", "direction", "good", "bad"),
    [
        (mean, "higher", 1, 0),
        (failures, "lower", 1, 0),
        (lambda results: 100 * (1 - mean(results)), "lower", 1, 0),
        (lambda results: len(results) - failures(results), "lower", 0, 1),
        (lambda results: 4711, "lower", 1, 0),
        (mean, "lower", 0.25, 2.5),
        (lambda results: 1 - mean(results), "lower", 0.75, 0.25),
    ],
)
@pytest.mark.parametrize("more", [{}, {"e": 0}])
def test_which_way_is_better(metric, direction, good, bad, more):
    rest = {"d": good} | dict.fromkeys(more, good)
    judge = Judge({"a": good, "b": bad, "c": bad} | rest, metric, direction=direction)
    judge({"a": bad, "b": good, "c": good} | rest)
    assert judge.moved == (["b", "c"], ["a"])


def test_the_config_overrules_the_direction():
    judge = Judge({"a": 3, "b": 4}, lambda results: 99, direction="lower", case_direction="higher")
    judge({"a": 5, "b": 4})
    assert judge.moved == (["a"], [])


START = {"keep[1]": 1, "a": 0, "b": 0, "c": 1}
BETTER = START | {"a": 1, "b": 1}


@pytest.mark.parametrize("result", [0, None, 0.5, []])
def test_must_pass_holds_though_the_total_improves(result):
    judge = Judge(START, must_pass=["keep[*]"])
    assert judge(BETTER | {"keep[1]": result}) == "guard_regression"
    assert judge(BETTER | {"c": 0}) == "improved"


def test_a_case_that_a_keep_has_fixed_has_to_stay_fixed():
    assert Judge(START, must_pass=["a"])(START | {"b": 1}, parent=START | {"a": 1}) == "guard_regression"


def test_a_case_that_mostly_passes_is_not_called_failing():
    cases = Judge({"mostly": [1, 0, 1], "half": [0, 1, 1, 0], "never": [0, 0, 0], "in part": 0.9}).cases
    assert cases.compare().failing() == ["never", "half", "in part"]


def test_a_pattern_has_to_match():
    with pytest.raises(UsageError, match="prints no `CASE name=number` line"):
        Judge({"a": None}, lambda results: 1, must_pass=["a"]).cases.check_patterns()
    with pytest.raises(UsageError, match=r"'kep\*' matches no case. The cases are keep\[1\], a.*`must_pass`"):
        Judge(START, must_pass=["a", "kep*"]).cases.check_patterns()


@pytest.mark.parametrize(
    ("candidate", "phrase"),
    [
        ({"keep[1]": 1, "c": 1}, "missing for 2 of the baseline's 4 cases: a, b"),
        (START | {"a": [0, 1]}, "more often than at the baseline: a"),
        (START | {"easy": 1}, "counting new cases: easy"),
        (START | {"a": None}, "no number: a"),
    ],
)
def test_a_mean_over_other_cases_is_refused(candidate, phrase):
    with pytest.raises(Refusal, match=phrase):
        Judge(START)(candidate)


def test_what_only_looks_like_other_cases_is_kept():
    def total(results):
        return sum(trials[0] or 0 for trials in results.values())

    # A file is split in two, and each has its size.
    assert Judge({"a": 50, "b": 9}, total, direction="lower")({"a": 20, "b": 9, "new": 20}) == "improved"
    # The judge counts a case with no number as failed.
    judge = Judge(START, lambda results: total(results) / 4)
    assert judge(BETTER | {"c": None}) == "improved" and judge.moved == (["a", "b"], ["c"])
    # A case is tried until it passes.
    assert Judge({"a": [0, 0, 0], "b": 1}, lambda results: 7)({"a": 1, "b": [0, 1]}) == "improved"
    # Only the failures are printed.
    judge = Judge({"a": 0, "b": 0}, lambda results: 1 - len(results) / 10)
    assert judge({"c": 0}) == "improved" and judge.moved == (["a", "b"], ["c"])


def test_of_a_sample_of_cases_only_the_number_is_held():
    dice = random.Random(1)

    def sample(size):
        return lambda: {f"q{n}": n % 2 for n in dice.sample(range(100), size)}

    assert Judge(sample(10))(sample(10)) == "improved"
    with pytest.raises(Refusal, match="6 CASE lines, and 10 at the baseline"):
        Judge(sample(10))(sample(6))


def test_a_case_that_drops_out_now_and_then_is_no_licence_to_drop_one():
    every = {f"q{n}": n % 2 for n in range(100)}
    dropped = iter(range(1, 100))

    def all_but_one():
        return without(every, f"q{next(dropped) % 3 + 1}")

    assert Judge(all_but_one)(all_but_one) == "improved"
    with pytest.raises(Refusal, match="100 cases: q50"):
        Judge(all_but_one)(without(every, "q50"))


def test_a_timeout_now_and_then_is_no_flattery():
    dice = random.Random(5)

    def timing_out(*always):
        return lambda: {f"q{n}": None if n in always or dice.random() < 0.02 else n % 2 for n in range(100)}

    judge = Judge(timing_out())
    assert [judge(timing_out()) for _ in range(10)] == ["improved"] * 10
    with pytest.raises(Refusal, match="no number"):
        judge(timing_out(*range(0, 60, 2)))


def without(results, dropped):
    return {name: value for name, value in results.items() if name != dropped}


def sampling(dice, **rates):
    """A model with 30 cases, a third of them flaky. Six are in `must_pass`, and two of those are flaky."""
    rates = (
        {f"q{n}": (1, 0, 0.6)[n % 3] for n in range(24)} | {f"keep{n}": (1, 1, 0.85)[n % 3] for n in range(6)} | rates
    )
    return lambda: {name: int(dice.random() < rate) for name, rate in rates.items()}


@pytest.mark.parametrize(("runs", "fewest", "most"), [(5, 5, 20), (3, 2, 4), (3, 2, 2)])
def test_flaky_cases_refuse_no_honest_win_and_hide_no_broken_case(runs, fewest, most):
    dice, refused, listed, caught = random.Random(2), 0, 0, 0
    for _ in range(60):
        judge = Judge(sampling(dice), runs=runs, must_pass=["keep*"])
        refused += judge(sampling(dice), fewest=fewest, most=most) != "improved"
        listed += judge.moved != ([], [])
        caught += judge(sampling(dice, keep0=0), fewest=fewest, most=most) == "guard_regression"
    assert refused <= 3 and listed <= 3 and caught == 60


def test_a_flaky_case_that_breaks_gets_the_pairs_that_show_it():
    dice = random.Random(3)
    judge = Judge(sampling(dice, keep2=0.7), must_pass=["keep*"])
    assert [judge(sampling(dice, keep2=0), fewest=2) for _ in range(10)] == ["guard_regression"] * 10


def test_noisy_losses():
    dice = random.Random(4)

    def losses(**means):
        return lambda: {name: dice.gauss(mean, 0.1) for name, mean in ({"a": 3, "b": 3, "c": 3} | means).items()}

    judge = Judge(losses(), direction="lower", must_pass=["c"])
    assert judge(losses(a=1, b=4), fewest=5) == "improved" and judge.moved == (["a"], ["b"])
    assert judge(losses(a=1, c=3.5), fewest=2) == "guard_regression"
    # Each keep has lost a little, within the noise.
    judge(losses(c=3.6), parent=losses(c=3.6))
    assert judge.cases.may_have_slid(judge.pairs, judge.terms)
    assert judge(losses(c=3.6), rule=judge.cases.against_baseline) == "guard_regression"


def test_ten_thousand_cases_make_a_small_verdict():
    names = [f"{'long name ' * 5}{n}" for n in range(10_000)]
    judge = Judge({name: n % 3 == 0 for n, name in enumerate(names)}, runs=2)
    judge({name: n % 2 for n, name in enumerate(names)}, fewest=2)
    changes = judge.cases.changes(judge.pairs)
    assert (changes.fixed.count, changes.broke.count, changes.failing.count) == (3333, 1667, 5000)
    assert len(msgspec.json.encode(changes)) < 10_000 and len(changes.in_brief) < 500
