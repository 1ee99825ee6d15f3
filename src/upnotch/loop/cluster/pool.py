"""Keeps track of the cluster's nodes: which have proved that they can run the baseline, and what each is doing.

With `upnotch run --ray`, the nodes judge the candidates, which are the agents' changes. The baseline is the commit that
the run started from. The relay is the process that talks to Ray, and `link` is the connection to it.

A job names a candidate and its parent, the commit that it has to beat. Commits travel to a node in a git bundle.

Only the main thread uses the pool. Nothing in it changes until that thread calls `Pool.poll`.
"""

import itertools
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import msgpack
from msgspec.structs import replace

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.text import duration
from upnotch.execution.errors import NoVerdictError
from upnotch.judge.job import Job
from upnotch.loop.cluster import bundles, inputs
from upnotch.loop.cluster.link import Link
from upnotch.loop.cluster.messages import (
    JudgeRequest,
    JudgeResult,
    Member,
    Members,
    NodeBaseline,
    NodeSlot,
    TaskReply,
    TaskRequest,
    without_secrets,
)
from upnotch.runs.session import RunSession

_JOIN_SECONDS = 120
_POLL_SECONDS = 0.1
# With no node left, a new one has this long to turn up.
_EMPTY_SECONDS = 20
_NODES_IN_MESSAGE = 3
# A task may take this many times as long as the longest verdict would at the baseline's speed.
_TASK_TIMEOUT_FACTOR = 10


class NodeError(NoVerdictError):
    """The node failed, which says nothing about the candidate."""

    def __init__(self, message: str, node: "ClusterNode") -> None:
        super().__init__(message)
        self.node = node


@dataclass(eq=False)
class ClusterNode:
    """What the pool knows of one node."""

    id: str
    host: str
    # This says where the node keeps the run's files.
    slot: NodeSlot
    # This is the newest parent that it has been sent, so the next bundle can start there.
    known_commit: str
    # This is None until it has proved that it can run the baseline.
    baseline: NodeBaseline | None = None
    is_busy: bool = False
    # This says why it gets no more work, and is empty for a usable node.
    trouble: str = ""

    def __str__(self) -> str:
        return f"{self.host} ({self.id[:8]})"


@dataclass(eq=False)
class NodeTask:
    """A request that a node is working on. The pool fills in the outcome."""

    node: ClusterNode
    # This is "prove", "judge" or "ping".
    function: str
    # The pool gives it up at this monotonic time.
    deadline: float
    result: JudgeResult | None = None
    error: str = ""
    is_done: bool = False


class Pool:
    """Hands out free nodes, sends them jobs, and collects their results."""

    def __init__(self, link: Link, session: RunSession, say: Callable[[str], None]) -> None:
        self._link = link
        self._session = session
        self._say = say
        self._config = inputs.config_for_nodes(session)
        self._task_seconds = _task_timeout_seconds(session)
        self._nodes_by_id: dict[str, ClusterNode] = {}
        self._open_tasks: dict[int, NodeTask] = {}
        self._task_numbers = itertools.count()
        self._has_joined = False
        self._has_relay_ended = False
        self._last_had_usable_node = time.monotonic()

    def start(self, wake: Callable[[], None]) -> None:
        """Wait until a node is ready, so that no agent's turn is spent on a cluster that cannot judge.

        From here on, another thread calls `wake` whenever there is something new to poll.
        """
        join_deadline = time.monotonic() + _JOIN_SECONDS
        self._session.repo.announce("connecting to Ray")
        self._link.wake = wake
        self._link.send(inputs.run_inputs(self._session))
        while not self.free_node():
            time.sleep(_POLL_SECONDS)
            self.poll()
            if not self._has_joined and (self._has_relay_ended or time.monotonic() > join_deadline):
                raise UsageError(
                    "The Ray cluster could not be joined. This machine has to be one of its nodes, with the same Ray, "
                    "Python and token (RAY_AUTH_TOKEN or ~/.ray/auth_token)." + self._link.end_and_quote_errors()
                )
            if self._has_joined and not self._usable_nodes():
                nodes = list(self._nodes_by_id.values())[:_NODES_IN_MESSAGE]
                why = "".join(f"\nNode {node}: {node.trouble}" for node in nodes)
                raise UsageError(f"No node of the Ray cluster can run the baseline.{why or ' None has a CPU.'}")

    @property
    def is_lost(self) -> bool:
        """Whether the relay has ended, or the cluster has had no usable node for too long."""
        return self._has_relay_ended or time.monotonic() > self._last_had_usable_node + _EMPTY_SECONDS

    def free_node(self, avoid: Collection[ClusterNode] = ()) -> ClusterNode | None:
        """Return a node that can judge at once. It is one in `avoid` only where no other has proved the baseline."""
        proved = [node for node in self._usable_nodes() if node.baseline]
        preferred = [node for node in proved if node not in avoid]
        for node in preferred or proved:
            if not node.is_busy:
                return node
        return None

    def submit(self, node: ClusterNode, job: Job) -> NodeTask:
        """Have a free node judge the job. Poll until the task is done, and then collect it."""
        assert node.baseline
        # The facts are what running the baseline has shown, such as how long each step takes. A node uses its own.
        job = replace(job, config=self._config, facts=node.baseline.facts)
        bundle = bundles.pack(self._session.git, [job.parent, job.candidate], node.known_commit)
        node.known_commit = job.parent.commit
        node.is_busy = True
        task = self._new_task(node, "judge")
        self._send(task, JudgeRequest(node.slot, job, bundle))
        return task

    def collect(self, task: NodeTask) -> JudgeResult:
        """Return the result of a task that is done, and free its node.

        If the task has failed, have the node prove the baseline again, and raise a NodeError.
        """
        node = task.node
        node.is_busy = False
        if task.result and not task.error:
            return task.result
        if not node.trouble:
            self._prove(node)
        raise NodeError(f"Node {node} failed: {task.error}", node)

    def poll(self) -> None:
        """Take in what the relay has sent, and give up the tasks that will get no answer."""
        while not self._link.inbox.empty():
            message = self._link.inbox.get()
            if isinstance(message, TaskReply):
                self._on_reply(message)
            elif isinstance(message, Members):
                self._has_joined = True
                self._on_members(message.live)
            else:
                self._has_relay_ended = True
                self._on_members([])
        self._cancel_hopeless_tasks()
        if self._usable_nodes():
            self._last_had_usable_node = time.monotonic()

    def _usable_nodes(self) -> list[ClusterNode]:
        return [node for node in self._nodes_by_id.values() if not node.trouble]

    def _prove(self, node: ClusterNode) -> None:
        """Have the node run the baseline. It gets no candidate until it has."""
        node.baseline = None
        node.known_commit = self._session.run.baseline_commit
        self._send(self._new_task(node, "prove"), node.slot)

    def _new_task(self, node: ClusterNode, function: str) -> NodeTask:
        return NodeTask(node, function, time.monotonic() + self._task_seconds)

    def _send(self, task: NodeTask, payload: object) -> None:
        number = next(self._task_numbers)
        self._open_tasks[number] = task
        self._link.send(TaskRequest(number, task.node.id, task.function, msgpack.encode(payload)))

    def _cancel_hopeless_tasks(self) -> None:
        for number, task in list(self._open_tasks.items()):
            if task.node.trouble or time.monotonic() > task.deadline:
                self._link.send(TaskRequest(number, task.node.id, "cancel"))
                why = task.node.trouble or f"No answer came in {duration(self._task_seconds)}."
                self._on_reply(TaskReply(number, error=why))

    def _on_members(self, live: list[Member]) -> None:
        """Drop the nodes that have left the cluster, and have the new ones prove the baseline."""
        live_ids = {member.id for member in live}
        for node in self._usable_nodes():
            if node.id not in live_ids:
                node.trouble = "It has left the cluster."
                self._say(f"Node {node} is lost.")
        for member in live:
            if member.id not in self._nodes_by_id:
                self._add_node(member)
        if not any(node.baseline for node in self._nodes_by_id.values()):
            self._session.repo.announce("the nodes prove that they can run the baseline")

    def _add_node(self, member: Member) -> None:
        run = self._session.run
        on_same_host = [node for node in self._nodes_by_id.values() if node.host == member.host]
        slot = NodeSlot(str(self._session.repo.root), run.folder, len(on_same_host))
        node = ClusterNode(member.id, member.host, slot, run.baseline_commit)
        self._nodes_by_id[node.id] = node
        self._prove(node)

    def _on_reply(self, reply: TaskReply) -> None:
        task = self._open_tasks.pop(reply.task, None)
        # A task that was given up may still answer.
        if not task:
            return
        task.error = secrets.hide(reply.error)
        if task.function == "prove":
            self._on_proved(task, reply)
        elif task.function == "judge" and not reply.error:
            result = msgpack.decode(reply.payload, type=JudgeResult)
            task.result = JudgeResult(without_secrets(result.evidence), secrets.hide(result.log))
            # A node that is going down kills the candidate's processes first, and that looks like their failure. So
            # such a verdict counts only once the node has answered a ping.
            if task.result.evidence.verdict.status in ("FAIL", "CRASH"):
                task.function = "ping"
                self._send(task, None)
                return
        task.is_done = True

    def _on_proved(self, task: NodeTask, reply: TaskReply) -> None:
        """Put a node to work that has run the baseline, or set aside one that could not."""
        node = task.node
        if not reply.error:
            node.baseline = msgpack.decode(reply.payload, type=NodeBaseline)
            warnings = [f"    warning: {warning}" for warning in node.baseline.warnings]
            self._say("\n".join([f"Node {node} has run the baseline.", *warnings]))
        elif not node.trouble:
            node.trouble = task.error
            self._say(f"Node {node} is set aside. {task.error}")


def _task_timeout_seconds(session: RunSession) -> float:
    """Return how long a task may take.

    Each step has its own timeout. This one is for a node that hangs, and so is far above the longest verdict.
    """
    # `facts.seconds` has the duration of each step at the baseline, and `survey.values` a value for each benchmark.
    config, facts = session.config, session.facts
    # Each pair measures both the candidate and the commit that it has to beat.
    most_measurements = 2 * config.decide.max_pairs
    measuring_seconds = most_measurements * facts.seconds.get("measure", 0) * len(facts.survey.values)
    measuring_seconds += most_measurements * facts.holdout.seconds if facts.holdout else 0
    longest_verdict = sum(facts.seconds.values()) + measuring_seconds
    return 2 * config.timeout_seconds + _TASK_TIMEOUT_FACTOR * longest_verdict
