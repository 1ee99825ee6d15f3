"""Node's test runners as a test gate, also where a package's script runs them: reads what became of each test.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. Every Node process of that command loads a small script, the *probe*, which gets a
report out of vitest, jest, mocha, tape and node:test. ava, tap and uvu are read from what they print. Any other command
counts by its exit code.
"""

import contextlib
import re
import shlex
from collections import Counter
from pathlib import Path

import msgspec

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.javascript import PROBES
from upnotch.languages.javascript.node import DOES_NOT_COMPILE
from upnotch.languages.outcome import MAX_REPORT_BYTES, CaseStatus, OutcomeBuilder
from upnotch.repo import manifest

COMMAND = re.compile(r"\b(vitest|jest|_?mocha|ava|uvu|tape?|borp|bnt|qunit|tsx|node|npm|npx|pnpm|yarn|ts-scripts)\b")
_REPORTS_FOLDER = "node-reports"
# A line of a stack trace that is not in the project's own code, such as `at run (node:internal/main:12:3)`.
_LIBRARY_FRAME = re.compile(r"\n\s+at .*(node_modules|node:|<anonymous>\)).*")
# vitest 3 reports a timeout with the stack of an error that it has made beforehand, and with that error's message.
_VITEST_TIMEOUT_STAND_IN = "Error: STACK_TRACE_ERROR"
# This is how vitest, jest, mocha and node:test say that a test has run into their time limit.
_TIMED_OUT = re.compile(r"(?i).*((test|hook) timed out (in|after) |exceeded timeout of |timeout of \d+ms exceeded)")
# A JSON escape such as `\ud83d`. The group holds the escaped backslashes before it.
_ESCAPED_SURROGATE = re.compile(r"(?<!\\)((?:\\\\)*)\\ud[89a-f]\w\w")
# A test with any other status counts as skipped.
_STATUS_BY_WORD = {"passed": CaseStatus.PASSED, "failed": CaseStatus.FAILED}
# A result in TAP, such as `not ok 3 - parses # SKIP`, with the indented block that may follow it.
_TAP_RESULT = re.compile(
    r"(?m)^ *(?P<failed>not )?ok \d+(?: -)? (?P<name>.*?)(?: # (?P<directive>.*))?$"
    r"(?P<details>\n +---\n(?:.*\n)*? +\.\.\.$)?"
)
# uvu prints a file's name, and then a line such as ` parse  • • ✘   (2 / 3)` for each suite.
_UVU_LINE = re.compile(r"(?m)^(?P<file>\S+\.[cm]?[jt]sx?)$|^(?P<suite>[^•✘\n]*)(?P<marks>[•✘].*)\(\d+ / \d+\)$")


class _ReportedTest(msgspec.Struct, rename="camel"):
    """One test in the JSON report of vitest or jest."""

    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _ReportedFile(msgspec.Struct, rename="camel"):
    """One file of tests in the JSON report of vitest or jest."""

    name: str
    assertion_results: list[_ReportedTest]
    # There is a message if the file did not load, or if one of its hooks failed.
    message: str = ""


class _Report(msgspec.Struct, rename="camel"):
    """The part of the JSON report of vitest or jest that upnotch reads."""

    test_results: list[_ReportedFile]


class _Event(msgspec.Struct):
    """One result that the probe has heard a runner announce. It has no titles if a whole file has failed."""

    file: str
    titles: list[str]
    status: str
    output: str


def ask(side: Side, command: str) -> str:
    """Delete the old reports, and return the command, changed so that every Node process loads the probe."""
    reports = side.tmp / _REPORTS_FOLDER
    manifest.remove_folder(reports)
    reports.mkdir(parents=True)
    # NODE_OPTIONS takes a path in double quotes, as JSON writes it.
    quoted_probe = msgspec.json.encode(str(PROBES / "name_tests.cjs")).decode()
    option = shlex.quote(f" --require {quoted_probe}")
    return f'export UPNOTCH_REPORTS={shlex.quote(str(reports))} NODE_OPTIONS="$NODE_OPTIONS"{option}; {command}'


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `file::suite > test`."""
    for report in side.tmp.glob(f"{_REPORTS_FOLDER}/*.json"):
        for file in _reported_files(report, side.path):
            _add_file(outcome, file)
    for report in side.tmp.glob(f"{_REPORTS_FOLDER}/*.jsonl"):
        _add_events(outcome, _text(report, side.path))
    # node:test and tape print TAP too, and would have their tests counted twice.
    if not (outcome.passed or outcome.not_passed):
        printed = plain(outcome.whole_stdout).replace(f"{side.path}/", "")
        _add_tap(outcome, printed)
        _add_uvu(outcome, printed)
    outcome.timed_out.update(name for name, result in outcome.not_passed.items() if _TIMED_OUT.match(result.output))


def _text(report: Path, checkout: Path) -> str:
    """Return a report, with paths from the checkout's root. An unreadable report is empty."""
    if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
        return ""
    # A test's name may hold half a surrogate pair, which msgspec refuses.
    text = _ESCAPED_SURROGATE.sub(r"\1?", report.read_text("utf-8", errors="replace"))
    return text.replace(f"file://{checkout}/", "").replace(f"{checkout}/", "")


def _reported_files(report: Path, checkout: Path) -> list[_ReportedFile]:
    try:
        return msgspec.json.decode(_text(report, checkout), type=_Report).test_results
    except msgspec.DecodeError:
        return []


def _add_file(outcome: OutcomeBuilder, file: _ReportedFile) -> None:
    """Add a file's tests to the outcome. A failure outside its tests counts as a failed test with the file's name."""
    for test in file.assertion_results:
        name = " > ".join(title for title in (*test.ancestor_titles, test.title) if title)
        status = _STATUS_BY_WORD.get(test.status, CaseStatus.SKIPPED)
        first_failure = test.failure_messages[0] if test.failure_messages else ""
        first_failure = first_failure.replace(_VITEST_TIMEOUT_STAND_IN, "Error: Test timed out in vitest.")
        outcome.add(f"{file.name}::{name}", status, _LIBRARY_FRAME.sub("", first_failure))
    # jest repeats the failures of a file's tests in its message.
    if file.message and not any(test.status == "failed" for test in file.assertion_results):
        outcome.add(file.name, CaseStatus.FAILED, file.message)
        if DOES_NOT_COMPILE.search(file.message):
            outcome.did_not_build = True


def _add_events(outcome: OutcomeBuilder, lines: str) -> None:
    for line in lines.split("\n"):
        # A process that is killed may leave half a line.
        with contextlib.suppress(msgspec.DecodeError):
            event = msgspec.json.decode(line, type=_Event)
            name = "::".join(filter(None, [event.file, " > ".join(event.titles)]))
            status = _STATUS_BY_WORD.get(event.status, CaseStatus.SKIPPED)
            outcome.add(name, status, _LIBRARY_FRAME.sub("", event.output))


def _add_tap(outcome: OutcomeBuilder, printed: str) -> None:
    """Add the results that were printed as TAP. Many may be called `should be equal`, so repeats are numbered."""
    seen: Counter[str] = Counter()
    for result in _TAP_RESULT.finditer(printed):
        status = CaseStatus.FAILED if result["failed"] else CaseStatus.PASSED
        if (result["directive"] or "").upper().startswith(("SKIP", "TODO")):
            status = CaseStatus.SKIPPED
        outcome.add(_numbered(result["name"], seen), status, result["details"] or "")


def _add_uvu(outcome: OutcomeBuilder, printed: str) -> None:
    """Add uvu's tests. It names only those that fail, so each is known by its place in its suite."""
    seen: Counter[str] = Counter()
    file = ""
    for line in _UVU_LINE.finditer(printed):
        file = line["file"] or file
        for mark in re.findall("[•✘]", line["marks"] or ""):
            name = _numbered("::".join(filter(None, [file, line["suite"].strip() or "test"])), seen)
            if mark == "•":
                outcome.add(name, CaseStatus.PASSED)
            else:
                outcome.add(name, CaseStatus.FAILED, _LIBRARY_FRAME.sub("", printed[line.end() :]))


def _numbered(name: str, seen: Counter[str]) -> str:
    seen[name] += 1
    return f"{name} ({seen[name]})" if seen[name] > 1 else name
