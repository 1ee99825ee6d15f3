"""Finds work that cannot be lifted out of the tests, and is timed inside them: web requests, and whole tests.

This is a stage of `init --from-tests`. Such a benchmark is an entry in a table of the written file, which
`probes/in_tests.py` reads. The scope is the code that experiments may edit.
"""

import contextlib
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import msgspec

from upnotch.core import secrets
from upnotch.execution.side import Side
from upnotch.languages.python.from_tests import reach
from upnotch.languages.python.from_tests.names import numbered, snake_case
from upnotch.languages.python.from_tests.reach import Function, Place, ScopeFunctions
from upnotch.languages.python.probes.responses import FRESH_ID
from upnotch.languages.python.toolchain import probe
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import Worker, layout_variables
from upnotch.oracle.cases import read_whole_lines

# The survey gets this much CPU time, and interrupts a test after `_TEST_SECONDS`. A test's slow set-up, such as hashing
# passwords, does not rule out its requests.
_SURVEY_SECONDS = 20
_TEST_SECONDS = 10
# One repeat may take this long, and that of a whole test with its fixtures too.
_MOST_SECONDS = 3
# Of two tests that reach as much, one that takes this long is worth half as much as an instant one.
_HALF_WORTH_SECONDS = 0.1
# A test has to spend this share of its time in the scope, and on the CPU.
_LEAST_SCOPE_SHARE = 0.5
_LEAST_CPU_SHARE = 0.15
# In less time than this, pytest's own call of the test would outweigh the work.
_LEAST_SCOPE_SECONDS = 1e-4
# A CPU clock may be too coarse for a test that is shorter than this.
_COARSE_SECONDS = 0.03
_MOST_REQUESTS = 8
_MOST_WHOLE_TESTS = 12
# Beside other benchmarks, a whole test has to enter this share of the scope's statements for the first time.
_WORTHWHILE_SHARE = 0.01
# The tests are surveyed if the lifted calls enter less than this share of the scope's statements.
_ENOUGH_SHARE = 0.6
_CREATED = 201
_FIRST_REDIRECT = 300
_FIRST_ERROR = 400
_MOST_URL_CHARACTERS = 60
_WEB_FRAMEWORK = re.compile(rb"^\s*(?:from|import) (?:flask|werkzeug|django|starlette|fastapi|webtest)\b", re.MULTILINE)
_TABLE_COMMENT = """
# upnotch times these inside the tests, which set them up. With a "request", the test's web request of that number is
# repeated where the test makes it. Without one, the test's body is timed, with fresh fixtures each time.
"""


class _SurveyedRequest(msgspec.Struct):
    # A test's first request has the number 1.
    number: int
    verb: str
    url: str
    status: int
    seconds: float
    cpu_seconds: float
    scope_seconds: float
    # How often it has given up the CPU to wait.
    pauses: int
    # These are the first lines of the functions of the scope that ran.
    entered: list[Place]


class _SurveyedTest(msgspec.Struct):
    test: str
    requests: list[_SurveyedRequest]
    entered: list[Place]
    # These four are of the test's body, and `whole_seconds` includes its fixtures.
    seconds: float
    cpu_seconds: float
    scope_seconds: float
    pauses: int
    whole_seconds: float
    # Whether every run adds to what the project's modules hold.
    grows: bool


class InTest(NamedTuple):
    """A request of a test, or with no `request` the whole test, that may become a benchmark."""

    test: str
    request: int | None
    # This is a request's verb and address, or the test's name.
    title: str
    functions: frozenset[Function]
    # What it reaches counts this much. A slow test counts less, and so does a redirect, which skips a view's work.
    weight: float


class Survey(NamedTuple):
    offers: list[InTest]
    # This is what the run has printed, with the errors of the tests that have failed.
    output: str


def is_needed(side: Side, functions: ScopeFunctions, reached: set[Function], files: Sequence[str]) -> bool:
    """Whether the lifted calls leave much of the scope out, or one of the files uses a web framework."""
    if not reached or reach.size(reached) < _ENOUGH_SHARE * reach.size(functions.all):
        return True
    return any(_WEB_FRAMEWORK.search((side.path / file).read_bytes()) for file in files)


def survey(side: Side, test_files: Sequence[str], scope: list[str], functions: ScopeFunctions) -> Survey:
    """Run the tests, and return all that is on offer."""
    side.transcript.step("looking for requests and tests to time")
    out, seed = side.tmp / "survey", fresh_seed()
    limits = {"seconds": _SURVEY_SECONDS, "limit": _TEST_SECONDS}
    with Worker(side, probe(side, "pytest_surveyor"), layout_variables(seed), "record") as worker:
        worker.expect("ready")
        args = side.config.measure.args
        worker.send(args=args, files=list(test_files), seed=seed, env={}, scope=scope, out=str(out), **limits)
        worker.expect("exit")
        finished = worker.child.end()
        side.transcript.finished(finished)
    offers: list[InTest] = []
    for line in read_whole_lines(out).splitlines():
        with contextlib.suppress(msgspec.DecodeError):
            offers += _offers(msgspec.json.decode(line, type=_SurveyedTest), functions)
    side.sweep()
    # A test's id has its parameters, which may come from the environment.
    offers = [offer for offer in offers if secrets.hide(offer.test) == offer.test]
    return Survey(sorted(offers, key=lambda offer: offer.test), finished.output)


def _offers(test: _SurveyedTest, functions: ScopeFunctions) -> Iterator[InTest]:
    for request in test.requests:
        has_written = request.verb != "get" and (test.grows or request.status == _CREATED)
        is_slow = request.seconds > _MOST_SECONDS or _waits(request)
        if request.entered and request.status < _FIRST_ERROR and not has_written and not is_slow:
            title = f"{request.verb.upper()} {secrets.hide(FRESH_ID.sub('ID', request.url))[:_MOST_URL_CHARACTERS]}"
            weight = _weight(request.seconds) * (1 if request.status < _FIRST_REDIRECT else 0.25)
            # Of two requests to one view, the better has more of the view's work beside the framework's.
            weight *= 1 + request.scope_seconds / request.seconds
            yield InTest(test.test, request.number, title, frozenset(functions.at(request.entered)), weight)
    # A request may run the scope in another thread, so all its time counts.
    scope_seconds = max(test.scope_seconds, sum(request.seconds for request in test.requests if request.entered))
    is_in_scope = scope_seconds >= max(_LEAST_SCOPE_SECONDS, _LEAST_SCOPE_SHARE * test.seconds)
    if is_in_scope and not _waits(test) and not test.grows and test.whole_seconds <= _MOST_SECONDS:
        title = test.test.partition("[")[0].rpartition("::")[2].removeprefix("test")
        weight = _weight(test.whole_seconds) * scope_seconds / test.seconds
        yield InTest(test.test, None, title, frozenset(functions.at(test.entered)), weight)


def _waits(work: _SurveyedTest | _SurveyedRequest) -> bool:
    return work.pauses > 0 and work.seconds > _COARSE_SECONDS and work.cpu_seconds < _LEAST_CPU_SHARE * work.seconds


def _weight(seconds: float) -> float:
    return 1 / (1 + seconds / _HALF_WORTH_SECONDS)


def choose(
    offers: Sequence[InTest], functions: ScopeFunctions, reached: set[Function], taken_names: Container[str]
) -> dict[str, InTest]:
    """Return benchmarks by name: requests for as long as they enter new functions, and then whole tests."""
    requests = _pick([offer for offer in offers if offer.request], set(), _MOST_REQUESTS, least_new=1)
    reached = reached.union(*(request.functions for request in requests))
    least_new = max(1, _WORTHWHILE_SHARE * reach.size(functions.all)) if reached else 1
    tests = _pick([offer for offer in offers if not offer.request], reached, _MOST_WHOLE_TESTS, least_new)
    chosen: dict[str, InTest] = {}
    for offer in (*requests, *tests):
        title = f"{offer.title} root" if offer.title.endswith(" /") else offer.title
        chosen[numbered(f"test_{snake_case(title) or 'whole'}", chosen, taken_names)] = offer
    return chosen


def _pick(offers: Sequence[InTest], reached: set[Function], most: int, least_new: float) -> list[InTest]:
    """Pick, again and again, the offer that enters the most statements for the first time."""
    reached = set(reached)
    picked: list[InTest] = []
    while len(picked) < most:
        worthwhile = [offer for offer in offers if reach.size(offer.functions - reached) >= least_new]
        if not worthwhile:
            break
        best = max(worthwhile, key=lambda offer: reach.size(offer.functions - reached) * offer.weight)
        picked.append(best)
        reached |= best.functions
    return picked


def render(chosen: dict[str, InTest]) -> str:
    """Return the source of the table, which is not yet formatted."""
    if not chosen:
        return ""
    lines = ["IN_TESTS = {"]
    for name, offer in chosen.items():
        if offer.request:
            lines.append(f"    # {ascii(offer.title)[1:-1]}")
        entry = {"test": offer.test, "request": offer.request} if offer.request else {"test": offer.test}
        lines.append(f"    {name!r}: {entry!r},")
    return _TABLE_COMMENT + "\n".join([*lines, "}", ""])
