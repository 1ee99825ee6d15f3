"""What holds for every input, in the metric reader, the config, the patterns and the rules."""

import contextlib
import math
import random
import subprocess

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import Config, Decide
from upnotch.measure import reader
from upnotch.repo.patterns import Patterns, literal
from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
NAMES = st.text("ab .*?[]!#\\é-", min_size=1, max_size=4).filter(lambda name: name not in (".", ".."))
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
# The log scores of three benchmarks in 30 pairs: a true effect for each, and noise.
EFFECTS = st.tuples(st.lists(st.floats(-0.2, 0.2), min_size=1, max_size=3), st.floats(0.001, 0.05), st.integers())


@seeded
@given(NUMBERS, st.sampled_from(["METRIC m={}", "m: {} ms", '{{"m": {}}}', "\x1b[1mm = {}\x1b[0m\r", "a=1, m={}%"]))
def test_a_number_is_read_as_it_was_printed(value, form):
    (match,) = reader.by_name(f"starting\n{form.format(repr(value))}\ndone in 3 s\n", "m")
    assert reader.read(match).value == value


@seeded
@given(st.text("0123456789.,-+e _'naif%:/x", max_size=12) | st.text(max_size=12))
def test_any_text_is_a_finite_number_or_unreadable(text):
    with contextlib.suppress(reader.UnreadableError):
        assert all(math.isfinite(reader.read(match).value) for match in reader.by_name(f"m: {text}", "m"))


@seeded
@given(st.text(st.characters(categories=["L", "N", "P", "Zs"])), st.floats(0, 99), st.booleans(), st.booleans())
def test_a_config_means_the_same_however_it_is_saved(goal, pct, as_windows, as_target):
    table = {"goal": goal, "decide": {"min_effect_pct": pct}}
    text = tomlkit.dumps({"targets": {"a": table}} if as_target else table)
    text = "\ufeff" + text.replace("\n", "\r\n\r\n").replace("min_effect", "Min_Effect") if as_windows else text
    found = config_file.parse(text.encode())[1]
    assert (found.goal, found.decide) == (goal, Decide(min_effect_pct=pct))


@seeded
@given(PATHS, PATHS)
def test_a_literal_pattern_matches_its_path_and_no_other(path, other):
    patterns = Patterns([literal(path)])
    assert path in patterns
    assert (other in patterns) == f"{other}/".startswith(f"{path}/")


@seeded
@given(st.lists(st.sampled_from(["*", "**", "a/", "!a/", "*.*"])), PATHS, st.sampled_from(["go.mod", "Setup.py"]))
def test_no_scope_opens_a_manifest_or_a_test(scope, folder, manifest):
    paths = languages.paths(Config(scope=scope))
    assert not paths.editable(f"{folder}/{manifest}") and not paths.editable(f"{folder}/tests/a.py")


@settings(seeded, max_examples=60)
@given(st.lists(st.sampled_from(["a", "b", "*", "**", "?", "*.c", "[ab]"]), min_size=1, max_size=3), st.integers(0, 3))
def test_a_pattern_matches_what_git_would_ignore(tmp_path_factory, parts, slashes):
    pattern = "/" * (slashes // 2) + "/".join(parts) + "/" * (slashes % 2)
    files = ["c", "x.c", "a/c", "a/x.c", "b/a/c", "a/b/x.c", "cc/b"]
    if not (folder := tmp_path_factory.getbasetemp() / "patterns").exists():
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).touch()
    listing = ["git", "-C", folder, "ls-files", "--others", "--ignored", f"--exclude={pattern}"]
    assert (
        sorted(filter(Patterns([pattern]).__contains__, files)) == subprocess.check_output(listing, text=True).split()
    )


def decided(drawn, unit=1.0, higher=False):
    effects, noise, seed = drawn
    names, dice, pairs = list(map(str, range(len(effects)))), random.Random(seed), []
    # A limit is a share of the old value, so these are the same limits: a time that rises 25% is a rate that falls 20%.
    limits = Decide(min_effect_pct=100 / 0.99 - 100, max_regress_pct=100 - 100 / 1.05) if higher else Decide()
    terms = Terms(limits, names, higher=higher)
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        scores = {name: math.exp(dice.gauss(effects[int(name)], noise)) for name in step.benchmarks}
        pairs.append(Pair({name: (unit, unit / s if higher else unit * s) for name, s in scores.items()}))
    return step.reason, Tally(pairs, terms)


@seeded
@given(EFFECTS)
def test_the_rules_end_and_keep_only_a_gain_past_the_minimum_with_no_benchmark_past_the_guard(drawn):
    reason, tally = decided(drawn)
    assert all(len(series) <= 30 for series in tally.focus)
    if reason == "improved":
        assert tally.score.score < 0.99 and len(tally.score) >= 5
        assert all(min(series.mean, series.median) < math.log(1.05) for series in tally.focus)


@seeded
@given(EFFECTS, st.sampled_from([2.0**-20, 2.0**30]), st.booleans())
def test_a_verdict_depends_on_neither_the_unit_nor_the_direction(drawn, unit, higher):
    (reason, tally), (other, turned) = decided(drawn), decided(drawn, unit, higher)
    assert (other, turned.score.score) == (reason, pytest.approx(tally.score.score))
