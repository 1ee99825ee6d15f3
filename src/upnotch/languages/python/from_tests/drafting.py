"""Builds a file of benchmarks from the calls that the tests make into the scope."""

import contextlib
from collections import Counter
from collections.abc import Sequence

from upnotch.core.config import FROM_TESTS
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.languages.python.calls import capture
from upnotch.languages.python.from_tests import choice, page, source, uses
from upnotch.languages.python.from_tests.uses import Use
from upnotch.measure import lockstep
from upnotch.measure.worker import Worker

_RECORDING_SECONDS, _TEST_SECONDS = 20, 0.5
_ROUNDS = 10
_LIMIT_SECONDS = 120
_INSTEAD = "Write a benchmark that uses the `benchmark` fixture, or time a command with `upnotch init --time CMD`."
NO_TESTS = (
    f"No tests that pytest can run are tracked, such as tests/test_*.py, so there are no calls to time. {_INSTEAD}"
)


def _reasons(unfit: dict[str, str]) -> str:
    reasons = Counter(unfit.values()).most_common()
    return "; ".join(f"{some((name for name in unfit if unfit[name] == why), 3)} ({why})" for why, _ in reasons)


def _compatible(side: Side, found: Sequence[Use], popular: dict[str, int]) -> dict[str, list[Use]]:
    lengths = {}
    for use in found:
        with contextlib.suppress(source.UnwritableError, SyntaxError, ValueError, RecursionError):
            lengths[use] = page.length(use)
    strikes: Counter[str] = Counter()
    for _ in range(_ROUNDS):
        benchmarks = choice.choose(lengths, popular)
        if not (spoilers := uses.spoilers(side, [use for group in benchmarks.values() for use in group])):
            return benchmarks
        # After two rounds of that, it is the function and not the input.
        strikes.update({use.name for use in spoilers})
        lengths = {use: n for use, n in lengths.items() if use not in spoilers and strikes[use.name] < 2}
    kept = {name: [use for use in group if use in lengths] for name, group in benchmarks.items()}
    return {name: group for name, group in kept.items() if group}


def _working(side: Side, benchmarks: dict[str, list[Use]]) -> dict[str, list[Use]]:
    def repeat(_: str, worker: Worker) -> None:
        lockstep.time_alone(worker)

    replace_file(side.path / FROM_TESTS, page.file(benchmarks).encode())
    seen = visits.visit_benchmarks(side, [FROM_TESTS], ["*"], repeat, _LIMIT_SECONDS)
    return {name: group for name, group in benchmarks.items() if name in seen.ids}


def draft(side: Side, test_files: Sequence[str]) -> tuple[str, list[str]]:
    """Return the file's text, and notes. `side` holds the commit, built, and afterwards the file too."""
    scope = capture.scope_files(side)
    side.transcript.step("recording the calls of the tests")
    recorded = capture.record_calls(side, test_files, scope, [], None, _RECORDING_SECONDS, _TEST_SECONDS)
    if not recorded.get("tests"):
        raise UsageError(
            f"The tests made no public call into {some(side.config.scope)} that could be recorded."
            f"{quote(recorded['output'], 8)}\nIf they do not run in a clean checkout, "
            f"mend that. If the code is elsewhere, name it with `--scope`. {_INSTEAD}"
        )
    side.sweep()
    side.transcript.step("trying the calls")
    found, unfit = uses.audition(side, recorded, scope)
    benchmarks = _compatible(side, found, recorded["popular"])
    if not (benchmarks := benchmarks and _working(side, benchmarks)):
        why = _reasons(unfit) or "they are too slow, too large to write out, or disturb each other"
        raise UsageError(f"None of the calls that the tests make is fit for a benchmark: {why}. {_INSTEAD}")
    text = page.file(benchmarks)
    replace_file(side.path / FROM_TESTS, text.encode())
    chosen = [use for group in benchmarks.values() for use in group]
    called, usable = (len({use.name for use in group}) for group in (chosen, found))
    notes = [
        f"The benchmarks make {count(len(chosen), 'call')} from the tests, to {called} of {count(usable, 'function')} "
        f"that would do. Read {FROM_TESTS}, and edit it if you like, before `baseline` freezes it."
    ]
    return text, notes + [f"Not fit for a benchmark: {_reasons(unfit)}."] * bool(unfit)
