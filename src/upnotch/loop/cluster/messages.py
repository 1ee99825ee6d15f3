"""What travels between upnotch, its relay process and the cluster's nodes, as MessagePack.

With `upnotch run --ray`, the nodes of a Ray cluster judge the changes, and the relay is the process that talks to Ray.
A node first runs the baseline, the commit that the run started from, to find its `Facts`, such as which tests pass.
"""

from typing import Any

import msgspec
from msgspec import Struct

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.judge.job import Evidence, Job
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


class NodeSlot(Struct, frozen=True):
    """Says where a node keeps a run's files."""

    # The repository's path on the user's machine.
    origin: str
    # The name of the run's folder.
    run: str
    # This number tells apart the nodes on one machine.
    slot: int


class RunInputs(Struct, frozen=True):
    """What every node needs once, to run the baseline."""

    # This is upnotch's release, which has to be the same on the node.
    version: str
    config: Config
    facts: Facts
    baseline: Revision
    # This is a git bundle of the baseline's history, in a repository whose hashes are of `object_format`.
    bundle: bytes
    object_format: str
    # This is git's list of the commits whose parents a shallow clone lacks.
    shallow: bytes
    # This is an archive of the files that checkouts need and git does not have.
    carried: bytes


class NodeBaseline(Struct, frozen=True):
    """What a node has found by running the baseline. It judges candidates with these facts."""

    machine: str
    facts: Facts
    warnings: list[str]


class JudgeRequest(Struct, frozen=True):
    """Asks a node to judge a candidate. The bundle has the commits that the node lacks."""

    place: NodeSlot
    job: Job
    bundle: bytes


class JudgeResult(Struct, frozen=True):
    """A node's answer to a `JudgeRequest`, with the log that it has written."""

    evidence: Evidence
    log: str


class TaskRequest(Struct, frozen=True):
    """Asks the relay to start a task on a node, or to cancel one."""

    # The reply has the same number.
    task: int
    node: str
    # This is "prove" or "judge", which are functions of the module `node`, or else "ping" or "cancel".
    function: str
    payload: bytes = b""


class TaskReply(Struct, frozen=True, tag=True):
    """The relay's word that a task has ended, with its result or else an error message."""

    task: int
    payload: bytes = b""
    error: str = ""


class Member(Struct, frozen=True):
    """A live node with a CPU."""

    id: str
    host: str


class Members(Struct, frozen=True, tag=True):
    """The cluster's live nodes. The relay sends this at the start, and whenever they change."""

    live: list[Member]


def without_secrets(evidence: Evidence) -> Evidence:
    """Hide this machine's secrets in a verdict's text and output. Both ends do so, as neither knows the other's."""
    fields = _hide_in_strings(msgspec.to_builtins(evidence.verdict))
    output = evidence.output and evidence.output.without_secrets()
    return msgspec.structs.replace(evidence, verdict=msgspec.convert(fields, Verdict), output=output)


def _hide_in_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hide_in_strings(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hide_in_strings(item) for item in value]
    if isinstance(value, str):
        return secrets.hide(value)
    return value
