"""pytest as a test gate: how it is asked for a report that names each test, and how that report is read.

The test gate is the command that every candidate has to pass, and a side is the checkout in which it runs. A `Request`
may ask for only some tests (`only`), and name others that should not run with them (`without`).

The options go through PYTEST_ADDOPTS, which works however the gate's command wraps pytest.
"""

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.outcome import OutcomeBuilder, Request, Runner
from upnotch.languages.python.toolchain import python_of

# The option that fixes the random numbers of each plugin, by the plugin's module.
_SEED_OPTIONS = {
    "hypothesis": "--hypothesis-seed=0",
    "pytest_randomly": "--randomly-seed=0",
    "random_order": "--random-order-seed=0",
}
# It matches the line `!!!!! stopping after 3 failures !!!!!`.
_CUT_SHORT = re.compile(r"! .*stopping after \d+ failures ?!")
# The options travel in an environment variable, whose size the system limits.
_MOST_CHARACTERS = 40_000
_DESELECT = "--deselect="
_KEYWORD_OPERATORS = ("and", "or", "not")


def _report_file(side: Side) -> Path:
    return side.tmp / "tests.xml"


def _ask(side: Side, command: str) -> str:
    """Remove the report of the last run. The command itself needs no change."""
    _report_file(side).unlink(missing_ok=True)
    return command


def _variables(side: Side, request: Request) -> dict[str, str]:
    """Return the variable that makes pytest write its report and follow the request. The user's own options stay."""
    options = [f"--junitxml={_report_file(side)}", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    # `most_failures` is 0 where the run may not stop early. `seeds` has the options that `_seeds` has returned.
    options += [f"--maxfail={request.most_failures}", *request.seeds, *_selection(request)]
    users_options = side.environment().get("PYTEST_ADDOPTS", "")
    return {"PYTEST_ADDOPTS": f"{users_options} {shlex.join(options)}"}


def _seeds(side: Side) -> list[str]:
    """Return the options that fix the random numbers of the plugins which the project has."""
    python = python_of(side.context)
    if not python:
        return []
    return [option for plugin, option in _SEED_OPTIONS.items() if plugin in python.has]


def _read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add the tests in pytest's report to the outcome, with what its output shows."""
    # A test's parameter may hold the checkout's path, which differs from side to side.
    outcome.add_junit(_report_file(side), lambda case: _test_id(case).replace(str(side.path), "."))
    # A report shows that the options reach pytest, so that single tests can be selected too.
    outcome.can_select = _report_file(side).exists()
    outcome.was_cut_short = bool(_CUT_SHORT.search(outcome.done.output))
    outcome.unknown_options = "".join(re.findall(r"unrecognized arguments:.*", outcome.done.output))


def _test_id(case: dict[str, str]) -> str:
    """Return pytest's own id of a test, from the attributes that its JUnit report gives."""
    file = case.get("file", "")
    name = case.get("name", "")
    # It is the dotted module, followed by any classes, as in `tests.test_cart.TestTotal`.
    classname = case.get("classname", "")
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        classes = classname.removeprefix(module).split(".")
        return "::".join(part for part in (file, *classes, name) if part)
    if classname:
        return f"{classname}::{name}"
    return file or name


def _keyword(test: str) -> str:
    """Return an expression for `-k` that matches this test and few others.

    `tests/test_cart.py::test_total[2]` gives `test_cart and test_total`.
    """
    without_parameters = test.partition("[")[0]
    without_folders = without_parameters.rpartition("/")[2]
    words = re.findall(r"\w+", without_folders.replace(".py::", "::"))
    return " and ".join(word for word in words if word not in _KEYWORD_OPERATORS)


def _selection(request: Request) -> list[str]:
    """Return the options with which pytest runs only the tests that the request wants."""
    expressions = _fitting([_keyword(test) for test in request.only])
    if not expressions:
        return []
    any_expression = " or ".join(f"({expression})" for expression in expressions)
    unwanted = _fitting(_matched_by_accident(request, expressions))
    return ["-k", any_expression, *(f"{_DESELECT}{test}" for test in unwanted)]


def _matched_by_accident(request: Request, expressions: list[str]) -> list[str]:
    """Return the tests that should not run, that one of the expressions matches, and that can be deselected."""
    word_groups = [expression.lower().split(" and ") for expression in expressions]
    unwanted = []
    for test in request.without:
        is_matched = any(all(word in test.lower() for word in words) for words in word_groups)
        # `--deselect` takes the start of a name, and so has to spare a longer name that is wanted.
        if is_matched and not any(other.startswith(test) for other in request.only):
            unwanted.append(test)
    return unwanted


def _fitting(texts: Collection[str]) -> list[str]:
    """Return as many of the texts as there is room for in the variable."""
    fitting = []
    room = _MOST_CHARACTERS
    for text in sorted({text for text in texts if text}):
        room -= len(text) + len(_DESELECT)
        if room > 0:
            fitting.append(text)
    return fitting


# Any command may start pytest, through a script or a Makefile, so the empty pattern matches every command.
RUNNER = Runner(command=re.compile(""), ask=_ask, read=_read, variables=_variables, seeds=_seeds)
