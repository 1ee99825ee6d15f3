"""vitest as a test gate, also where a package's script runs it: reads what became of each test.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. Every Node process of that command loads a small script, the *probe*, which makes each
vitest write a JSON report. A command that runs no vitest leaves no report, and counts by its exit code.
"""

import re
import shlex
from pathlib import Path

import msgspec

from upnotch.execution.side import Side
from upnotch.languages.javascript import PROBES
from upnotch.languages.javascript.node import DOES_NOT_COMPILE
from upnotch.languages.outcome import MAX_REPORT_BYTES, CaseStatus, OutcomeBuilder
from upnotch.repo import manifest

COMMAND = re.compile(r"\b(vitest|npm|npx|pnpm|yarn|ts-scripts|node --run)\b")
_REPORTS_FOLDER = "vitest-reports"
# A line of a stack trace that is not in the project's own code, such as `at run (node:internal/main:12:3)`.
_LIBRARY_FRAME = re.compile(r"\n\s+at .*(node_modules|node:|<anonymous>\)).*")
# A JSON escape such as `\ud83d`. The group holds the escaped backslashes before it.
_ESCAPED_SURROGATE = re.compile(r"(?<!\\)((?:\\\\)*)\\ud[89a-f]\w\w")
# A test with any other status counts as skipped.
_STATUS_BY_WORD = {"passed": CaseStatus.PASSED, "failed": CaseStatus.FAILED}


class _ReportedTest(msgspec.Struct, rename="camel"):
    """One test in vitest's JSON report."""

    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _ReportedFile(msgspec.Struct, rename="camel"):
    """One file of tests in vitest's JSON report."""

    name: str
    assertion_results: list[_ReportedTest]
    # There is a message if the file did not load, or if one of its hooks failed.
    message: str = ""


class _VitestReport(msgspec.Struct, rename="camel"):
    """The part of vitest's JSON report that upnotch reads."""

    test_results: list[_ReportedFile]


def ask(side: Side, command: str) -> str:
    """Delete the old reports, and return the command, changed so that every Node process loads the probe."""
    reports = side.tmp / _REPORTS_FOLDER
    manifest.remove_folder(reports)
    # NODE_OPTIONS takes a path in double quotes, as JSON writes it.
    quoted_probe = msgspec.json.encode(str(PROBES / "vitest_tests.cjs")).decode()
    option = shlex.quote(f" --require {quoted_probe}")
    return f'export UPNOTCH_REPORTS={shlex.quote(str(reports))} NODE_OPTIONS="$NODE_OPTIONS"{option}; {command}'


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `file::suite > test`."""
    for report in side.tmp.glob(f"{_REPORTS_FOLDER}/*.json"):
        for file in _reported_files(report, side.path):
            _add_file(outcome, file)


def _reported_files(report: Path, checkout: Path) -> list[_ReportedFile]:
    """Return the files in a report, with paths from the checkout's root. An unreadable report has none."""
    if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
        return []
    # A test's name may hold half a surrogate pair, which msgspec refuses.
    text = _ESCAPED_SURROGATE.sub(r"\1?", report.read_text("utf-8", errors="replace"))
    try:
        return msgspec.json.decode(text.replace(f"{checkout}/", ""), type=_VitestReport).test_results
    except msgspec.DecodeError:
        return []


def _add_file(outcome: OutcomeBuilder, file: _ReportedFile) -> None:
    """Add a file's tests to the outcome. A failure outside its tests counts as a failed test with the file's name."""
    for test in file.assertion_results:
        name = " > ".join(title for title in (*test.ancestor_titles, test.title) if title)
        status = _STATUS_BY_WORD.get(test.status, CaseStatus.SKIPPED)
        first_failure = test.failure_messages[0] if test.failure_messages else ""
        outcome.add(f"{file.name}::{name}", status, _LIBRARY_FRAME.sub("", first_failure))
    if file.message:
        outcome.add(file.name, CaseStatus.FAILED, file.message)
        if DOES_NOT_COMPILE.search(file.message):
            outcome.did_not_build = True
