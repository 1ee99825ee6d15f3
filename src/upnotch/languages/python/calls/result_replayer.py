"""upnotch's end of the probe that runs benchmarks for their results. `probes/benchmark_results.py` is the other end.

The probe is a script in the project's interpreter, and runs in one side, which is a checkout.
"""

import contextlib
import json
import math
from collections.abc import Iterable, Sequence

from upnotch.execution.side import Side
from upnotch.languages.python.probes.benchmark_results import key_of
from upnotch.languages.python.toolchain import probe
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import Case, parse_answer, read_whole_lines


class ResultReplayer(contextlib.ExitStack):
    """A `Replayer` for cases that each name a benchmark.

    Nothing runs before `lines` is called. So two sides never run at once, and cannot meet at a port or a database.
    """

    def __init__(self, side: Side, seed: int) -> None:
        super().__init__()
        self._side = side
        self._hash_seed = seed
        self._seed = seed
        self._cases: Sequence[Case] = ()

    def begin_answers(
        self, cases: Sequence[Case], seed: int, budget_seconds: float = math.inf, in_background: bool = False
    ) -> None:
        self._cases = cases
        self._seed = seed

    def is_finished(self) -> bool:
        return False

    def lines(self) -> list[str]:
        """Run each benchmark once, and return a line for each case. One that has given no result counts as hung."""
        keys = [key_of(case.steps[-1]["benchmark"], case.steps[-1].get("change")) for case in self._cases]
        outcomes = self._run(dict(zip(keys, self._cases, strict=True)).values()) if keys else {}
        return [json.dumps({"outcomes": outcomes[key]} if key in outcomes else {"hang": True}) for key in keys]

    def _run(self, cases: Iterable[Case]) -> dict[str, object]:
        """Return the outcomes by their key. That starts with the benchmark's id, which has the form `file::name`."""
        changes: dict[str, list[object]] = {}
        for case in cases:
            step = case.steps[-1]
            changes.setdefault(step["benchmark"], []).extend([(step["change"], case.limit)] if "change" in step else [])
        benchmarks = list(changes)
        side = self._side
        # This removes the files that earlier runs have left, as before a measurement.
        side.sweep()
        out = side.tmp / "results"
        probe_name = "asv_results" if side.config.measure.kind == "asv" else "pytest_results"
        files = list(dict.fromkeys(test.partition("::")[0] for test in benchmarks))
        with Worker(side, probe(side, probe_name), layout_variables(self._hash_seed), "record") as worker:
            worker.expect("ready")
            wanted = {"benchmarks": benchmarks, "changes": changes, "out": str(out)}
            worker.send(args=side.config.measure.args, files=files, seed=self._seed, env={}, **wanted)
            worker.expect("exit")
            side.transcript.finished(worker.child.end())
        saved = (parse_answer(line) for line in read_whole_lines(out).splitlines())
        return {test: outcomes for each in saved for test, outcomes in each.items()}
