"""How a test runner is asked to name its tests, and what became of each in one run of a test gate."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from upnotch.core import secrets
from upnotch.execution.child import Finished
from upnotch.execution.side import Side

FAILED, SKIPPED = "failed", "was skipped"
_MAX_REPORT_BYTES = 200 * 2**20
_KEPT_CHARACTERS = 4000
# As XML spells a colour code.
_COLOUR = re.compile(r"#x1B\[[\d;]*m")


@dataclass
class Outcome:
    done: Finished
    passed: set[str] = field(default_factory=set)
    # For each other test: FAILED or SKIPPED, and what it said.
    others: dict[str, tuple[str, str]] = field(default_factory=dict)
    # Whether some tests could not be compiled.
    did_not_build: bool = False
    # Whether a candidate may add tests inside its source files.
    may_grow: bool = False
    # Whether the runner that was at work can be told which tests to run.
    can_select: bool = False
    # Whether it stopped early, after so many failures.
    was_cut_short: bool = False
    # The line in which the runner has refused options that it does not know.
    unknown_options: str = ""

    @property
    def failed(self) -> set[str]:
        return {name for name, (how, _) in self.others.items() if how == FAILED}

    @property
    def is_red(self) -> bool:
        """With no failed test to explain it, a red exit is the command's own verdict."""
        return not self.done.ok and not (self.passed and self.failed)

    def names(self, test: str) -> bool:
        return test in self.passed or test in self.others

    def add(self, name: str, how: str | None, said: str = "") -> None:
        """`how` is None for a pass. Of tests that share a name, all have to pass."""
        # A test's parameter may be an address with its password, and the names are stored.
        name = secrets.hide(name)
        if how:
            half = _KEPT_CHARACTERS // 2
            self.others[name] = how, said if len(said) <= _KEPT_CHARACTERS else f"{said[:half]}\n{said[-half:]}"
            self.passed.discard(name)
        elif name not in self.others:
            self.passed.add(name)

    def add_junit(self, report: Path, name: Callable[[dict[str, str]], str]) -> None:
        """`name` makes a test's name from the attributes of its `testcase`."""
        if not report.is_file() or report.stat().st_size > _MAX_REPORT_BYTES:
            return
        try:
            for _, case in ElementTree.iterparse(report):
                if case.tag == "testcase":
                    if problems := [child for child in case if child.tag in ("failure", "error", "skipped")]:
                        said = _COLOUR.sub("", problems[0].text or problems[0].get("message", ""))
                        self.add(name(case.attrib), SKIPPED if problems[0].tag == "skipped" else FAILED, said)
                    elif "name" in case.attrib:
                        self.add(name(case.attrib), None)
                    case.clear()
        except ElementTree.ParseError:
            self.passed.clear()


@dataclass(frozen=True)
class Request:
    """What upnotch wishes of one run of a test gate. A runner that cannot do a thing passes over it."""

    # The options with which the tests draw the same random numbers every time.
    seeds: Sequence[str] = ()
    # The run may stop after this many failures. Zero means never.
    most_failures: int = 0
    # If there are any, only these tests have to run.
    only: Collection[str] = ()
    # These tests should not run along with them.
    without: Collection[str] = ()


@dataclass(frozen=True)
class Runner:
    """A test runner that can name its tests."""

    # Finds the runner in a gate's command.
    command: re.Pattern[str]
    # Returns the command, changed so that it runs every test and names each.
    ask: Callable[[Side, str], str]
    # Adds the tests that ran to the outcome.
    read: Callable[[Side, Outcome], None]
    # Returns the variables that pass a request on to the runner.
    variables: Callable[[Side, Request], dict[str, str]] | None = None
    # Returns the options for `Request.seeds`.
    seeds: Callable[[Side], list[str]] | None = None
    # Whether it reads only what no other runner has, and so has to come after them.
    is_last: bool = False
