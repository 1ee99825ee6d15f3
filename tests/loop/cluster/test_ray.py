"""`run --ray`, on a real cluster."""

import contextlib
import importlib.util
import os
import pkgutil
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from lanes import agents, outcomes, parts, saved
from msgspec import msgpack
from support import needs_sandbox, wait_until

from upnotch.core.errors import UsageError
from upnotch.loop.cluster import link, node
from upnotch.loop.cluster.inputs import run_inputs
from upnotch.loop.cluster.messages import NodeBaseline, NodeSlot
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="the `ray` extra is not installed")
KEY = "dummy-key-0123456789"
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}


def marked(name, value):
    """The live processes that have this in their environment."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.environ().get(name) == value)
    return found


def measuring(folder, command_line):
    """The names of the nodes on which this runs."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if " ".join(process.cmdline()) == command_line and Path(process.cwd()).is_relative_to(folder):
                found.append(process.environ()["NODE"])
    return found


@pytest.fixture
def no_dashboard():
    """Fails before a cluster starts if Ray has renamed the method, since its dashboard asks which cloud it is in."""
    from upnotch.loop.cluster.relay import DASHBOARD_STARTER

    assert callable(pkgutil.resolve_name(DASHBOARD_STARTER))


@pytest.fixture
def cluster(project, no_dashboard):
    project.write(project.folder / "bin/tool", "#!/bin/sh\n").chmod(0o755)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        project.env |= LOOPBACK | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": short}
        argv = [sys.executable, Path(__file__).with_name("nodes.py"), project.folder]
        env = project.env | {"RAY_worker_niceness": "0", "RAY_enable_worker_prestart": "0"}
        with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            process.address = process.stdout.readline().strip()
            project.env |= {"PATH": f"{project.folder}/bin:{project.env['PATH']}", "SOME_API_KEY": KEY}
            yield process


@pytest.mark.slow
@needs_ray
@pytest.mark.parametrize("sandbox", [pytest.param("required", marks=[needs_sandbox, pytest.mark.slow]), "off"])
def test_a_night_on_a_cluster_that_loses_a_node(project, cluster, sandbox):
    """One test, since starting the cluster is most of its cost."""
    project.write(".gitignore", "data.bin\n")
    project.write("data.bin", "carried\n")
    test = 'tool && grep -q carried data.bin && test -z "${NODE:+$SOME_API_KEY}$RAY_AUTH_TOKEN"'
    test += " && ! grep -q wrong src/hook.sh"
    parts(
        project, carry=["data.bin"], gates={"test": test}, pass_env=["SOME_API_KEY"], rollback="revert", sandbox=sandbox
    )

    def held(script, until):
        return f"put {script} 'until [ -e {project.folder}/{until} ]; do sleep 0.31; done'"

    project.write("src/main.sh", ". src/more.sh\n" + project.read("src/main.sh"))
    project.write("src/more.sh", "true\n")
    project.commit()
    command = agents(
        project,
        [
            f"{held('hook.sh', 'overtaken')}; put a 90",
            "put hook.sh wrong",
            "true",
            "seen last; put hook.sh 'sleep 603'",
        ],
        ["seen began; put b 80", f"seen brief-1.4; {held('more.sh', 'killed')}; put c 70", "put d 1; seen never"],
    )
    running = project.spawn(*command, "--ray", cluster.address)

    def wait(condition):
        found = wait_until(lambda: condition() or running.process.poll() is not None)
        assert running.process.poll() is None, running.wait()
        return found

    # Lane 2's change is kept while lane 1's is still being measured, on the other node.
    wait(lambda: measuring(project.folder, "sleep 0.31"))
    (project.folder / "began").touch()
    wait(lambda: "b 80" in project.read("results.tsv"))
    (project.folder / "overtaken").touch()
    wait(lambda: (project.folder / "brief-1.4").exists())

    victim = wait(lambda: measuring(project.folder, "sleep 0.31"))[0]
    print("kill", victim, file=cluster.stdin, flush=True)
    wait(lambda: set(measuring(project.folder, "sleep 0.31")) - {victim})
    (project.folder / "killed").touch()
    wait(lambda: (project.folder / "brief-2.3").exists())

    (project.folder / "last").touch()
    wait(lambda: measuring(project.folder, "sleep 603"))
    project.run("stop", "--force").ok()
    night = running.wait().expect("ABORTED", "stop_forced")
    wait_until(lambda: not measuring(project.folder, "sleep 603") + measuring(project.folder, "sleep 0.31"))

    assert outcomes(night) == [
        *(("a 90", "improved"), ("b 80", "improved"), ("hook.sh wrong", "tests_failed"), ("c 70", "improved"))
    ]
    # The first was measured again after the second was kept, and the last after its node was lost.
    assert project.column("metric") == ["400.0", "370.0", "380.0", "0.0", "340.0"]
    assert [row["ref"].rpartition("/")[2] for row in night["experiments"]] == ["1.2", "2.1", "3.1", "4.3"]
    assert [project.git("show", f"upnotch/t:src/{name}") for name in "abcd"] == ["90", "80", "70", "100"]
    assert saved(project) >= {"+sleep 603", "+1"} and not project.processes()
    for phrase in ("`tool` is not on the PATH", "[4] It is tried again"):
        assert night.stderr.count(phrase) == 1, night.stderr
    assert "pair 1" in project.run("show", 4).ok()["log"]

    project.env["RAY_AUTH_TOKEN"] = "another"
    project.run(*command, "--ray", cluster.address).refused("could not be joined", "token")


@pytest.mark.slow
@needs_ray
def test_a_local_cluster_has_no_key_listens_on_loopback_and_leaves_nothing(project, no_dashboard):
    project.env |= {"HOME": str(project.folder), "SOME_API_KEY": KEY, "MARK": (mark := secrets.token_hex())}
    running = project.spawn(
        *agents(parts(project), ["put a 90", "seen released; put b 110"]), "--ray", "local", "--iterations", 2
    )
    wait_until(lambda: (project.folder / "brief-1.2").exists() or running.process.poll() is not None)
    assert running.process.poll() is None, running.wait()
    rays = [process for process in marked("MARK", mark) if process.name() in ("raylet", "gcs_server")]
    assert len(rays) == 2 and not any("SOME_API_KEY" in process.environ() for process in rays)
    assert all(process.environ()["RAY_AUTH_MODE"] == "token" for process in rays)
    listening = {c.laddr.ip for process in rays for c in process.net_connections() if c.status == "LISTEN"}
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    folder = rays[0].cwd()
    project.release()
    assert outcomes(running.wait().ok()) == [("a 90", "improved"), ("b 110", "no_significant_improvement")]
    assert "  | METRIC cost=390" in (project.folder / "brief-1.2").read_text()
    assert not marked("MARK", mark) and not os.path.exists(folder) and not (project.folder / ".ray").exists()


@pytest.mark.slow
def test_a_node_needs_nothing_from_the_users_disk_even_for_a_shallow_clone(project, monkeypatch):
    project.write(".gitignore", "data.bin\n")
    project.write("data.bin", "carried\n")
    project.commit()
    project.metric(carry=["data.bin"], gates={"test": "grep -q carried data.bin && git describe --tags"})
    project.write(".git/shallow", project.commit() + "\n")
    project.git("tag", "v1")
    project.baseline()
    monkeypatch.setenv("UPNOTCH_HOME", str(project.home))
    repo = Repository(project.root, print)
    session = RunSession(repo, repo.run())
    inputs = msgpack.encode(run_inputs(session))
    repo.ledger.close()
    for folder in (project.root, project.home):
        shutil.rmtree(folder)
    monkeypatch.setenv("UPNOTCH_HOME", str(project.folder / "node"))
    proof = msgpack.decode(
        node.prove(msgpack.encode(NodeSlot(str(project.root), "run-1", 0)), inputs), type=NodeBaseline
    )
    assert proof.facts.survey.values == {"cost": 100}


@pytest.mark.slow
@needs_ray
def test_an_address_that_leads_nowhere_is_refused_before_anything_starts(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        project.run("run", "--agent", "rules", "--ray", address).refused(address, "--ray local")
    for address in ("", "no-port", "127.0.0.1:port", "http://127.0.0.1:0"):
        with pytest.raises(UsageError, match="HOST:PORT"):
            link.check(address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UsageError, match=r"upnotch\[ray\]"):
        link.check("local")
