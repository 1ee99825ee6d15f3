"""The ACP driver, against a mock agent."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from turns import BRIEF

from upnotch.loop import agents
from upnotch.loop.agents.base import AgentError, UnusableError, Usage, UsageLimitError


def take(turn, **plan):
    command = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("mock_acp.py")), json.dumps(plan)])
    return agents.choose("acp", command).take(turn)


def test_a_turn(turn, capfd):
    turn.model, turn.log = "large", [].append
    assert take(turn) == f"large {len(BRIEF)}"
    assert turn.usage == Usage(9, 2, 0.5)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("usage", [None, {"tokens": "in some later form"}])
def test_a_turn_needs_no_count_of_tokens(turn, usage):
    assert take(turn, usage=usage) == f"default {len(BRIEF)}"
    assert turn.usage == Usage(0, 0, 0.5)


@pytest.mark.parametrize("web", [False, True])
def test_permissions(turn, web):
    turn.allow_web = web
    calls = {
        ("edit", str(turn.workspace / "a.py")): True,
        ("edit", "../a.py"): False,
        ("edit", ".git/config"): False,
        ("execute", "."): False,
        ("fetch", "."): web,
    }
    assert take(turn, calls=list(calls)).split()[2:] == ["allow_once" if ok else "reject_once" for ok in calls.values()]


@pytest.mark.parametrize("may_exec", [False, True])
def test_exec_is_the_only_other_tool(turn, may_exec):
    turn.may_exec, turn.log = may_exec, (log := []).append
    ours = [("other", title) for title in ("upnotch_exec", "mcp__upnotch__exec", "exec (upnotch MCP Server)")]
    others = [("other", "theirs_exec"), ("other", "upnotch_exec; ls"), ("execute", "upnotch_exec")]
    answers = take(turn, calls=ours + others).split()[2:]
    assert answers == ["allow_once" if may_exec else "reject_once"] * 3 + ["reject_once"] * 3
    assert ("--exec-only" in log[-1]) == may_exec


def test_a_read_only_turn(turn):
    turn.is_read_only = True
    said = take(turn, calls=[("read", "a.py"), ("edit", "a.py"), ("delete", "a.py")])
    assert said == f"Rate limit.\n default {len(BRIEF)} allow_once reject_once reject_once"


@pytest.mark.parametrize(
    ("plan", "error", "words"),
    [
        ({"error": {"code": -32000, "message": "No"}}, UnusableError, "not logged in"),
        ({"error": {"code": -32603, "message": "Internal", "data": {"why": "usage limit"}}}, UsageLimitError, "limit"),
        ({"exit": "Invalid API key"}, UnusableError, "key"),
        ({"exit": 3}, AgentError, "exited with 3"),
        ({"stop": "refusal"}, AgentError, "refusal"),
        ({"stop": "nonsense"}, AgentError, "broke the protocol"),
        ({"models": 0}, UnusableError, "no choice of model"),
    ],
)
def test_failures(turn, plan, error, words):
    turn.model = "large"
    with pytest.raises(error, match=words) as raised:
        take(turn, **plan)
    assert raised.type is error


def test_a_hang(turn):
    turn.timeout = 0.5
    with pytest.raises(AgentError, match="did not end within"):
        take(turn, sleep=600)


def test_a_missing_program(turn):
    with pytest.raises(UnusableError, match="not found"):
        agents.choose("acp:missing", None).take(turn)
