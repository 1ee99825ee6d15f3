"""Each driver's command line, and its reading of output in the form that the real program gives."""

import contextlib
import json
import time
import tomllib

import pytest
from turns import BRIEF

from upnotch.loop import agents
from upnotch.loop.agents import aider_requests, exec_tool, program
from upnotch.loop.agents.base import AgentError, UnusableError, Usage, UsageLimitError

ANSWER = "The file says: 429 rate limit, invalid API key.\u2028\n\n**Hoist the table**"
VERDICT = "It reads the **answers**.\n\nREFUSE"
HANG = "sleep 600"


def claude_says(text, identity="m1"):
    message = {"id": identity, "content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "message": message | {"usage": {"input_tokens": 7, "output_tokens": 1}}}


def claude_result(text, **fields):
    used = {"inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 20, "cacheCreationInputTokens": 30}
    result = {"type": "result", "subtype": "success", "is_error": False, "result": text}
    return result | {"total_cost_usd": 0.25, "modelUsage": {"m": used}} | fields


def claude_retry(error, status, **fields):
    event = {"type": "system", "subtype": "api_retry", "retry_delay_ms": 500}
    return event | {"error": error, "error_status": status} | fields


def test_claude(fake, turn):
    turn.model, turn.money, turn.log = "opus", 1.5, (log := []).append
    events = ["a warning", "[1]", {"type": "assistant", "message": None}, claude_retry("rate_limit", 429)]
    assert fake.take("claude", *events, claude_says(ANSWER), claude_result(ANSWER)) == "Hoist the table"
    assert turn.usage == Usage(60, 5, 0.25)
    assert {"--model=opus", "--max-budget-usd=1.5000", "--tools=Read,Edit,Write,Glob,Grep"} <= set(fake.argv)
    assert fake.seen("stdin") == BRIEF and "a warning" in log[0]


@pytest.mark.parametrize(
    ("result", "error"),
    [
        (claude_result("You've hit your weekly limit"), UsageLimitError),
        (claude_result("Credit balance is too low", api_error_status=400), UnusableError),
        (claude_result("Not logged in · Please run /login"), UnusableError),
        (claude_result("There's an issue with it", api_error_status=404), UnusableError),
        (claude_result(None, subtype="error_max_budget_usd", errors=["Reached maximum budget"]), AgentError),
    ],
)
def test_claude_fails_with_exit_code_0(fake, turn, result, error):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 2e9}}
    with pytest.raises(error) as raised:
        fake.take("claude", limit, result | {"is_error": True})
    assert raised.type is error and turn.usage.cost == 0.25
    assert getattr(raised.value, "resets_at", 2e9) == 2e9


def test_claude_is_not_left_to_wait_for_hours(fake, turn):
    later = time.time() + 7200
    retry = claude_retry("rate_limit", 429, usage_limit={"resets_at": later})
    with pytest.raises(UsageLimitError) as raised:
        fake.take("claude", claude_says("a"), claude_says("b"), retry, then=HANG)
    assert raised.value.resets_at == later and turn.usage == Usage(7, 1)


def test_claude_tells_its_cost_when_it_is_cut_off(fake, turn):
    turn.timeout = 1
    (turn.scratch / "result").write_text(json.dumps(claude_result(None, is_error=True)))
    with pytest.raises(AgentError, match="did not end within"):
        fake.take("claude", then=f"trap 'cat ../scratch/result' INT; {HANG}")
    assert turn.usage.cost == 0.25


def test_a_retry_that_worked_does_not_explain_a_later_hang(fake, turn):
    turn.timeout = 0.5
    with pytest.raises(AgentError, match="did not end within") as raised:
        fake.take("claude", claude_retry("rate_limit", 429), claude_says("a"), then=HANG)
    assert raised.type is AgentError


def test_codex(fake, turn):
    events = [
        {"type": "item.completed", "item": {"type": "error", "message": "Model metadata for `m` not found."}},
        {"type": "error", "message": "Reconnecting... 1/5 (rate limit)"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}},
        {"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 4, "output_tokens": 2}},
    ]
    assert fake.take("codex", *events) == "Hoist the table"
    assert turn.usage == Usage(9, 2) and fake.seen("stdin") == BRIEF
    assert {"--sandbox=workspace-write", '--config=web_search="disabled"'} <= set(fake.argv)


def test_codex_tells_when_its_limit_ends(fake):
    failed = {"type": "turn.failed", "error": {"message": "You've hit your usage limit. Try again in 2 hours."}}
    with pytest.raises(UsageLimitError) as raised:
        fake.take("codex", failed, then="exit 1")
    assert raised.value.resets_at == pytest.approx(time.time() + 7200, abs=60)


def test_gemini(fake, turn):
    def says(text):
        return {"type": "message", "role": "assistant", "content": text, "delta": True}

    result = {"type": "result", "status": "success", "stats": {"total_tokens": 15, "input_tokens": 9}}
    events = [says("Looking"), {"type": "tool_use"}, says("Hoist the "), says("table"), result]
    assert fake.take("gemini", *events) == "Hoist the table"
    assert turn.usage == Usage(9, 6) and "BROWSER=true" in fake.seen("env")
    (rule,) = tomllib.loads((turn.scratch / "policy.toml").read_text())["rule"]
    assert rule["decision"] == "deny" and {"run_shell_command", "web_fetch"} <= set(rule["toolName"])


def test_gemini_is_not_left_to_retry(fake):
    stderr = "Attempt 1 failed: You have exhausted your capacity. Your quota will reset after 3h2m1s.\n"
    with pytest.raises(UsageLimitError):
        fake.take("gemini", stderr=stderr, then=HANG)


def test_gemini_with_no_login(fake):
    with pytest.raises(UnusableError, match="GEMINI_API_KEY"):
        fake.take("gemini", stderr="Please set an Auth method in your settings.json\n", then="exit 41")


def test_opencode(fake, turn):
    turn.env["OPENCODE_CONFIG_CONTENT"] = '{"model": "theirs"}'
    tokens = {"input": 1, "output": 2, "reasoning": 3, "cache": {"read": 4, "write": 5}}
    step = {"type": "step_finish", "part": {"tokens": tokens, "cost": 0.5}}
    assert fake.take("opencode", step, {"type": "text", "part": {"text": ANSWER}}, step) == "Hoist the table"
    assert turn.usage == Usage(20, 10, 1.0)
    config = json.loads(fake.seen("env").partition("OPENCODE_CONFIG_CONTENT=")[2].splitlines()[0])
    permission = config["agent"]["upnotch"]["permission"]
    assert config["model"] == "theirs" and next(iter(permission)) == "*" and not {"bash", "webfetch"} & set(permission)


def test_opencode_fails_with_exit_code_0(fake):
    error = {"name": "APIError", "data": {"message": "No.", "statusCode": 401}}
    with pytest.raises(UnusableError, match="opencode auth login"):
        fake.take("opencode", {"type": "error", "error": error})


def test_opencode_is_not_left_to_sleep_on_a_limit(fake, monkeypatch):
    monkeypatch.setattr(program, "LIMIT_PATIENCE_SECONDS", 0.2)
    line = 'level=ERROR message="stream error" modelID=m small=false agent=upnotch error.error="Usage limit reached"\n'
    started = time.monotonic()
    with pytest.raises(UsageLimitError):
        fake.take("opencode", stderr=line, then=HANG)
    assert time.monotonic() - started < 15


def aider_files(turn, answer, chat="", round_number=0):
    said = "\n".join(f"ASSISTANT {line}" for line in answer.splitlines())
    folder = turn.scratch / f"round{round_number}"
    folder.mkdir()
    (folder / "llm.txt").write_text(f"TO LLM 2026\n-------\nUSER ASSISTANT no\nLLM RESPONSE 2026\n{said}\n")
    (folder / "chat.md").write_text(chat)
    sent = {"prompt_tokens": 9, "completion_tokens": 2, "total_cost": 0.5}
    (folder / "events.jsonl").write_text(json.dumps({"event": "message_send", "properties": sent}))


def test_aider(fake, turn):
    (turn.workspace / "large.py").write_text("#" * 100_000)
    turn.editable = ["large.py", "gone.py", "a.py"]
    block = "a.py\n```python\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n```"
    aider_files(turn, f"{ANSWER}\n\n{block}", "> litellm.RateLimitError: once\n> Retrying in 0.2 seconds...\n")
    assert fake.take("aider", then="mkdir .aider.tags.cache.v4") == "Hoist the table"
    assert turn.usage == Usage(9, 2, 0.5) and not list(turn.workspace.glob(".*"))
    assert [word for word in fake.argv if word.startswith("--file")] == ["--file=a.py"]
    assert {"--no-auto-commits", "--no-dirty-commits", "--no-gitignore", "--no-detect-urls"} <= set(fake.argv)


def test_aider_fails_with_exit_code_0(fake, turn):
    aider_files(turn, "", "> litellm.RateLimitError: RateLimitError: OpenAIException - Slow down.  \n")
    with pytest.raises(UsageLimitError):
        fake.take("aider")
    assert turn.usage.cost == 0.5


def test_aider_is_not_left_to_wait_for_a_login(fake):
    with pytest.raises(UnusableError, match="API_KEY"):
        fake.take("aider", "No LLM model was specified and no API keys were provided.", then=HANG)


def test_aider_gets_the_results_of_its_requests(fake, turn, monkeypatch):
    monkeypatch.setattr(exec_tool, "upnotch_argv", lambda *words: ["/bin/sh", "-c", 'printf "<%s>" "$@"', "sh", *words])
    turn.may_exec = True
    turn.env["UPNOTCH_NOTES"] = notes = str(turn.workspace / ".upnotch/notes.md")
    (turn.workspace / ".upnotch").mkdir()
    (turn.workspace / ".upnotch/1.diff").write_text("an old change" + "." * 100_000)
    (turn.workspace / ".upnotch/link").symlink_to("../a.py")
    reply = [
        "notes.md\n```\n<<<<<<< SEARCH\n=======\nupnotch exec -- noted\n>>>>>>> REPLACE\n```",
        "```sh\nmkdir made\nupnotch exec --old -- echo 'a b'; mkdir $(made)\n```",
        "- `upnotch read .upnotch/1.diff`",
        "upnotch read .upnotch/link",
        "upnotch exec -- echo 'open",
    ]
    aider_files(turn, "\n".join(reply))
    aider_files(turn, ANSWER, round_number=1)
    assert fake.take("aider") == "Hoist the table"
    message = (turn.scratch / "round1/message.md").read_text()
    assert message.startswith(BRIEF) and len(message) < len(BRIEF) + 10_000
    assert "<exec><--old><--><echo><a b;><mkdir><$(made)>" in message and "<noted>" not in message
    assert "an old change" in message and "x = 1" not in message and "No closing quotation" in message
    assert turn.usage == Usage(18, 4, 1.0) and f"--file={notes}" in fake.argv


@pytest.mark.parametrize(("money", "runs"), [(None, 3), (1, 2)])
def test_aider_is_not_started_again_for_ever(fake, turn, monkeypatch, money, runs):
    monkeypatch.setattr(aider_requests, "MOST_ROUNDS", 2)
    turn.money = money
    for number in range(4):
        aider_files(turn, "Hoist the table\nupnotch exec -- true", round_number=number)
    assert fake.take("aider") == "Hoist the table"
    assert turn.usage.cost == runs * 0.5
    assert "No command can be run" in (turn.scratch / "round1/message.md").read_text()


def trajectory(turn, **ending):
    response = {"usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    messages = [{"role": "assistant", "content": ANSWER, "extra": {"response": response}}]
    messages.append({"role": "exit", "content": "", "extra": ending})
    info = {"model_stats": {"instance_cost": 0.5}, "submission": ""}
    (turn.scratch / "trajectory.json").write_text(json.dumps({"info": info, "messages": messages}))


def test_mini(fake, turn):
    turn.money = 0
    trajectory(turn, exit_status="Submitted")
    assert fake.take("mini", {"type": "error"}) == "Hoist the table"
    assert turn.usage == Usage(9, 2, 0.5)
    assert {"--config=mini.yaml", "--config=../scratch/task.yaml", "--cost-limit=0.0001"} <= set(fake.argv)
    assert json.loads((turn.scratch / "task.yaml").read_text())["run"]["task"].startswith(BRIEF)


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ({"exit_status": "LimitsExceeded"}, AgentError),
        ({"exit_status": "AuthenticationError", "exception_str": "litellm.AuthenticationError: No."}, UnusableError),
        ({"exit_status": "RuntimeError", "exception_str": "Error calculating cost for model m"}, UnusableError),
    ],
)
def test_mini_fails(fake, turn, ending, error):
    trajectory(turn, **ending)
    with pytest.raises(error) as raised:
        fake.take("mini")
    assert raised.type is error and turn.usage.cost == 0.5


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("claude", "--allowedTools=WebSearch,WebFetch"),
        ("codex", '--config=web_search="live"'),
        ("aider", "--detect-urls"),
    ],
)
def test_the_web_on_request(fake, turn, name, flag):
    turn.allow_web, turn.model = True, "-m x"
    with contextlib.suppress(AgentError):
        fake.take(name)
    assert {flag, "--model=-m x"} <= set(fake.argv)


@pytest.mark.parametrize(
    ("name", "event", "flag"),
    [
        ("claude", claude_result(VERDICT), "--tools=Read,Glob,Grep"),
        (
            "codex",
            {"type": "item.completed", "item": {"type": "agent_message", "text": VERDICT}},
            "--sandbox=read-only",
        ),
        ("gemini", {"type": "message", "role": "assistant", "content": VERDICT}, "--approval-mode=default"),
        ("aider", "", "--chat-mode=ask"),
    ],
)
def test_a_read_only_turn_gives_the_whole_message(fake, turn, name, event, flag):
    turn.is_read_only = True
    aider_files(turn, VERDICT, "")
    assert fake.take(name, event) == VERDICT
    assert flag in fake.argv


def test_a_read_only_command_gives_the_end_of_its_output(turn):
    turn.is_read_only = True
    assert agents.choose(None, "echo one; echo noise >&2; echo two").take(turn) == "one\ntwo"


def test_gemini_with_a_personal_login(fake):
    refusal = "IneligibleTierError: This client is no longer supported for\nGemini Code Assist for individuals.\n"
    with pytest.raises(UnusableError, match=r"Antigravity CLI.*GEMINI_API_KEY") as raised:
        fake.take("gemini", stderr=refusal + "    at _doSetupUser\n" * 9, then="exit 1")
    assert not raised.value.may_pass


def test_mini_has_no_cost_limit_but_the_runs_or_the_users(fake, turn):
    fake.take("mini")
    assert "--cost-limit=0" in fake.argv
    turn.env["MSWEA_MINI_CONFIG_PATH"] = "mine.yaml"
    fake.take("mini")
    assert not [word for word in fake.argv if word.startswith("--cost-limit")]
