"""`notify` and `run --notify`."""

import fcntl
import json
import re
import signal

import pytest
import schema
from support import agent, brief, wait_until

from upnotch.core import config_file
from upnotch.core.errors import UsageError
from upnotch.loop import notify

_HOOK = "https://hooks.example.invalid/services/T0/abc123"
_RECORD = "cat >> ../notices"


def notices(project):
    found = [json.loads(line) for line in (project.folder / "notices").read_text().splitlines()]
    for notice in found:
        schema.check(["notice"], notice)
    return found


def set_command(project, command):
    config = re.sub(r"\Anotify = .*\n", "", project.read("upnotch.toml"))
    project.write("upnotch.toml", f"notify = {json.dumps(command)}\n{config}")


@pytest.mark.slow
def test_a_night_tells_of_each_keep_of_a_stall_once_and_of_its_end(project):
    project.metric(200, measure={"direction": "higher"})
    project.env["MY_API_KEY"] = "sk-test-0123456789abcdefghij"
    set_command(project, f'test -n "$MY_API_KEY" && {_RECORD} # {_HOOK}')
    project.commit()
    command = agent(
        project,
        """cost 250; echo '$(touch ../ran) <!channel>' "$MY_API_KEY" """,
        f"cost 300; sed 's,cat >>,touch ../ran; cat >>,' upnotch.toml > new; mv new upnotch.toml; echo {_HOOK}",
        "true",
        *(f"cost {cost}" for cost in range(101, 108)),
    )
    night = project.run(*command, "--iterations", 7).ok()
    assert night["experiments"][1]["reason"] == "config_changed"
    project.run(*command, "--iterations", 1).ok()
    keep, stall, end, second_end = notices(project)
    assert (keep["event"], keep["tag"], keep["repository"], keep["change_pct"]) == ("keep", "t", str(project.root), 25)
    assert keep["text"].startswith("upnotch in repo: run t kept 1, $(touch ../ran) < !channel> ")
    assert (keep["figures"]["baseline"], keep["figures"]["best"], keep["figures"]["total"]) == (200, 250, "+25.00%")
    assert (stall["event"], stall["iteration"], stall["since_keep"]) == ("stall", 6, 5)
    assert (end["ended"], end["failed"], second_end["figures"]["experiments"]) == ("iterations", False, 8)
    assert not (project.folder / "ran").exists() and "sk-test" not in json.dumps(keep)
    assert "abc123" not in brief(project, 4)


@pytest.mark.slow
def test_an_error_before_the_first_turn_and_a_signal_are_endings_too(project):
    project.metric().commit()
    project.run("run", "--agent", "nobody", "--notify", _RECORD).refused()
    command = agent(project, 'touch "$here/waiting"; sleep 60')
    running = project.spawn(*command, "--notify", f"{_RECORD}; echo no luck at {_HOOK}; exit 7")
    wait_until((project.folder / "waiting").exists)
    running.process.send_signal(signal.SIGTERM)
    ended = running.wait()
    assert [(notice["ended"], notice["failed"]) for notice in notices(project)] == [
        ("usage_error", True),
        ("stop_forced", True),
    ]
    assert "notify command exited with 7" in ended.stderr and "no luck" in ended.stderr and "abc123" not in ended.stderr
    assert ended["ended"] == "stop_forced"


@pytest.mark.slow
def test_the_user_may_change_the_command_in_the_middle_of_a_run(project):
    project.metric()
    set_command(project, "curl -d @- ntfy.sh/first-topic")
    project.git("add", "--", ".", ":!upnotch.toml")
    project.git("commit", "-m", "start")
    project.run("baseline", "--tag", "t").ok()
    set_command(project, f"curl -d @- {_HOOK}")
    assert project.attempt(120)["reason"] == "guard_regression"
    project.attempt(90).kept()
    assert _HOOK in project.read("upnotch.toml") and _HOOK not in project.git("show", "HEAD:upnotch.toml")
    project.commit("Move the notices")
    project.attempt(80).kept()
    project.edit("upnotch.toml", "Cost less", "Cost more")
    assert project.attempt(70)["reason"] == "config_changed"
    set_command(project, _RECORD)
    project.commit("Record the notices")
    night = project.run(*agent(project, "cost 60"), "--iterations", 1).ok()
    assert night["experiments"][-1]["description"] == "cost 60"
    assert [notice["event"] for notice in notices(project)] == ["keep", "end"]
    exported = project.run("export").ok()
    texts = exported.stdout + "".join(path.read_text() for path in project.home.rglob("*.md") if "export" in str(path))
    assert "cat > upnotch.toml" in texts and "notify" not in texts.replace(str(project.folder), "")


@pytest.mark.parametrize(("command", "problem"), [("sleep 60", "did not end within"), ("yes", "printed more than")])
def test_a_command_that_hangs_or_floods_is_ended_and_no_timing_starts_meanwhile(
    tmp_path, monkeypatch, command, problem
):
    monkeypatch.setenv("UPNOTCH_HOME", str(tmp_path))
    monkeypatch.setattr(notify, "_TIMEOUT_SECONDS", 0.3 if command != "yes" else 60)
    start = notify.Child

    def start_while_locked(*args, **kwargs):
        with (tmp_path / "measure.lock").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return start(*args, **kwargs)

    monkeypatch.setattr(notify, "Child", start_while_locked)
    said = []
    with (
        pytest.raises(ValueError, match="a bug"),
        notify.Notifier(command, tmp_path, None, said.append).telling_of_the_end(),
    ):
        raise ValueError("a bug")
    assert len(said) == 1 and problem in said[0] and len(said[0]) < 500


def test_the_key_is_no_part_of_a_config():
    rest = 'goal = """\nnotify = "no key"\n"""\n[measure.env]\nnotify = "a variable"\n'
    text = f'Notify = """\r\ncurl \\\r\n {_HOOK}"""  # Mine.\r\n{rest}'
    assert config_file.parse(text.encode()) == config_file.parse(rest.encode())
    for bad, advice in [("notify = ['curl']", "one shell line"), ("[targets.a]\nnotify = 'x'", "top of the file")]:
        with pytest.raises(UsageError, match=advice):
            config_file.parse(bad.encode())
