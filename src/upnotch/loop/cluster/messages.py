"""What travels between upnotch, its relay and the nodes, as MessagePack."""

from typing import Any

import msgspec
from msgspec import Struct

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.judge.job import Evidence, Job
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


class Place(Struct):
    """Says where a node keeps a run's files."""

    # The repository's path on the user's machine, and the name of the run's folder.
    origin: str
    run: str
    # Tells apart the nodes on one machine.
    slot: int


class Cargo(Struct):
    """What every node needs once."""

    version: str
    config: Config
    facts: Facts
    baseline: Revision
    bundle: bytes
    object_format: str
    # git's list of the commits whose parents a shallow clone lacks.
    shallow: bytes
    carried: bytes


class Proof(Struct):
    machine: str
    facts: Facts
    warnings: list[str]


class Order(Struct):
    place: Place
    job: Job
    bundle: bytes


class Judged(Struct):
    evidence: Evidence
    log: str


class Member(Struct):
    """A live node with a CPU."""

    id: str
    host: str


class Request(Struct):
    task: int
    node: str
    # A function of `node`, "ping" or "cancel".
    function: str
    payload: bytes = b""


class Reply(Struct, tag=True):
    task: int
    payload: bytes = b""
    error: str = ""


class Members(Struct, tag=True):
    live: list[Member]


def hidden(evidence: Evidence) -> Evidence:
    """Hide this machine's secrets in all of a verdict's text. Both ends do so, as neither knows the other's."""
    verdict = msgspec.convert(_hide(msgspec.to_builtins(evidence.verdict)), Verdict)
    return msgspec.structs.replace(evidence, verdict=verdict)


def _hide(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hide(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hide(item) for item in value]
    return secrets.hide(value) if isinstance(value, str) else value
