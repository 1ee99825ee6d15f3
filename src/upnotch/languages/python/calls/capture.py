"""Runs benchmarks and tests under the probe that records their calls into the scope."""

from collections.abc import Iterable

from upnotch.execution.side import Side
from upnotch.languages.python.calls.replayer import read_text
from upnotch.languages.python.toolchain import probe
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import parse_answer
from upnotch.oracle.portable.outcomes import Answer


def scope_files(side: Side) -> list[str]:
    sources = [path for path in side.checkout.tracked() if path.endswith((".py", ".pyx", ".c"))]
    return list(filter(side.context.paths(side.facts.survey.files).editable, sources))


def record_calls(
    side: Side,
    files: Iterable[str],
    scope: list[str],
    benchmarks: list[str],
    tests: list[str] | None,
    seconds: float,
    each: float,
) -> Answer:
    """What the recorder saw, in so many seconds for all tests and for each. With None for `tests`, any will do."""
    out, seed = side.tmp / "recording", fresh_seed()
    kind = "asv" if side.config.measure.kind == "asv" else "pytest"
    with Worker(side, probe(side, f"{kind}_recorder"), layout_variables(seed), "record") as worker:
        worker.expect("ready")
        worker.send(
            args=side.config.measure.args,
            files=[file for file in files if (side.path / file).is_file()],
            seed=seed,
            env={},
            scope=scope,
            benchmarks=benchmarks,
            tests=tests,
            seconds=seconds,
            limit=each,
            out=str(out),
        )
        worker.expect("exit")
        done = worker.child.end()
        side.transcript.finished(done)
    return parse_answer(read_text(out)) | {"output": done.output}
