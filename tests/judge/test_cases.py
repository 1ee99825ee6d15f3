"""Cases through the real command line, from the baseline to the pull request."""

import pytest

SCORE = """
    passed=0
    for name in easy refusal '<b>dates</b>' 'units `x`' legal; do
        if grep -qF "$name" src/prompt; then echo "CASE $name=1"; passed=$((passed + 1))
        else echo "CASE $name=0 got cost: 99 and $API_TOKEN"; fi
    done
    echo "cost: $((5 - passed))"
"""
TOKEN = "sk-0123456789abcdefghij"


def start(project, script=SCORE, **measure):
    project.metric(measure={"env": {"API_TOKEN": TOKEN}, **measure})
    project.write("bench.sh", script)
    project.write("src/prompt", "easy refusal")
    project.commit()
    return project


def attempt(project, prompt):
    project.write("src/prompt", prompt)
    return project.run("try", "reword")


@pytest.mark.slow
def test_a_keep_names_its_cases_everywhere(project):
    started = start(project).run("baseline", as_json=False).ok()
    assert "Recorded 5 cases, 3 failing. A case passes with 1." in started.stdout
    failing = project.run("report")["cases"]["failing"]["first"]
    assert [case["name"] for case in failing] == ["<b>dates</b>", "units `x`", "legal"]
    assert failing[0]["text"].startswith("got cost: 99") and TOKEN not in failing[0]["text"]

    brief = "broke 1 case: refusal; fixed 2 cases: <b>dates</b>, units `x`"
    kept = attempt(project, "easy <b>dates</b> units `x`").expect("KEEP", "improved", brief)
    assert [(case["name"], case["base"], case["candidate"]) for case in kept["cases"]["broke"]["first"]] == [
        ("refusal", 1, 0)
    ]
    assert brief in project.git("log", "-1", "--format=%b")
    shown = project.run("show", 1, as_json=False).stdout
    assert "broke refusal: 1 to 0\n  | got cost: 99" in shown and "fails legal" in shown
    report = project.run("report", "--html", "page.html", as_json=False).stdout
    assert brief in report and "Failing now, 2 of 5 cases: refusal, legal." in report
    page = project.read("page.html")
    assert page.count("&lt;b&gt;dates") >= 2 and "<b>dates" not in page and TOKEN not in page


@pytest.mark.slow
def test_the_pull_request_lists_the_cases(project):
    start(project).baseline()
    attempt(project, "easy legal units `x`").kept()
    (branch,) = project.run("export").ok()["branches"]
    assert "| `refusal` | broke | 1 to 0 |" in project.read(branch["pull_request"])


def test_must_pass(project):
    start(project, must_pass=["ref*"])
    assert project.baseline()["cases"] == {"total": 5, "failing": 3, "flaky": 0, "must_pass": 1, "direction": "higher"}
    attempt(project, "easy legal units `x`").expect("DISCARD", "guard_regression", "`must_pass`: refusal")
    checks = attempt(project, "refusal legal units `x`").kept()["checks"]
    assert {"name": "must_pass", "outcome": "passed", "why": ""} in checks


def test_must_pass_without_cases_is_refused(project):
    project.metric(measure={"must_pass": ["a"]}).commit()
    project.run("baseline").refused("prints no `CASE name=number` line", "`must_pass` under [measure]")


def test_a_keep_names_the_further_exact_metrics_that_moved(project):
    project.metric()
    project.cost(100, "echo METRIC steps=5; echo METRIC warnings=1; echo METRIC same=2")
    project.commit()
    project.baseline()
    kept = project.attempt(90, "echo METRIC steps=4; echo METRIC warnings=3; echo METRIC same=2").kept()
    assert kept["message"].endswith("; also moved: warnings from 1 to 3, steps from 5 to 4")


@pytest.mark.slow
def test_a_dear_measure_holds_must_pass_against_a_stored_run(project):
    start(project, "sleep 0.1" + SCORE, must_pass=["ref*"])
    project.write("upnotch.toml", project.read("upnotch.toml") + '[decide]\nmax_time = "0.3s"\n')
    project.commit()
    project.baseline()
    assert attempt(project, "easy legal").expect("DISCARD", "guard_regression", "refusal")["pairs"] == 1
    assert attempt(project, "easy legal units `x`").expect("DISCARD", "guard_regression", "refusal")["pairs"] == 2
    attempt(project, "easy refusal legal").expect("KEEP", "improved", "fixed 1 case: legal")
    # The stored runs are now those of the keep.
    attempt(project, "easy refusal units `x` <b>dates</b>").expect("KEEP", "improved", "broke 1 case: legal")


@pytest.mark.slow
def test_small_losses_in_a_must_pass_case_do_not_add_up(project):
    def lose(cost, failures):
        """Of 20 trials, this many fail. A case that varies makes the run noisy, so that one loss is not shown."""
        trials = f'for n in $(seq 20); do echo "CASE held=$((n > {failures}))"; done'
        project.cost(cost, f"{trials}; echo CASE other=$((UPNOTCH_SEED % 9973))")

    project.metric(measure={"must_pass": ["held"], "case_direction": "higher"})
    lose(100, 4)
    project.commit()
    project.baseline()
    reasons = []
    for step in range(1, 7):
        lose(100 - step, 4 + step)
        verdict = project.run("try", "a little worse")
        reasons.append(verdict["reason"])
        if verdict["status"] != "KEEP":
            break
    assert reasons[0] == "improved" and reasons[-1] == "guard_regression"
    assert "with the earlier keeps, worse in `must_pass`: held" in verdict["message"]
