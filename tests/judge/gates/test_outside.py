"""No test drops out of the gate because of the sandbox."""

import json
import os
from pathlib import Path

import pytest
import servers
from support import FAST_START, PYTEST, needs, needs_sandbox

pytestmark = needs_sandbox

TESTS = """
    import subprocess
    import pytest

    def ask(question):
        return subprocess.run([*{client!r}, question], capture_output=True, text=True)

    def test_needs_nothing():
        assert open("src/question").read()

    def test_with_the_database():
        if ask({greeting!r}).returncode:
            pytest.{without}("no database")
        assert ask(open("src/question").read()).stdout.strip() == "42"
"""


def start(project, client, greeting, question, without="skip", **config):
    project.write("tests/test_database.py", TESTS.format(client=client, greeting=greeting, without=without))
    project.write("src/question", question)
    project.metric(measure={"env": FAST_START}, gates={"test": PYTEST}, **config).commit()
    return project.run("baseline", "--tag", "t")


def psql(host, port):
    program = str(Path(servers.INITDB).with_name("psql"))
    return [program, "-XAt", f"--host={host}", f"--port={port}", "--username=app", "postgres", "-c"]


def follow_the_advice(project, service, *case):
    start(project, *case).refused("test_with_the_database", f"sandbox_connect = {json.dumps([service])}")
    assert start(project, *case, sandbox_connect=[service]).ok()["tests"]["passing"] == 2


def break_it(project, wrong):
    project.write("src/question", wrong)
    project.attempt(90).expect("FAIL", "tests_failed", "test_with_the_database")
    project.attempt(90).kept()


@pytest.mark.slow
@servers.needs_postgres
@pytest.mark.parametrize(("way", "without"), [("port", "skip"), ("socket", "fail")])
def test_tests_that_need_postgresql_are_found_and_join_the_gate(project, way, without):
    with servers.postgres() as server:
        client = psql("127.0.0.1" if way == "port" else server.socket.parent, server.port)
        service = server.port if way == "port" else str(server.socket)
        follow_the_advice(project, service, client, "select 1", "select 6 * 7", without)
        break_it(project, "select 6 * 8")


@pytest.mark.slow
@needs("redis-server", "redis-cli")
def test_tests_that_need_redis_join_the_gate_and_no_verdict_is_given_while_it_is_down(project):
    with servers.redis() as server:
        client = ["redis-cli", "-p", str(server.port), "echo"]
        follow_the_advice(project, server.port, client, "hello", "42")
        break_it(project, "43")
    project.attempt(80).refused(f"Nothing listens at port {server.port}", "Start that service")
    assert "cost=80" in project.read("src/main.sh")


@pytest.mark.slow
@needs("redis-server", "redis-cli")
def test_only_the_named_service_is_in_reach(project):
    with servers.redis() as named, servers.redis() as other:
        project.metric(sandbox_connect=[named.port]).baseline()
        reached = [f"-p {named.port}", f"-p {other.port}", f"-s {named.socket}", f"-s {other.socket}"]
        count = "; ".join(f"redis-cli {address} ping" for address in reached)
        assert project.attempt(f"$( ({count}) 2>/dev/null | grep -c PONG)").kept()["score"] == pytest.approx(0.01)


@pytest.mark.slow
@needs("redis-server", "redis-cli")
@pytest.mark.parametrize("where", ["gate", "measure"])
def test_a_plain_command_that_needs_a_service_is_told_the_fix(project, where):
    with servers.redis() as server:
        ping = f"redis-cli -p {server.port} ping"
        changes = {"gates": {"test": ping}} if where == "gate" else {"measure": {"command": f"{ping} && sh bench.sh"}}
        project.metric(**changes).commit()
        project.run("baseline").refused(f"sandbox_connect = [{server.port}]")


OWN_SERVERS = """
    import os, subprocess, time

    def answer(argv):
        for _ in range(200):
            if (done := subprocess.run(argv, capture_output=True, text=True)).returncode == 0:
                return done.stdout.strip()
            time.sleep(0.1)

    def test_redis(tmp_path):
        with subprocess.Popen(["redis-server", "--save", ""], cwd=tmp_path) as server:
            found = answer(["redis-cli", "echo", open("src/answer").read()])
            server.kill()
        assert found == "42"

    def test_postgresql(tmp_path):
        # PostgreSQL does not run as root.
        user = ["unshare", "--user"] if os.geteuid() == 0 else []
        subprocess.run([*user, "{programs}/initdb", "--no-sync", "--username=app", tmp_path], check=True)
        with subprocess.Popen([*user, "{programs}/postgres", "-D", tmp_path]) as server:
            query = "select " + open("src/answer").read()
            found = answer(["{programs}/psql", "-XAt", "-U", "app", "postgres", "-c", query])
            server.terminate()
        assert found == "42"
"""


@pytest.mark.slow
@servers.needs_postgres
@needs("redis-server", "redis-cli", "unshare")
def test_a_suite_may_start_servers_of_its_own_at_their_usual_addresses(project):
    project.write("tests/test_servers.py", OWN_SERVERS.format(programs=os.path.dirname(servers.INITDB)))
    project.write("src/answer", "42")
    started = project.metric(measure={"env": FAST_START}, gates={"test": PYTEST}).baseline()
    assert started["tests"] == {"passing": 2, "failing": [], "flaky": []}
    project.write("src/answer", "43")
    project.attempt(90).expect("FAIL", "tests_failed", "at least 1 other test")


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["auto", "required"])
def test_other_tests_that_pass_only_outside_are_listed_and_required_never_looks(project, sandbox):
    log = project.folder / "log"
    project.write(
        "tests/test_files.py",
        f"""
        import contextlib

        def test_passes_anywhere():
            with contextlib.suppress(OSError):
                open({str(log)!r}, "a").write("needlessly ")

        def test_writes_outside():
            open({str(log)!r}, "a").write("ran")
        """,
    )
    started = project.metric(measure={"env": FAST_START}, gates={"test": PYTEST}, sandbox=sandbox).baseline()
    if sandbox == "auto":
        assert started.warns("only outside the sandbox (1 test): tests/test_files.py::test_writes_outside")
        assert log.read_text() == "ran"
    else:
        assert started["tests"]["failing"] == ["tests/test_files.py::test_writes_outside"] and not log.exists()
