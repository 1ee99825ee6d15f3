"""Who pays for each agent, and which keys it gets. Every key and login here is a dummy."""

import json
import shlex
import sys

import pytest

from upnotch.loop import agents
from upnotch.loop.agents.base import AccountQuery, UnusableError

KEY, PASSWORD = "dummy-key-0123456789", "dummy-password-0123456789"
CLAUDE_LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "dummy"}}}
CODEX_LOGIN = {".codex/auth.json": {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": {"id_token": "dummy"}}}
GEMINI_LOGIN = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
OPENCODE_LOGIN = {".local/share/opencode/auth.json": {"openai": {"type": "oauth"}}}


@pytest.fixture
def account(fake, turn, tmp_path):
    """Gives the payer and the agent's environment. The repository is `repo` in the home folder, which has `files`."""

    def find(name, files, env, says="", **setup):
        fake.install(name, says)
        home = tmp_path / "home"
        for path, content in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
        env = {**turn.env, "HOME": str(home), **env}
        found = agents.choose(name, None).account(AccountQuery(home / "repo", env, **setup))
        assert KEY not in found.payer
        return found.payer, found.environment(env)

    return find


@pytest.mark.parametrize(
    ("name", "variable", "files", "says", "login"),
    [
        ("claude", "ANTHROPIC_API_KEY", CLAUDE_LOGIN, "", "Claude subscription"),
        ("claude", "ANTHROPIC_API_KEY", {}, {"loggedIn": True, "authMethod": "claude.ai"}, "Claude subscription"),
        ("codex", "CODEX_API_KEY", CODEX_LOGIN, "", "ChatGPT plan"),
        ("codex", "CODEX_API_KEY", {}, "Logged in using ChatGPT", "ChatGPT plan"),
    ],
)
def test_a_login_wins_over_a_stray_key_unless_the_user_says_otherwise(account, name, variable, files, says, login):
    payer, env = account(name, files, {variable: KEY}, says)
    assert login in payer and "--use-api-key" in payer and variable not in env
    payer, env = account(name, files, {variable: KEY}, says, use_api_key=True)
    assert (payer, env[variable]) == (f"the API key in {variable}, by the token", KEY)


@pytest.mark.parametrize(
    ("name", "files", "env", "model", "payer"),
    [
        ("claude", {}, {"ANTHROPIC_API_KEY": KEY}, None, "API key in ANTHROPIC_API_KEY"),
        ("claude", CLAUDE_LOGIN, {}, None, "subscription"),
        ("claude", CLAUDE_LOGIN, {"CLAUDE_CODE_USE_BEDROCK": "1"}, None, "Bedrock"),
        ("claude", CLAUDE_LOGIN, {"ANTHROPIC_AUTH_TOKEN": KEY}, None, "API key in ANTHROPIC_AUTH_TOKEN"),
        (
            "claude",
            CLAUDE_LOGIN,
            {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "https://a.invalid"},
            None,
            "API key",
        ),
        ("claude", CLAUDE_LOGIN | {".claude/settings.json": {"apiKeyHelper": "x"}}, {}, None, "Claude Code's settings"),
        ("claude", {".claude/settings.json": '{"env": 1}', ".claude/.credentials.json": "{"}, {}, None, "by the token"),
        ("codex", CODEX_LOGIN, {"OPENAI_API_KEY": KEY}, None, "ChatGPT plan"),
        ("codex", {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, {}, None, "API key in Codex's own login"),
        ("codex", CODEX_LOGIN | {".codex/config.toml": 'model_provider = "x"'}, {"CODEX_API_KEY": KEY}, None, "`x`"),
        ("gemini", GEMINI_LOGIN, {"GEMINI_API_KEY": KEY}, None, "Google login"),
        ("gemini", {}, {"GEMINI_API_KEY": KEY}, None, "GEMINI_API_KEY (from the environment)"),
        ("opencode", OPENCODE_LOGIN, {"OPENAI_API_KEY": KEY}, "openai/m", "`openai` login"),
        ("opencode", OPENCODE_LOGIN, {"XAI_API_KEY": KEY}, "xai/m", "XAI_API_KEY"),
        ("aider", {}, {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}, "sonnet", "key in ANTHROPIC_API_KEY"),
        ("mini", {}, {"OPENAI_API_KEY": KEY, "XAI_API_KEY": KEY, "MSWEA_MODEL_NAME": "xai/m"}, None, "key in XAI_API"),
    ],
)
def test_other_payers_are_named_and_keep_their_keys(account, name, files, env, model, payer):
    found, given = account(name, files, env, model=model)
    assert payer in found and env.items() <= given.items()


@pytest.mark.parametrize(
    ("name", "file", "variable", "model"),
    [
        ("aider", ".env", "OPENAI_API_KEY", None),
        ("aider", ".env", "TOGETHER_AI_API_KEY", "together_ai/m"),
        ("gemini", ".env", "GEMINI_API_KEY", None),
        ("gemini", ".gemini/.env", "GEMINI_API_KEY", None),
    ],
)
def test_an_agent_gets_its_own_keys_from_the_repositorys_dotenv_and_no_others(account, name, file, variable, model):
    text = f'\ufeffexport {variable}="{KEY}"\r\n\r\nDB_PASSWORD={PASSWORD}\r\nSTRIPE_API_KEY={PASSWORD}\r\n'
    payer, env = account(name, {f"repo/{file}": text}, {}, model=model)
    assert env[variable] == KEY and PASSWORD not in env.values() and f"repo/{file}" in payer


@pytest.mark.parametrize("then", ["", "sleep 600"])
def test_claude_is_stopped_if_it_bills_a_key_after_all(fake, turn, then):
    turn.is_on_login = True
    says = {"type": "assistant", "message": {"id": "m", "usage": {"output_tokens": 1}}}
    fake.take("claude", {"type": "system", "subtype": "init", "apiKeySource": "none"}, says)
    with pytest.raises(UnusableError, match=r"apiKeyHelper.*--use-api-key"):
        fake.take("claude", {"type": "system", "subtype": "init", "apiKeySource": "apiKeyHelper"}, says, then=then)


def install(project, name, script):
    home = project.folder / "home"
    project.write(home / name, f'#!/bin/sh\n{script}\necho "echo METRIC cost=90" > src/main.sh\n').chmod(0o755)
    project.env |= {"HOME": str(home), "PATH": f"{home}:{project.env['PATH']}"}
    return home


@pytest.mark.slow
def test_run_says_who_pays_first_and_withholds_the_key(project):
    project.metric().commit()
    home = install(project, "claude", 'echo "${ANTHROPIC_API_KEY-none}" >> ~/seen')
    project.write(home / ".claude/.credentials.json", json.dumps(*CLAUDE_LOGIN.values()))
    project.env["ANTHROPIC_API_KEY"] = KEY
    night = project.run("run", "--agent", "claude", "--iterations", 1).ok()
    assert night.stderr.startswith("Who pays for claude: your Claude subscription.")
    night = project.run("run", "--agent", "claude", "--use-api-key", "--hours", 0.0001).ok()
    assert "API key in ANTHROPIC_API_KEY" in night.stderr and "Bound the bill with --max-cost" in night.stderr
    assert (home / "seen").read_text().split()[0] == "none"


def test_gemini_has_the_repositorys_key_but_not_its_dotenv_and_can_make_a_socket(project):
    project.metric().write(".gitignore", ".env\n")
    project.commit()
    project.write(".env", f"GEMINI_API_KEY={KEY}\n")
    project.env.pop("GEMINI_API_KEY", None)
    project.env["UPNOTCH_HOME"] = str(project.folder / ("long" * 30))
    listen = "import multiprocessing; multiprocessing.Manager().shutdown()"
    checks = f'[ "$GEMINI_API_KEY" = {KEY} ] && [ ! -e .env ] && {shlex.join([sys.executable, "-c", listen])}'
    home = install(project, "gemini", f'{checks} || exit 41\necho "$TMPDIR" > ~/tmpdir')
    night = project.run("run", "--agent", "gemini", "--iterations", 1).ok()
    assert night["counts"]["keep"] == 1 and KEY not in night.stderr
    temporary = (home / "tmpdir").read_text().strip()
    assert len(temporary) < 60 and not project.exists(temporary)
