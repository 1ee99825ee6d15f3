"""The Ray driver, which turns upnotch's requests into Ray tasks. Usage: relay.py ADDRESS, with a socket for stdin.

The tasks judge changes on the cluster's nodes, for `upnotch run --ray`. A request's function is "prove" (run the
unchanged code once), "judge" (judge a change), "ping" (see that the node is alive) or "cancel".

The relay is a process apart from upnotch, so that it has none of the user's API keys, Ray's signal handlers and output
disturb nothing, and a lost head node ends only this process. It runs under a helper that ends all of its descendants,
so a local cluster ends even if upnotch gets `kill -9`.
"""

import contextlib
import functools
import logging
import os
import pkgutil
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

import ray
from msgspec import msgpack
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from upnotch.core.text import plain
from upnotch.loop.cluster.messages import Member, Members, TaskReply, TaskRequest
from upnotch.loop.cluster.task import take_channel_from_stdin

_CANCEL_SECONDS = 4
_MEMBERS_POLL_SECONDS = 1
# This is the method of Ray's that starts its dashboard.
DASHBOARD_STARTER = "ray._private.node.Node.start_api_server"


def _run_on_node(function: str, *payloads: bytes) -> tuple[bytes, str]:
    """Return a task's result and an error message, of which one is empty.

    Ray sends this function itself, so it works on a node that lacks upnotch too.
    """
    try:
        from upnotch.loop.cluster import task
    except ImportError as error:
        return b"", f"{error}. Install this release of `upnotch[ray]` in the environment that runs Ray there."
    if function == "ping":
        return b"", ""
    return task.run(function, *payloads)


# Ray's own retries would run a candidate again behind upnotch's back.
_remote_task: Any = ray.remote(max_retries=0)(_run_on_node)


def without_dashboard() -> contextlib.AbstractContextManager[object]:
    """Keep a head node that starts during the block from starting Ray's dashboard.

    With the dashboard and usage statistics both off, a head still starts it, to ask which cloud it is in. Ray has no
    setting for that. A release that lacks the method starts as it sees fit, and a test of ours fails.
    """
    try:
        pkgutil.resolve_name(DASHBOARD_STARTER)
    except (ImportError, AttributeError):
        return contextlib.nullcontext()
    return mock.patch(DASHBOARD_STARTER)


class _RayDriver:
    """Starts and cancels tasks as upnotch asks, and sends back their results and the list of live nodes."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._send_lock = threading.Lock()
        self._resources_of_node: dict[str, dict[str, float]] = {}
        # This has Ray's reference to each task that has not ended, by upnotch's number for it.
        self._running: dict[int, Any] = {}

    def serve(self) -> None:
        """Handle requests until upnotch closes the socket, and then cancel what is still running."""
        # The first message is the run's inputs, which Ray stores once for all nodes.
        run_inputs = ray.put(self._channel.recv_bytes())
        threading.Thread(target=self._watch_members, daemon=True).start()
        with contextlib.suppress(EOFError, OSError):
            while True:
                request = msgpack.decode(self._channel.recv_bytes(), type=TaskRequest)
                if request.function == "cancel":
                    self._cancel(request.task)
                elif request.function == "prove":
                    self._start(request, run_inputs)
                else:
                    self._start(request)
        self._cancel_all()

    def _start(self, request: TaskRequest, *more_arguments: Any) -> None:
        # A task takes the whole node, so that Ray puts no other work beside a measurement. A ping asks for no
        # resources, so Ray cannot reuse the last task's worker, and has to ask the node for one. A dead node fails.
        resources = {} if request.function == "ping" else self._resources_of_node[request.node]
        on_node = _remote_task.options(
            num_cpus=resources.get("CPU", 0),
            num_gpus=resources.get("GPU", 0),
            scheduling_strategy=NodeAffinitySchedulingStrategy(request.node, soft=False),
        )
        task = on_node.remote(request.function, request.payload, *more_arguments)
        self._running[request.task] = task
        task.future().add_done_callback(functools.partial(self._reply, request.task))

    def _cancel(self, number: int) -> None:
        if task := self._running.get(number):
            ray.cancel(task, force=True)

    def _cancel_all(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            ray.cancel(task, force=True)
        if tasks:
            ray.wait(tasks, num_returns=len(tasks), timeout=_CANCEL_SECONDS)

    def _reply(self, number: int, future: Any) -> None:
        """Send the result of a task that has ended, or the first line of what Ray says has gone wrong."""
        del self._running[number]
        try:
            payload, error = future.result()
        except BaseException as failure:
            cause = getattr(failure, "cause", None) or failure
            first_line = str(cause).strip().partition("\n")[0]
            payload = b""
            error = f"{type(cause).__name__}: {first_line}"
        self._send(TaskReply(number, payload, plain(error)))

    def _watch_members(self) -> None:
        """Tell upnotch the live nodes that have a CPU, at once and whenever they change."""
        last_sent = None
        while True:
            members = []
            for node in ray.nodes():  # type: ignore[no-untyped-call]
                if node["Alive"] and node["Resources"].get("CPU"):
                    self._resources_of_node[node["NodeID"]] = node["Resources"]
                    members.append(Member(node["NodeID"], node["NodeManagerHostname"]))
            members.sort(key=lambda member: member.id)
            if members != last_sent:
                self._send(Members(members))
                last_sent = members
            time.sleep(_MEMBERS_POLL_SECONDS)

    def _send(self, message: TaskReply | Members) -> None:
        with self._send_lock, contextlib.suppress(OSError):
            self._channel.send_bytes(msgpack.encode(message))


def main(address: str) -> None:
    """Join the cluster, or start one where the address is "local", and serve upnotch until it is done."""
    channel = take_channel_from_stdin()
    if address == "local":
        os.environ["RAY_TMPDIR"] = os.getcwd()
    try:
        with without_dashboard():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, include_dashboard=False)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    _RayDriver(channel).serve()
    ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
