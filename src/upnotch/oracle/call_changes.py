"""Proposes small changes to the calls of a test that is timed whole, to compare how it goes with those too.

A change is a list of "call", a function's name and a way:

    ["call", "follow", "twice"]  Each call is made again at once, and so meets the state that it has left.
    ["call", "follow", "later"]  It is made again after the test's next call of another function, such as a commit.
    ["call", "User", "upper"]    Its arguments that are texts are in capitals.

The process that runs the test passes over a change that does not apply to it.
"""

import itertools
import re
from collections.abc import Iterable

from upnotch.oracle.request_changes import Change

_WAYS = ("twice", "later", "upper")
_MOST_NAMES = 100
_DEFINITION = re.compile(r"\b(?:def|class) ([A-Za-z]\w*)")
_CALL = re.compile(r"(\w+)\(")
# This finds the file in an entry of the table `IN_TESTS`.
_TEST_FILE = re.compile(r"""["']test["']: *["']([^:"']+)::""")


def files_of_tests(benchmark_source: str) -> list[str]:
    """Return the files of the tests that a benchmark file has timed where they are."""
    return list(dict.fromkeys(_TEST_FILE.findall(benchmark_source)))


def propose(sources: Iterable[str], tests: Iterable[str]) -> list[Change]:
    """Return the changes to try: those to the functions and classes of the project's `sources` that `tests` call."""
    defined = {name for source in sources for name in _DEFINITION.findall(source)}
    called = dict.fromkeys(name for test in tests for name in _CALL.findall(test) if name in defined)
    return [["call", name, way] for way in _WAYS for name in itertools.islice(called, _MOST_NAMES)]
