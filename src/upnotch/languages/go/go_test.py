"""`go test` as a test gate: asks it to name every test, and reads from its output what became of each.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`.
"""

import re
from collections import defaultdict

from upnotch.execution.side import Side
from upnotch.languages.outcome import CaseStatus, OutcomeBuilder

COMMAND = re.compile(r"\bgo test\b")
# `=== RUN   TestSum/empty` says which test the next lines come from.
_TEST_IS_ACTIVE = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(?P<test>\S*)")
# Such as `--- FAIL: TestSum/empty (0.01s)`.
_TEST_ENDS = re.compile(r"--- (?P<word>PASS|FAIL|SKIP): (?P<test>\S+) \([\d.]+s\)$")
# Such as `ok  <tab>example.com/sums<tab>0.2s`. A package is named only after its tests.
_PACKAGE_ENDS = re.compile(r"(?:ok  |FAIL)\t(?P<package>\S+)")
_STATUS_BY_WORD = {"PASS": CaseStatus.PASSED, "FAIL": CaseStatus.FAILED, "SKIP": CaseStatus.SKIPPED}
_KEPT_OUTPUT_LINES = 500


def ask(side: Side, command: str) -> str:
    """Return the command, changed so that it names each test."""
    # The side on trial holds the change that is being judged. Go's cache spares it the tests of the packages that it
    # left alone. On any other side the cache would hide a flaky test, so `-count=1` switches it off.
    return COMMAND.sub("go test -v" if side.is_on_trial else "go test -v -count=1", command)


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `package::TestName`."""
    if "[build failed]" in outcome.done.stdout:
        outcome.did_not_build = True
    log = _PackageLog()
    # `whole_stdout` is empty if the output was too long to keep, since a part of it would misreport the tests.
    for line in outcome.whole_stdout.splitlines():
        if active := _TEST_IS_ACTIVE.search(line):
            log.active_test = active["test"]
        elif ends := _TEST_ENDS.search(line):
            log.active_test = ends["test"]
            log.statuses[ends["test"]] = _STATUS_BY_WORD[ends["word"]]
        elif package_ends := _PACKAGE_ENDS.match(line):
            if line.startswith("FAIL"):
                log.note_failed_package()
            for test, status in log.statuses.items():
                output = "" if status is CaseStatus.PASSED else log.output_of(test)
                outcome.add(f"{package_ends['package']}::{test}", status, output)
            log = _PackageLog()
        elif line != "FAIL":
            log.note_output(line)


class _PackageLog:
    """What the output has said so far of one package's tests."""

    def __init__(self) -> None:
        # This is the test that the next lines come from. It is empty until the first test starts.
        self.active_test = ""
        self.statuses: dict[str, CaseStatus] = {}
        # A subtest's lines are kept with those of its top-level test, since Go names that test's failure first.
        self._lines = defaultdict[str, list[str]](list)

    def note_output(self, line: str) -> None:
        self._lines[_top_level(self.active_test)].append(line)

    def note_failed_package(self) -> None:
        """A package that fails with no failed test has crashed. Blame the test that started last, if there is one."""
        if CaseStatus.FAILED not in self.statuses.values():
            self.statuses.setdefault(self.active_test or "TestMain", CaseStatus.FAILED)

    def output_of(self, test: str) -> str:
        """Return the end of what the test printed, or else of what was printed outside any test."""
        lines = self._lines[_top_level(test)] or self._lines[""]
        return "\n".join(lines[-_KEPT_OUTPUT_LINES:])


def _top_level(test: str) -> str:
    """Return `TestSum` for the subtest `TestSum/empty`."""
    return test.partition("/")[0]
