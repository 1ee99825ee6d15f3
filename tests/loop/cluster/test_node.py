"""A node's work, in the process that Ray would start for it, with an environment and a home folder of its own."""

import os
import queue
from unittest import mock

import pytest
from msgspec import msgpack
from support import needs_sandbox

from upnotch.core import secrets
from upnotch.loop.cluster import task
from upnotch.loop.cluster.messages import Member, Members, RunInputs, TaskReply
from upnotch.loop.cluster.pool import Pool
from upnotch.runs import jobs
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

pytestmark = pytest.mark.slow


class DirectLink:
    """Stands in for Ray: it runs each request at once, and keeps what would have crossed the network."""

    def __init__(self, env):
        self.env, self.inbox, self.received = env, queue.SimpleQueue(), b""

    def send(self, message):
        if isinstance(message, RunInputs):
            self.inputs = msgpack.encode(message)
            self.inbox.put(Members([Member("id", "host")]))
        elif message.function == "ping":
            self.inbox.put(TaskReply(message.task))
        else:
            payloads = [message.payload, self.inputs] if message.function == "prove" else [message.payload]
            with mock.patch.dict(os.environ, self.env, clear=True):
                payload, error = task.run(message.function, *payloads)
            self.received += payload + error.encode()
            self.inbox.put(TaskReply(message.task, payload, error))


@pytest.fixture
def judge(project, monkeypatch):
    """Has a node prove itself and judge a candidate that runs the shell line. It gives the link and the result."""
    monkeypatch.setenv("UPNOTCH_HOME", str(project.home))

    def on_node(line, **variables):
        project.cost(90, line)
        commit = project.commit()
        repo = Repository(project.root, print)
        session = RunSession(repo, repo.run())
        link = DirectLink(project.env | {"UPNOTCH_HOME": str(project.folder / "node")} | variables)
        (pool := Pool(link, session, print)).start(lambda: None)
        node, base = pool.free_node(), session.revision(session.run.measure_commit)
        sent = pool.submit(node, jobs.make(session, base, session.revision(commit), node.baseline.machine))
        pool.poll()
        repo.ledger.close()
        return link, pool.collect(sent)

    return on_node


def test_neither_the_nodes_secrets_nor_the_users_come_back(project, judge):
    theirs, configured, ours = (f"{whose}-Secret-0123456789" for whose in ("node", "config", "driver"))
    project.metric(measure={"env": {"APP_PASSWORD": configured}}, sandbox="off").baseline()
    secrets.learn({"DB_PASSWORD": ours})
    line = 'echo "saw $DATABASE_URL $APP_PASSWORD $HARMLESS" >&2; exit 1'
    link, judged = judge(line, DATABASE_URL=f"postgres://app:{theirs}@db/shop", HARMLESS=ours)
    assert (
        f"saw postgres://app:{secrets.HIDDEN}@db/shop {secrets.HIDDEN} {secrets.HIDDEN}"
        in judged.evidence.verdict.message
    )
    assert theirs.encode() not in link.received and configured.encode() not in link.received
    assert ours.encode() in link.received and ours.encode() not in msgpack.encode(judged)


@needs_sandbox
def test_a_nodes_home_is_hidden_but_for_what_is_named_on_later_nights_too(project, judge):
    for home in ("home", "node-home"):
        for name in ("named/data", "allowed/data", "diary"):
            project.write(project.folder / home / name, home)
    project.env["HOME"] = str(project.folder / "home")
    project.metric(sandbox="required", sandbox_read=["~/allowed"])
    project.write("bench.sh", "test -s ~/named/data || exit\n. src/main.sh\n")
    project.baseline()
    for night in range(2):
        line = f"grep -q node ~/named/data && grep -q node ~/allowed/data && ! test -s ~/diary || exit 1 # {night}"
        verdict = judge(line, HOME=str(project.folder / "node-home"))[1].evidence.verdict
        assert verdict.status == "KEEP", verdict.message


@pytest.mark.parametrize(("held", "reason"), [(40, "improved"), (60, "overfit_to_benchmark")])
def test_a_node_runs_the_holdout_on_files_that_git_lacks(project, judge, held, reason):
    project.metric(holdout={"command": "sh held.sh", "files": ["test.txt"]})
    project.write(".gitignore", "test.txt\n")
    project.write("test.txt", "the labels\n")
    project.write("held.sh", 'cat test.txt || exit; HELD=50; . src/main.sh >/dev/null; echo "METRIC cost=$HELD"\n')
    project.baseline()
    link, result = judge(f"HELD={held}")
    assert result.evidence.verdict.reason == reason
    assert b"the labels" not in link.received
