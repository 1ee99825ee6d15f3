"""Answers the oracle's requests for a Go project. `oracle/compiled/` does all that is not particular to Go."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path

from upnotch.core.errors import EnvironmentChangedError, ReasonError
from upnotch.core.text import LONGEST_ITEM, clip, some
from upnotch.execution.side import Side
from upnotch.languages.go.calls import capture, changes, notation, overlay, races
from upnotch.languages.go.calls.history import key_of
from upnotch.languages.go.calls.overlay import Mode, Overlay
from upnotch.languages.go.calls.signatures import Signatures
from upnotch.oracle.compiled.recorder import CompiledRecorder
from upnotch.oracle.compiled.replayers import run_once
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import View
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls, Listing
from upnotch.oracle.recording import Recording
from upnotch.verdict.checks import Check, unchecked

_FUNCTIONS_CHECK = "changed_functions"
_MOST_LINES_OF_A_RACE = 14


class GoRecorder(CompiledRecorder):
    suffix = ".go"
    can_trace = True
    reports_threads = True

    def __init__(self) -> None:
        super().__init__()
        # This has the overlay from which each side's plain program was built.
        self._overlays: dict[Path, Overlay] = {}

    def obstacle(self, side: Side) -> str:
        return overlay.obstacle(side)

    def capture(self, side: Side) -> CapturedCalls:
        # The traced program that is built here also serves to calibrate the benchmarks.
        return capture.capture(side, lambda cases: self._signatures(side, Recording(tests={"": cases}), True))

    def build(self, side: Side, recording: Recording, is_traced: bool) -> Path:
        instances: dict[str, list[list[str]]] = {}
        for key in sorted(_keys(recording)):
            generic, bracket, arguments = key.partition("[")
            if bracket:
                instances.setdefault(generic, []).append(arguments[:-1].split(";"))
        mode: Mode = "trace" if is_traced else "play"
        build = Overlay(side, side.facts.survey, mode, instances)
        if not is_traced:
            self._overlays[side.path] = build
        return build.player(_packages(recording))

    def _signatures(self, side: Side, recording: Recording, is_traced: bool) -> Signatures:
        program = self.program(side, recording, is_traced)
        lines, done = run_once(side, [str(program)], {"mode": "describe", "seed": 0})
        if not lines:
            raise side.failed("measurement_failed", "The oracle's program", done)
        signatures: Signatures = json.loads(lines[0])
        return signatures

    def further_checks(self, reference: Side, candidate: Side, recording: Recording) -> list[Check]:
        """Run the race detector where that is called for, and name the changed functions that no case calls."""
        if not recording.has_cases:
            return []
        old, new = (self._overlays[side.path].report for side in (reference, candidate))
        checks = [self._check_races(reference, candidate, recording)] if races.is_called_for(old, new) else []
        called = {key.partition("[")[0] for key in _keys(recording)}
        if missed := changes.without_cases(old, new, called):
            why = f"No call of {some(missed)} was compared: its arguments cannot be made, or it may write files."
            checks.append(unchecked(_FUNCTIONS_CHECK, why))
        return checks

    def untouched(self, reference: Side, candidate: Side, recording: Recording) -> set[str]:
        reaching = changes.reaching(*(self._overlays[side.path].report for side in (reference, candidate)))
        whole = recording.benchmarks.keys() - recording.partly_recorded().keys()
        called = {name: {key_of(step).partition("[")[0] for step in recording.benchmarks[name].steps} for name in whole}
        return {name for name, keys in called.items() if keys.isdisjoint(reaching)}

    def _check_races(self, reference: Side, candidate: Side, recording: Recording) -> Check:
        @functools.cache
        def program(side: Side) -> Path:
            return self._overlays[side.path].player(_packages(recording), "-race")

        def write_code(steps: list[Step]) -> list[str]:
            lines = self.write_code(candidate, recording, Listing([], steps, set(), []), for_file=False)
            if len(lines) > _MOST_LINES_OF_A_RACE:
                lines = [*lines[: _MOST_LINES_OF_A_RACE // 2], "    …", *lines[-_MOST_LINES_OF_A_RACE // 2 :]]
            return [clip(line, LONGEST_ITEM) for line in lines]

        candidate.transcript.step("running the race detector")
        try:
            program(candidate)
        except EnvironmentChangedError:
            raise
        except ReasonError as error:
            candidate.transcript.write(error.message)
            why = "The change touches shared state or goroutines, and `go build -race` fails here."
            return unchecked(races.CHECK, f"{why} It needs a C compiler: install one as `cc`, or name it in CC.")
        return races.check(reference, candidate, recording, program, write_code)

    def write_call(self, step: Step) -> str:
        return notation.write_call(step)

    def write_code(self, side: Side, recording: Recording, listing: Listing, for_file: bool) -> list[str]:
        try:
            signatures = self._signatures(side, recording, is_traced=False)
        except ReasonError:
            # A candidate that crashes as it starts is still owed its message.
            signatures = {}
        build = self._overlays[side.path]
        package = schema.module_of(listing.steps[-1]["f"])
        folder = next((build.folder_of(each) for each in build.packages if each.import_path == package), "")
        return notation.write_code(listing, signatures, build.packages, f"{folder}/" if folder else "")

    def write_view(self, view: View) -> str:
        return notation.write_view(view)


def _steps(recording: Recording) -> Iterable[Step]:
    cases = [each.steps for each in recording.benchmarks.values()]
    cases += [steps for of_function in recording.tests.values() for steps in of_function]
    return (step for steps in cases for step in steps)


def _keys(recording: Recording) -> set[str]:
    return set(map(key_of, _steps(recording)))


def _packages(recording: Recording) -> set[str]:
    return {key.partition(" ")[0] for key in _keys(recording)}
