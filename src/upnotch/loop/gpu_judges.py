"""Judges several candidates at once on a machine with several GPUs, each in a process of its own.

A lane is one agent's loop, and a job is all that the judge needs to know of one candidate. Each process has a *slot*: a
set of checkouts that stay on disk between verdicts. It leases whichever GPU is free, as any other command does.
A method that returns `Steps` is a generator, which yields to other lanes while it waits.
"""

import os
import socket
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

from msgspec import Struct, msgpack

from upnotch.core import secrets
from upnotch.core.config import learn_secrets
from upnotch.core.errors import EnvironmentChangedError, Refusal, UsageError
from upnotch.core.text import quote
from upnotch.execution.child import Child
from upnotch.execution.errors import NoVerdictError
from upnotch.execution.gpus import lease, use
from upnotch.execution.side import Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.checkouts import open_sides
from upnotch.judge.job import Evidence, Job
from upnotch.loop.cluster.messages import without_secrets
from upnotch.loop.cluster.task import take_channel_from_stdin
from upnotch.loop.steps import Steps
from upnotch.repo.git import Git
from upnotch.repo.store import Store
from upnotch.runs.experiment import Experiment
from upnotch.runs.session import RunSession
from upnotch.verdict.result import Verdict

_QUOTED_LINES = 6


class _Request(Struct, frozen=True):
    job: Job
    # These are the paths of the user's repository, of the run's checkouts, and of the slot's.
    root: bytes
    checkouts: bytes
    slot: bytes


class _Failure(Struct, frozen=True, tag=True):
    """An error that has left the candidate without a verdict."""

    kind: Literal["environment", "no verdict", "usage"]
    message: str


class _Judged(Struct, frozen=True, tag=True):
    evidence: Evidence


_ERRORS = {"environment": EnvironmentChangedError, "no verdict": NoVerdictError, "usage": UsageError}


class GpuJudges:
    """Hands out the slots, and runs a verdict in each."""

    def __init__(self, session: RunSession, slots: int) -> None:
        self._session = session
        self._free = [session.checkouts / f"gpu{number}" for number in range(slots)]

    @classmethod
    def of(cls, session: RunSession, lanes: int) -> "GpuJudges | None":
        """Return None unless the measure runs on a GPU, and there are GPUs and lanes for several verdicts at once."""
        gpus = session.facts.gpus
        if not (gpus and gpus.is_measured and use.may_judge_at_once(session.config)):
            return None
        slots = min(lanes, len(lease.allotments(session.config, gpus)))
        return cls(session, slots) if slots > 1 else None

    @property
    def has_free_slot(self) -> bool:
        return bool(self._free)

    def judge(self, experiment: Experiment) -> Steps[Evidence]:
        """Have the experiment judged in a free slot, and let other lanes run meanwhile."""
        job = experiment.prepare(self._session.sides(experiment.log).context.machine)
        if isinstance(job, Evidence):
            return job
        slot = self._free.pop(0)
        log = _log_of(slot)
        log.unlink(missing_ok=True)
        try:
            experiment.transcript.step("being judged on a GPU")
            paths = (self._session.repo.root, self._session.checkouts, slot)
            return (yield from _in_own_process(_Request(job, *map(os.fsencode, paths))))
        finally:
            self._free.append(slot)
            if log.exists():
                experiment.transcript.write(log.read_text(encoding="utf-8", errors="replace").rstrip("\n"))


def _log_of(slot: Path) -> Path:
    return slot / "latest.log"


def _in_own_process(request: _Request) -> Steps[Evidence]:
    """Start `_main` on the request, and wait for its answer. It ends with this process, and with this generator."""
    ours, theirs = socket.socketpair()
    with theirs:
        # Each of the project's commands has a timeout of its own. This one is unused, as `child.wait` is not called.
        child = Child([sys.executable, "-P", "-m", __name__], Path.cwd(), os.environ, timeout=0, stdin=theirs)
    with child, Connection(ours.detach()) as channel:
        try:
            channel.send_bytes(msgpack.encode(request))
            yield channel.poll
            answer: _Judged | _Failure = msgpack.decode(channel.recv_bytes(), type=_Judged | _Failure)
        except (EOFError, ConnectionError):
            done = child.end()
            raise NoVerdictError(f"The judging process {done.ending}.{quote(done.stderr, _QUOTED_LINES)}") from None
    if isinstance(answer, _Failure):
        raise _ERRORS[answer.kind](answer.message)
    return answer.evidence


def _open_slot(request: _Request) -> Sides:
    """Return the slot's checkouts. They share the run's store of untracked files, which may be large."""
    root, checkouts, slot = (Path(os.fsdecode(path)) for path in (request.root, request.checkouts, request.slot))
    config = request.job.config
    # These two have the secrets in the config and in the tree's dotenv files hidden from all output.
    learn_secrets(config)
    secrets.learn_repository(str(root))
    transcript = Transcript(_log_of(slot), lambda _: None)
    sides = open_sides(slot, Git(root), config, transcript, store=Store(checkouts / "carried"))
    return sides.for_judging(request.job.facts)


def _judge(request: _Request) -> Evidence:
    sides = _open_slot(request)
    try:
        sides.verify()
        evidence = control.judge(request.job, sides)
    except Refusal as refusal:
        evidence = Evidence(Verdict.of_error(refusal))
    # `upnotch repair` restores only the run's own checkouts. A slot's are made afresh by its next verdict.
    if evidence.verdict.reason in ("frozen_store_tampered", "baseline_tampered"):
        for side in sides:
            side.checkout.remove()
    return without_secrets(evidence)


def _main() -> None:
    """Answer the one request that `_in_own_process` sends. This runs in the new process."""
    channel = take_channel_from_stdin()
    answer: _Judged | _Failure
    try:
        answer = _Judged(_judge(msgpack.decode(channel.recv_bytes(), type=_Request)))
    except EnvironmentChangedError as error:
        answer = _Failure("environment", error.message)
    except NoVerdictError as error:
        answer = _Failure("no verdict", error.message)
    except UsageError as error:
        answer = _Failure("usage", error.message)
    channel.send_bytes(msgpack.encode(answer))


if __name__ == "__main__":
    _main()
