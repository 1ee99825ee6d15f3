"""The steps of the trial that run the benchmarks once, and narrow a config whose verdicts would take too long.

The trial is `init`'s run of a detected config in a scratch checkout, the `side`. The focus is the benchmarks in the
score, which every verdict measures; the others only guard against harm before a keep. A pair is one measurement of both
the old and the new code, and a kind is a way to measure.
"""

import dataclasses
import shlex
from collections.abc import Collection, Mapping

from upnotch import languages
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages.detection import Detection, leaving_out, with_measure
from upnotch.languages.timing import BenchmarkTiming, BenchmarkTimings
from upnotch.setup import focus, tool_focus
from upnotch.setup.costs import Costs, pair_seconds
from upnotch.setup.trial.step import StepResult

# One command of a language's own benchmark tool may take this long.
_COMMAND_LIMIT_SECONDS = 30
# A verdict should take about a minute.
_VERDICT_SECONDS = 60
# The tests and other gates are not timed yet, so the rest of a verdict may take only a share of that minute. This share
# holds where it is known which functions each benchmark runs, and the next holds where it is not.
_SHARE_FOR_TRACED_BENCHMARKS = 0.7
_SHARE_FOR_OTHER_BENCHMARKS = 0.4
# More benchmarks than this get a focus, however quick they are.
_MOST_WITHOUT_FOCUS = 100


def name_programs(side: Side, costs: Costs) -> StepResult:
    """Write the benchmark programs into the config, for a kind whose build has to show where they are.

    The programs are the executables that hold the benchmarks. Any other kind has no `list_programs`, and its config
    stays as it is.
    """
    list_programs = languages.kind_of(side.config).measuring.list_programs
    programs = list_programs(side) if list_programs else []
    return StepResult(with_measure(side.config, command=shlex.join(programs)) if programs else side.config, costs)


def run_once(side: Side, detection: Detection) -> BenchmarkTimings:
    """Time every benchmark, in the language's own way if it has one.

    Otherwise use the kind's survey, which is the first measurement that `baseline` takes.
    """
    if detection.time_benchmarks:
        return detection.time_benchmarks(side)
    measuring = languages.kind_of(side.config).measuring
    survey = measuring.survey(side.with_timeout("measure", _COMMAND_LIMIT_SECONDS))
    reach = measuring.find_reach(side, survey) if measuring.find_reach else {}
    foreign = [*survey.foreign, *(name for name, functions in reach.items() if not functions)]
    working = {
        name: BenchmarkTiming(survey.ids[name], ns, reach=reach.get(name, set()), command_seconds=survey.seconds[name])
        for name, ns in survey.values.items()
    }
    return BenchmarkTimings(
        working,
        survey.ids,
        load_seconds=lambda _: survey.starting,
        unusable=survey.left_out,
        # A foreign benchmark runs none of the project's source. If all seem foreign they stay, since there would be
        # nothing left to measure.
        unrelated=foreign if len(foreign) < len(working) else [],
        unrelated_phrase="run none of the source",
        warnings=survey.warnings,
        outputs=survey.errors,
        compile_seconds=survey.compiling,
    )


def leave_out_useless(side: Side, costs: Costs, timings: BenchmarkTimings) -> StepResult:
    """Leave out the benchmarks that cannot run, and those that run none of the code that experiments may edit."""
    useful = _without(timings.working, timings.unrelated)
    emptied = [] if timings.is_traced else tool_focus.emptied(useful)
    # `leaving_out` takes benchmarks out of the config. `focus.patterns` writes many names as a few patterns.
    config = leaving_out(side.config, [*timings.unusable, *focus.patterns([*timings.unrelated, *emptied], timings.ids)])
    notes = []
    if timings.unrelated:
        notes.append(f"`benchmarks` leaves out those that {timings.unrelated_phrase}: {some(timings.unrelated)}.")
    if emptied:
        notes.append(f"`benchmarks` leaves out those whose work the compiler has taken out: {some(emptied)}.")
    costs = dataclasses.replace(costs, benchmarks=_without(useful, emptied), worker_start=timings.start_seconds)
    return StepResult(config, costs, notes, timings.warnings, timings.outputs)


def narrow(side: Side, costs: Costs, timings: BenchmarkTimings) -> StepResult:
    """Choose a focus where measuring all of `costs.benchmarks` would take too long, and drop the slowest others.

    `score_pair` and `guard_pair` are the seconds for one pair of the benchmarks in the focus and of the others.
    `costs.keep` is the seconds for a whole verdict that keeps a change.
    """
    config, benchmarks = side.config, costs.benchmarks
    costs = dataclasses.replace(costs, score_pair=_pair_seconds(timings, benchmarks.values()))
    minor = [] if timings.is_traced else tool_focus.minor(benchmarks)
    chosen = list(_without(benchmarks, minor))
    dropped = list(timings.too_slow)
    notes = []
    if minor:
        notes.append(f"These only guard, as they do next to nothing or repeat another in parallel: {some(minor)}.")
    share = _SHARE_FOR_TRACED_BENCHMARKS if timings.is_traced else _SHARE_FOR_OTHER_BENCHMARKS
    if len(benchmarks) > _MOST_WITHOUT_FOCUS or costs.keep > share * _VERDICT_SECONDS:
        chosen = (focus if timings.is_traced else tool_focus).choose(_without(benchmarks, minor))
        dropped += focus.too_slow_to_guard(_without(benchmarks, chosen))
        if len(chosen) + len(minor) < len(benchmarks):
            criterion = "to run the most code" if timings.is_traced else "for whole operations across the code"
            notes.append(
                f"With all {len(benchmarks)} benchmarks in the score, measuring a win would take {costs.keep:.0f} s. "
                f"`focus` puts {len(chosen)} in it, chosen {criterion}; the others guard before a KEEP."
            )
    if others := _without(benchmarks, chosen):
        config = with_measure(config, focus=focus.patterns(chosen, timings.ids))
        costs = dataclasses.replace(
            costs,
            guard_pair=_pair_seconds(timings, _without(others, dropped).values()),
            score_pair=_pair_seconds(timings, [benchmarks[name] for name in chosen]),
        )
    if dropped:
        config = leaving_out(config, focus.patterns(dropped, timings.ids))
        costs = dataclasses.replace(costs, benchmarks=_without(benchmarks, dropped))
        notes.append(f"`benchmarks` leaves out {len(dropped)} that are too slow to measure for every KEEP.")
    # No focus would shorten the compiling, so that is added only now.
    return StepResult(config, dataclasses.replace(costs, compile=timings.compile_seconds), notes)


def _without(benchmarks: Mapping[str, BenchmarkTiming], names: Collection[str]) -> dict[str, BenchmarkTiming]:
    return {name: timing for name, timing in benchmarks.items() if name not in names}


def _pair_seconds(timings: BenchmarkTimings, benchmarks: Collection[BenchmarkTiming]) -> float:
    return pair_seconds(benchmarks, timings.load_seconds(benchmarks))
