"""The cluster's nodes: which have proved themselves, and what each is doing. For the main thread only."""

import itertools
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.text import duration
from upnotch.execution.errors import NoVerdictError
from upnotch.judge.job import Job
from upnotch.loop.cluster import bundles
from upnotch.loop.cluster.link import Link
from upnotch.loop.cluster.messages import Cargo, Judged, Members, Order, Place, Proof, Reply, Request, hidden
from upnotch.runs.session import RunSession

_JOIN_SECONDS = 120
# With no node left, a new one has so long to turn up.
_EMPTY_SECONDS = 20


class NodeError(NoVerdictError):
    """The node failed, which says nothing about the candidate."""


@dataclass(eq=False)
class Node:
    id: str
    host: str
    place: Place
    # The newest measure commit that it has.
    known: str
    proof: Proof | None = None
    is_taken: bool = False
    # Why it gets no work.
    trouble: str = ""

    def __str__(self) -> str:
        return f"{self.host} ({self.id[:8]})"


@dataclass(eq=False)
class Task:
    node: Node
    function: str
    deadline: float
    judged: Judged | None = None
    error: str = ""
    is_done: bool = False


class Pool:
    def __init__(self, link: Link, session: RunSession, say: Callable[[str], None]) -> None:
        self._link, self._session, self._say = link, session, say
        self._nodes: dict[str, Node] = {}
        self._tasks: dict[int, Task] = {}
        self._numbers = itertools.count()
        self._has_joined = self._has_ended = False
        self._last_usable = time.monotonic()
        config, facts = session.config, session.facts
        if "/" in (python := config.measure.python) and not python.startswith("~"):
            config = replace(config, measure=replace(config.measure, python=str(Path(session.repo.root, python))))
        self._config = config
        # Each step has its own timeout. This one is for a node that hangs, and so is far above the longest verdict.
        pairs = 2 * config.decide.max_pairs * facts.seconds.get("measure", 0) * len(facts.survey.values)
        self._patience = 2 * config.timeout_seconds + 10 * (sum(facts.seconds.values()) + pairs)

    def start(self, wake: Callable[[], None]) -> None:
        """Wait until a node is ready, so that no agent's turn is spent on a cluster that cannot judge."""
        session, started = self._session, time.monotonic()
        session.repo.announce("connecting to Ray")
        self._link.wake = wake
        self._link.send(self._cargo())
        while not self.free():
            time.sleep(0.1)
            self.poll()
            if not self._has_joined and (self._has_ended or time.monotonic() > started + _JOIN_SECONDS):
                raise UsageError(
                    "The Ray cluster could not be joined. This machine has to be one of its nodes, with the same Ray, "
                    "Python and token (RAY_AUTH_TOKEN or ~/.ray/auth_token)." + self._link.last_words()
                )
            if self._has_joined and not self._usable():
                why = "".join(f"\nNode {node}: {node.trouble}" for node in list(self._nodes.values())[:3])
                raise UsageError(f"No node of the Ray cluster can run the baseline.{why or ' None has a CPU.'}")

    def _cargo(self) -> Cargo:
        session, git = self._session, self._session.git
        session.store.verify()
        baseline, shallow = session.revision(session.run.baseline_commit), git.path("shallow")
        fixed = [path for path in git.files(baseline.tree) if not session.policy.paths.editable(path)]
        return Cargo(
            __version__,
            self._config,
            session.facts,
            baseline,
            bundles.pack(git, [baseline], None),
            git("rev-parse", "--show-object-format"),
            shallow.read_bytes() if shallow.exists() else b"",
            session.store.pack(git, baseline.tree, fixed),
        )

    def _usable(self) -> list[Node]:
        return [node for node in self._nodes.values() if not node.trouble]

    @property
    def is_lost(self) -> bool:
        return self._has_ended or time.monotonic() > self._last_usable + _EMPTY_SECONDS

    def free(self, avoid: Collection[Node] = ()) -> Node | None:
        """One in `avoid` only where there is no other."""
        proved = [node for node in self._usable() if node.proof]
        nodes = [node for node in proved if node not in avoid] or proved
        return next((node for node in nodes if not node.is_taken), None)

    def submit(self, node: Node, job: Job) -> Task:
        assert node.proof
        job = replace(job, config=self._config, facts=node.proof.facts)
        bundle = bundles.pack(self._session.git, [job.parent, job.candidate], node.known)
        node.known, node.is_taken = job.parent.commit, True
        return self._send(Task(node, "judge", time.monotonic() + self._patience), Order(node.place, job, bundle))

    def collect(self, task: Task) -> Judged:
        node = task.node
        node.is_taken = False
        if task.judged and not task.error:
            return task.judged
        if not node.trouble:
            self._prove(node)
        raise NodeError(f"Node {node} failed: {task.error}")

    def _prove(self, node: Node) -> None:
        node.proof, node.known = None, self._session.run.baseline_commit
        self._send(Task(node, "prove", time.monotonic() + self._patience), node.place)

    def _send(self, task: Task, payload: object) -> Task:
        self._tasks[number := next(self._numbers)] = task
        self._link.send(Request(number, task.node.id, task.function, msgpack.encode(payload)))
        return task

    def poll(self) -> None:
        while not self._link.inbox.empty():
            message = self._link.inbox.get()
            if isinstance(message, Reply):
                self._hear(message)
            else:
                self._has_joined |= message is not None
                self._has_ended = message is None
                self._count(message or Members([]))
        for number, task in list(self._tasks.items()):
            if task.node.trouble or time.monotonic() > task.deadline:
                self._link.send(Request(number, task.node.id, "cancel"))
                self._hear(Reply(number, error=task.node.trouble or f"No answer came in {duration(self._patience)}."))
        if self._usable():
            self._last_usable = time.monotonic()

    def _count(self, members: Members) -> None:
        live = {member.id for member in members.live}
        for node in self._usable():
            if node.id not in live:
                node.trouble = "It has left the cluster."
                self._say(f"Node {node} is lost.")
        run = self._session.run
        for member in members.live:
            if member.id not in self._nodes:
                slot = sum(node.host == member.host for node in self._nodes.values())
                place = Place(str(self._session.repo.root), run.folder, slot)
                self._nodes[member.id] = node = Node(member.id, member.host, place, run.baseline_commit)
                self._prove(node)
        if not any(node.proof for node in self._nodes.values()):
            self._session.repo.announce("the nodes prove that they can run the baseline")

    def _hear(self, reply: Reply) -> None:
        # A task that was given up may still answer.
        if not (task := self._tasks.pop(reply.task, None)):
            return
        node, task.error = task.node, secrets.hide(reply.error)
        if task.function == "prove":
            if not reply.error:
                node.proof = msgpack.decode(reply.payload, type=Proof)
                self._say("\n    warning: ".join([f"Node {node} has run the baseline.", *node.proof.warnings]))
            elif not node.trouble:
                node.trouble = task.error
                self._say(f"Node {node} is set aside. {task.error}")
        elif task.function == "judge" and not reply.error:
            judged = msgpack.decode(reply.payload, type=Judged)
            task.judged = Judged(hidden(judged.evidence), secrets.hide(judged.log))
            # A node that is going down kills the candidate's processes first, and that looks like their failure.
            if task.judged.evidence.verdict.status in ("FAIL", "CRASH"):
                task.function = "ping"
                self._send(task, None)
                return
        task.is_done = True
