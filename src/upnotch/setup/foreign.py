"""`init`'s trial of a language's own tools."""

import shlex

from upnotch import languages
from upnotch.core.text import some, trouble
from upnotch.execution.side import Side
from upnotch.languages.cpp import gbench
from upnotch.setup import proposals
from upnotch.setup.costs import Costs, Timing, patterns
from upnotch.setup.detect import Found

_BENCHMARK_SECONDS = 30
_STATIC_SECONDS = 180


def time_benchmarks(side: Side, found: Found, costs: Costs) -> None:
    measure = found.config.measure
    side = side.with_timeout("measure", _BENCHMARK_SECONDS)
    if measure.kind == "gbench":  # only the build shows where its programs are
        measure.command = shlex.join(gbench.programs(side)) or measure.command
    survey = languages.kind_of(found.config).survey(side)
    found.warnings += survey.warnings
    found.outputs += survey.errors
    measure.benchmarks += [f"!{name}" for name in survey.left_out]
    timings = {name: Timing(survey.ids[name], ns, 0, set(), survey.seconds[name]) for name, ns in survey.values.items()}
    if 0 < len(survey.foreign) < len(timings):
        measure.benchmarks += [f"!{pattern}" for pattern in patterns(survey.foreign, survey.ids)]
        timings = {name: timing for name, timing in timings.items() if name not in survey.foreign}
        found.notes.append(f"`benchmarks` leaves out those that run none of the source: {some(survey.foreign)}.")
    proposals.narrow(found, costs, timings, survey.ids, [], lambda _: survey.starting)


def try_static_gates(side: Side, found: Found, costs: Costs) -> None:
    """A gate that the project does not pass as it is would refuse every candidate."""
    gates = found.config.gates
    for step in ("typecheck", "lint"):
        if command := getattr(gates, step):
            side.transcript.step(step)
            side = side.with_timeout(step, _STATIC_SECONDS)
            if (done := side.shell(step, command)).ok:
                # The first time, it had all the libraries to go through.
                costs.static += side.shell(step, command).seconds if done.seconds > 3 else done.seconds
            else:
                setattr(gates, step, "")
                found.notes.append(f"There is no {step} gate, as `{command}` {done.ending}.{trouble(done.output, 3)}")
