"""`try` and `eval`: the verdict, and what becomes of the branch and the user's files."""

import pytest


def test_a_keep_has_the_contracts_fields_and_becomes_the_measure_commit(started):
    baseline = started.head()
    verdict = started.attempt(90, text="cheaper").kept()
    assert verdict["score"] == pytest.approx(0.9)
    assert verdict["message"] == "score 0.9000 (-10.00%)"
    assert verdict["interval"] == pytest.approx([0.9, 0.9])
    assert (verdict["regressions"], verdict["stop_requested"], verdict["oracle"]["of"]) == ([], False, 1)
    assert verdict["pairs"] >= 2 and verdict["seconds"] > 0
    (benchmark,) = verdict["benchmarks"]
    assert benchmark.items() >= {"name": "cost", "base": 100, "candidate": 90, "pct_change": -10, "p": None}.items()
    run = {"tag": "t", "branch": "upnotch/t", "baseline_commit": baseline[:7], "measure_commit": started.head()[:7]}
    assert verdict["run"].items() >= (run | {"experiment": 1}).items()
    assert "cost=90" in (started.root / verdict["run"]["worktree"] / "src/main.sh").read_text()
    assert started.subjects() == ["start", "autoresearch iter 1: cheaper (-10.00%)"]
    assert started.changes() == []
    started.attempt(95).expect("DISCARD", "guard_regression")


@pytest.mark.slow
def test_losers_are_rolled_back_and_stay_reachable(started):
    baseline = started.head()
    started.attempt(104).expect("DISCARD", "no_significant_improvement")
    worse = started.attempt(106).expect("DISCARD", "guard_regression", "cost +6.00%")
    assert [row["name"] for row in worse["regressions"]] == ["cost"]
    started.write("src/new/extra.sh", "true\n")
    crash = started.attempt(50, "echo boom >&2; exit 7").expect(
        "CRASH", "measurement_failed", "exited with 7", "| boom"
    )
    assert (crash["score"], crash["regressions"], crash["interval"]) == (0, [], [None, None])
    assert (started.head(), started.changes(), started.exists("src/new")) == (baseline, [], False)
    started.git("gc", "--quiet", "--prune=now")
    for iteration, cost in enumerate((104, 106, 50), 1):
        assert f"cost={cost}" in started.git("show", f"refs/upnotch/t/{iteration}.1:src/main.sh")
    assert started.git("show", "refs/upnotch/t/3.1:src/new/extra.sh") == "true"


@pytest.mark.slow
def test_rollback_by_revert_keeps_the_history(project):
    project.metric(rollback="revert").baseline()
    project.attempt(101, text="worse").expect("DISCARD", "no_significant_improvement")
    project.run("try", "nothing").expect("DISCARD", "no_significant_improvement")
    project.attempt(90, text="better").kept()
    assert project.subjects()[1:] == [
        "autoresearch iter 1: worse",
        'Revert "autoresearch iter 1: worse"',
        "autoresearch iter 3: better (-10.00%)",
    ]
    assert project.git("diff", "main", "HEAD~1") == ""
    assert project.changes() == []


@pytest.mark.slow
def test_luck_cannot_be_retried_until_the_measure_commit_moves(started):
    started.attempt(101).expect("DISCARD", "no_significant_improvement")
    assert started.attempt(101).expect("DISCARD", "repeat_experiment", "iteration 1")["pairs"] == 0
    started.cost(101)
    started.commit()
    started.run("eval").expect("DISCARD", "repeat_experiment", "iteration 1")
    assert started.run("eval", "--again").expect("DISCARD", "no_significant_improvement")["pairs"] > 0
    started.attempt(99).kept()
    started.attempt(101).expect("DISCARD", "no_significant_improvement")


def test_eval_judges_head_and_never_moves_the_branch(started):
    assert started.run("eval").expect("DISCARD", "no_significant_improvement")["pairs"] == 0
    started.cost(120)
    worse = started.commit("from the subject")
    started.cost(1)
    verdict = started.run("eval").expect("DISCARD", "guard_regression")
    assert verdict.warns("Uncommitted changes were not measured: src/main.sh")
    assert (started.head(), started.changes()) == (worse, [" M src/main.sh"])
    started.git("restore", ".")
    started.git("revert", "--no-edit", "HEAD")
    started.cost(80)
    better = started.commit()
    assert started.run("eval", "-desc", "from the flag").kept()["run"]["measure_commit"] == better[:7]
    assert started.head() == better
    assert started.column("description")[2:] == ["from the subject", "from the flag"]


def test_try_takes_new_files_in_scope_and_leaves_the_others(started):
    started.write("notes.txt", "mine\n")
    started.write("src/lib.sh", "echo METRIC cost=70\n")
    started.write("src/main.sh", ". src/lib.sh\n")
    started.run("try", "split").kept()
    assert started.changes() == ["?? notes.txt"]
    (started.root / "src/lib.sh").unlink()
    started.attempt(71).expect("DISCARD", "no_significant_improvement")
    assert (started.changes(), started.read("notes.txt")) == (["?? notes.txt"], "mine\n")


@pytest.mark.slow
def test_what_was_staged_and_edited_again_is_not_lost(started):
    started.cost(77)
    started.git("add", "src")
    started.attempt(103).expect("DISCARD", "no_significant_improvement")
    assert started.changes() == []
    assert "cost=77" in started.git("show", "refs/upnotch/t/1.1^2:src/main.sh")
    started.cost(66)
    started.git("add", "src")
    assert started.attempt(90).kept()["benchmarks"][0]["candidate"] == 90
    assert (started.changes(), len(started.subjects())) == ([], 2)
    assert "cost=66" in started.git("show", "refs/upnotch/t/2.1^2:src/main.sh")


@pytest.mark.parametrize(("cost", "status"), [(90, "KEEP"), (101, "DISCARD")])
def test_edits_made_while_measuring_stay(started, cost, status):
    running = started.hold(cost, "try", "slow")
    started.cost(5)
    started.write("README.md", "edited meanwhile\n")
    started.git("add", "README.md", "src")
    started.write("src/later.sh", "true\n")
    started.release()
    verdict = running.wait()
    assert (verdict["status"], verdict["benchmarks"][0]["candidate"]) == (status, cost)
    assert started.changes() == ["M  README.md", "M  src/main.sh", "?? src/later.sh"]
    assert "cost=5" in started.read("src/main.sh")


def test_a_commit_made_while_measuring_stays(started):
    running = started.hold(101, "try", "slow")
    mine = started.commit("mine")
    started.release()
    assert running.wait().warns("moved during the verdict")
    assert started.head() == mine


@pytest.mark.slow
def test_a_large_change_is_as_welcome_as_a_small_one(started):
    for name in "abcd":
        started.write(f"src/{name}.sh", "true\n")
    assert not started.attempt(80, "true\n" * 60).kept()["warnings"]


@pytest.mark.slow
def test_min_effect_and_a_higher_goal(project):
    project.metric(80, {"direction": "higher"}, decide={"min_effect_pct": 5}).baseline()
    project.attempt(82).expect("DISCARD", "improvement_below_min_effect")
    project.attempt(70).expect("DISCARD", "guard_regression")
    assert project.attempt(100).kept()["score"] == pytest.approx(0.8)
    assert project.column("delta") == ["0.0", "+2.0", "-10.0", "+20.0"]


@pytest.mark.slow
def test_a_metric_may_pass_through_zero(project):
    project.metric(4).baseline()
    assert [project.attempt(cost).kept()["score"] for cost in (0, -0.5, -0.75)] == [0, 0.5, 0.5]
    project.attempt(0).expect("DISCARD", "guard_regression")


@pytest.mark.slow
def test_ties_need_less_code_and_may_not_add_up(project):
    project.metric(decide={"tie_pct": 3}).cost(100, "cd .; cd .; cd .\n# a comment")
    project.baseline()
    project.attempt(100, "cd .; cd .; cd .").expect("DISCARD", "no_significant_improvement")
    project.attempt(102, "cd .; cd .").expect("KEEP", "simpler")
    project.attempt(104, "cd .").expect("DISCARD", "no_significant_improvement")
    project.attempt(102.5, "cd .").expect("KEEP", "simpler")


@pytest.mark.slow
def test_small_losses_may_not_add_up_past_the_total_limit(project):
    project.metric(decide={"tie_pct": 50, "max_total_regress_pct": 6}).cost(100, "cd .; cd .")
    project.baseline()
    project.attempt(104, "cd .").expect("KEEP", "simpler")
    verdict = project.attempt(108).expect("DISCARD", "guard_regression", "max_total_regress_pct", "+8.00%")
    assert verdict["regressions"][0]["base"] == 100


@pytest.mark.slow
def test_guards_overrule_a_gain(project):
    others = "echo METRIC size={}; echo METRIC accuracy={}; echo METRIC free={}".format
    project.metric(guards={"size": 10, "accuracy": {"pct": 1, "direction": "higher"}}).cost(100, others(50, 90, 1))
    project.baseline()
    project.attempt(10, others(56, 90, 1)).expect("DISCARD", "guard_regression", "size +12.00%")
    project.attempt(10, others(50, 88, 1)).expect("DISCARD", "guard_regression", "accuracy")
    project.attempt(10).expect("CRASH", "measurement_failed", "[guards] names")
    project.attempt(10, others(55, 99, 1000)).kept()
    assert project.column("free") == ["1.0", "1.0", "1.0", "", "1000.0"]


@pytest.mark.slow
def test_peak_memory_is_guarded_and_cannot_be_claimed(project):
    hold = "python -S -c 'b\"x\" * ({} << 20)'".format
    project.metric(guards={"peak_mem_mb": 50}).cost(100, hold(20))
    project.baseline()
    project.attempt(10, f"{hold(120)}; echo METRIC peak_mem_mb=1").expect("DISCARD", "guard_regression", "peak_mem_mb")
    project.attempt(10, hold(20)).kept()


@pytest.mark.slow
def test_each_target_has_its_own_scope_measure_and_results(project):
    project.write("other/size", "10\n")
    size = {"scope": ["other/"], "measure": {"command": "cat other/size", "metric": "size"}}
    project.metric(targets={"cost": {}, "size": size}).commit()
    project.run("baseline", "--tag", "t").refused("--target", "cost, size")
    project.baseline("s", "--target", "size")
    project.attempt(90).expect("FAIL", "scope_violation")
    project.write("other/size", "5\n")
    assert project.run("try", "smaller").kept()["run"]["target"] == "size"
    project.run("baseline", "--tag", "c", "--target", "cost").ok()
    project.attempt(90).kept()
    project.run("eval", "--target", "size").refused("git switch upnotch/s")
    assert project.column("metric", "results-size.tsv") == ["10.0", "0.0", "5.0"]
    assert project.column("iteration", "results-cost.tsv") == ["0", "1"]
    assert project.run("report", "--target", "size")["total_score"] == pytest.approx(0.5)


def test_a_rollback_undoes_changes_of_type_and_mode(project):
    for path in ("src/file", "src/folder/inner", "src/plain", "src/linked"):
        project.write(path, "old\n")
    project.metric().baseline()
    src = project.root / "src"
    for path in ("file", "folder/inner", "linked"):
        (src / path).unlink()
    (src / "folder").rmdir()
    project.write("src/file/inner", "new\n")
    project.write("src/folder", "new\n")
    (src / "linked").symlink_to("plain")
    (src / "plain").chmod(0o755)
    project.write("src/intended", "new\n")
    project.git("add", "--intent-to-add", "src/intended")
    project.attempt(101).expect("DISCARD", "no_significant_improvement")
    assert project.changes() == []
    project.attempt(90).kept()
