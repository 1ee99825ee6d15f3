import shutil

import pytest

import upnotch
from upnotch.cli.arguments import parse

COMMANDS = ["init", "baseline", "eval", "try x", "compare a b", "status", "stop", "report", "show 1", "clean", "repair"]


@pytest.mark.parametrize("command", [*COMMANDS, "export", "run --agent rules"])
def test_without_a_repository_or_a_run(project, command):
    project.commit()
    project.run(*command.split()).refused("upnotch init")
    shutil.rmtree(project.root / ".git")
    project.run(*command.split()).refused("not in a git repository", "git init")


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("evaluate", "--help"),
        ("-C nowhere status", "not a folder"),
        ("try", "Say what the change is"),
        ("run", "--agent-command"),
        ("run --agent nobody", "'nobody'"),
        ("run --agent rules --hours nan", "--hours"),
        ("stop --force --clear", "not allowed"),
        ("init --kind=--", "invalid choice"),
    ],
)
def test_bad_arguments(project, command, phrase):
    project.run(*command.split()).refused(phrase)


def test_a_direction_needs_a_number_that_it_is_about(project):
    project.commit()
    project.run("init", "--higher").refused("--verify")


def test_two_dashes_can_be_a_value():
    assert parse(["baseline", "--tag=--"]).tag == "--"
    assert parse(["init", "--scope=--"]).scope == ["--"]
    assert parse(["compare", "--", "a", "--"]).new == "--"


def test_errors_go_to_stderr_without_json(project):
    result = project.run("status", as_json=False)
    assert (result.code, result.stdout) == (2, "") and "[usage_error]" in result.stderr


def test_a_description_is_never_a_flag(project):
    assert project.run("try", "--", "--json", as_json=False).stdout == ""


@pytest.mark.slow
def test_the_unforeseen_exits_2_logs_no_row_and_rolls_nothing_back(started):
    (logs,) = started.home.glob("*/run-*/logs")
    (logs / "1.1.log").mkdir()
    started.attempt(101).expect("FAIL", "internal_error", "error.log")
    assert (started.column("status"), started.changes()) == (["baseline"], [" M src/main.sh"])
    assert "IsADirectoryError" in (started.home / "error.log").read_text()
    assert started.run("try", "again").expect("DISCARD", "no_significant_improvement")["run"]["experiment"] == 1


def test_version(project):
    assert project.run("version").ok()["version"] == upnotch.__version__
