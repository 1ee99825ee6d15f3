"""pytest as a test gate. It is asked through the environment, which works however a command wraps it."""

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.outcome import OutcomeBuilder, Request, Runner
from upnotch.languages.python.toolchain import python_of

# The keys are the modules of the plugins.
_SEEDS = {
    "hypothesis": "--hypothesis-seed=0",
    "pytest_randomly": "--randomly-seed=0",
    "random_order": "--random-order-seed=0",
}
_CUT_SHORT = re.compile(r"! .*stopping after \d+ failures ?!")
# The options travel in a variable, whose size the system limits.
_MOST_CHARACTERS = 40_000


def _report(side: Side) -> Path:
    return side.tmp / "tests.xml"


def _ask(side: Side, command: str) -> str:
    _report(side).unlink(missing_ok=True)
    return command


def _variables(side: Side, request: Request) -> dict[str, str]:
    options = [f"--junitxml={_report(side)}", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    options += [f"--maxfail={request.most_failures}", *request.seeds, *_selection(request)]
    theirs = side.environment().get("PYTEST_ADDOPTS", "")
    return {"PYTEST_ADDOPTS": f"{theirs} {shlex.join(options)}"}


def _seeds(side: Side) -> list[str]:
    python = python_of(side.context)
    return [option for plugin, option in _SEEDS.items() if python and plugin in python.has]


def _read(side: Side, outcome: OutcomeBuilder) -> None:
    outcome.add_junit(_report(side), lambda case: _test_id(case).replace(str(side.path), "."))
    outcome.can_select = _report(side).exists()
    outcome.was_cut_short = bool(_CUT_SHORT.search(outcome.done.output))
    outcome.unknown_options = "".join(re.findall(r"unrecognized arguments:.*", outcome.done.output))


def _test_id(case: dict[str, str]) -> str:
    """Return pytest's own id of a test, from the attributes that its JUnit report gives."""
    file, dotted, name = case.get("file", ""), case.get("classname", ""), case.get("name", "")
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{dotted}.".startswith(f"{module}."):
        return "::".join(filter(None, [file, *dotted[len(module) :].split("."), name]))
    return f"{dotted}::{name}" if dotted else file or name


def _keyword(test: str) -> str:
    """Return an expression for `-k` that matches this test and few others."""
    words = re.findall(r"\w+", test.partition("[")[0].rpartition("/")[2].replace(".py::", "::"))
    return " and ".join(word for word in words if word not in ("and", "or", "not"))


def _selection(request: Request) -> list[str]:
    """Return the options with which pytest runs only the tests that the request wants."""
    wanted = _fitting([_keyword(test) for test in request.only])
    if not wanted:
        return []
    groups = [expression.lower().split(" and ") for expression in wanted]
    unwanted = []
    for test in request.without:
        is_matched = any(all(word in test.lower() for word in group) for group in groups)
        # `--deselect` takes the start of a name, and so has to spare a longer name that is wanted.
        if is_matched and not any(other.startswith(test) for other in request.only):
            unwanted.append(test)
    expression = " or ".join(f"({one})" for one in wanted)
    return ["-k", expression, *(f"--deselect={test}" for test in _fitting(unwanted))]


def _fitting(texts: Collection[str]) -> list[str]:
    """Return as many of the texts as there is room for in the variable."""
    fitting, room = [], _MOST_CHARACTERS
    for text in sorted(set(filter(None, texts))):
        room -= len(text) + len("--deselect=")
        if room > 0:
            fitting.append(text)
    return fitting


RUNNER = Runner(re.compile(""), _ask, _read, _variables, _seeds)
