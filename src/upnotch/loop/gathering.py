"""Gathers the evidence on a saved experiment, on this machine or on a cluster's node.

The evidence is the verdict with its measurements, before anything is recorded. A lane is one agent's loop. It is a
generator, and a method that returns `Steps` yields the condition that it waits for, so that other lanes can run.

With several lanes, other agents work meanwhile, so this also tells whether one of them may have spoilt the result.
"""

import contextlib
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from upnotch.judge.job import Evidence
from upnotch.loop.cluster.pool import ClusterNode, Pool
from upnotch.loop.gpu_judges import GpuJudges
from upnotch.loop.pausing import AgentPauser
from upnotch.loop.steps import Steps
from upnotch.report import terminal
from upnotch.runs import promotion
from upnotch.runs.experiment import Experiment

# These reasons say that upnotch's own stored files or checkouts have been changed.
STORE_TAMPERED = ("frozen_store_tampered", "baseline_tampered")
# A timeout may be the fault of agents that have used this share of a core meanwhile.
_BUSY_CORE_SHARE = 0.5


class Gathered(NamedTuple):
    evidence: Evidence
    # This is true where an agent at work may be to blame for the verdict.
    is_in_doubt: bool


class EvidenceGatherer:
    """Runs the judge for the merge queue. It records no verdict and keeps no candidate."""

    def __init__(
        self, say: Callable[[str], None], pauser: AgentPauser | None, pool: Pool | None, gpus: GpuJudges | None
    ) -> None:
        """There is a `pool` where a cluster judges, and a `pauser` where agents work during verdicts.

        The pauser counts the agents' CPU time, and can suspend them. With `gpus`, this machine judges several
        experiments at once.
        """
        self._say = say
        self._pauser = pauser
        self._pool = pool
        self._gpus = gpus

    @property
    def is_local(self) -> bool:
        return self._pool is None

    def has_free_machine(self, failed_nodes: Collection[ClusterNode]) -> bool:
        """Whether an experiment could start at once. Verdicts in this process never yield, so it is always free."""
        if self._gpus:
            return self._gpus.has_free_slot
        return self._pool is None or self._pool.free_node(failed_nodes) is not None

    def gather(
        self, experiment: Experiment, failed_nodes: Collection[ClusterNode], pause_agents: bool
    ) -> Steps[Gathered]:
        """Have the experiment judged on a free machine, if possible none of the nodes that have failed on it.

        With `pause_agents`, every agent is paused meanwhile, so that none can be to blame for the verdict.
        """
        pauser = self._pauser
        started = time.monotonic()
        cpu_seconds_before = pauser.cpu_seconds if pauser else 0
        evidence = yield from self._judge_or_abandon(experiment, failed_nodes, pause_agents)
        if not pauser or pause_agents:
            return Gathered(evidence, is_in_doubt=False)
        were_agents_busy = pauser.cpu_seconds - cpu_seconds_before > _BUSY_CORE_SHARE * (time.monotonic() - started)
        reason = evidence.verdict.reason
        # Another lane's agent could have changed those files, or slowed the run, as well as the change itself.
        is_tampering = reason in (*STORE_TAMPERED, "measurement_tampered")
        return Gathered(evidence, is_in_doubt=is_tampering or (reason == "timeout" and were_agents_busy))

    def _judge_or_abandon(
        self, experiment: Experiment, failed_nodes: Collection[ClusterNode], pause_agents: bool
    ) -> Steps[Evidence]:
        """Return the evidence. After an error or an interruption, end the attempt in the ledger and re-raise."""
        pausing = self._pauser.all_paused() if self._pauser and pause_agents else contextlib.nullcontext()
        try:
            with pausing, promotion.abandoned_on_error(experiment):
                if self._pool:
                    return (yield from _judge_on_node(self._pool, experiment, failed_nodes))
                if self._gpus:
                    return (yield from self._gpus.judge(experiment))
                return experiment.judge()
        # GeneratorExit comes when `upnotch run` ends, and cuts off a lane that is waiting for a node.
        except (KeyboardInterrupt, GeneratorExit):
            verdict = promotion.abort(experiment)
            self._say("\n    ".join([f"[{experiment.iteration}] {terminal.headline(verdict)}", *verdict.warnings]))
            raise


def _judge_on_node(pool: Pool, experiment: Experiment, failed_nodes: Collection[ClusterNode]) -> Steps[Evidence]:
    """Send the experiment to a free node, and let other lanes run until it answers. A failure is a NodeError."""
    node = pool.free_node(failed_nodes)
    assert node and node.baseline
    # `node.baseline` is what the node found when it ran the run's first commit, and `machine` identifies the node.
    job = experiment.prepare(node.baseline.machine)
    if isinstance(job, Evidence):
        # The verdict needs no run, as for an edit that is out of scope.
        return job
    task = pool.submit(node, job)
    experiment.transcript.step(f"on node {node}")
    yield lambda: task.is_done
    result = pool.collect(task)
    experiment.transcript.write(result.log.rstrip("\n"))
    return result.evidence
