"""One module for each `kind` of measure."""

from contextlib import AbstractContextManager
from typing import Protocol

from upnotch.errors import UsageError
from upnotch.job import Survey
from upnotch.measure.kinds import asv, criterion, gbench, go, jmh, kernel, metric, pytest, time, vitest
from upnotch.measure.sampled import Profiled
from upnotch.rig import Side
from upnotch.verdict.series import TakePair


class Kind(Protocol):
    def survey(self, side: Side) -> Survey:
        """Prove that the measure works at the baseline, and find what it measures."""

    def sampler(self, base: Side, candidate: Side) -> AbstractContextManager[TakePair]:
        """Keep what the pairs of one verdict share, such as live processes or built programs."""

    def profile(self, side: Side, pattern: str | None) -> Profiled:
        """Run the benchmarks in the score, or those that match, under a profiler if the language has one."""


_KINDS: dict[str, Kind] = {
    "pytest": pytest,
    "asv": asv,
    "time": time,
    "metric": metric,
    "kernel": kernel,
    "go": go,
    "criterion": criterion,
    "gbench": gbench,
    "jmh": jmh,
    "vitest": vitest,
}


def named(name: str) -> Kind:
    if name not in _KINDS:
        raise UsageError(f"upnotch.toml: there is no `measure.kind` {name!r} in this release. Use {', '.join(_KINDS)}.")
    return _KINDS[name]
