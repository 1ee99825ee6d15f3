"""Asks Google Benchmark programs which benchmarks they hold.

`gbench.py` measures what is listed here. A *side* is the checkout in which the programs were built.
"""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from upnotch.core.text import trouble
from upnotch.execution.side import Side

# A benchmark's name shows the settings that its source has made, as in `Sort/repeats:3`. With any of these, a run's
# time is not the time of the operations that upnotch has asked for.
_PLANS_ITS_OWN_RUN = re.compile(r"/(iterations:|repeats:|threads:|min_warmup_time:|manual_time)")


@dataclass(frozen=True)
class ListedBenchmark:
    """One benchmark in one program."""

    program: str
    # This is the name as the program knows it, such as `Sort/1024/repeats:3`.
    name: str
    # Whether the library is 1.8 or later. Then it can be told a number of operations, and wants a unit after a time.
    is_recent: bool

    @property
    def is_counted(self) -> bool:
        """Whether upnotch can choose how many operations are timed."""
        return self.is_recent and not _PLANS_ITS_OWN_RUN.search(self.name)


def list_benchmarks(side: Side, programs: Sequence[str]) -> dict[str, ListedBenchmark]:
    """Return the benchmarks of these programs by name. Where names clash, each reads `NAME in PROGRAM`.

    Raise an error if a benchmark that was measured at the start of the run is gone.
    """
    benchmarks = [benchmark for program in programs for benchmark in _benchmarks_in(side, program)]
    name_counts = Counter(benchmark.name for benchmark in benchmarks)
    by_name = {}
    for benchmark in benchmarks:
        is_unique = name_counts[benchmark.name] == 1
        by_name[benchmark.name if is_unique else f"{benchmark.name} in {benchmark.program}"] = benchmark
    # The survey is what was measured on the unchanged code. It is empty until then.
    for name in side.facts.survey.ids:
        if name not in by_name:
            raise side.failure("measurement_failed", f"No program lists {name} any more.")
    return by_name


def _benchmarks_in(side: Side, program: str) -> list[ListedBenchmark]:
    command = shlex.join([f"./{program}", *side.config.measure.args, "--benchmark_list_tests=true"])
    listing = side.shell("list", command)
    if not listing.ok:
        raise side.failed("measurement_failed", f"Listing what {program} holds", listing, trouble(listing.output))
    # The trial runs the program twice. The first run lists no benchmark, so it shows what the program prints of its
    # own. The second gives `1x` as the time, which only a recent library accepts.
    trial = side.shell("list", f"{command} '--benchmark_filter=^$'; {command} --benchmark_min_time=1x >/dev/null")
    is_recent = trial.ok and "expected to be a double" not in trial.output
    own_prints = set(trial.stdout.splitlines())
    names = dict.fromkeys(line for line in listing.stdout.splitlines() if line.strip() and line not in own_prints)
    return [ListedBenchmark(program, name, is_recent) for name in names]
