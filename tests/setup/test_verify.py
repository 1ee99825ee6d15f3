"""`init --verify` runs the command once, and writes a config that works, or else nothing."""

import sys
import tomllib

import pytest

from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup import init
from upnotch.setup.trial import metric


def config_of(project):
    return tomllib.loads(project.read("upnotch.toml"))


def with_script(project, script):
    project.write("score.sh", script)
    project.write("src/main.sh", "true\n")
    project.commit()


@pytest.mark.slow
def test_a_prompt_on_cases_works_at_once_and_its_judge_cannot_be_edited(project):
    project.write("eval.sh", '#!/bin/sh\nn=$(grep -cFf cases.txt prompt.md)\necho "pass_rate: $n"\n')
    project.write("cases.txt", "dates\nunits\n")
    project.write("prompt.md", "dates\n")
    project.commit()
    # The script is not executable.
    made = project.run("init", "--verify", "./eval.sh").ok()
    assert made["roles"] == {"judge": ["eval.sh", "cases.txt"], "work": ["prompt.md"]}
    assert [made["reading"][key] for key in ("name", "value", "line")] == ["pass_rate", 1, "pass_rate: 1"]
    measure = config_of(project)["measure"]
    assert (measure["command"], measure["metric"], measure["direction"]) == ("/bin/sh ./eval.sh", "pass_rate", "higher")
    assert any("--lower" in note for note in made["notes"])
    assert "profile" not in project.read("program.md") and "never seen" in project.read("program.md")
    project.baseline()
    project.write("cases.txt", "d\n")
    project.run("try", "easier").expect("DISCARD", "no_significant_improvement", "the judge (cases.txt)", "prompt.md")
    project.write("prompt.md", "dates\nunits\n")
    project.run("try", "say more").kept()


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("echo METRIC a=1; echo METRIC b=2", "`--metric a` or `--metric b`"),
        ("set -u; echo $ACME_API_KEY", 'pass_env = ["ACME_API_KEY"]'),
        ("true", "printed nothing"),
        ("echo loss: nan", "nan"),
        ("python3 -c 'raise ValueError(7)'", "ValueError"),
    ],
)
def test_what_it_cannot_read_it_does_not_write(project, script, phrase):
    with_script(project, script)
    project.run("init", "--verify", "sh score.sh").refused(phrase, "written nothing")
    assert project.changes() == []


def test_the_text_shows_the_value_and_its_line(project):
    with_script(project, ". src/main.sh; echo 'my score is 12 points'")
    flags = ("--pattern", r"is (\d+)", "--metric", "score", "--lower")
    text = project.run("init", "--verify", "sh score.sh", *flags, as_json=False).ok().stdout
    assert "score = 12" in text and "`my score is 12 points`" in text and "lower is better" in text


def test_an_endless_command_is_ended_by_the_timeout(project):
    with_script(project, "while :; do echo on; sleep 0.1; done")
    project.run("init", "--verify", "sh score.sh", "--timeout", "0.3s").refused("did not end", "`timeout`")
    assert project.changes() == []


@pytest.mark.slow
def test_a_command_that_hangs_is_not_waited_for_and_one_that_prints_is(project, monkeypatch):
    monkeypatch.setenv("UPNOTCH_HOME", project.env["UPNOTCH_HOME"])
    monkeypatch.setattr(metric, "STALL_SECONDS", 1.5)

    def set_up(script):
        with_script(project, script)
        return init.init(Git(project.root), InitOptions(verify="sh score.sh"), False, lambda _: None)

    with pytest.raises(UsageError, match="neither printed nor computed"):
        set_up("sleep 600")
    assert set_up(". src/main.sh; for i in 1 2 3 4 5 6 7 8; do echo on; sleep 0.5; done; echo n: 3").reading.value == 3


@pytest.mark.slow
def test_an_untracked_judge_and_ignored_data_are_carried_and_untracked_work_is_refused(project):
    project.write(".gitignore", "data/\n")
    project.write("model.py", "WEIGHT = 2\n")
    project.commit()
    project.write("data/a.txt", "")
    project.write("evaluate.py", "import glob, model\nprint('loss:', model.WEIGHT * len(glob.glob('data/*.txt')))\n")
    assert project.run("init", "--verify", f"{sys.executable} evaluate.py").ok()["reading"]["value"] == 2
    project.baseline()
    project.write("model.py", "WEIGHT = 1\n")
    project.run("try", "lighter").kept()
    project.write("model.py", "WEIGHT = 3\n")
    project.run("init", "--force", "--verify", "python evaluate.py").refused("git add model.py")


def test_data_that_only_the_run_shows_is_frozen_and_the_holdouts_own_is_listed(project):
    project.write("score.sh", '. src/main.sh; echo "loss: $(cat src/$1.csv src/shared.csv | wc -l)"\n')
    for name in ("main.sh", "dev.csv", "final.csv", "shared.csv"):
        project.write(f"src/{name}", "true\n")
    project.commit()
    project.run("init", "--verify", "sh score.sh dev", "--holdout", "sh  score.sh dev").refused("tuning data")
    project.run("init", "--verify", "sh score.sh dev", "--holdout", "sh score.sh final").ok()
    config = config_of(project)
    assert config["holdout"] == {"command": "sh score.sh final", "files": ["src/final.csv"]}
    assert {"src/dev.csv", "src/final.csv", "src/shared.csv"} < set(config["frozen"])


def test_a_withheld_key_gets_its_line_of_config(project):
    project.env["MODEL_API_KEY"] = "dummy-key-123456"
    with_script(project, 'set -u; . src/main.sh; key=$MODEL_API_KEY; echo "accuracy: ${#key}"')
    unread = project.run("init", "--verify", "sh score.sh").ok()
    assert unread.warns('pass_env = ["MODEL_API_KEY"]') and unread["reading"] is None
    assert unread["config"]["measure"]["direction"] == "higher"
    project.write("upnotch.toml", 'pass_env = ["MODEL_API_KEY"]\n' + project.read("upnotch.toml"))
    assert project.run("init", "--force", "--verify", "sh score.sh").ok()["reading"]["value"] == 16


def test_the_users_own_program_stays_even_with_force(project):
    project.write("program.md", "Mine.\n")
    with_script(project, ". src/main.sh; echo 1")
    project.run("init", "--force", "--verify", "sh score.sh").ok()
    assert project.read("program.md") == "Mine.\n"
