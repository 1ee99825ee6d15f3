"""Runs the benchmarks and the tests once, and narrows a config whose verdicts would take over a minute."""

import dataclasses
import functools
import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side
from upnotch.judge.gates import suite
from upnotch.languages.outcome import Outcome
from upnotch.languages.python import visits
from upnotch.languages.python.toolchain import probe
from upnotch.measure import lockstep
from upnotch.measure.selection import fresh_seed, matching
from upnotch.measure.worker import Worker, layout_variables
from upnotch.setup import costs as budget
from upnotch.setup.costs import Costs, Timing
from upnotch.setup.detect import Found
from upnotch.setup.layout import PYTHON_TESTS

_TOUR_SECONDS = 120
_TRACED_UNDER_NS = 3e9
# Work that may be the scope's and does not show: generated code, other threads and other processes.
_UNSEEN = ("<generated>", "_thread::", "_posixsubprocess::", "posix::fork", "posix::posix_spawn", "posix::system")
_MOST_TIMED_FILES = 30
_LONG_TIMEOUT = "2h"
_TOO_SLOW = "TooSlow"
_PLUGIN_OPTIONS = (" --benchmark-disable", " --no-cov", " -n0")


def allow_longer(found: Found) -> None:
    """For a step that `init` has not seen the end of. After `baseline`, ten times its time there bounds it."""
    if found.config.timeout == Config().timeout:
        found.config.timeout = _LONG_TIMEOUT


def _in_scope(found: Found, reach: Collection[str]) -> set[str]:
    paths, tops = (
        languages.paths(found.config, found.benchmark_files),
        {name.partition(".")[0] for name in found.natives},
    )
    files = set(filter(paths.editable, {place.partition(":")[0] for place in reach if "::" not in place}))
    return {p for p in reach if (where := p.partition(":")[0]) in files or where.partition(".")[0] in tops}


def is_foreign(found: Found, reach: Collection[str]) -> bool:
    """Whether it is sure that a benchmark runs none of the scope. Not all calls into compiled code show."""
    may_hide = found.natives or not reach or any(place.startswith(_UNSEEN) for place in reach)
    return not may_hide and not _in_scope(found, reach)


def trace(side: Side, files: Sequence[str], patterns: Sequence[str]) -> tuple[visits.VisitReport, dict[str, Timing]]:
    """Time each benchmark roughly, and see what it runs."""
    seen: dict[str, tuple[float, set[str]]] = {}

    def visit(name: str, worker: Worker) -> None:
        seen[name] = call_ns, reach = lockstep.time_alone(worker), set[str]()
        if call_ns < _TRACED_UNDER_NS:
            worker.send(do="reach")
            reach.update(worker.expect("reached").ids)

    tour = visits.visit_benchmarks(side, files, patterns, visit, _TOUR_SECONDS)
    if not tour.ids:
        raise UsageError(f"pytest collects no benchmark from {some(files)}.")
    return tour, {
        name: Timing(test, seen[name][0], tour.set_up_seconds[name], seen[name][1]) for name, test in tour.ids.items()
    }


def time_benchmarks(side: Side, found: Found, costs: Costs) -> None:
    measure = found.config.measure
    tour, timings = trace(side, found.benchmark_files, measure.benchmarks)
    found.outputs += [problem.text for problem in tour.problems.values()]
    slow = {test for test, problem in tour.problems.items() if _TOO_SLOW in problem.text}
    if failing := [test for test, problem in tour.problems.items() if test not in slow and problem.event == "failed"]:
        found.warnings.append(f"Left out, as they fail: {some(failing)}.{quote(tour.problems[failing[0]].text, 3)}")
    dropped = [name for name, test in tour.collected.items() if test in slow]
    outside = [name for name, timing in timings.items() if is_foreign(found, timing.reach)]
    # One that runs no other library either may well be a hit in a cache of the project's.
    foreign = [name for name in outside if "<library>::" in timings[name].reach]
    if len(outside) == len(timings):
        found.warnings.append(f"No benchmark was seen to run code in {some(found.config.scope)}. Check `scope`.")
    elif foreign:
        measure.benchmarks += [f"!{pattern}" for pattern in budget.patterns(foreign, tour.collected)]
        timings = {name: timing for name, timing in timings.items() if name not in foreign}
        found.notes.append(f"`benchmarks` leaves out those that time another library: {some(foreign)}.")
    costs.starting = tour.start_seconds
    narrow(found, costs, timings, tour.collected, dropped, functools.partial(_loading, side))


def narrow(
    found: Found,
    costs: Costs,
    timings: dict[str, Timing],
    every: dict[str, str],
    dropped: list[str],
    loading: Callable[[Collection[Timing]], float],
) -> None:
    """Choose a focus where all benchmarks would take too long. `loading` gives what a pair of some costs besides."""
    measure, costs.benchmarks = found.config.measure, timings
    costs.focus = budget.pair_seconds(timings.values(), loading(timings.values()))
    if len(timings) > budget.MANY_BENCHMARKS or costs.keep > budget.VERDICT_SECONDS * (
        0.7 if languages.kind_of(found.config).records_calls else 0.4
    ):
        everything = costs.keep
        own = {name: dataclasses.replace(t, reach=_in_scope(found, t.reach)) for name, t in timings.items()}
        chosen = budget.focus(own)
        others = {name: timing for name, timing in timings.items() if name not in chosen}
        dropped += budget.too_dear(others)
        if others:
            measure.focus = budget.patterns(chosen, every)
            how = "to run the most code" if languages.kind_of(found.config).records_calls else "from every file"
            found.notes.append(
                f"With all {len(timings)} benchmarks in the score, measuring a win would take {everything:.0f} s. "
                f"`focus` puts {len(chosen)} in it, chosen {how}; the others guard before a KEEP."
            )
        guards = [timing for name, timing in others.items() if name not in dropped]
        costs.others = budget.pair_seconds(guards, loading(guards))
        focus = [timings[name] for name in chosen]
        costs.focus = budget.pair_seconds(focus, loading(focus))
    if dropped:
        measure.benchmarks += [f"!{pattern}" for pattern in budget.patterns(dropped, every)]
        costs.benchmarks = {name: timing for name, timing in timings.items() if name not in dropped}
        found.notes.append(f"`benchmarks` leaves out {len(dropped)} that are too slow to measure for every KEEP.")


def _loading(side: Side, timings: Collection[Timing]) -> float:
    """Of their files alone, and now that the bytecode is there."""
    if not timings:
        return 0
    files = dict.fromkeys(timing.id.partition("::")[0] for timing in timings)
    return visits.visit_benchmarks(
        side, files, [min(timings, key=lambda timing: timing.seconds).id], lambda *_: None
    ).load_seconds


def time_tests(side: Side, found: Found, costs: Costs) -> None:
    gates = found.config.gates
    if not gates.test:
        return
    for command in (gates.test, *found.other_test_commands):
        gates.test = command
        outcome = _try_gate(side, "test", budget.SLOW_TEST_SECONDS)
        found.outputs.append(outcome.done.output)
        if outcome.done.timed_out or not outcome.is_red:
            break
    else:
        raise side.failed("tests_failed", "The test gate is red: it", outcome.done)
    costs.test, costs.test_is_longer = outcome.done.seconds, outcome.done.timed_out
    if costs.test_is_longer:
        costs.test = budget.SLOW_TEST_SECONDS
        allow_longer(found)
    if outcome.failed:
        found.notes.append(f"{count(len(outcome.failed), 'test')} failed, and will not be held against candidates.")
    is_slow = costs.test_is_longer or costs.test > 2 * budget.QUICK_SECONDS
    propose = _propose_quick_test if found.pytest_command else _propose_narrower
    if is_slow and not propose(side, found, costs) and costs.test_is_longer:
        found.warnings.append(
            "The tests make every verdict slow. Set `quick_test` under [gates] to a part of them; "
            "`test` then runs only before a KEEP."
        )


def _try_gate(side: Side, step: str, seconds: float) -> Outcome:
    """Less those of `init`'s own options that are for a plugin which the project lacks or switches off."""
    gates, side = side.config.gates, side.with_timeout(step, seconds)
    outcome = suite.run(side, step)
    unknown = outcome.unknown_options
    if useless := [option for option in _PLUGIN_OPTIONS if option in unknown and option in getattr(gates, step)]:
        setattr(gates, step, re.sub("|".join(useless), "", getattr(gates, step), count=len(useless)))
        outcome = suite.run(side, step)
    return outcome


def _propose_quick_test(side: Side, found: Found, costs: Costs) -> bool:
    ids = {name: timing.id for name, timing in costs.benchmarks.items()}
    reach = {place for name in matching(ids, found.config.measure.focus) for place in costs.benchmarks[name].reach}
    files = [path for path in side.checkout.tracked() if path in PYTHON_TESTS and path not in found.benchmark_files]
    texts = {file: (side.path / file).read_text(errors="replace") for file in files if file.startswith(found.prefix)}
    ranked = budget.by_relevance(texts, _in_scope(found, reach))[:_MOST_TIMED_FILES]
    chosen, left_out = budget.quick(*_time_each(side, ranked or found.benchmark_files))
    if not chosen:
        return False
    words = [os.path.relpath(file, found.prefix or ".") for file in chosen]
    words += [f"--deselect={test}" for test in left_out]
    # Coverage of a part would only cost time, or fall short of `fail_under`; and workers take a while to start.
    return _try_quick_test(side, found, costs, f"{found.pytest_command} --no-cov -n0 {shlex.join(words)}")


def _propose_narrower(side: Side, found: Found, costs: Costs) -> bool:
    return any(_try_quick_test(side, found, costs, command) for command in found.quick_test_commands)


def _try_quick_test(side: Side, found: Found, costs: Costs, command: str) -> bool:
    gates = found.config.gates
    gates.quick_test = command
    outcome = _try_gate(side, "quick_test", 10 * budget.QUICK_SECONDS)
    if outcome.is_red or not outcome.passed or (outcome.done.seconds > costs.test * 0.7 and not costs.test_is_longer):
        gates.quick_test = ""
        return False
    costs.quick_test = outcome.done.seconds
    found.notes.append(
        f"The tests take {'over ' * costs.test_is_longer}{costs.test:.0f} s. `quick_test` runs {len(outcome.passed)} "
        "that are close to the measured code for each experiment; all run before a KEEP."
    )
    return True


def _time_each(side: Side, files: list[str]) -> tuple[list[str], dict[str, float]]:
    """The test functions in these files; and the seconds to collect each file, and to run each function that ran."""
    side.transcript.step("timing the tests")
    collected, seconds, seed = [], {}, fresh_seed()
    with Worker(side, probe(side, "pytest_timer"), layout_variables(seed), "timing") as worker:
        worker.expect("ready")
        limits = {
            "function": budget.LONG_TEST_SECONDS,
            "file": 1.5 * budget.QUICK_SECONDS,
            "all": 4 * budget.QUICK_SECONDS,
        }
        worker.send(args=[], files=files, seed=seed, env={}, **limits)
        while (message := worker.receive()).event != "exit":
            if message.event == "collected":
                collected = message.ids
            else:
                seconds[message.id] = message.ns / 1e9
        side.transcript.write(", ".join(f"{name} {s:.1f} s" for name, s in seconds.items() if s > 0.2))
    return collected, seconds
