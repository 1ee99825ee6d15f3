import contextlib
import re

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from upnotch.core import config_file
from upnotch.core.config import Config, Measure
from upnotch.core.errors import UsageError

SAMPLE = 'goal = "Café"\nscope = ["lib/"]\nrollback = "revert"\n\n[decide]\nmax_pairs = 12\n'


def parse(text, target=None):
    return config_file.parse(text.encode(), target)[1]


def test_the_defaults_are_the_contracts():
    written_out = """
        scope = ["src/"]
        frozen = []
        unfreeze = []
        allow_new_tests = false
        carry = []
        results = "results.tsv"
        program = "program.md"
        rollback = "reset"
        timeout = "10m"
        sandbox = "auto"
        measure = {kind = "pytest", benchmarks = ["*"], focus = ["*"], args = [], env = {}, direction = "lower"}
        decide = {max_regress_pct = 5.0, max_total_regress_pct = 10.0, alpha = 0.05, max_pairs = 30, tie_pct = 0.0}
        oracle = {enabled = true, allow_caching = false, abs_tol = 0.0, rel_tol = 1e-9}
    """
    assert parse(written_out) == parse("")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("rollback", "Rollback").replace("revert", "REVERT").replace("decide", "Decide"),
        SAMPLE.replace('["lib/"]', '"lib/"'),
    ],
)
def test_ordinary_ways_of_writing_it_mean_the_same(text):
    found = parse(text)
    assert (found.goal, found.scope, found.rollback, found.decide.max_pairs) == ("Café", ["lib/"], "revert", 12)


def test_patterns_may_start_with_a_dot_for_the_root():
    assert parse('scope = [".", "./src/", "!./src/gen/"]').scope == ["*", "/src/", "!/src/gen/"]


@pytest.mark.parametrize(
    ("written", "seconds"), [(90, 90), ("90", 90), ("1h 30m", 5400), ("1.5M", 90), ("250ms", 0.25)]
)
def test_durations(written, seconds):
    assert parse(tomlkit.dumps({"timeout": written})).timeout_seconds == seconds


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[decide]\nmax_pair = 3", "Did you mean `decide.max_pairs`"),
        ("[measure]\nscope = []", "Did you mean `scope`"),
        ("[targets.a.gates]\ntset = 'x'", "Did you mean `gates.test`"),
        ('"decide.alpha" = 0.01', "unknown key"),
        ("[targets.a.targets.b]", "cannot hold targets"),
        ("goal = 'a'\nGoal = 'b'", "set twice"),
        ("goal = Faster", "line 1"),
        ("rollback = 'undo'", "'undo'. Use one of: reset, revert"),
        ("[measure]\ndirection = 'up'", "higher, lower"),
        ("goal_value = '90'", "`goal_value`"),
        ("goal_value = nan", "`goal_value`"),
        ("[decide]\nalpha = 5", "`decide.alpha`"),
        ("[decide]\nmin_effect_pct = nan", "`decide.min_effect_pct`"),
        ("[guards]\nsize = -1", "guards"),
        ("timeout = '10 days'", "not a duration"),
        ("timeout = 0", "not a duration"),
        ("results = '../out.tsv'", "`results`"),
        ("results = '.git/config'", "`results`"),
        ("results = 'program.md'", "`results`"),
        ("results = 'run.log'", "`results`"),
        ("program = 'autoresearch-lessons.md'", "`program`"),
        ("results = '.'\n[targets.a]", "`results`"),
        ("[targets.'a/b']", "'a/b'"),
        ("[targets.a]\nresults = 'r.tsv'\n[targets.b]\nresults = 'r.tsv'", "a results file of its own"),
        ("targets = ['a']", "[targets.NAME]"),
        ("[measure]\npattern = 'TOTAL'", "no group"),
        ("[measure]\npattern = '('", "regular expression"),
        ("[measure.env]\n'A=B' = 'c'", "`measure.env`"),
        ('[gates]\ntest = "a\\u0000b"', "NUL"),
    ],
)
def test_a_mistake_is_named(text, phrase):
    with pytest.raises(UsageError, match=re.escape(phrase)):
        parse(text)


def test_another_encoding_is_named():
    with pytest.raises(UsageError, match="UTF-8"):
        config_file.parse(SAMPLE.encode("utf-16"))


def test_targets_inherit_key_by_key():
    text = SAMPLE + "[targets.a.decide]\nalpha = 0.01\n[targets.b]\nscope = ['b/']"
    a, b = parse(text, "a"), parse(text, "b")
    assert (a.scope, a.decide.alpha, a.decide.max_pairs, a.results) == (["lib/"], 0.01, 12, "results-a.tsv")
    assert (b.scope, b.decide.alpha, b.rollback, b.results) == (["b/"], 0.05, "revert", "results-b.tsv")
    with pytest.raises(UsageError, match="one of: a, b"):
        parse(text, "c")
    assert config_file.parse(b"[targets.only]")[0] == "only"


KEYS = st.sampled_from([*Config.__struct_fields__, *Measure.__struct_fields__, "targets", "pct", "", "/"])
VALUES = st.recursive(
    st.booleans() | st.integers(-5, 10**30) | st.floats() | st.text("a1./!\\[(*{ ", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_table_is_a_config_or_a_usage_error(table):
    with contextlib.suppress(UsageError):
        assert parse(tomlkit.dumps(table)).timeout_seconds > 0
