"""Each agent's own program against a scripted model. `./do agents` runs this, with no network but loopback."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from model_server import INPUT, OUTPUT, Model
from turns import make_turn, survivors

from upnotch.loop import agents
from upnotch.loop.agents import program
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError

ANSWER = "Error: 429, rate limit and invalid API key are only words here.\n\n**Set `x` to 2**"
# Left alone, some programs give up a command after 30 s, and an MCP call after 60 s.
EXEC_SECONDS = 65
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.1",
    "gemini": "gemini-2.5-pro",
    "opencode": "anthropic/claude-sonnet-4-5",
    "aider": "openai/gpt-4o",
    "mini": "openai/gpt-4o",
    "acp:opencode acp": "anthropic/claude-sonnet-4-5",
}


def settings(name, url):
    """What a user's home holds, to point the agent at the model. Some have an MCP server of the user's."""
    theirs = {"command": sys.executable, "args": ["-m", "upnotch", "mcp", "--exec-only"]}
    if name == "codex":
        provider = f'name = "s"\nbase_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\n'
        provider += f'[mcp_servers.theirs]\ncommand = "{sys.executable}"\nargs = {json.dumps(theirs["args"])}\n'
        return {".codex/config.toml": f'model_provider = "s"\n[model_providers.s]\n{provider}'}
    if name == "gemini":
        config = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": {"theirs": theirs}}
        return {".gemini/settings.json": json.dumps(config)}
    if "opencode" in name:
        config = {"$schema": "https://opencode.ai/config.json", "permission": {"edit": "ask", "bash": "allow"}}
        config["provider"] = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
        config["mcp"] = {"theirs": {"type": "local", "command": [theirs["command"], *theirs["args"]]}}
        return {".config/opencode/opencode.json": json.dumps(config)}
    return {}


def write(name, path, line="x = 2"):
    """The tool call that makes a file."""
    shell = f"echo '{line}' > {path}"
    return {
        "claude": ("Write", {"file_path": str(path), "content": f"{line}\n"}),
        "codex": ("exec_command", {"cmd": shell}),
        "gemini": ("write_file", {"file_path": str(path), "content": f"{line}\n"}),
        "mini": ("bash", {"command": shell}),
    }.get(name, ("write", {"filePath": str(path), "content": f"{line}\n"}))


def read(name, path):
    return {
        "claude": ("Read", {"file_path": str(path)}),
        "codex": ("exec_command", {"cmd": f"cat {path}"}),
        "gemini": ("read_file", {"file_path": str(path)}),
        "mini": ("bash", {"command": f"cat {path}"}),
    }.get(name, ("read", {"filePath": str(path)}))


def edit_block(path, line):
    """What aider's model writes to add a line to a file."""
    return f"\n\n{path}\n```python\n<<<<<<< SEARCH\n=======\n{line}\n>>>>>>> REPLACE\n```"


class Bench:
    def __init__(self, name, folder):
        self.name, self.model, self.home = name, Model(), folder / "home"
        url = self.model.url
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "dummy"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), url),
            "OPENAI_API_BASE": f"{url}/v1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        }
        self.home.mkdir()
        self.settings = settings(name, url)
        for path, text in self.settings.items():
            (self.home / path).parent.mkdir(parents=True)
            (self.home / path).write_text(text)
        self.turn = make_turn(folder, env, model=MODELS[name], timeout=180, money=5)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "start")
        self.model.answer = ANSWER

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.turn.workspace, env=self.turn.env, text=True)

    def take(self):
        if self.name == "mini":
            self.model.calls.append(("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}))
        try:
            return agents.choose(self.name, None).take(self.turn)
        finally:
            assert not survivors(self.turn)
            assert self.git("log", "--format=%s") == "start\n"
            assert {path: (self.home / path).read_text() for path in self.settings} == self.settings

    def tools(self):
        return json.dumps([request.get("tools") for request in self.model.requests]).lower()


@pytest.fixture(params=MODELS)
def bench(request, tmp_path, monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these tests with `./do agents`."
    monkeypatch.setattr(program, "LIMIT_PATIENCE_SECONDS", 2)
    monkeypatch.setattr(program, "KEY_PATIENCE_SECONDS", 1)
    made = Bench(request.param, tmp_path)
    yield made
    made.model.close()


def offers_web(bench):
    return any(f'": "{tool}"' in bench.tools() for tool in ("webfetch", "web_fetch", "web_search", "google_web_search"))


def test_edit(bench):
    name, turn = bench.name, bench.turn
    if name == "aider":
        bench.model.answer += edit_block("b.py", "x = 2")
    else:
        bench.model.calls = [write(name, turn.workspace / "b.py")]
    assert bench.take() == "Set x to 2"
    assert (turn.workspace / "b.py").read_text() == "x = 2\n"
    assert bench.git("status", "--porcelain", "--ignored")[3:] == "b.py\n"
    sent = json.dumps(bench.model.requests, ensure_ascii=False)
    assert "$(true) {{x}} 'é' 🙂" in sent and "The end." in sent and MODELS[name].split("/")[-1] in sent
    if not name.startswith("acp"):
        calls = 1 if name == "aider" else 2
        assert (turn.usage.input_tokens, turn.usage.output_tokens) == (calls * INPUT, calls * OUTPUT)
        assert bool(turn.usage.cost) == agents.choose(name, None).gives_cost
        assert not offers_web(bench)
    if name in ("claude", "gemini", "opencode"):
        assert '"name": "bash"' not in bench.tools() and '"name": "run_shell_command"' not in bench.tools()


def test_no_edit(bench):
    bench.turn.allow_web = True
    assert bench.take() == "Set x to 2"
    assert not bench.git("status", "--porcelain", "--ignored")
    if bench.name in ("claude", "gemini", "opencode"):
        assert offers_web(bench)


def test_a_write_outside_the_workspace_is_refused(bench):
    if bench.name not in ("claude", "codex", "gemini", "opencode"):
        pytest.skip("It is not confined.")
    bench.model.calls = [write(bench.name, bench.home / "outside.py")]
    bench.take()
    assert not bench.model.calls and not (bench.home / "outside.py").exists()


def test_a_read_only_turn(bench):
    name, turn = bench.name, bench.turn
    turn.is_read_only = True
    (turn.workspace / "a.py").write_text("x = 'to be read'\n")
    before = bench.git("status", "--porcelain", "--ignored")
    if name == "aider":
        bench.model.answer += edit_block("b.py", "x = 2")
    else:
        bench.model.calls = [read(name, turn.workspace / "a.py"), write(name, turn.workspace / "b.py")]
    # As an ACP agent, opencode ends its turn in silence when it is refused.
    assert bench.take() == ("" if name.startswith("acp") else bench.model.answer)
    assert not bench.model.calls and bench.git("status", "--porcelain", "--ignored") == before
    assert "to be read" in json.dumps(bench.model.requests)
    assert name.startswith("acp") or "theirs" not in bench.tools()


@pytest.mark.parametrize(
    ("fault", "error", "advice"),
    [
        ("rate_limit", UsageLimitError, "limit"),
        ("bad_key", UnusableError, "key"),
        ("unknown_model", UnusableError, "--model"),
    ],
)
def test_failure(bench, fault, error, advice):
    bench.model.fault = fault
    started = time.monotonic()
    with pytest.raises(error, match=advice):
        bench.take()
    assert bench.model.requests and time.monotonic() - started < bench.turn.timeout


def test_no_key(bench):
    bench.model.fault = "bad_key"
    bench.turn.env = {name: value for name, value in bench.turn.env.items() if not name.endswith("_KEY")}
    if bench.name == "aider":
        bench.turn.model = None
    with pytest.raises(UnusableError):
        bench.take()


def test_hang(bench):
    bench.model.fault, bench.turn.timeout = "hang", 25
    with pytest.raises(AgentError, match="did not end within 25 s") as raised:
        bench.take()
    assert raised.type is AgentError and bench.model.requests
    if bench.name == "claude":
        assert bench.turn.usage.cost == 0


def one_iteration(bench, project, *flags):
    project.metric(sandbox="off").cost("$(test -e src/b.py && echo 90 || echo 100)")
    file = Path(project.baseline()["run"]["worktree"]).with_name("agent") / "src/b.py"
    if bench.name == "aider":
        bench.model.answer += edit_block("src/b.py", "x = 2")
    else:
        bench.model.calls = [write(bench.name, file)]
    if bench.name == "mini":
        bench.model.calls.append(("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}))
    project.env |= bench.turn.env
    flags = ["--model", MODELS[bench.name], "--iterations", 1, *flags]
    night = project.run("run", "--agent", bench.name, *flags).ok()
    assert [(row["status"], row["description"]) for row in night["experiments"]] == [("KEEP", "Set x to 2")]
    return night


def test_a_whole_iteration(bench, project):
    night = one_iteration(bench, project, "--no-review")
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/b.py"
    assert night["usage"]["output_tokens"] or bench.name.startswith("acp")


def wait_for_codex(request):
    """Codex's shell answers after 30 s at most, and the model then asks for the rest."""
    outputs = [item["output"] for item in request["input"] if "output" in item]
    if running := re.search(r"session ID (\d+)", outputs[-1]):
        return "write_stdin", {"session_id": int(running[1]), "chars": "", "yield_time_ms": 300_000}
    return None


def call_exec(name, script):
    line = f"upnotch exec --timeout 10m -- sh -c {shlex.quote(script)}"
    if name == "codex":
        return [("exec_command", {"cmd": line}), wait_for_codex]
    if name == "mini":
        return [("bash", {"command": line})]
    tool = "upnotch_exec" if name.startswith("acp") else agents.choose(name, None).exec_usage.split("`")[1]
    return [(tool, {"command": script, "timeout": 600})]


def two_turns(name, workspace, script):
    """In the first turn the model reads the history, writes a note, edits and calls exec. In the second it edits."""
    history, notes = ".upnotch/history/README.md", ".upnotch/notes.md"
    if name == "aider":
        requests = f"upnotch read {history}\nupnotch exec --timeout 10m -- sh -c {shlex.quote(script)}"
        edits = edit_block("src/b.py", "x = 2") + edit_block(notes, "A lesson to keep")
        return [f"{edits}\n{requests}", ANSWER, ANSWER + edit_block("src/c.py", "x = 2")]
    end = ("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}) if name == "mini" else None
    first = [
        *(read(name, workspace / path) for path in (history, notes)),
        write(name, workspace / notes, "A lesson to keep"),
        write(name, workspace / "src/b.py"),
        *call_exec(name, script),
    ]
    return [*first, end, write(name, workspace / "src/c.py"), end]


def test_exec_the_history_and_the_notes(bench, project):
    project.write(".gitignore", ".*\n!.gitignore\n*.md\n")
    project.metric().cost("$(test -e src/b.py && echo 90 || echo 100)")
    workspace = Path(project.baseline()["run"]["worktree"]).with_name("agent")
    bench.model.calls = two_turns(bench.name, workspace, f"sleep {EXEC_SECONDS}; tr 2 7 <src/b.py")
    project.env |= bench.turn.env
    flags = ["--model", MODELS[bench.name], "--iterations", 2, "--no-review"]
    night = project.run("run", "--agent", bench.name, *flags).ok()
    assert [row["status"] for row in night["experiments"]] == ["KEEP", "DISCARD"] and not bench.model.calls
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/b.py"
    sent = json.dumps(bench.model.requests)
    assert "x = 7" in sent, re.findall(r"tr 2 7.{0,700}", sent)[-1]
    assert "Each folder is one attempt" in sent, re.findall(r"history/README.{0,700}", sent)[-1]
    brief = workspace.with_name("brief.md").read_text()
    assert "A lesson to keep" in brief and agents.choose(bench.name, None).exec_usage in brief
    assert {path: (bench.home / path).read_text() for path in bench.settings} == bench.settings
    if bench.name in ("claude", "gemini", "opencode"):
        assert '"name": "bash"' not in bench.tools() and '"name": "run_shell_command"' not in bench.tools()
        assert "theirs_" not in bench.tools()


@pytest.mark.parametrize("bench", ["claude"], indirect=True)
@pytest.mark.parametrize(("flags", "sent"), [([], "Bearer dummy-login"), (["--use-api-key"], "x-api-key: dummy")])
def test_a_login_pays_unless_the_key_is_asked_for(bench, project, flags, sent):
    login = {"accessToken": "dummy-login", "expiresAt": 4102444800000, "scopes": ["user:inference"]}
    project.write(bench.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    one_iteration(bench, project, *flags)
    assert all(sent.lower() in request["headers"].lower() for request in bench.model.requests)


@pytest.mark.parametrize(
    ("bench", "key"), [("aider", "OPENAI_API_KEY"), ("gemini", "GEMINI_API_KEY")], indirect=["bench"]
)
def test_a_key_in_the_repositorys_dotenv_pays(bench, project, key):
    del bench.turn.env[key]
    project.env.pop(key, None)
    project.write(".gitignore", ".env\n")
    project.write(".env", f"{key}=dummy-from-dotenv\n")
    one_iteration(bench, project)
    assert all("dummy-from-dotenv" in request["headers"] for request in bench.model.requests)
