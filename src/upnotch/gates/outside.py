"""Finds the tests that the sandbox keeps from passing, so that none drops out of the gate unseen."""

import re
from collections.abc import Callable, Collection

from upnotch.errors import UsageError
from upnotch.gates.outcome import Outcome
from upnotch.process import services
from upnotch.rig import Reach, Side
from upnotch.text import some

# Runs the gate, with these options for pytest.
Run = Callable[..., Outcome]

# How a runner that names no tests counts those that it has left out.
_SKIPS = re.compile(r"(?i)[1-9]\d* (?:skipped|pending|ignored)|skip(?:ped|s)?[=: ]+[1-9]\d*|# SKIP\b")
# The options travel in a variable, whose size the system limits.
_MOST_CHARACTERS = 40_000


def find(side: Side, inside: Outcome, run: Run) -> list[str]:
    """Return the tests that pass only outside the sandbox. Stop if some need a service of this machine."""
    if not side.rig.sandboxed or side.rig.config.sandbox == "required":
        return []
    if not (inside.others or inside.is_red or _skips(inside)):
        return []
    options, gained = _only(inside), list[str]()
    # Only pytest can be told which tests to run, and those that pass inside have no business outside.
    if inside.is_from_pytest and inside.others:
        with side.reaching(Reach.EVERYTHING):
            gained = sorted(run(*options).passed - inside.passed)
        if not gained:
            return []
    if services.running():
        with side.reaching(Reach.SERVICES):
            _stop_for_services(side, inside, run(*options))
    return gained


def _stop_for_services(side: Side, inside: Outcome, served: Outcome) -> None:
    gained = sorted(served.passed - inside.passed)
    does_better = served.done.ok and (inside.is_red or _skips(served) != _skips(inside))
    if served.done.services and (gained or (does_better and not inside.passed)):
        raise UsageError(
            f"Some tests need {services.describe(served.done.services)} of this machine, which the sandbox keeps from "
            f"them, so no candidate would have to pass {some(gained) or 'them'}.\n"
            f"{services.advice([*side.rig.config.sandbox_connect, *served.done.services])} "
            "Or leave those tests out of the gate's command."
        )


def _skips(outcome: Outcome) -> list[str]:
    return _SKIPS.findall(outcome.done.output)


def keyword(test: str) -> str:
    """Return an expression for pytest's `-k` that matches this test and few others."""
    words = re.findall(r"\w+", test.partition("[")[0].rpartition("/")[2].replace(".py::", "::"))
    return " and ".join(word for word in words if word not in ("and", "or", "not"))


def _only(inside: Outcome) -> list[str]:
    """Return the options with which pytest runs only the tests that did not pass."""
    wanted = _fitting([keyword(test) for test in inside.others], _MOST_CHARACTERS)
    if not wanted:
        return []
    groups = [expression.lower().split(" and ") for expression in wanted]
    also_matching = [test for test in inside.passed if any(all(word in test.lower() for word in g) for g in groups)]
    # `--deselect` takes the start of a name, and so has to spare a longer name that is wanted.
    unwanted = [test for test in also_matching if not any(other.startswith(test) for other in inside.others)]
    expression = " or ".join(f"({one})" for one in wanted)
    return ["-k", expression, *(f"--deselect={test}" for test in _fitting(unwanted, _MOST_CHARACTERS))]


def _fitting(texts: Collection[str], room: int) -> list[str]:
    fitting = []
    for text in sorted(set(filter(None, texts))):
        room -= len(text) + len("--deselect=")
        if room > 0:
            fitting.append(text)
    return fitting
