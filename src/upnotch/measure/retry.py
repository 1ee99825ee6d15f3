"""Runs a measured command again after a passing error of a service outside it, such as HTTP 429.

Only a run that has ended with such an error is repeated, and with the same seed. A candidate could feign one whenever
its number turns out badly, so it gets few repeats unless unchanged code meets such errors too. After the last try the
run fails as any other does, and `judge/control.py` finds out whether the outage lasts.
"""

import re
import time
from collections.abc import Callable

from upnotch.core import secrets
from upnotch.core.text import clip
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import failures, signs
from upnotch.measure.budget import LONG_SECONDS

_PAUSES_SECONDS = (1, 4, 15)
# In one verdict a candidate gets this many repeats, and two more for each that unchanged code has needed.
_CANDIDATE_REPEATS = 3
_PASSING = re.compile(
    r"""\b(?:HTTP(?:/[\d.]+)?|status(?:[ _]?code)?|(?<!exit\ )code|error|returned)\W{1,4}(?:429|50[234]|529)\b(?!:\d)
      | too\ many\ requests | service\ (?:temporarily\ )?unavailable | bad\ gateway | gateway\ time-?out
      | \brate[ _-]?limit(?:ed|error|_error|[ _]exceeded|[ _]reached)\b | overloaded_?error | is\ overloaded
      | RESOURCE_EXHAUSTED:?\ .*quota | throttlingexception | ServiceUnavailableError
      | connection\ ?reset | \bECONNRESET\b | RemoteDisconnected | socket\ hang\ up | APIConnectionError
      | (?:API|Read|Connect)Timeout | (?:request|read|read\ operation|connection)\ timed\ out | \bETIMEDOUT\b
      | urlopen\ error\ timed\ out""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_SUCH_HOST = re.compile(r"failure in name resolution|EAI_AGAIN|could not resolve host|getaddrinfo", re.IGNORECASE)
# An error that has ended the run is among this many last lines of stderr. Node prints the error's fields after it.
_LAST_LINES = 25
# The line that a script prints in the place of a result, as with `|| echo METRIC score=0`.
_FALLBACK = re.compile(r"(?:^|[\s:=])(?:0(?:\.0+)?|-1|nan|inf)\W*$", re.IGNORECASE)
_SHOWN_CHARACTERS = 120


def patiently(side: Side, run: Callable[[], Finished]) -> Finished:
    """Call `run`, and again after a pause for as long as it ends with a passing error and may be repeated."""
    done = run()
    for tries, pause in enumerate(_PAUSES_SECONDS, 1):
        # A long run is repeated only once.
        is_affordable = tries == 1 or done.seconds <= LONG_SECONDS
        error = passing_error(side, done)
        if not error or not is_affordable or not _may_repeat(side):
            break
        side.transcript.repeats[side.label] += 1
        side.transcript.step(f"trying again in {pause} s, after: {clip(secrets.hide(error), _SHOWN_CHARACTERS)}")
        time.sleep(pause)
        done = run()
    return done


def passing_error(side: Side, done: Finished) -> str:
    """Return the line of the passing error with which the run has ended, or ""."""
    if done.killed:
        return ""
    stdout, stderr = (_last_lines(stream) for stream in (done.stdout, done.stderr))
    # A crash by another exception is not excused by a 429 that was logged before it.
    exception = signs.last_exception(failures.searched(done.output)).splitlines()[:_LAST_LINES]
    errors = [line for line in exception or [*stdout[-1:], *stderr] if _is_passing(side, line)]
    if not errors:
        return ""
    # At the baseline, it is not known yet whether a failing exit code is normal.
    is_normal = failures.ends_normally(side, done) if side.facts.survey.values else done.ok
    last_line = (stdout or stderr)[-1]
    has_no_result = last_line in errors or _is_fallback(side, last_line)
    return errors[-1].strip() if not is_normal or has_no_result or failures.new_sign(side, done) else ""


def _is_fallback(side: Side, line: str) -> bool:
    """Whether the line gives the metric a value that stands for a failure."""
    fallback = _FALLBACK.search(line)
    name = side.config.measure.metric or next(iter(side.facts.survey.values), "")
    return fallback is not None and (name in line or not fallback.start() or bool(side.config.measure.pattern))


def _last_lines(stream: str) -> list[str]:
    return [line for line in failures.searched(stream).splitlines() if line.strip()][-_LAST_LINES:]


def _is_passing(side: Side, line: str) -> bool:
    # Where the sandbox has no network, waiting does not bring it.
    has_network = side.config.sandbox_network or not side.context.is_sandboxed
    if _NO_SUCH_HOST.search(line):
        return has_network
    return _PASSING.search(line) is not None


def _may_repeat(side: Side) -> bool:
    if not side.is_on_trial:
        return True
    repeats = side.transcript.repeats
    own = repeats[side.label]
    return own < _CANDIDATE_REPEATS + 2 * (repeats.total() - own)
