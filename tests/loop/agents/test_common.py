"""Choosing an agent, describing a change, telling failures apart, and `--agent-command`."""

import time
from datetime import datetime

import pytest

from upnotch.core.errors import UsageError
from upnotch.loop import agents
from upnotch.loop.agents import failures
from upnotch.loop.agents.answer import describe
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError


@pytest.mark.parametrize("name", [None, "nobody", "codex"])
def test_a_bad_choice_lists_the_good_ones(fake, name):
    fake.install("claude")
    with pytest.raises(UsageError, match=r"(?s)--agent claude +installed here.*npm install -g @openai/codex"):
        agents.choose(name, None)


def test_other_ways_to_name_an_agent(fake):
    fake.install("mini")
    assert agents.choose("mini-swe-agent", None) is agents.choose("mini", None)
    assert agents.choose("acp:x --y a:b", None) == agents.choose("acp", "x --y a:b")
    for name, command in [("acp", None), ("acp:", None), ("mini", "x")]:
        with pytest.raises(UsageError):
            agents.choose(name, command)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Done.\n\n- **Description:** Use a `set` in `__init__`\n\n---\n", "Use a set in __init__"),
        ("## *Hoist it*", "Hoist it"),
        ("Here:\n```\nHoist it\n```", "Hoist it"),
        ("Hoist it\n\n```python\na\nb\n```\n", "Hoist it"),
        ("Replace x**2 with x*x, and y**2", "Replace x**2 with x*x, and y**2"),
        ("\x1b[1m$(id)\t<b>", "$(id) <b>"),
        ("", "a change that the agent did not describe"),
    ],
)
def test_descriptions(text, line):
    assert describe(text) == line


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", UsageLimitError),
        ("You exceeded your current quota, please check your plan and billing details.", UsageLimitError),
        ("litellm.RateLimitError: OpenAIException - You exceeded your current quota", UnusableError),
        ("Quota exceeded. Check your plan and billing details.", UnusableError),
        ("unexpected status 401 Unauthorized", UnusableError),
        ("The model `x` does not exist", UnusableError),
        ('File "a.py", line 429, in moderate_limits', AgentError),
        ("Overloaded", AgentError),
    ],
)
def test_kinds_of_failure(text, error):
    assert type(failures.classify("It", text, "Log in.")) is error


def test_reset_times():
    for text, seconds in {"try again in 1 day, 2 hours": 93600, "Please retry in 1m30.5s.": 90.5}.items():
        assert failures.reset_time(text) == pytest.approx(time.time() + seconds, abs=5)
    assert failures.reset_time("try again at Jan 2nd, 2031 3:45 PM.") == datetime(2031, 1, 2, 15, 46).timestamp()
    assert 0 < failures.reset_time("Try again at 3:45 AM.") - time.time() <= 25 * 3600
    assert failures.reset_time("try again at 33:45 PM") is failures.reset_time("try again later") is None


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("exit 75", UsageLimitError),
        ("echo You have hit your usage limit; exit 1", UsageLimitError),
        ("echo Invalid API key >&2; exit 1", UnusableError),
        ("printf 'rate limit\\na\\nb\\nc\\n'; exit 1", AgentError),
        ("echo Made the rate limiter faster; exit 1", AgentError),
        ("missing", AgentError),
    ],
)
def test_a_command_fails(turn, command, error):
    with pytest.raises(error) as raised:
        agents.choose(None, command).take(turn)
    assert raised.type is error


def test_a_command_may_speak_of_limits(turn):
    assert agents.choose(None, "echo Skip the rate limit").take(turn) == "Skip the rate limit"


@pytest.mark.parametrize(
    ("text", "may_pass"),
    [
        ("Your workspace is out of credits. Add credits to continue.", False),
        ("You hit your spend cap set in your workspace. Increase your spend cap to continue.", False),
        ("rate_limit\nYour org is out of usage · add funds to continue", False),
        ("account_on_hold", False),
        ("authentication_failed\nInvalid API key", False),
        ("Your account is on hold and can't use Claude Code. API Error: 401", False),
        ("oauth_org_not_allowed\nPlease sign in again", False),
        ("Failed to refresh OAuth token: can't save to the Keychain.", True),
        ("Failed to authenticate: OAuth session expired and could not be refreshed", True),
        ("unexpected status 404 Not Found: Model not found gpt-5.1", True),
    ],
)
def test_only_the_errors_of_an_outage_may_pass(text, may_pass):
    error = failures.classify("It", text, "Log in.")
    assert (type(error), error.may_pass, error.is_transient) == (UnusableError, may_pass, False)


def test_usage_that_comes_back_by_itself_is_waited_for():
    assert type(failures.classify("It", "You're out of extra usage · resets 3pm", "")) is UsageLimitError
