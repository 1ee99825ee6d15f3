"""How a test runner is asked to name its tests, and what became of each in one run of a test gate.

A test gate is the config's test command, which every candidate change has to pass. An exit code cannot show that a test
has vanished, or that it failed before too. So each language gives a `Runner`, which changes the command to report every
test and reads that report. A side is the checkout in which the command runs.
"""

import enum
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field
from msgspec.structs import asdict

from upnotch.core import secrets
from upnotch.execution.child import Finished
from upnotch.execution.side import Side

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# A runner's report that is larger than this is not read.
MAX_REPORT_BYTES = 200 * 2**20
# Of a longer output of one test, only the start and the end are kept.
_KEPT_OUTPUT_CHARACTERS = 4000
# A terminal's colour code as XML spells it, such as `#x1B[1;31m`.
_XML_COLOUR_CODE = re.compile(r"#x1B\[[\d;]*m")


class CaseStatus(enum.Enum):
    """What became of one test. The values are the words that users read after its name."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "was skipped"


class CaseResult(NamedTuple):
    """What became of one test, and what it printed."""

    status: CaseStatus
    output: str = ""


class Outcome(Struct, frozen=True):
    """What one run of a test gate has shown."""

    # This is the ended command, with its exit code and its output.
    done: Finished
    passed: set[str]
    # The tests that failed or were skipped, by name.
    not_passed: Mapping[str, CaseResult]
    # Whether some tests could not be compiled.
    did_not_build: bool
    # Whether tests stand inside source files, as in Rust. A candidate can then add some, and those have to pass too.
    may_grow: bool
    # Whether the runner that was at work can be told which tests to run.
    can_select: bool
    # Whether the runner stopped early, because it had seen enough failures.
    was_cut_short: bool
    # The line in which the runner has refused options that it does not know.
    unknown_options: str
    # The failed tests that have only run into the runner's own time limit, as they may on a busy machine.
    timed_out: set[str]

    @property
    def failed(self) -> set[str]:
        return {name for name, result in self.not_passed.items() if result.status is CaseStatus.FAILED}

    @property
    def is_red(self) -> bool:
        """Whether the command failed as a whole, and not merely because some tests failed while others passed."""
        is_explained_by_tests = bool(self.passed and self.failed)
        return not self.done.ok and not is_explained_by_tests

    def mentions(self, test: str) -> bool:
        """Whether a runner has reported on this test at all."""
        return test in self.passed or test in self.not_passed


class OutcomeBuilder(Struct):
    """Collects an `Outcome`, whose fields it has. A command may start several runners, and each adds what it knows."""

    done: Finished
    passed: set[str] = field(default_factory=set)
    not_passed: dict[str, CaseResult] = field(default_factory=dict)
    did_not_build: bool = False
    may_grow: bool = False
    can_select: bool = False
    was_cut_short: bool = False
    unknown_options: str = ""
    timed_out: set[str] = field(default_factory=set)

    @property
    def whole_stdout(self) -> str:
        """What the command printed, or nothing if a part is missing, since a part would misreport the tests."""
        return "" if self.done.truncated else self.done.stdout

    def add(self, name: str, status: CaseStatus, output: str = "") -> None:
        """Note what became of one test. A name that several tests share passes only if all of them do."""
        # A test's parameter may be an address with its password, and the names are stored.
        name = secrets.hide(name)
        if status is not CaseStatus.PASSED:
            self.not_passed[name] = CaseResult(status, _without_middle(output))
            self.passed.discard(name)
        elif name not in self.not_passed:
            self.passed.add(name)

    def add_junit(self, report: Path, name_of: Callable[[dict[str, str]], str]) -> None:
        """Note the tests in a JUnit report. `name_of` makes a test's name from the attributes of its `testcase`."""
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            return
        # Every verdict loads this module, and only some read a report.
        from xml.etree import ElementTree

        try:
            for _, element in ElementTree.iterparse(report):
                if element.tag == "testcase":
                    result = _junit_result(element)
                    if result:
                        self.add(name_of(element.attrib), result.status, result.output)
                    # This frees the element, since a report may be large.
                    element.clear()
        except ElementTree.ParseError:
            # A broken report vouches for no test.
            self.passed.clear()

    def build(self) -> Outcome:
        return Outcome(**asdict(self))


def _junit_result(case: "Element") -> CaseResult | None:
    """Return the result in a `testcase` element, or None if it has neither a problem nor a name."""
    for child in case:
        if child.tag in ("failure", "error", "skipped"):
            status = CaseStatus.SKIPPED if child.tag == "skipped" else CaseStatus.FAILED
            return CaseResult(status, _XML_COLOUR_CODE.sub("", child.text or child.get("message", "")))
    return CaseResult(CaseStatus.PASSED) if "name" in case.attrib else None


def _without_middle(output: str) -> str:
    """Shorten a long output to its start and its end."""
    if len(output) <= _KEPT_OUTPUT_CHARACTERS:
        return output
    half = _KEPT_OUTPUT_CHARACTERS // 2
    return f"{output[:half]}\n{output[-half:]}"


class Request(Struct, frozen=True):
    """What upnotch asks of one run of a test gate. A runner ignores any field that it cannot honour."""

    # The options with which the tests draw the same random numbers every time.
    seeds: Sequence[str] = ()
    # The run may stop after this many failures. Zero means never.
    most_failures: int = 0
    # If there are any, only these tests have to run.
    only: Collection[str] = ()
    # These tests should not run, even if the runner's way to select `only` would match them too.
    without: Collection[str] = ()


class Runner(Struct, frozen=True):
    """A test runner that can name its tests."""

    # Finds the runner in a gate's command.
    command: re.Pattern[str]
    # Returns the command, changed so that it runs every test and names each.
    ask: Callable[[Side, str], str]
    # Adds the tests that ran to the outcome.
    read: Callable[[Side, OutcomeBuilder], None]
    # Returns the variables that pass a request on to the runner.
    variables: Callable[[Side, Request], dict[str, str]] | None = None
    # Returns the options for `Request.seeds`.
    seeds: Callable[[Side], list[str]] | None = None
    # Whether this runner reads only the tests that no other runner has reported, and so has to come last.
    is_last: bool = False
