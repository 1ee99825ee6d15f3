"""What the oracle asks of Rust. `oracle/compiled/recorder.py` has the part that it shares with other languages."""

import functools
from pathlib import Path

import msgspec

from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages.rust.calls import harness, libraries, notation
from upnotch.languages.rust.calls.libraries import Library
from upnotch.languages.rust.calls.notation import Notation
from upnotch.languages.rust.calls.plan import Plan
from upnotch.languages.rust.calls.recording import record
from upnotch.oracle.compiled.recorder import CompiledRecorder
from upnotch.oracle.compiled.replayers import AnswerReplayer
from upnotch.oracle.portable.outcomes import View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls, Listing
from upnotch.oracle.recording import Recording
from upnotch.verdict.checks import Check, unchecked


class RustRecorder(CompiledRecorder):
    suffix = ".rs"
    can_trace = True

    def __init__(self) -> None:
        super().__init__()
        self._libraries: list[Library] = []

    def obstacle(self, side: Side) -> str:
        paths, tracked = side.context.paths(side.facts.survey.files), set(side.checkout.tracked())
        editable = {path for path in tracked if path.endswith(self.suffix) and paths.editable(path)}
        self._libraries = libraries.in_scope(side.path, tracked, editable)
        return "" if self._libraries else "the scope holds no library crate"

    def capture(self, side: Side) -> CapturedCalls:
        return record(side, self._libraries)

    def build(self, side: Side, recording: Recording, is_traced: bool) -> Path:
        plan = _plan(recording)
        if not is_traced:
            # Optimising is slow, and only the benchmarks' functions are timed.
            plan = plan.only_for(benchmark.steps for benchmark in recording.benchmarks.values())
        return harness.build(side, plan, is_traced).program

    def replayer(self, side: Side, recording: Recording, seed: int) -> AnswerReplayer:
        """All answers come from the traced harness, which has the overflow checks."""
        build = functools.partial(self.program, side, recording, is_traced=True)
        return AnswerReplayer(side, build, build)

    def further_checks(self, reference: Side, candidate: Side, recording: Recording) -> list[Check]:
        names_by_reason: dict[str, list[str]] = {}
        for name, why in _plan(recording).unchecked.items():
            names_by_reason.setdefault(why, []).append(name)
        groups = "; ".join(f"{some(names)} ({why})" for why, names in names_by_reason.items())
        return [unchecked("other_functions", f"Only the tests check {groups}.")] if groups else []

    def write_call(self, step: Step) -> str:
        return f"{step['name']}({', '.join(map(notation.write_view, step['args']))})"

    def write_code(self, side: Side, recording: Recording, listing: Listing, for_file: bool) -> list[str]:
        return [
            "// Save this in examples/, and start it with `cargo run --example`.",
            *Notation(_plan(recording)).program(listing),
        ]

    def write_view(self, view: View) -> str:
        return notation.write_view(view)


def _plan(recording: Recording) -> Plan:
    return msgspec.convert(recording.plan, Plan)
