"""Builds a file of benchmarks from the calls that the tests make into the scope."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from upnotch.config import FROM_TESTS
from upnotch.errors import UsageError
from upnotch.home import replace_file
from upnotch.measure import live, lockstep
from upnotch.measure.worker import Worker
from upnotch.oracle import recording
from upnotch.project.from_tests import choice, page, source, uses
from upnotch.project.from_tests.uses import Use
from upnotch.rig import Side
from upnotch.text import count, quote, some

_ROUNDS = 6
_LIMIT_SECONDS = 10
_INSTEAD = "Write a benchmark that uses the `benchmark` fixture, or time a command with `upnotch init --time CMD`."


@dataclass
class Draft:
    text: str
    benchmarks: int
    notes: list[str]


def _reasons(unfit: dict[str, str]) -> str:
    reasons = Counter(unfit.values()).most_common()
    return "; ".join(f"{some((name for name in unfit if unfit[name] == why), 3)} ({why})" for why, _ in reasons)


def _compatible(side: Side, found: Sequence[Use], popular: Counter[str]) -> dict[str, list[Use]]:
    lengths = {}
    for use in found:
        with contextlib.suppress(source.UnwritableError, SyntaxError, ValueError, RecursionError):
            lengths[use] = page.length(use)
    for _ in range(_ROUNDS):
        benchmarks = choice.choose(lengths, popular)
        if not (spoilers := uses.spoilers(side, [use for group in benchmarks.values() for use in group])):
            return benchmarks
        # Another input of the same function would most likely do the same.
        names = {use.name for use in spoilers}
        lengths = {use: n for use, n in lengths.items() if not any(step["name"] in names for step in use.steps)}
    kept = {name: [use for use in group if use in lengths] for name, group in benchmarks.items()}
    return {name: group for name, group in kept.items() if group}


def _working(side: Side, benchmarks: dict[str, list[Use]]) -> dict[str, list[Use]]:
    def repeat(_: str, worker: Worker) -> None:
        lockstep.alone(worker)

    replace_file(side.path / FROM_TESTS, page.file(benchmarks).encode())
    seen = live.tour(side, [FROM_TESTS], ["*"], repeat, _LIMIT_SECONDS)
    return {name: group for name, group in benchmarks.items() if name in seen.ids}


def draft(side: Side, test_files: Sequence[str]) -> Draft:
    """`side` holds the commit, built. Nothing is left in it."""
    rig, scope = side.rig, recording.scope_files(side)
    if not test_files:
        raise UsageError(f"There are no tests that pytest can run, and so no calls to build on. {_INSTEAD}")
    try:
        rig.transcript.step("recording the calls of the tests")
        recorded = recording.calls(side, test_files, scope, [], None)
        if not recorded.get("tests"):
            raise UsageError(
                f"The tests made no public call into {some(rig.config.scope)} that could be recorded. If they do not "
                f"run in a clean checkout, mend that; if the code is elsewhere, name it with `--scope`. Otherwise: "
                f"{_INSTEAD}{quote(rig.transcript.path.read_text(encoding='utf-8'), 8)}"
            )
        side.sweep()
        rig.transcript.step("trying the calls")
        found, unfit = uses.audition(side, recorded, scope)
        if benchmarks := _compatible(side, found, Counter(recorded["uses"])):
            benchmarks = _working(side, benchmarks)
    finally:
        side.sweep()
    if not benchmarks:
        why = _reasons(unfit) or "they are too slow, too large to write out, or disturb each other"
        raise UsageError(f"None of the calls that the tests make is fit for a benchmark: {why}. {_INSTEAD}")
    chosen = [use for group in benchmarks.values() for use in group]
    reached, reachable = (len({line for use in group for line in use.lines}) for group in (chosen, found))
    notes = [
        f"They make {count(len(chosen), 'call')} to {count(len({use.name for use in chosen}), 'function')}, "
        f"and reach {reached / reachable:.0%} of the lines that the tests' usable calls do."
    ]
    return Draft(page.file(benchmarks), len(benchmarks), notes + [f"Left out: {_reasons(unfit)}."] * bool(unfit))
