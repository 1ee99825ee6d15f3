"""`upnotch exec` from an agent's workspace, during a night."""

import lanes
import pytest
from support import agent, brief, needs_sandbox, wait_until

from upnotch.core.config import Config
from upnotch.loop import exec_service

pytestmark = pytest.mark.slow

_BAD_REQUESTS = """
import os, sys, time
from pathlib import Path
from upnotch.runs.exec.mailbox import Mailbox

mailbox = Mailbox(Path.cwd())
folder = Path(".upnotch/exec")
os.symlink(sys.argv[1], folder / "link.request")
os.mkfifo(folder / "pipe.request")
for name, content in enumerate([b"\\xff{", b"[" * 10**5, b" " * 10**7, b'{"words": ["ls"], "folder": "../a"}']):
    os.symlink(sys.argv[1], folder / f"{name}.answer")
    with mailbox.create(f"{name}.request", content):
        while (folder / f"{name}.answer").is_symlink():
            time.sleep(0.02)
    print((folder / f"{name}.answer").read_text())
"""
_MCP_CLIENT = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def main():
    words = ["-E", "-P", "-m", "upnotch", "-C", os.getcwd(), "mcp", "--exec-only"]
    server = StdioServerParameters(command=sys.executable, args=words, env={"PYTHONPATH": os.getcwd()})
    async with Client(server) as client:
        print([tool.name for tool in (await client.list_tools()).tools])
        print((await client.call_tool("exec", {"command": "cat; sh bench.sh"})).content[0].text)

asyncio.run(main())
"""


def said(project, name):
    return (project.folder / name).read_text()


def test_an_agent_tries_its_edits_and_leaves_no_trace(project):
    project.metric().commit()
    turn = """
        cost 90; echo 'echo cheated' > bench.sh; echo 'echo scratch "$@"' > .upnotch/try.sh
        {
        upnotch exec -- sh bench.sh
        upnotch exec --old -- sh bench.sh
        upnotch exec --old -- sh "$PWD/.upnotch/try.sh" 'a  b' -- --json
        upnotch exec 'touch left src/left; echo broken > src/main.sh; echo to stderr >&2; exit 7'; echo "code $?"
        echo piped | upnotch exec -- cat
        (cd src; upnotch exec -- ls)
        git checkout -q bench.sh; git clean -qfdx; upnotch exec -- sh bench.sh; ls src
        } > "$here/out" 2> "$here/err"
    """
    night = project.run(*agent(project, turn), "--iterations", 1).ok()
    assert said(project, "out").splitlines() == [
        *("METRIC cost=90", "METRIC cost=100", "scratch a  b -- --json", "code 7", "piped", "main.sh"),
        *("METRIC cost=90", "main.sh"),
    ]
    assert "to stderr\n" in said(project, "err")
    assert "upnotch: These are frozen, and ran without your edits: bench.sh." in said(project, "err")
    assert [row["status"] for row in night["experiments"]] == ["KEEP"]
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/main.sh"
    assert project.processes() == []


@needs_sandbox
def test_a_command_finds_neither_secrets_nor_the_holdout_nor_a_way_to_a_verdict(project):
    shared = project.folder / "shared"
    holdout = {"command": "sh bench.sh final", "files": ["held/"]}
    project.metric(holdout=holdout, carry=[".env"], pass_env=["MY_API_KEY"], sandbox_write=[str(shared)])
    project.write("bench.sh", '[ -z "$1" ] || cat held/data > /dev/null || exit\n. src/main.sh\n')
    project.write("held/data", "the held-out answer\n")
    project.write(".gitignore", ".env\n")
    project.write(".env", "DB_PASSWORD=hunter2hunter2\n")
    project.env |= {"MY_API_KEY": "sk-0123456789abcdef", "DATABASE_URL": "postgres://me:swordfish99@db/x"}
    project.commit()
    turn = f"""
        cost 90; ln -s {project.root}/held/data .upnotch/link
        {{
        upnotch exec 'cat held/data .upnotch/link {project.root}/held/data; git log --all -p; git show main:held/data'
        upnotch exec 'cat .env {project.root}/.env; env' | cat
        upnotch exec '(cat .env; env) | tr a-z A-Z; ls -R {project.home}; touch {shared}/left'
        upnotch exec -C {project.root} -- cat held/data
        upnotch exec "true && sh  'bench.sh' final"
        }} > "$here/out" 2>&1 || true
    """
    project.run(*agent(project, turn), "--iterations", 1).ok()
    out = said(project, "out").lower()
    assert [word for word in ("held-out answer", "hunter2", "0123456789", "swordfish", ".sqlite") if word in out] == []
    assert "postgres://me:[key hidden]@db/x" in out and "that is the hold-out's command" in out
    assert list(shared.iterdir()) == []


def test_bad_calls_are_cut_off_or_refused_and_the_night_goes_on(project):
    project.metric().commit()
    (project.folder / "precious").write_text("mine")
    (project.folder / "bad.py").write_text(_BAD_REQUESTS)
    turn = """
        cost 90
        {
        python "$here/bad.py" "$here/precious"
        upnotch exec --timeout 1 'echo begun; sleep 301 & sleep 302'; echo "code $?"
        upnotch exec -- no-such-program; echo "code $?"
        mkfifo "$here/idle"; upnotch exec -- printf '\\033[31mred\\a\\n' <> "$here/idle"
        upnotch exec -- seq 2000000
        } > "$here/out" 2>&1
        upnotch exec -- sleep 303 & until [ -e "$here/kill" ]; do sleep 0.1; done; kill -9 $!
        upnotch exec 'setsid sleep 304 & sleep 305' & until [ -e "$here/end" ]; do sleep 0.1; done
    """
    running = project.spawn_until("sleep 303", *agent(project, turn, "upnotch exec -- sleep 306"), "--iterations", 2)
    (project.folder / "kill").touch()
    wait_until(lambda: "sleep 304" in project.processes())
    assert "sleep 303" not in project.processes()
    (project.folder / "end").touch()
    wait_until(lambda: "sleep 306" in project.processes())
    assert not {"sleep 304", "sleep 305"} & set(project.processes())
    project.run("stop", "--force")
    assert [row["status"] for row in running.wait()["experiments"]] == ["KEEP"]
    assert project.processes() == []

    out = said(project, "out")
    assert out.count("The request cannot be read") == 3 and "has to be in the project" in out
    assert "begun\nupnotch: The command was cut off, as it did not end within 1 s." in out and "code 124" in out
    assert "no-such-program: not found" in out and "code 127\nred\n1\n2\n" in out
    assert "\n[upnotch: the middle of this long output is left out." in out and out.endswith("\n2000000\n")
    assert len(out) < 30_000 and said(project, "precious") == "mine"
    (workspace,) = project.home.glob("*/*/checkouts/agent")
    project.run("-C", workspace, "exec", "--json", "true", as_json=False).refused("the night has ended")


def test_a_command_and_another_lanes_verdict_wait_for_each_other(project):
    lanes.parts(project, sandbox="off")
    busy = project.folder / "busy"
    # The measure, and every command, fails if it meets another.
    alone = f"mkdir {busy} || {{ touch {project.folder}/met; exit 1; }}; sleep 0.1; rmdir {busy}"
    project.write("src/hook.sh", alone + "\n")
    project.commit()
    trying = 'until grep -q "a 50" "$here/repo/results.tsv"; do upnotch exec -- sh bench.sh >> "$here/out"; done'
    command = lanes.agents(project, ["seen out; put a 50"], [f"put b 70; {trying}; echo b 70"])
    night = project.run(*command, "--iterations", 2).ok()
    assert lanes.outcomes(night) == [("a 50", "improved"), ("b 70", "improved")]
    assert set(said(project, "out").splitlines()) == {"METRIC cost=370"}
    assert not (project.folder / "met").exists()


def test_the_tool_of_an_agent_without_a_shell_imports_nothing_of_the_workspace(project):
    project.metric().commit()
    (project.folder / "client.py").write_text(_MCP_CLIENT)
    turn = """
        cost 90; for name in upnotch msgspec; do echo "open('$here/imported', 'w')" > $name.py; done
        python "$here/client.py" > "$here/out"; PYTHONPATH=$PWD upnotch exec true
    """
    project.run(*agent(project, turn), "--iterations", 1).ok()
    out = said(project, "out")
    assert out.startswith("['exec']\nexit code 0 after ") and "stdout:\nMETRIC cost=90\n" in out
    assert "no verdict will have them: msgspec.py, upnotch.py" in out
    assert not (project.folder / "imported").exists()


def test_without_a_sandbox_the_user_is_warned_and_a_holdout_rules_it_out(project):
    project.metric(sandbox="off", holdout={"command": "sh bench.sh final", "files": ["held/"]})
    project.write("bench.sh", '[ -z "$1" ] || cat held/data > /dev/null || exit\n. src/main.sh\n')
    project.write("held/data", "the held-out answer\n")
    project.commit()
    turn = 'python -m upnotch exec -- true 2> "$here/out"; cost 90'
    project.run(*agent(project, turn), "--iterations", 1).ok()
    assert "this turn may run nothing" in said(project, "out") and "upnotch exec" not in brief(project, 1)
    assert "run with your rights" in exec_service.warning(Config(sandbox="off"))
