import asyncio
import json
import os
import signal
import sys

import psutil
import pytest
from support import wait_until

TOOLS = {
    "init",
    "doctor",
    "baseline",
    "try",
    "eval",
    "status",
    "stop",
    "report",
    "show",
    "profile",
    "compare",
    "exec",
    "runs",
}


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


async def hold(project, client, **options):
    """Start a `try`, and return once its measurement is waiting."""
    project.cost(50, "sleep 300")
    call = asyncio.create_task(client.call_tool("try", {"description": "held"}, **options))
    await asyncio.to_thread(wait_until, lambda: "sleep 300" in project.processes() or call.done())
    assert not call.done(), call.result()
    return call


def assert_aborted(project, attempt):
    assert (project.processes(), project.changes()) == ([], [])
    assert "cost=50" in project.git("show", f"refs/upnotch/t/{attempt}:src/main.sh")


@pytest.mark.slow
def test_an_agent_leads_a_run_and_goes_away(project):
    project.metric()
    (project.root / "upnotch.toml").unlink()
    project.commit()

    async def scenario(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == TOOLS and tools["try"].input_schema["required"] == ["description"]
        assert tools["status"].annotations.read_only_hint and not tools["try"].annotations.read_only_hint
        assert "upnotch init" in await error(client, "status")
        with pytest.raises(Exception, match="upnotch init"):
            await client.get_prompt("program")
        assert "`desc`" in await error(client, "eval", desc="x")
        assert "null characters" in await error(client, "try", description="a\0b")
        assert "baseline" in await error(client, "run")

        goal = "$(touch ran)"
        made = await result(client, "init", verify="sh bench.sh", metric="cost", goal=goal, scope=["src/", "-x"])
        assert (made["config"]["goal"], made["config"]["scope"]) == (goal, ["src/", "-x"])
        assert (await result(client, "baseline", tag="t", target=None))["metric"] == 100
        project.write("README.md", "edited\n")
        assert (await result(client, "try", description="--force"))["reason"] == "scope_violation"
        shown = await result(client, "show", iteration=1)
        assert shown == await result(client, "show", iteration=1, attempt=1)
        assert shown == project.run("show", 1).json and shown["description"] == "--force"

        for text in ("edited", project.read("program.md")):
            project.write("program.md", text)
            assert (await client.get_prompt("program")).messages[0].content.text == text
            (resource,) = (await client.list_resources()).resources
            assert (await client.read_resource(resource.uri)).contents[0].text == text

        (await hold(project, client)).add_done_callback(asyncio.Task.exception)

    session(project, scenario)
    wait_until(lambda: not list(project.home.glob("*/activity")))
    assert_aborted(project, "2.1")


@pytest.mark.slow
def test_a_running_try_reports_progress_and_ends_when_stopped_cancelled_or_orphaned(project):
    project.metric(targets={"a": {"results": "a.tsv"}, "b": {"results": "results.tsv"}}).commit()

    async def scenario(client):
        assert (await result(client, "baseline", tag="t"))["run"]["target"] == "b"
        steps = []

        async def heard(seconds, total, step):
            steps.append(step)

        call = await hold(project, client, progress_callback=heard)
        running = (await result(client, "status"))["running"]
        server = psutil.Process(running["pid"]).ppid()
        await asyncio.to_thread(wait_until, lambda: running["step"] in steps)
        await result(client, "stop", force=True)
        assert (await call).structured_content["status"] == "ABORTED"
        assert_aborted(project, "1.1")

        call = await hold(project, client)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
        # This needs the lock, so the server has to wait for the rollback.
        assert (await result(client, "eval"))["status"] == "DISCARD"
        assert_aborted(project, "1.2")

        call = await hold(project, client)
        os.killpg(server, signal.SIGKILL)
        await asyncio.gather(call, return_exceptions=True)

    session(project, scenario, "--target", "b", mode="legacy")
    wait_until(lambda: not list(project.home.glob("*/activity")))
    assert_aborted(project, "2.1")
    assert project.column("status") == ["baseline", "discard"]


def test_every_argument_reaches_its_flag_as_text():
    from upnotch.cli import arguments
    from upnotch.cli.mcp import tools

    samples = {"string": "--force x", "boolean": True, "integer": 0, "array": ["-x", "-y"]}
    renamed = {"try description": "text", "eval description": "desc", "profile benchmark": "pattern"}
    for tool in tools.listing(tools.EVERY_TOOL):
        schema = tool.input_schema
        for name in schema["properties"]:
            given = {key: samples[schema["properties"][key]["type"]] for key in [name, *schema["required"]]}
            given |= {"kind": "go"} if name == "kind" else {}
            parsed = arguments.parse(["-C", ".", *tools.parse(tools.EVERY_TOOL, tool.name, given, None).argv()])
            if tool.name == "exec":
                assert (parsed.words[-1], parsed.old) == (given["command"], name == "old")
                continue
            if tool.name == "show" and name in ("iteration", "attempt"):
                assert parsed.iteration == "0"
                continue
            assert getattr(parsed, renamed.get(f"{tool.name} {name}", name)) == given[name]


@pytest.mark.slow
def test_a_changed_environment_is_an_error_and_no_verdict(project):
    project.metric(sandbox="off").write("bench.sh", f"cat {project.folder}/data || exit\n. src/main.sh\n")
    (data := project.folder / "data").touch()
    project.baseline()
    data.unlink()
    project.cost(80)

    async def scenario(client):
        assert "environment has changed" in await error(client, "try", description="an idea")

    session(project, scenario)
    assert project.column("status") == ["baseline"] and "cost=80" in project.read("src/main.sh")
