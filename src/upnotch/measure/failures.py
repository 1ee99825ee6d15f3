"""Decides whether a run of a measured command has failed, whatever number it has printed. A failure is no score.

What the baseline does steadily is normal, as a linter's exit code 1 or an exception that a script logs and survives. A
*side* is a checkout in which the command runs, and the *survey* sums up the baseline's runs.
"""

import os
import re
from collections.abc import Sequence

from upnotch.core.text import quote, quote_failure, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import cases, signs, watching
from upnotch.measure.signs import Sign
from upnotch.verdict import nature
from upnotch.verdict.observation import CaseResults

# Probes report a failure under this name, with its `kind` and a `line` about it.
PROBED = "failure"
# Only the end of a long output is searched.
_SEARCHED_CHARACTERS = 200_000
# A number that is this many times the usual one, or that part of it, looks like what a script prints for a failure.
_SUSPECT_FACTOR = 10
_WHAT = "The measured command"
# From this exit code on, a shell reports a program that could not be run, or that a signal ended.
_FIRST_SHELL_CODE = 126
# Up to this one, exit codes are usually kinds of failure. Larger ones may be a count or a set of flags.
_LAST_PLAIN_CODE = 3
# A finding, as in "src/main.rs:3:7".
_FINDING = re.compile(r"\w\.\w+[:(]\d+")
# With these words a command says that it lacks something, or that its build has failed.
_COULD_NOT_WORK = re.compile(
    r"no such file|(?:command|:) not found|no module named|can(?:no|')t (?:open|create)|permission denied|read-only"
    r"|connection refused|^usage:|^error\[E\d+\]|\*\*\* \[.*\.o\]|missing script",
    re.IGNORECASE | re.MULTILINE,
)
# unittest goes on to this line after the tracebacks of its failing tests.
_SUMMARY = re.compile(r"^FAILED \(.*\)\s*\Z", re.MULTILINE)


def ends_normally(side: Side, done: Finished) -> bool:
    """Whether the run's exit code is 0, or one that the command gives when all is as at the baseline."""
    if done.killed or not 0 < done.code < _FIRST_SHELL_CODE:
        return done.ok
    survey = side.facts.survey
    if not survey.values:
        return _has_chosen_code(done)
    usual = survey.exit_code
    if usual > _LAST_PLAIN_CODE and survey.units:
        # pylint sets one bit for each sort of finding, and mocha exits with the number of its failures.
        is_count = usual in survey.values.values()
        return done.code <= usual if is_count else done.code | usual == usual
    # `grep -c` exits with 1 where it has counted nothing.
    return done.code == usual or (done.code == 1 and done.output.strip() == "0")


def _has_chosen_code(done: Finished) -> bool:
    """Whether a baseline that exits with a failing code has done its work, and has not broken down."""
    stderr = searched(done.stderr)
    if any(signs.family(sign.kind) in signs.CRASHES for sign in signs.find(stderr)):
        return _SUMMARY.search(stderr) is not None
    if _COULD_NOT_WORK.search(stderr):
        return False
    return bool(done.stdout.strip() or _FINDING.search(stderr))


def searched(stream: str) -> str:
    """Return the part of a stream in which failures are looked for. What a CASE line quotes is none."""
    return cases.without_cases(stream[-_SEARCHED_CHARACTERS:])


def signs_of(side: Side, done: Finished) -> list[Sign]:
    """Return the signs of a failure in a run's output."""

    def is_own_catch(file: str, function: str) -> bool:
        # A traceback from a script's top level may be an uncaught one. Only a probe can tell, and reports it then.
        if function == "<module>" and not watching.is_watched(done):
            return False
        path = os.path.relpath(os.path.realpath(side.path / file), os.path.realpath(side.path))
        return not path.startswith(("..", "<")) and "site-packages" not in path and side.context.paths().editable(path)

    # The stdout of a command that upnotch times is its answer. That may hold any text, and is compared elsewhere.
    survey = side.facts.survey
    is_timed = bool(survey.values) and not survey.values.keys() & survey.units.keys()
    stdout = "" if is_timed else searched(done.stdout)
    return signs.find(f"{stdout}\n{searched(done.stderr)}\n", is_own_catch)


def probed(done: Finished) -> list[Sign]:
    """Return the failures that probes inside the run's processes have reported."""
    reported = (event for event in done.events if event.get("part") == PROBED)
    return [Sign(str(event.get("kind")), str(event.get("line"))) for event in reported]


def new_sign(side: Side, done: Finished, even_handled: bool = False) -> Sign | None:
    """Return a sign of a failure that the baseline did not have, unless the failure is the result of a case."""
    survey = side.facts.survey
    if survey.signs is None:
        return None
    found = [sign for sign in signs_of(side, done) if even_handled or sign.kind != signs.HANDLED]
    name, value = next(iter(survey.values.items()))
    if not _is_time(side, name, survey.unit, value):
        found = [sign for sign in found if sign.kind != signs.REPORTED_ERRORS]
    sign = signs.first_new(found, survey.signs)
    return None if sign and may_be_a_case(side, done) else sign


def may_be_a_case(side: Side, done: Finished) -> bool:
    """Whether the judge has gone on to report all its cases, and one of them may be the result of a failure."""
    results = cases.results(f"{done.stderr}\n{done.stdout}")
    observations = side.facts.survey.observations
    usual: CaseResults = observations[0].cases if observations else {}
    if not results or len(results) < len(usual):
        return False
    return results != usual or not all(value for trials in results.values() for value in trials)


def check_ending(side: Side, done: Finished) -> None:
    """Raise the side's error if the run has ended badly, or has reported a failure on its way."""
    if not ends_normally(side, done):
        advice = "" if side.facts.survey.values else _advice(done)
        raise side.failed("measurement_failed", _WHAT, done, advice + quote_failure(done.output))
    if sign := new_sign(side, done):
        raise hidden(side, done, sign)


def _advice(done: Finished) -> str:
    """Say how to mend a baseline that is endless, or that has asked for input."""
    if done.timed_out:
        return (
            " `command` under [measure] has to end by itself. If it only needs longer, set `timeout` at the top of "
            'upnotch.toml, as in `timeout = "2h"`.'
        )
    if "EOFError: EOF when reading a line" in done.output:
        return " It asks for input, and gets none here. Give it a file in `command` under [measure], with `< FILE`."
    return ""


def hidden(side: Side, done: Finished, sign: Sign) -> Exception:
    """Return the error for a failure that the command's exit code does not show."""
    message = f"A failure is no score. Unlike unchanged code, the run has {sign.kind}:{quote(sign.line)}"
    return side.failure("measurement_failed", message, done.output, done.command)


def is_suspect(usual: float, value: float) -> bool:
    """Whether a number is so far from the usual one that it may stand for a failure, as 0, -1 and 1e9 do."""
    return value != usual and (value * usual <= 0 or not 1 / _SUSPECT_FACTOR < value / usual < _SUSPECT_FACTOR)


def check_value(side: Side, done: Finished, name: str, value: float, unit: str, line: str) -> None:
    """Refuse a number that a script has printed in the place of a result, such as a time of 0."""
    at_baseline = side.facts.survey.values.get(name, 0)
    # The work may log an exception and go on in another way. It has not, if its number then looks like a failure's.
    if is_suspect(at_baseline, value) and (sign := new_sign(side, done, even_handled=True)):
        raise hidden(side, done, sign)
    if (value == 0 or value < 0 < at_baseline) and _is_time(side, name, unit, value):
        message = (
            f"A time of {value:g} is no time: the work has failed, or the clock is too coarse. If `{name}` can be 0, "
            f'set `nature = "count"` under [measure].{quote(line)}'
        )
        raise side.failure("measurement_failed", message)


def _is_time(side: Side, name: str, unit: str, value: float) -> bool:
    known = side.config.measure.nature or side.facts.survey.nature
    return (known or nature.infer(nature.Clues([name], unit, value, is_exact=False))) == "time"


def check_steady(side: Side, runs: Sequence[Finished]) -> None:
    """Refuse a baseline whose exit code varies, since a failure could then not be told from a result."""
    if len(codes := {done.code for done in runs}) > 1:
        failed = next(done for done in runs if done.code)
        detail = f" Only a steady exit code is normal, and its runs gave {some(map(str, sorted(codes)))}."
        raise side.failed("measurement_failed", _WHAT, failed, detail + quote_failure(failed.output))
