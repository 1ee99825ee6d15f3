"""vitest, also where a package's script runs it. A script that runs none leaves no report, and counts by its exit."""

import re
import shlex

import msgspec

from upnotch.execution.side import Side
from upnotch.languages.javascript import PROBES
from upnotch.languages.javascript.node import DOES_NOT_COMPILE
from upnotch.languages.outcome import FAILED, SKIPPED, Outcome
from upnotch.repo import manifest

COMMAND = re.compile(r"\b(vitest|npm|npx|pnpm|yarn|ts-scripts|node --run)\b")
_LIBRARY_FRAME = re.compile(r"\n\s+at .*(node_modules|node:|<anonymous>\)).*")
_MAX_REPORT_BYTES = 200 * 2**20


class _Test(msgspec.Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _File(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_Test]
    message: str = ""


class _Report(msgspec.Struct, rename="camel"):
    test_results: list[_File]


def ask(side: Side, command: str) -> str:
    manifest.remove_folder(reports := side.tmp / "vitest-reports")
    option = shlex.quote(f" --require {msgspec.json.encode(str(PROBES / 'vitest_tests.cjs')).decode()}")
    return f'export UPNOTCH_REPORTS={shlex.quote(str(reports))} NODE_OPTIONS="$NODE_OPTIONS"{option}; {command}'


def read(side: Side, outcome: Outcome) -> None:
    for report in side.tmp.glob("vitest-reports/*.json"):
        if not report.is_file() or report.stat().st_size > _MAX_REPORT_BYTES:
            continue
        # A test's name may hold half a surrogate pair, which msgspec refuses.
        text = re.sub(r"(?<!\\)((?:\\\\)*)\\ud[89a-f]\w\w", r"\1?", report.read_text("utf-8", errors="replace"))
        try:
            files = msgspec.json.decode(text.replace(f"{side.path}/", ""), type=_Report).test_results
        except msgspec.DecodeError:
            continue
        for file in files:
            _add(outcome, file)


def _add(outcome: Outcome, file: _File) -> None:
    for test in file.assertion_results:
        name = " > ".join(filter(None, [*test.ancestor_titles, test.title]))
        said = _LIBRARY_FRAME.sub("", "".join((test.failure_messages or [])[:1]))
        outcome.add(f"{file.name}::{name}", {"passed": None, "failed": FAILED}.get(test.status, SKIPPED), said)
    # It did not load, or one of its hooks failed.
    if file.message:
        outcome.add(file.name, FAILED, file.message)
        outcome.did_not_build |= bool(DOES_NOT_COMPILE.search(file.message))
