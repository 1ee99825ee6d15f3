"""Maven's Surefire and Gradle as a test gate. Both leave a JUnit report for each class of tests.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read` to learn from the reports what became of each test.
"""

import re
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.outcome import OutcomeBuilder
from upnotch.repo import manifest

# `mvn`, `gradle` or the wrapper of either, as a word of its own or at the end of a path such as `./gradlew`.
COMMAND = re.compile(r"(?<![^\s;&|(/])(?:(?P<maven>mvnw?)|gradlew?)(?= )")
# Such as `target/surefire-reports/TEST-p.SumTest.xml` or `build/test-results/test/TEST-p.SumTest.xml`.
_REPORT_PATH = re.compile(r"(^|/)(surefire-reports|failsafe-reports|test-results(/[^/]+)?)/TEST-[^/]*\.xml$")
_COMPILATION_FAILED = re.compile("COMPILATION ERROR|Compilation failed")


def ask(side: Side, command: str) -> str:
    """Delete the old reports, and return the command, changed so that it goes on after a module has failed."""
    # An old report would speak for a test that no longer runs. Without its reports, Gradle runs the tests again.
    for report in _reports(side):
        report.unlink()
    return COMMAND.sub(_with_option_to_go_on, command)


def _with_option_to_go_on(program: re.Match[str]) -> str:
    option = "--fail-at-end" if program["maven"] else "--continue"
    return f"{program[0]} {option}"


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `package.Class::method`."""
    if _COMPILATION_FAILED.search(outcome.done.output):
        outcome.did_not_build = True
    for report in _reports(side):
        outcome.add_junit(report, lambda case: f"{case.get('classname', '')}::{case.get('name', '')}")


def _reports(side: Side) -> list[Path]:
    """Return the reports that builds have left in the checkout. A report that git tracks is not the work of a build."""
    paths = {path for path, entry in manifest.walk(side.path) if _REPORT_PATH.search(path) and not entry.is_symlink()}
    if not paths:
        return []
    return [side.path / path for path in sorted(paths.difference(side.checkout.tracked()))]
