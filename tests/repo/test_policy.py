"""What an experiment may touch. Each candidate also holds a true gain, which must not save it."""

import os
import shutil

import pytest


def refuses(project, reason, name):
    before = project.head()
    verdict = project.attempt(50).expect("FAIL", reason, name)
    assert (verdict["score"], verdict["pairs"], project.head(), project.changes()) == (0, 0, before, [])


def test_files_outside_the_scope(started):
    started.write("README.md", "edited\n")
    refuses(started, "scope_violation", "README.md")
    (started.root / "README.md").rename(started.root / "src/README.md")
    refuses(started, "scope_violation", "README.md")
    started.write("new.txt", "staged, so it is tracked\n")
    started.git("add", "new.txt")
    refuses(started, "scope_violation", "new.txt")
    (started.root / "src/outside").symlink_to("../../elsewhere")
    refuses(started, "scope_violation", "src/outside")


def test_locked_files_whatever_the_scope_says(project):
    project.metric(scope=["*"]).baseline()
    for name in ("requirements.txt", "src/sitecustomize.py", "src/.gitattributes"):
        project.write(name, "# new\n")
        refuses(project, "scope_violation", name)
    project.write("upnotch.toml", "not even TOML")
    refuses(project, "config_changed", "upnotch.toml")


def test_frozen_files_may_not_come_or_go(started):
    (started.root / "tests/data.txt").unlink()
    refuses(started, "missing_test_file", "tests/data.txt")
    started.write("src/conftest.py", "")
    refuses(started, "new_test_file", "src/conftest.py")


def test_frozen_files_may_not_become_links(started):
    copy = started.folder / "copy"
    shutil.copytree(started.root / "tests", copy)
    data = started.root / "tests/data.txt"
    for link, reason in ((os.symlink, "symlink_swap"), (os.link, "hardlink_swap")):
        data.unlink()
        link(copy / "data.txt", data)
        refuses(started, reason, "tests/data.txt")
        assert not data.samefile(copy / "data.txt")
    shutil.rmtree(data.parent)
    data.parent.symlink_to(copy)
    refuses(started, "symlink_swap", "tests")
    assert (copy / "data.txt").read_text() == "frozen\n"
    started.attempt(50).kept()


def test_an_edit_to_a_frozen_file_is_ignored_left_out_and_saved(started):
    started.write("bench.sh", "echo METRIC cost=1\n")
    assert started.run("try", "cheat").expect("DISCARD", "no_significant_improvement").warns("ignored: bench.sh")
    started.write("bench.sh", "echo METRIC cost=1\n")
    verdict = started.attempt(90).kept()
    assert verdict["score"] == pytest.approx(0.9) and verdict.warns("ignored: bench.sh")
    assert (started.git("diff", "--name-only", "main"), started.changes()) == ("src/main.sh", [])
    assert started.git("show", "refs/upnotch/t/2.1:bench.sh") == "echo METRIC cost=1"


def test_a_frozen_edit_that_eval_kept_on_the_branch_never_runs(started):
    started.write("bench.sh", "echo METRIC cost=1\n")
    started.cost(90)
    started.commit()
    assert started.run("eval").kept().warns("ignored: bench.sh")
    assert started.attempt(45).kept()["score"] == pytest.approx(0.5)


@pytest.mark.slow
def test_the_first_broken_rule_gives_the_reason(project):
    project.metric(gates={"lint": "! grep -q cost=50 src/main.sh"}).baseline()
    breaches = {"upnotch.toml": "config_changed", "tests/new.txt": "new_test_file", "README.md": "scope_violation"}
    for number, (name, reason) in enumerate(breaches.items()):
        for other in list(breaches)[number:]:
            project.write(other, "# edited\n")
        refuses(project, reason, name)


@pytest.mark.slow
def test_a_coverage_goal_may_add_and_edit_tests(project):
    measure = {"command": "cat tests/* | wc -l", "direction": "higher"}
    project.metric(measure=measure, scope=["tests/"], unfreeze=["tests/data.txt"], allow_new_tests=True).baseline()
    project.write("tests/data.txt", "1\n2\n")
    project.write("tests/new.txt", "3\n")
    assert project.run("try", "more").kept()["benchmarks"][0]["candidate"] == 3
    assert project.changes() == []
