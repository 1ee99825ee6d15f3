import shutil

import pytest
from support import Project


def test_it_commits_the_config_on_the_run_branch_only(project):
    project.metric()
    project.git("add", "src", "tests", "bench.sh", "README.md")
    project.git("commit", "-m", "start")
    project.write("program.md", "Go.\n")
    started = project.run("baseline", "-tag", "t").ok()
    assert (started["metric"], started["exact"], started["run"]["experiment"]) == (100, True, 0)
    assert started["nature"] == "count" and not started.warns("seed") and started.warns("no test gate")
    assert (project.git("branch", "--show-current"), project.changes()) == ("upnotch/t", [])
    assert project.git("diff", "--name-only", "main", "HEAD").split() == ["program.md", "upnotch.toml"]


def test_it_refuses_a_bad_start_with_the_next_step(project):
    project.run("baseline").refused("no commit yet")
    project.commit()
    project.run("baseline").refused("upnotch init")
    project.metric(scoop=["src/"]).commit()
    project.run("baseline").refused("`scoop`", "`scope`")
    project.metric().commit()
    project.cost(1)
    project.run("baseline").refused("src/main.sh", "Commit or stash")
    project.commit()
    for tag in ("a b", "a..b", "../x", ""):
        project.run("baseline", "--tag", tag).refused("cannot be a tag")
    project.git("branch", "upnotch/taken")
    project.run("baseline", "--tag", "taken").refused("in use")
    project.write("results.tsv", "tracked\n")
    project.commit()
    project.run("baseline").refused("git tracks", "results.tsv")
    assert project.git("branch", "--show-current") == "main"


@pytest.mark.parametrize(
    ("config", "phrase"),
    [
        ({"gates": {"test": "echo red; false"}}, "| red"),
        ({"gates": {"build": "false"}}, "The build"),
        ({"gates": {"lint": "false"}}, "lint gate"),
        ({"guards": {"absent": 5}}, "absent"),
        ({"measure": {"command": ""}}, "needs a `command`"),
        ({"measure": {"command": "no-such-program"}}, "not on the PATH"),
        ({"measure": {"kind": "metrik"}}, "metric"),
        ({"measure": {"kind": "pytest"}}, "No benchmarks"),
        ({"measure": {"python": "no-such-python"}}, "was not found"),
        ({"measure": {"command": "sleep 600"}, "timeout": "0.2s"}, "did not end"),
    ],
)
def test_a_red_baseline_leaves_nothing_behind(project, config, phrase):
    project.metric(**config).commit()
    project.run("baseline", "--tag", "t").refused(phrase)
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert (project.changes(), project.processes(), project.exists("results.tsv")) == ([], [], False)


@pytest.mark.slow
def test_a_file_that_only_the_working_tree_has_must_be_carried(project):
    project.write(".gitignore", "generated.sh\n")
    project.write("src/generated.sh", "true\n")
    project.metric().cost(100, ". src/generated.sh")
    project.commit()
    project.run("baseline", "--tag", "t").refused("src/generated.sh", "`carry`")
    project.metric(carry=["generated.sh"]).cost(100, ". src/generated.sh")
    project.baseline()
    project.write("src/generated.sh", "exit 1\n")
    project.attempt(90, ". src/generated.sh").kept()


@pytest.mark.slow
def test_what_lay_untracked_before_the_run_and_an_environment_are_in_no_experiment(project):
    project.metric().commit()
    theirs = ["tests/scratch.txt", "src/generated.c", "env/pyvenv.cfg", "env/lib/package/tests/test_it.py"]
    for path in theirs:
        project.write(path, "mine\n")
    project.run("baseline").ok()
    project.write("env/lib/later/tests/test_it.py", "")
    project.attempt(110).expect("DISCARD", "guard_regression")
    assert all(map(project.exists, [*theirs, "env/lib/later/tests/test_it.py"]))
    project.write("src/generated.c", "now part of the change\n")
    project.attempt(90).kept()
    assert project.git("show", "--name-only", "--format=").split() == ["src/generated.c", "src/main.sh"]


def test_a_run_may_start_detached_but_is_judged_on_its_branch(project):
    project.metric().commit()
    project.git("switch", "--detach")
    project.run("baseline", "--tag", "t").ok()
    project.git("switch", "--detach")
    project.attempt(90).refused("detached", "git switch upnotch/t")
    project.git("switch", "main")
    project.run("eval").refused("You are on main")
    assert (project.changes(), project.column("status")) == ([" M src/main.sh"], ["baseline"])


@pytest.mark.slow
def test_it_needs_no_name_and_runs_no_hooks_or_signing(project):
    project.metric().commit()
    project.git_config.write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    for hook in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction", "post-index-change"):
        project.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch '{project.folder}/hooked'\nexit 1\n").chmod(0o755)
    project.write("program.md", "Go.\n")
    project.run("baseline", "--tag", "t").ok()
    project.attempt(90).kept()
    project.attempt(91).expect("DISCARD", "no_significant_improvement")
    assert not (project.folder / "hooked").exists()


@pytest.mark.slow
def test_odd_paths_and_a_subfolder(tmp_path):
    project = Project(tmp_path / "a b", "my répo's [1]")
    project.metric().write("src/naïve file*.sh", "true\n")
    project.baseline()
    project.write("src/naïve file*.sh", "false\n")
    project.write('src/"new" one', "\n")
    project.cost(101)
    project.run("-C", "src", "try", "x").expect("DISCARD", "no_significant_improvement")
    assert project.changes() == []
    project.attempt(90).kept()


def test_a_linked_worktree_has_runs_of_its_own(started):
    first = started.root
    started.git("worktree", "add", "--quiet", "-b", "side", "../linked")
    started.root = started.folder / "linked"
    started.run("baseline", "--tag", "t").refused("in use")
    started.baseline("u")
    started.attempt(90).kept()
    assert started.changes() == []
    started.root = first
    assert started.column("status") == ["baseline"]


@pytest.mark.slow
def test_a_submodule_is_there_and_may_not_move(project):
    library = Project(project.folder / "upstream")
    library.write("lib.sh", "true\n")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(library.root), "src/vendor")
    project.metric().cost(100, ". src/vendor/lib.sh")
    project.baseline()
    project.attempt(90, ". src/vendor/lib.sh").kept()
    project.attempt(80, ". src/vendor/lib.sh").kept()
    project.git("-C", "src/vendor", "commit", "--allow-empty", "-m", "moved")
    project.attempt(70).expect("FAIL", "scope_violation", "src/vendor")


def test_a_submodule_that_was_never_fetched_is_no_obstacle(project):
    project.metric().commit()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.head()},vendor")
    project.git("commit", "-m", "link")
    (project.root / "vendor").mkdir()
    project.run("baseline", "--tag", "t").ok()
    project.attempt(90).kept()


def test_a_repository_made_anew_in_the_same_place_starts_over(started):
    started.attempt(90).kept()
    shutil.rmtree(started.root / ".git")
    (started.root / "results.tsv").unlink()
    (started.root / "run.log").unlink()
    started.git("init", "--quiet", "--initial-branch=main")
    started.baseline("again")
    started.attempt(80).kept()
    assert started.column("metric") == ["90.0", "80.0"]


@pytest.mark.parametrize("kind", ["shallow", "sha256", "crlf", "split index", "sparse"])
def test_unusual_repositories(project, kind):
    if kind == "sha256":
        shutil.rmtree(project.root / ".git")
        project.git("init", "--quiet", "--object-format=sha256")
    project.commit()
    project.write("docs/page.md", "text\n")
    project.metric(measure={"command": r"tr -d '\r' < src/main.sh | sh"}).commit()
    if kind == "shallow":
        project.git("clone", "--quiet", "--depth=1", project.root.as_uri(), "../shallow")
        project.root = project.folder / "shallow"
    elif kind == "crlf":
        project.git("config", "--global", "core.autocrlf", "true")
    elif kind == "split index":
        project.git("config", "--global", "core.splitIndex", "true")
    elif kind == "sparse":
        project.git("sparse-checkout", "set", "src", "tests")
    project.baseline()
    project.attempt(90).kept()
    project.attempt(91).expect("DISCARD", "no_significant_improvement")
    assert project.changes() == [] and "cost=90" in project.read("src/main.sh")
