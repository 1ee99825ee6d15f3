"""The steps of the trial that run the gates: they drop or narrow a gate that fails, and add a quick one.

The trial is `init`'s run of a detected config in a scratch checkout, the `side`. A gate is a command that every
candidate change has to pass. `quick_test` is a part of slow tests that runs for every candidate, while the whole of
them runs only before a keep. A test gate is red if it fails as a whole, and not only in some of its tests.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.config import Config
from upnotch.core.text import count, trouble
from upnotch.execution.side import Side
from upnotch.judge.gates import suite
from upnotch.languages.detection import Detection, with_gates
from upnotch.languages.outcome import Outcome
from upnotch.languages.timing import QUICK_TEST_SECONDS
from upnotch.measure.selection import matching
from upnotch.setup.costs import Costs
from upnotch.setup.trial.step import StepResult, allowing_longer, with_config

# `init` waits this long for the typecheck or the lint.
_STATIC_LIMIT_SECONDS = 180
# `init` waits this long for the tests.
TEST_LIMIT_SECONDS = 20
# `init` waits this long for a quick test.
_QUICK_TEST_LIMIT_SECONDS = 10 * QUICK_TEST_SECONDS
# A typecheck or a lint that takes longer than this is timed again, since its first run had all the libraries to go
# through.
_RETIME_OVER_SECONDS = 3
# Tests that take longer than this get a quick test.
_SLOW_TESTS_SECONDS = 2 * QUICK_TEST_SECONDS
# A quick test may take at most this share of the time of all the tests.
_MOST_QUICK_TEST_SHARE = 0.7
_QUOTED_LINES = 3


class _GateRun(NamedTuple):
    """One run of a test gate, and the config that has its command as it was run."""

    config: Config
    outcome: Outcome


def try_static_gate(side: Side, costs: Costs, gate: str) -> StepResult:
    """Time the typecheck or the lint. Drop one that the project does not pass, as it would refuse every candidate."""
    command = getattr(side.config.gates, gate)
    if not command:
        return StepResult(side.config, costs)
    side.transcript.step(gate)
    side = side.with_timeout(gate, _STATIC_LIMIT_SECONDS)
    done = side.shell(gate, command)
    if not done.ok:
        note = f"There is no {gate} gate, as `{command}` {done.ending}.{trouble(done.output, _QUOTED_LINES)}"
        return StepResult(with_gates(side.config, **{gate: ""}), costs, [note])
    if done.seconds > _RETIME_OVER_SECONDS:
        done = side.shell(gate, command)
    return StepResult(side.config, dataclasses.replace(costs, static_gates=costs.static_gates + done.seconds))


def try_tests(side: Side, costs: Costs, detection: Detection) -> StepResult:
    """Time the test gate. If it is red, try the language's fallback commands, and take the first that is not red.

    A fallback is a narrower command, such as pytest on only the folder `tests`. Tests that outlast the limit are
    accepted, and the config gets a longer timeout.
    """
    if not side.config.gates.test:
        return StepResult(side.config, costs)
    if detection.test_build:
        # If this fails, so does the gate, which then shows why.
        side.transcript.step("building the tests")
        side.shell("compile", detection.test_build)
    outputs = []
    for command in (side.config.gates.test, *detection.fallback_tests):
        config, outcome = _run_gate(side, "test", command, TEST_LIMIT_SECONDS, detection.optional_test_options)
        outputs.append(outcome.done.output)
        if outcome.done.timed_out or not outcome.is_red:
            break
    else:
        error = with_config(side, config).failed("tests_failed", "The test gate is red: it", outcome.done)
        return StepResult(config, costs, outputs=outputs, error=error)
    if outcome.done.timed_out:
        config = allowing_longer(config)
        costs = dataclasses.replace(costs, test=TEST_LIMIT_SECONDS, test_was_cut_short=True)
    else:
        costs = dataclasses.replace(costs, test=outcome.done.seconds)
    notes = []
    if outcome.failed:
        notes.append(f"{count(len(outcome.failed), 'test')} failed, and will not be held against candidates.")
    return StepResult(config, costs, notes, outputs=outputs)


def add_quick_test(side: Side, costs: Costs, detection: Detection) -> StepResult:
    """Where the tests are slow, set `quick_test` to the first of the language's proposals that passes and is quick."""
    if not costs.test_was_cut_short and costs.test <= _SLOW_TESTS_SECONDS:
        return StepResult(side.config, costs)
    proposals = detection.quick_tests
    if detection.find_quick_tests:
        proposals = detection.find_quick_tests(side, _scored_functions(side.config, costs))
    optional = detection.optional_test_options
    for command in proposals:
        config, outcome = _run_gate(side, "quick_test", command, _QUICK_TEST_LIMIT_SECONDS, optional)
        saves_time = costs.test_was_cut_short or outcome.done.seconds <= _MOST_QUICK_TEST_SHARE * costs.test
        if outcome.passed and not outcome.is_red and saves_time:
            seconds = f"over {costs.test:.0f}" if costs.test_was_cut_short else f"{costs.test:.0f}"
            note = (
                f"The tests take {seconds} s. `quick_test` runs {len(outcome.passed)} "
                "that are close to the measured code for each experiment; all run before a KEEP."
            )
            return StepResult(config, dataclasses.replace(costs, quick_test=outcome.done.seconds), [note])
    warning = (
        "The tests make every verdict slow. Set `quick_test` under [gates] to a part of them; "
        "`test` then runs only before a KEEP."
    )
    return StepResult(side.config, costs, warnings=[warning] if costs.test_was_cut_short else [])


def _scored_functions(config: Config, costs: Costs) -> set[str]:
    """Return the functions in scope that the benchmarks in the score run."""
    ids = {name: timing.id for name, timing in costs.benchmarks.items()}
    # `measure.focus` has the patterns of the benchmarks in the score, and `reach` the functions that one runs.
    return {function for name in matching(ids, config.measure.focus) for function in costs.benchmarks[name].reach}


def _run_gate(side: Side, gate: str, command: str, limit_seconds: float, optional: Sequence[str]) -> _GateRun:
    """Run a command as this test gate. If the runner does not know some `optional` options, run it without them."""

    def run(line: str) -> _GateRun:
        config = with_gates(side.config, **{gate: line})
        return _GateRun(config, suite.run(with_config(side, config).with_timeout(gate, limit_seconds), gate))

    first = run(command)
    # An optional one belongs to a plugin that the project may lack, as ` --no-cov` does.
    unknown = [option for option in optional if option in first.outcome.unknown_options and option in command]
    if not unknown:
        return first
    return run(re.sub("|".join(map(re.escape, unknown)), "", command, count=len(unknown)))
