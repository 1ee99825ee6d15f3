"""What each driver tells its program, so that it can call `upnotch exec` and nothing more."""

import json
import subprocess
import tomllib

import pytest

from upnotch.execution import sandbox
from upnotch.loop import agents
from upnotch.loop.agents import exec_tool
from upnotch.loop.agents.base import UnusableError


def value_of(name, lines):
    (value,) = (line.removeprefix(f"{name}=") for line in lines if line.startswith(f"{name}="))
    return value


def test_claude(fake, turn):
    fake.take("claude")
    assert not [word for word in fake.argv if word.startswith(("--mcp-config", "--allowedTools"))]
    turn.may_exec = True
    fake.take("claude")
    (server,) = json.loads(value_of("--mcp-config", fake.argv))["mcpServers"].values()
    assert [server["command"], *server["args"]] == exec_tool.server_argv(turn)
    assert f"`{value_of('--allowedTools', fake.argv)}`" in agents.choose("claude", None).exec_usage
    assert {"--strict-mcp-config", "--tools=Read,Edit,Write,Glob,Grep"} <= set(fake.argv)


def test_gemini_gets_the_users_settings_and_one_server_more(fake, turn, tmp_path):
    turn.may_exec, turn.env["HOME"] = True, str(tmp_path)
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/oauth_creds.json").write_text("a login")
    theirs = '\ufeff// Mine.\r\n{"mcpServers": {"mine": {"url": "http://a/*b*/"}} /* "x" */}\n'.encode()
    (tmp_path / ".gemini/settings.json").write_bytes(theirs)
    fake.take("gemini")
    folder = tmp_path / value_of("GEMINI_CLI_HOME", fake.seen("env").splitlines()) / ".gemini"
    servers = json.loads((folder / "settings.json").read_text())["mcpServers"]
    assert servers["mine"] == {"url": "http://a/*b*/"} and "--exec-only" in servers["upnotch"]["args"]
    assert (folder / "oauth_creds.json").read_text() == "a login"
    assert (tmp_path / ".gemini/settings.json").read_bytes() == theirs
    denial, exception = tomllib.loads((turn.scratch / "policy.toml").read_text())["rule"]
    assert "mcp_*" in denial["toolName"] and (exception["mcpName"], exception["toolName"]) == ("upnotch", "exec")
    assert "--allowed-mcp-server-names=upnotch" in fake.argv


@pytest.mark.parametrize("text", ["{", "[]"])
def test_gemini_with_broken_settings(fake, turn, tmp_path, text):
    turn.env["GEMINI_CLI_HOME"] = str(tmp_path)
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/settings.json").write_text(text)
    with pytest.raises(UnusableError, match=r"settings\.json.*Correct the file"):
        fake.take("gemini")


def test_opencode(fake, turn):
    turn.may_exec, turn.env["OPENCODE_CONFIG_CONTENT"] = True, '{"mcp": {"mine": {}}}'
    fake.take("opencode")
    config = json.loads(value_of("OPENCODE_CONFIG_CONTENT", fake.seen("env").splitlines()))
    assert list(config["mcp"]) == ["mine", "upnotch"]
    allowed = {name for name, rule in config["agent"]["upnotch"]["permission"].items() if rule == "allow"}
    assert allowed == {"read", "edit", "glob", "grep", "list", "upnotch_exec"}


def test_mini_waits_for_a_long_command(fake, turn):
    turn.may_exec, turn.timeout = True, 900
    fake.take("mini")
    assert json.loads((turn.scratch / "task.yaml").read_text())["environment"] == {"timeout": 900}


@pytest.mark.skipif(bool(sandbox.problem()), reason="It needs the sandbox.")
def test_mini_cannot_edit_in_a_read_only_turn(fake, turn):
    turn.is_read_only = True
    fake.take("mini", then="echo changed >a.py; true")
    assert (turn.workspace / "a.py").read_text() == "x = 1\n"


def test_codex_has_no_mcp_server_in_a_read_only_turn(fake, turn, tmp_path):
    turn.is_read_only, turn.env["CODEX_HOME"] = True, str(tmp_path)
    (tmp_path / "config.toml").write_text('[mcp_servers.files]\ncommand = "x"\n')
    fake.take("codex")
    assert "--config=mcp_servers.files.enabled=false" in fake.argv


def test_the_server_runs_none_of_the_agents_code(turn):
    for name in ("upnotch.py", "sitecustomize.py"):
        (turn.workspace / name).write_text("open('ran', 'w')")
    env = {"PYTHONPATH": str(turn.workspace)}
    subprocess.run(exec_tool.upnotch_argv("--version"), cwd=turn.workspace, env=env, check=True)
    assert not (turn.workspace / "ran").exists()
