"""`cargo test` as a test gate: asks it to name every test, and reads from its output what became of each.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. Cargo runs one *program* for each library, binary and file of tests.
"""

import re
from collections import Counter
from collections.abc import Iterator

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.outcome import CaseResult, CaseStatus, OutcomeBuilder

# Such as `cargo +nightly test`, and then its arguments up to the end of that shell command.
COMMAND = re.compile(
    r"""\b(?P<program>cargo(?: +[+-]\S+)* +t(?:est)?)(?![\w-])(?P<arguments>(?:'[^'\n]*'|"[^"\n]*"|[^;&|\n'"])*)"""
)
# These options hide the tests' names, or mix other words in with them. `--no-fail-fast` is removed too, since upnotch
# adds it and cargo takes it only once.
_UNWANTED_OPTION = re.compile(
    r" +(?:-q|--quiet|-v+|--verbose|--no-?capture|--show-output|--no-fail-fast|--format[ =]terse)(?![^\s)])"
)
# Such as `Running unittests src/lib.rs (target/debug/deps/sums-0123456789abcdef)`, or `Doc-tests sums`.
_PROGRAM_STARTS = re.compile(
    r"^ +(?:Running (?:unittests )?(?P<file>.+?\.rs) \(.*?(?P<crate>[^/]+)-[0-9a-f]{16}\)|Doc-tests (?P<library>\S+))$",
    re.MULTILINE,
)
# Such as `test sums::empty ... ok`. What a test's own child prints may land between its name and the last word.
_TEST_LINE = re.compile(r"\btest (\S.*?)(?: - should panic)? \.\.\. (ok|ignored|FAILED|)")
# A doc test's name ends like `Sum::add (line 12)`.
_DOC_TEST_LINE_NUMBER = re.compile(r" ?\(line (\d+)\)")
_GENERIC_PARAMETERS = re.compile(r"<.*>")
# This reaches from the first failure's output to the indented list of all failures.
_FAILURE_SECTION = re.compile(
    r"^failures:\n\n.*?^failures:\n(?P<names>(?:    [^\n]+\n)+)\n(?=test result: )", re.MULTILINE | re.DOTALL
)
_FAILURE_HEADING = re.compile(r"^---- (.+) stdout ----\n", re.MULTILINE)
_COULD_NOT_COMPILE = re.compile(r"^error: could not compile ", re.MULTILINE)
_PROGRAM_FAILED = re.compile(r"^error: (?:doc)?test failed", re.MULTILINE)
_USUAL_HARNESS_STARTS = re.compile(r"^running \d+ tests?$", re.MULTILINE)
# A program that crashed, or has a harness of its own, counts as one test of this name.
_WHOLE_PROGRAM = "main"


def ask(side: Side, command: str) -> str:
    """Return the command, changed so that it runs every test program and names each test."""
    # Cargo names each program on stderr, and the program names its tests on stdout.
    settings = "exec 2>&1; export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false RUST_TEST_NOCAPTURE=0"
    return f"{settings}; {COMMAND.sub(_with_wanted_options, command)}"


def _with_wanted_options(command: re.Match[str]) -> str:
    program = _UNWANTED_OPTION.sub("", command["program"])
    arguments = _UNWANTED_OPTION.sub("", command["arguments"])
    return f"{program} --no-fail-fast{arguments}"


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `program::test`."""
    output = plain(outcome.done.stdout)
    if _COULD_NOT_COMPILE.search(output):
        outcome.did_not_build = True
    # Rust's tests stand inside source files, so a change may add new tests.
    outcome.may_grow = True
    # With a part of the output missing, the rest would misreport the tests.
    if outcome.done.truncated:
        return
    for program, program_output in _programs(output):
        for name, result in _with_doc_tests_numbered(_results(program_output)).items():
            outcome.add(f"{program}::{name}", result.status, result.output)


def _programs(output: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each test program that ran, with its part of the output."""
    headings = list(_PROGRAM_STARTS.finditer(output))
    ends = [*(heading.start() for heading in headings[1:]), len(output)]
    for heading, end in zip(headings, ends, strict=False):
        yield _program_name(heading), output[heading.end() : end]


def _program_name(heading: re.Match[str]) -> str:
    """Return the name of a test program, given the match of `_PROGRAM_STARTS` on its first line."""
    if heading["library"]:
        return f"{heading['library']} (doc)"
    # Every package of a workspace has a `src/lib.rs`, so the file alone would not tell them apart.
    if heading["file"] == "src/lib.rs":
        return heading["crate"]
    if heading["file"].startswith("src/"):
        return f"{heading['crate']} (bin)"
    return heading["file"]


def _results(output: str) -> dict[str, CaseResult]:
    """Return what became of the tests of one program, by name."""
    has_ended = "\ntest result: " in output
    results = {}
    for name, word in _TEST_LINE.findall(_FAILURE_SECTION.sub("", output)):
        has_crashed = not word and not has_ended
        if word == "FAILED" or has_crashed:
            results[name] = CaseResult(CaseStatus.FAILED, output)
        else:
            results[name] = CaseResult(CaseStatus.SKIPPED if word == "ignored" else CaseStatus.PASSED)
    for name, test_output in _listed_failures(output):
        results[_full_name(name, results)] = CaseResult(CaseStatus.FAILED, test_output)
    if _PROGRAM_FAILED.search(output):
        if not any(result.status is CaseStatus.FAILED for result in results.values()):
            results[_WHOLE_PROGRAM] = CaseResult(CaseStatus.FAILED, output)
    elif not _USUAL_HARNESS_STARTS.search(output):
        results[_WHOLE_PROGRAM] = CaseResult(CaseStatus.PASSED)
    return results


def _listed_failures(output: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each test in the closing list of failures, with what it printed."""
    for section in _FAILURE_SECTION.finditer(output):
        # The split gives the text before the first heading, and then a name and an output for each test.
        pieces = _FAILURE_HEADING.split(output[section.start() : section.start("names")])
        output_by_name = dict(zip(pieces[1::2], pieces[2::2], strict=True))
        for name in map(str.strip, section["names"].splitlines()):
            yield name, output_by_name.get(name, "").removesuffix("failures:\n")


def _full_name(listed_name: str, results: dict[str, CaseResult]) -> str:
    """Return the name that a failed test ran under. The list of failures drops an ending such as ` - compile`."""
    if listed_name in results:
        return listed_name
    return next((name for name in results if name.startswith(f"{listed_name} - ")), listed_name)


def _with_doc_tests_numbered(results: dict[str, CaseResult]) -> dict[str, CaseResult]:
    """Rename each doc test to its item and a count, such as `Sum::add #2`.

    Cargo names a doc test by its line number, which any edit above the test would change.
    """
    renamed = {}
    line_numbers = {}
    for name, result in results.items():
        if line_number := _DOC_TEST_LINE_NUMBER.search(name):
            line_numbers[name] = int(line_number[1])
        else:
            renamed[name] = result
    counts = Counter[str]()
    for name in sorted(line_numbers, key=lambda name: line_numbers[name]):
        item = _GENERIC_PARAMETERS.sub("", _DOC_TEST_LINE_NUMBER.sub("", name)).removesuffix(" -")
        if results[name].status is CaseStatus.SKIPPED:
            item += " (ignored)"
        counts[item] += 1
        renamed[f"{item} #{counts[item]}"] = results[name]
    return renamed
