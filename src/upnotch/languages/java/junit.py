"""Maven's Surefire and Gradle, which leave a JUnit report for each class."""

import re
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.outcome import Outcome
from upnotch.repo import manifest

COMMAND = re.compile(r"(?<![^\s;&|(/])(?:(mvnw?)|gradlew?)(?= )")
_REPORT = re.compile(r"(^|/)(surefire-reports|failsafe-reports|test-results(/[^/]+)?)/TEST-[^/]*\.xml$")


def _reports(side: Side) -> list[Path]:
    files = [path for path, entry in manifest.walk(side.path) if _REPORT.search(path) and not entry.is_symlink()]
    return [side.path / path for path in sorted(set(files) - set(side.checkout.tracked()))] if files else []


def ask(side: Side, command: str) -> str:
    # An old report would speak for a test that no longer runs. Without its reports, Gradle runs the tests again.
    for report in _reports(side):
        report.unlink()
    return COMMAND.sub(lambda found: f"{found[0]} {'--fail-at-end' if found[1] else '--continue'}", command)


def read(side: Side, outcome: Outcome) -> None:
    outcome.did_not_build |= bool(re.search("COMPILATION ERROR|Compilation failed", outcome.done.output))
    for report in _reports(side):
        outcome.add_junit(report, lambda case: f"{case.get('classname', '')}::{case.get('name', '')}")
