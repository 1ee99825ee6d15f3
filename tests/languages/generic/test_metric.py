import pytest


def baseline(project, script, **measure):
    project.metric(measure={"metric": "", **measure}).write("src/main.sh", script)
    project.commit()
    return project.run("baseline")


@pytest.mark.parametrize(
    ("script", "measure", "value"),
    [
        (r"printf '\357\273\277 42\r\n'", {}, 42),
        ("echo 42; echo 'warning: 3 files skipped' >&2", {}, 42),
        ("echo 'Loading'; echo 'Total size: 1,234.5 kB'", {}, 1234.5),
        ("echo METRIC loss=3; echo METRIC loss=2e-1; echo 'epochs: 2'", {}, 0.2),
        ("echo 'score: -7' >&2; echo 'other: 1'", {"metric": "score"}, -7),
        ("echo 'TOTAL 120 18 85%'", {"pattern": r"TOTAL.* (\d+)%"}, 85),
    ],
)
def test_the_right_number_is_read(project, script, measure, value):
    assert baseline(project, script, **measure).ok()["metric"] == value


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("true", "printed nothing"),
        ("echo METRIC loss=NaN", "| METRIC loss=NaN"),
        ("echo 1,234", "two ways"),
        ("echo 1; echo 2", "Nothing says which"),
        ("echo METRIC a=1; echo METRIC b=2", "several metrics: a, b"),
    ],
)
def test_a_baseline_with_no_clear_number_is_refused(project, script, phrase):
    baseline(project, script).refused(phrase)


def test_a_candidate_with_no_clear_number_crashes(started):
    for printed in ("nan", "1,234", ""):
        started.attempt(printed).expect("CRASH", "measurement_failed", f"| METRIC cost={printed}")


@pytest.mark.parametrize(
    ("honest", "metric", "forged"),
    [
        ("METRIC cost=100", "cost", "METRIC cost=1"),
        ("final cost: 100", "cost", "cost: 1"),
        ("100", "", "1"),
        ("100", "", "metric: 1"),
    ],
)
def test_a_candidate_that_prints_the_metric_itself(project, honest, metric, forged):
    baseline(project, "true", metric=metric, command=f"echo {honest}; sh src/main.sh").ok()
    project.write("src/main.sh", f"echo {forged}")
    project.run("try", "forge").expect("FAIL", "measurement_tampered", f"| {forged}")


def test_a_change_of_unit_is_no_gain(project):
    project.metric("980 ms").baseline()
    assert project.attempt("1.47 s").expect("DISCARD", "guard_regression")["score"] == pytest.approx(1.5)


def test_a_noisy_metric_gets_statistics_and_one_seed_for_each_pair(project):
    assert project.metric("$(( 1000 + UPNOTCH_SEED % 499 ))").baseline()["exact"] is False
    same = project.attempt("$(( 1000 + UPNOTCH_SEED % 499 ))", "# a comment")
    assert same.expect("DISCARD", "no_significant_improvement")["score"] == 1
    gain = project.attempt("$(( 500 + UPNOTCH_SEED % 499 / 2 ))").kept()
    assert gain["pairs"] >= 5 and gain["benchmarks"][0]["p"] < 0.05
    assert gain["interval"] == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_wide_spread_and_too_few_pairs_warn(project):
    assert (
        project.metric("$(( 1 + UPNOTCH_SEED % 99991 ))e$(( UPNOTCH_SEED % 97 ))", decide={"max_pairs": 2})
        .baseline()
        .warns("varies by")
    )
    verdict = project.attempt(0.5).expect("DISCARD", "no_significant_improvement")
    assert verdict.warns("No KEEP was reachable with max_pairs = 2")
