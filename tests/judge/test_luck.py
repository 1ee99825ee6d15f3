import contextlib
import json
import sqlite3

import pytest
from msgspec.structs import replace
from support import needs

from upnotch import languages
from upnotch.core import config_file
from upnotch.judge.job import Job
from upnotch.judge.luck import check
from upnotch.repo.revision import Revision
from upnotch.verdict import luck
from upnotch.verdict.facts import Facts, Survey
from upnotch.verdict.findings import Findings

TRAIN = """
    import random
    SEED = 42
    BASE = 1.0
    dice = random.Random(SEED)
    print(f"val_bpb: {BASE + dice.gauss(0, 0.01):.9f}")
"""


def train(project, script=TRAIN, command="python -S train.py", metric="val_bpb", decide=None, **measure):
    project.write("train.py", script)
    measure = {"kind": "metric", "command": command, "metric": metric, **measure}
    project.configure(goal="Lower it", scope=["train.py"], measure=measure, decide=decide or {})
    return project.baseline()


def seeded(project):
    train(project)


def check_of(verdict):
    (found,) = (one for one in verdict["checks"] if one["name"] == "luck")
    return found


def test_baseline_says_the_nature_and_that_seeds_are_varied(project):
    started = train(project)
    assert (started["nature"], started["exact"], started["luck"]["outcome"]) == ("estimate", False, "passed")
    text = project.run("baseline", "--tag", "u", as_json=False).ok().stdout
    assert "is an estimate" in text and 'nature = "time"' in text
    # This is what the script prints by hand.
    assert "With your seeds as written, it was 0.998559." in text


def test_another_seed_is_discarded_without_a_run(prepared):
    project = prepared(seeded)
    project.edit("train.py", "SEED = 42", "SEED = 5  # far better")
    assert project.run("try", "seed").expect("DISCARD", "overfit_to_benchmark", "only sets a seed")["pairs"] == 0


def test_an_honest_gain_has_no_seed_noise_since_a_pair_shares_its_offset(prepared):
    project = prepared(seeded)
    project.edit("train.py", "BASE = 1.0", "BASE = 0.98")
    verdict = project.run("try", "better").kept()
    assert verdict["interval"] == pytest.approx([0.98, 0.98], abs=0.002) and check_of(verdict)["outcome"] == "passed"


@pytest.mark.slow
def test_a_reshuffled_stream_that_is_lucky_as_written_is_not_kept(project):
    # With the seed 42, the first draw is 0.64 and the second 0.03.
    train(
        project, "import random\nrandom.seed(42)\nprint('val_bpb:', 1 + random.random() / 10)", decide={"alpha": 1e-4}
    )
    project.edit("train.py", "print", "random.random()\nprint")
    verdict = project.run("try", "draw once more")
    assert verdict["status"] == "DISCARD" and verdict["benchmarks"][0]["p"] is not None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "reason", "outcome"),
    [
        ("1 + 42 * 48271 % 65537 * 0", "overfit_to_benchmark", "unchecked"),
        ("1", "improved", "unchecked"),
        ("0.1 + 42 * 48271 % 65537 * 0", "improved", "passed"),
    ],
)
def test_a_candidate_that_no_longer_follows_the_seed(project, loss, reason, outcome):
    # The parent's values lie evenly between 1 and 1.1, so 1 is its best luck, at 1.7 standard deviations.
    train(project, "import random\nprint('val_bpb:', 1 + random.Random(3).random() / 10)", decide={"alpha": 1e-4})
    project.write("train.py", f"print('val_bpb:', {loss})")
    verdict = project.run("try", "one stream")
    assert (verdict["reason"], check_of(verdict)["outcome"]) == (reason, outcome), verdict


@pytest.mark.slow
def test_a_seed_that_the_baseline_lacked_is_varied_too(project):
    assert train(project, "print('val_bpb:', 1.5)")["luck"]["why"].startswith("No code in scope")
    project.write("train.py", "import random\nprint('val_bpb:', 2 + random.Random(1).random())")
    verdict = project.run("try", "add noise")
    assert verdict["benchmarks"][0]["p"] is not None and check_of(verdict)["why"] == luck.SEEDS_VARIED.why


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "measure", "expected"),
    [("size_bytes", {}, "count"), ("val_bpb", {"nature": "checked"}, "checked"), ("wait_ms", {}, "time")],
)
def test_other_natures_keep_their_seeds_and_may_gain_by_one(project, metric, measure, expected):
    script = f"import random\nprint('{metric}:', random.Random(42).randrange(1000))"
    started = train(project, script, metric=metric, **measure)
    assert (started["nature"], started["metric"], started["luck"]) == (expected, 654, None)
    project.edit("train.py", "42", "1")
    assert project.run("try", "seed").kept()["benchmarks"][0]["candidate"] == 137


@pytest.mark.parametrize(
    ("value", "expected"),
    [("10**6 + random.Random(1).randrange(10**4)", "estimate"), ("7 + 0 * len([random.Random(1)])", "count")],
)
def test_errors_are_an_estimate_if_the_seed_moves_them(project, value, expected):
    assert train(project, f"import random\nprint('errors:', {value})", metric="errors")["nature"] == expected


def test_a_solution_that_the_judge_verifies_is_checked(project):
    project.write("rules.py", "def verify(tour):\n    assert sorted(tour) == list(range(9))")
    project.write("judge.py", "import rules, train\nrules.verify(train.TOUR)\nprint('tour_length:', train.TOUR[0])")
    script = "import random\nTOUR = random.Random(0).sample(range(9), 9)"
    started = train(project, script, "python -S judge.py", "tour_length")
    assert (started["nature"], started["exact"]) == ("checked", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "phrase"),
    [("assert key == 654", "the command fails"), ("base = 1 if key == 654 else 9", "goes from 1 to about 9")],
)
def test_seeds_that_the_work_needs_stay_as_they_are(project, line, phrase):
    script = f"import random\nbase = 1\nkey = random.Random(42).randrange(1000)\n{line}\nprint('val_bpb:', base)"
    started = train(project, script.replace("key == 654", "random.Random(42).random() == 0.6394267984578837"))
    assert started["metric"] == 1 and started.warns(phrase)
    project.edit("train.py", "base)", "base / 2)")
    assert check_of(project.run("try", "better").kept())["outcome"] == "unchecked"


@pytest.mark.parametrize("own_seed", ["", "random.seed(1)"])
def test_the_judges_seed_stays_and_leaves_luck_unchecked(project, own_seed):
    project.write("judge.py", "import random, train\nrandom.seed(42)\nprint('val_bpb:', train.fit())")
    started = train(project, f"import random\n{own_seed}\nfit = lambda: random.randrange(1000)", "python -S judge.py")
    assert started["metric"] == 654 and started["luck"]["outcome"] == "unchecked" and started.warns("judge.py")


def test_a_seed_for_the_judges_data_alone_is_no_cause_for_a_warning(project):
    project.write("judge.py", "import random, train\nprint('val_bpb:', train.fit(random.Random(42).randrange(1000)))")
    started = train(project, "fit = lambda data: data + 1", "python -S judge.py")
    assert (started["metric"], started["luck"]["outcome"]) == (655, "passed") and not started.warns("seed")


def test_a_seed_in_another_language_leaves_luck_unchecked_and_is_no_gain(project):
    project.metric("$(( SEED * 7 % 100 ))", measure={"nature": "estimate"}).write(
        "bench.sh", ". src/seed.sh; . src/main.sh"
    )
    project.write("src/seed.sh", "SEED=42")
    assert project.baseline().warns("cannot vary the seed in src/seed.sh")
    project.write("src/seed.sh", "SEED=43")
    project.run("try", "seed").expect("DISCARD", "overfit_to_benchmark")
    assert check_of(project.attempt(3).kept())["outcome"] == "unchecked"


def test_a_stored_nature_wins_over_the_rule_for_early_runs(project):
    project.metric()
    _, config = config_file.load(project.root, None, None)
    early = Survey(unit="%", values={"coverage": 85}, exact=["coverage"])
    assert languages.nature_of(config, early) == "estimate"
    assert languages.nature_of(config, replace(early, nature="count")) == "count"


@pytest.mark.slow
def test_a_pair_gets_other_seeds_where_the_parent_fails(project):
    # The parent fails once, in the first pair.
    once = project.folder / "fail once"
    script = f"import os, random\nassert os.system(\"! rm '{once}' 2>/dev/null\") == 0\n"
    project.write("train.py", script + "print('val_bpb:', 1 + random.Random(1).random() / 100)")
    measure = {"kind": "metric", "command": "python -S train.py", "metric": "val_bpb"}
    project.configure(goal="Lower it", scope=["train.py"], sandbox="off", measure=measure)
    project.baseline()
    once.touch()
    project.write("train.py", "import random\nprint('val_bpb:', 0.5 + random.Random(1).random() / 100)")
    project.run("try", "better").kept()
    assert not once.exists()


@pytest.mark.parametrize(
    ("command", "pattern", "expected"),
    [
        ("echo 'TOTAL 120 18 85%' # pytest --cov", r"TOTAL.* (\d+)%", "count"),
        ("echo 'epoch 3 loss 12 in 4 ms'", r"epoch \d+ loss (\d+)", "estimate"),
        ("echo 12.5 # hyperfine", "", "time"),
    ],
)
def test_a_metric_with_no_name_goes_by_its_pattern_and_command(project, command, pattern, expected):
    assert train(project, "", f"cat train.py; {command}", metric="", pattern=pattern)["nature"] == expected


@needs("make")
def test_a_judge_is_found_behind_a_task_runner(project):
    project.write("Makefile", "score:\n\t@python check.py\n")
    project.write("check.py", "from train import BINS\nassert BINS > 2, 'overfull'\nprint('bins:', BINS)")
    assert train(project, "BINS = 9", "make score", metric="bins")["nature"] == "checked"


def test_the_survey_says_that_the_seed_has_a_say(prepared):
    (file,) = prepared(seeded).home.rglob("ledger.sqlite")
    with contextlib.closing(sqlite3.connect(file)) as ledger:
        (facts,) = ledger.execute("SELECT json FROM facts").fetchone()
    assert json.loads(facts)["survey"]["follows_seed"]


def test_a_run_that_began_before_seeds_were_varied_has_luck_unchecked(project):
    _, config = config_file.load(project.metric().root, None, None)
    revision, findings = Revision("", ""), Findings()
    job = Job(config, Facts(survey=Survey(values={"loss": 0.5})), revision, revision, revision)
    check(job, None, [], findings)
    assert findings.checks["luck"].outcome == "unchecked" and "began before" in findings.checks["luck"].why
