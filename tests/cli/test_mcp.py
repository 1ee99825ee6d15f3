import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support import wait_until

HOLD = "while [ ! -e '{}/released' ]; do sleep 0.21; done"
TOOLS = {"init", "doctor", "baseline", "try", "eval", "status", "stop", "report", "show", "profile", "compare"}


def session(project, scenario, *args, mode="auto"):
    """Run `scenario` with the SDK's client, against a server that is started outside the repository."""
    from mcp import Client, StdioServerParameters  # here, since every worker of the suite imports this file

    words = ["-m", "upnotch", "-C", str(project.root), "mcp", *args]
    server = StdioServerParameters(command=sys.executable, args=words, env=project.env, cwd=project.folder)

    async def main():
        async with Client(server, mode=mode) as client:
            await scenario(client)

    asyncio.run(main())


async def result(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert not answer.is_error, answer
    assert json.loads(answer.content[0].text) == answer.structured_content
    return answer.structured_content


async def error(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert answer.is_error and answer.content[0].text == answer.structured_content["message"], answer
    return answer.structured_content["message"]


def measuring(project):
    return "sleep 0.21" in project.processes()


def assert_aborted(project, ref="1.1"):
    assert (project.processes(), project.changes(), project.column("status")) == ([], [], ["baseline"])
    assert "cost=50" in project.git("show", f"refs/upnotch/t/{ref}:src/main.sh")


def test_an_agent_leads_a_run(project):
    project.metric()
    (project.root / "upnotch.toml").unlink()
    project.commit()
    log = "autoresearch-results.tsv"

    async def scenario(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == TOOLS and tools["try"].input_schema["required"] == ["description"]
        assert tools["status"].annotations.read_only_hint and not tools["try"].annotations.read_only_hint
        assert "upnotch init" in await error(client, "status")
        with pytest.raises(Exception, match="upnotch init"):
            await client.get_prompt("program")

        made = await result(client, "init", verify="sh bench.sh", metric="cost", goal="--force", scope=["src/", "-x"])
        assert (made["config"]["goal"], made["config"]["scope"]) == ("--force", ["src/", "-x"])
        assert (await result(client, "baseline", tag="t"))["metric"] == 100
        project.cost(90)
        assert (await result(client, "try", description="--force"))["status"] == "KEEP"
        project.cost(95)
        assert (await result(client, "try", description="$(touch ran) `touch ran`"))["status"] == "DISCARD"
        project.write("README.md", "edited\n")
        project.commit()
        assert (await result(client, "eval", description="-C x"))["reason"] == "scope_violation"
        report = await result(client, "report", tag=None)
        assert report == project.run("report").json
        assert [row["description"] for row in report["experiments"]] == ["--force", "$(touch ran) `touch ran`", "-C x"]
        assert not list(project.folder.rglob("ran")) and len(project.rows(log)) == 4
        assert (await result(client, "show", iteration=0))["iteration"] == 0
        assert "no commit '--help'" in await error(client, "compare", old="--help", new="HEAD")

        assert "`desc`" in await error(client, "eval", desc="x")
        assert "description" in await error(client, "try")
        assert "null characters" in await error(client, "try", description="a\0b")
        assert "baseline" in await error(client, "run")

        for text in ("first", "second"):
            project.write("program.md", text)
            assert (await client.get_prompt("program")).messages[0].content.text == text
            (resource,) = (await client.list_resources()).resources
            assert (await client.read_resource(resource.uri)).contents[0].text == text

    session(project, scenario)


def test_a_running_try_reports_progress_and_can_be_stopped_or_cancelled(project):
    project.metric(targets={"a": {"results": "a.tsv"}, "b": {"results": "results.tsv"}}).commit()

    async def hold(client, **options):
        project.cost(50, HOLD.format(project.folder))
        call = asyncio.create_task(client.call_tool("try", {"description": "held"}, **options))
        await asyncio.to_thread(wait_until, lambda: measuring(project) or call.done())
        return call

    async def scenario(client):
        assert (await result(client, "baseline", tag="t"))["run"]["target"] == "b"
        steps = []

        async def heard(seconds, total, step):
            steps.append(step)

        call = await hold(client, progress_callback=heard)
        running = (await result(client, "status"))["running"]
        assert running["description"] == "held"
        await asyncio.to_thread(wait_until, lambda: running["step"] in steps)
        await result(client, "stop", force=True)
        assert (await call).structured_content["status"] == "ABORTED"
        assert_aborted(project)
        await result(client, "stop", clear=True)

        call = await hold(client)
        call.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await call
        # This needs the lock, so it passes only if the server waits for the rollback.
        assert project.head().startswith((await result(client, "profile"))["commit"])
        assert_aborted(project, "1.2")

    session(project, scenario, "--target", "b", mode="legacy")


@pytest.mark.parametrize("how", ["stdin closes", "the group is killed"])
def test_a_client_that_goes_away_aborts_the_experiment(started, how):
    started.cost(50, HOLD.format(started.folder))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "try", "arguments": {"description": "held"}}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    words = [sys.executable, "-m", "upnotch", "mcp"]
    with subprocess.Popen(words, cwd=started.root, env=started.env, start_new_session=True, **pipes) as server:
        server.stdin.write("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages).encode())
        server.stdin.flush()
        wait_until(lambda: measuring(started) or server.poll() is not None)
        (command,) = psutil.Process(server.pid).children()
        if how == "stdin closes":
            stdout, stderr = server.communicate()
            assert (server.returncode, stderr, command.is_running()) == (0, b"", False)
            assert all(json.loads(line)["jsonrpc"] for line in stdout.splitlines())
        else:
            os.killpg(server.pid, signal.SIGKILL)
            with contextlib.suppress(psutil.NoSuchProcess):
                wait_until(lambda: command.status() == psutil.STATUS_ZOMBIE)
    assert_aborted(started)
