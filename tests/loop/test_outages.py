"""Which of an agent's errors a night outlasts. The lanes run in this process, so that their waits can be cut short."""

import json
import os
import shlex

import pytest
from support import agent

from upnotch.cli import arguments, run
from upnotch.loop import lost_turns

REFRESH = (
    "Failed to refresh OAuth token: another Claude Code process is refreshing it or exited mid-refresh. This is "
    "usually transient; retry in a minute, and if it persists close other Claude Code processes or sign in again"
)
NOT_FOUND = "unexpected status 404 Not Found: Unknown error"


def fails(name, message):
    events = {
        "claude": {"type": "result", "is_error": True, "result": message},
        "codex": {"type": "turn.failed", "error": {"message": message}},
    }
    return f"echo {shlex.quote(json.dumps(events[name]))}; exit 1"


@pytest.fixture
def night(started, monkeypatch):
    """Plays the turns as the named agent, and gives how the night ended, its keeps and the turns that it took."""

    def play(name, *turns):
        program = started.folder / "bin" / name
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\nexport UPNOTCH_BRIEF=/dev/null\n{agent(started, *turns)[-1]} </dev/null")
        program.chmod(0o755)
        home, path = str(started.folder), f"{program.parent}{os.pathsep}{started.env['PATH']}"
        for variable, value in (started.env | {"HOME": home, "PATH": path}).items():
            monkeypatch.setenv(variable, value)
        for variable in ("ANTHROPIC_API_KEY", "CODEX_API_KEY"):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setattr(lost_turns, "_FIRST_WAIT_SECONDS", 0)
        flags = ["--agent", name, "--iterations", "2", "--no-review"]
        data = run.run(arguments.parse(["-C", str(started.root), "run", *flags])).data
        return data["ended"], data["counts"]["keep"], data["usage"]["turns"]

    return play


@pytest.mark.slow
@pytest.mark.parametrize(("name", "message"), [("claude", REFRESH), ("codex", NOT_FOUND)])
def test_a_lane_that_has_worked_outlasts_a_passing_error(night, name, message):
    assert night(name, "cost 90", *[fails(name, message)] * 6, "cost 80") == ("iterations", 2, 8)


@pytest.mark.slow
def test_an_outage_that_does_not_pass_ends_the_night_with_its_error(night):
    assert night("codex", "cost 90", *[fails("codex", NOT_FOUND)] * 12) == ("agent_unusable", 1, 11)


def test_the_same_error_is_final_before_any_turn_has_worked(night):
    assert night("codex", fails("codex", NOT_FOUND), "cost 90") == ("agent_unusable", 0, 1)


def test_an_error_that_calls_itself_transient_is_tried_again_even_then(night):
    assert night("claude", fails("claude", REFRESH), "cost 90", "cost 80") == ("iterations", 2, 3)


@pytest.mark.parametrize(
    ("name", "message"),
    [("claude", "Your org is out of usage · add funds to continue"), ("codex", "Your workspace is out of credits.")],
)
def test_an_empty_account_ends_the_night_at_once(night, name, message):
    assert night(name, "cost 90", fails(name, message), "cost 80") == ("agent_unusable", 1, 2)
