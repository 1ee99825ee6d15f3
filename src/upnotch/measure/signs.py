"""Finds the signs of a failure in what a command has printed, whatever its exit code.

A script may hide the exit code of the work behind `|| echo 0` or a pipe. The work's runtime has then still reported the
crash, and a load generator still counts the requests that failed.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

# A Python traceback, with its first frame and its last line. One that the interpreter itself ignores is no failure.
_TRACEBACK = re.compile(
    r"""(?P<ignored>^Exception[ ]ignored.*\n)?
        ^(?P<prefix>(?:\[rank\d+\]:[ ])?)Traceback[ ]\(most[ ]recent[ ]call[ ]last\):\n
        (?P=prefix)[ ]+File[ ]"(?P<file>.*?)",[ ]line[ ]\d+,[ ]in[ ](?P<function>.*)\n
        (?:(?P=prefix)[ ].*\n)*+
        (?P=prefix)(?P<line>(?P<type>[\w.]+).*)""",
    re.MULTILINE | re.VERBOSE,
)
# Each of these matches the line that a message quotes.
_REPORTS = {
    "a stack trace": r"^(?:Uncaught )?[\w.$]*(?:Error|Exception)\b.*(?=(?:\n.*){0,6}?\n[ \t]+at .*:\d+(?::\d+)?\)?"
    r"(?: \{)?$)"
    r"|^Exception in thread \".*|^Node\.js v\d+\.\d+\.\d+$|^\S+\.rb:\d+:in .*\(\S+\)$|^(?:PHP )?Fatal error: .*",
    "a panic": r"^thread .* panicked at .*"
    r"|^(?:panic|fatal error): .*(?=(?:\n.*){0,6}?\n(?:goroutine \d|runtime stack))",
    "a signal": r"^(?:\S+: line \d+: +\d+ )?(?:Segmentation fault|Killed|Aborted|Bus error|Illegal instruction"
    r"|Floating point exception|Abort trap)(?:: \d+)?(?: \(core dumped\).*|  .*)?$|^terminate called.*"
    r"|^Fatal Python error: .*|^signal: (?:killed|segmentation fault).*|^.*ERROR: AddressSanitizer.*",
    # A linter or a compiler that meets one stops there, and reports one finding in the place of all.
    "a syntax error": r"^(?:Syntax|Indentation|Tab)Error\b.*|^(?:.*: )?(?:invalid-syntax|SyntaxError): .*"
    r"|^.*(?:\bE999 |\[syntax\]$|\(syntax-error\)$|error +Parsing error: |errors prevented further checking"
    r"|error TS1(?:00[2359]|1(?:09|2[68]|6[01]))\b|: [Ss]yntax error\b|: error: Failed to parse|Lint/Syntax: ).*"
    r"|^error: (?:expected|unexpected closing|mismatched closing|this file contains an unclosed) .*",
    "code that does not compile": r"^error\[E\d{4}\].*|^.*\[build failed\]$|^.*\d+ errors? during collection.*",
}
_PATTERNS = {kind: re.compile(pattern, re.MULTILINE) for kind, pattern in _REPORTS.items()}
# The kinds of sign that mean a crash, and not a finding.
CRASHES = ("a traceback", "a stack trace", "a panic", "a signal")
# A traceback that the work has caught and printed itself.
HANDLED = "a logged traceback"
# A count of errors that a script reports beside its number. That is a failure only where the number is a time.
REPORTED_ERRORS = "errors"
_ERROR_COUNT = re.compile(
    r"""(?<![\w-])(?:errors|failures|failed|error_count)["']? ?[:=] ?(\d++)(?!\.\d)""", re.IGNORECASE
)
# A load test meets a stray error now and then.
_FEWEST_ERRORS = 3
# The failed requests of wrk and ab, autocannon, bombardier, hey and oha, and vegeta.
_FAILED_REQUESTS = re.compile(
    r"""Non-2xx(?: or 3xx)? responses: +(\d+)|\b(\d+) non 2xx responses|"non2xx": ?(\d+)|\b[45]xx - (\d+)"""
    r"|\[[45]\d\d\]\s+(\d+) responses|\[code:count\].* [45]\d\d:(\d+)"
)
_ALL_REQUESTS = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)(k?) requests in |Complete requests: +(\d+)")
# k6 gives the share itself.
_FAILED_PERCENT = re.compile(r"http_req_failed\.*: +(\d+(?:\.\d+)?)%")
_SERVER_ERROR = re.compile(r'^.*HTTP/[\d.]+" 5\d\d .*', re.MULTILINE)
# A sign that the baseline has too may be this many times as frequent.
_USUAL_FACTOR = 2


class Sign(NamedTuple):
    """One sign of a failure."""

    # The words for it in a message, such as "a panic". A traceback's go on with the exception, in brackets.
    kind: str
    line: str
    # How many failures it stands for. For requests this is a percentage, where their total is known.
    amount: float = 1


def find(output: str, is_own_catch: Callable[[str, str], bool] = lambda file, function: False) -> list[Sign]:
    """Return the signs in plain output. `is_own_catch` says whether a traceback that starts there was handled."""
    found = list(_tracebacks(output, is_own_catch))
    for kind, pattern in _PATTERNS.items():
        found += [Sign(kind, hit[0]) for hit in pattern.finditer(output)]
    found += _failed_requests(output)
    counts = (Sign(REPORTED_ERRORS, hit[0], float(hit[1])) for hit in _ERROR_COUNT.finditer(output))
    found += [sign for sign in counts if sign.amount >= _FEWEST_ERRORS]
    return [sign for sign in found if sign.amount >= 1]


def _tracebacks(output: str, is_own_catch: Callable[[str, str], bool]) -> Iterator[Sign]:
    for hit in _TRACEBACK.finditer(output):
        # A traceback starts at the function that has caught it.
        if not hit["ignored"]:
            is_handled = is_own_catch(hit["file"], hit["function"])
            yield Sign(HANDLED if is_handled else f"a traceback ({hit['type']})", hit["line"])


def _failed_requests(output: str) -> Iterator[Sign]:
    kind = "failed requests"
    total = sum(float(one or other) * (1000 if k else 1) for one, k, other in _ALL_REQUESTS.findall(output))
    for hit in _FAILED_REQUESTS.finditer(output):
        failed = float(next(filter(None, hit.groups())))
        yield Sign(kind, hit[0], 100 * failed / total if total else failed)
    yield from (Sign(kind, hit[0], float(hit[1])) for hit in _FAILED_PERCENT.finditer(output))
    yield from (Sign("a server's error", hit[0]) for hit in _SERVER_ERROR.finditer(output))


def last_exception(output: str) -> str:
    """Return plain output from the last line of its last Python traceback on, or "" if it has none."""
    hits = list(_TRACEBACK.finditer(output))
    return output[hits[-1].start("line") :] if hits else ""


def amounts(signs: list[Sign]) -> dict[str, float]:
    """Return how much there is of each kind."""
    by_kind: dict[str, float] = {}
    for sign in signs:
        by_kind[sign.kind] = by_kind.get(sign.kind, 0) + sign.amount
    return by_kind


def most(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the most that any of these runs has of each kind."""
    return {kind: max(run.get(kind, 0) for run in runs) for run in runs for kind in run}


def first_new(signs: list[Sign], usual: Mapping[str, float]) -> Sign | None:
    """Return a sign that unchanged code, with these amounts, does not have or has far less of."""
    now = amounts(signs)
    for sign in reversed(signs):
        # A failing test may come to fail by another exception. That is no further failure.
        has_grown = _of_family(now, sign.kind) > _of_family(usual, sign.kind)
        if has_grown and now[sign.kind] > _USUAL_FACTOR * usual.get(sign.kind, 0):
            return sign
    return None


def family(kind: str) -> str:
    """Return a kind without what it has in brackets."""
    return kind.partition(" (")[0]


def _of_family(by_kind: Mapping[str, float], kind: str) -> float:
    return sum(amount for other, amount in by_kind.items() if family(other) == family(kind))
