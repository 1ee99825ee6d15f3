"""The Ray driver, in a process of its own. Usage: relay.py ADDRESS, with upnotch's socket for stdin.

Apart from upnotch, it has none of the user's keys, Ray's signal handlers and output disturb nothing, a lost head ends
only this process, and its supervisor ends a local cluster even after `kill -9`.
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
from upnotch.loop.cluster.messages import Member, Members, Reply, Request

_CANCEL_SECONDS = 4
DASHBOARD_STARTER = "ray._private.node.Node.start_api_server"


def _task(function: str, *payloads: bytes) -> tuple[bytes, str]:
    """Ray sends this function itself, so it works on a node that lacks upnotch too."""
    try:
        from upnotch.loop.cluster import task
    except ImportError as error:
        return b"", f"{error}. Install this release of `upnotch[ray]` in the environment that runs Ray there."
    if function == "ping":
        return b"", ""
    return task.run(function, *payloads)


def without_dashboard() -> contextlib.AbstractContextManager[object]:
    """With the dashboard and usage statistics both off, a head still starts it, to ask which cloud it is in.

    Ray has no setting for that. A release that lacks the method starts as it sees fit, and a test of ours fails.
    """
    try:
        pkgutil.resolve_name(DASHBOARD_STARTER)
    except (ImportError, AttributeError):
        return contextlib.nullcontext()
    return mock.patch(DASHBOARD_STARTER)


class _Relay:
    def __init__(self, channel: Connection) -> None:
        self._channel, self._lock = channel, threading.Lock()
        self._resources: dict[str, dict[str, float]] = {}
        self._open: dict[int, Any] = {}

    def _send(self, message: Reply | Members) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._channel.send_bytes(msgpack.encode(message))

    def _watch_members(self) -> None:
        known = None
        while True:
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
            self._resources |= {node["NodeID"]: node["Resources"] for node in nodes}
            if (live := sorted((node["NodeID"], node["NodeManagerHostname"]) for node in nodes)) != known:
                self._send(Members([Member(*node) for node in live]))
            known = live
            time.sleep(1)

    def serve(self) -> None:
        cargo = ray.put(self._channel.recv_bytes())
        threading.Thread(target=self._watch_members, daemon=True).start()
        with contextlib.suppress(EOFError, OSError):
            while True:
                request = msgpack.decode(self._channel.recv_bytes(), type=Request)
                if request.function != "cancel":
                    self._start(request, [cargo] if request.function == "prove" else [])
                elif task := self._open.get(request.task):
                    ray.cancel(task, force=True)
        if tasks := list(self._open.values()):
            for task in tasks:
                ray.cancel(task, force=True)
            ray.wait(tasks, num_returns=len(tasks), timeout=_CANCEL_SECONDS)

    def _start(self, request: Request, more: list[Any]) -> None:
        # A task takes the whole node, so that Ray puts no other work beside a measurement. A ping takes nothing, and
        # so needs a new lease, which only a live node gives.
        whole = {} if request.function == "ping" else self._resources[request.node]
        self._open[request.task] = task = _remote.options(
            num_cpus=whole.get("CPU", 0),
            num_gpus=whole.get("GPU", 0),
            scheduling_strategy=NodeAffinitySchedulingStrategy(request.node, soft=False),
        ).remote(request.function, request.payload, *more)
        task.future().add_done_callback(functools.partial(self._answer, request.task))

    def _answer(self, number: int, future: Any) -> None:
        del self._open[number]
        try:
            payload, error = future.result()
        except BaseException as failure:
            cause = getattr(failure, "cause", None) or failure
            payload, error = b"", f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
        self._send(Reply(number, payload, plain(error)))


# Ray's own retries would run a candidate again behind upnotch's back.
_remote: Any = ray.remote(max_retries=0)(_task)


def main(address: str) -> None:
    channel = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if address == "local":
        os.environ["RAY_TMPDIR"] = os.getcwd()
    try:
        with without_dashboard():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, include_dashboard=False)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    _Relay(channel).serve()
    ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
