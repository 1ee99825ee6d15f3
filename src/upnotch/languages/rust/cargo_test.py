"""`cargo test`."""

import re
from collections import Counter

from upnotch.core.text import plain
from upnotch.execution.side import Side
from upnotch.languages.outcome import FAILED, SKIPPED, Outcome

COMMAND = re.compile(r"""\b(cargo(?: +[+-]\S+)* +t(?:est)?)(?![\w-])((?:'[^'\n]*'|"[^"\n]*"|[^;&|\n'"])*)""")
# Options that hide the names, or mix other words in with them.
_UNWANTED = re.compile(
    r" +(?:-q|--quiet|-v+|--verbose|--no-?capture|--show-output|--no-fail-fast|--format[ =]terse)(?![^\s)])"
)
_PROGRAM = re.compile(r"^ +(?:Running (?:unittests )?(.+?\.rs) \(.*?([^/]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$", re.M)
_TEST = re.compile(r"\btest (\S.*?)(?: - should panic)? \.\.\. (ok|ignored|FAILED|)")
_LINE = re.compile(r" ?\(line (\d+)\)")
# From the first failure's output to the list of all failures.
_FAILURES = re.compile(r"^failures:\n\n.*?^failures:\n((?:    [^\n]+\n)+)\n(?=test result: )", re.M | re.S)


def ask(side: Side, command: str) -> str:
    command = COMMAND.sub(lambda run: f"{_UNWANTED.sub('', run[1])} --no-fail-fast{_UNWANTED.sub('', run[2])}", command)
    # Cargo names each program on stderr, and the program names its tests on stdout.
    return f"exec 2>&1; export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false RUST_TEST_NOCAPTURE=0; {command}"


def read(side: Side, outcome: Outcome) -> None:
    output = plain(outcome.done.stdout)
    outcome.did_not_build |= bool(re.search(r"^error: could not compile ", output, re.M))
    outcome.may_grow = True
    parts = [""] if outcome.done.truncated else _PROGRAM.split(output)
    for file, program, library, text in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        # Every package of a workspace has a `src/lib.rs`.
        place = library or (program if file.startswith("src/") else file)
        place += " (doc)" if library else " (bin)" * (place == program and file != "src/lib.rs")
        for name, (how, said) in _steady(_tests(text)).items():
            outcome.add(f"{place}::{name}", how, said)


def _tests(text: str) -> dict[str, tuple[str | None, str]]:
    """Those of one program. What a test's own child prints may land between its name and its `ok`."""
    has_ended = "\ntest result: " in text
    found: dict[str, tuple[str | None, str]] = {}
    for name, word in _TEST.findall(_FAILURES.sub("", text)):
        has_failed = word == "FAILED" or not (word or has_ended)
        found[name] = (FAILED, text) if has_failed else (SKIPPED if word == "ignored" else None, "")
    for failures in _FAILURES.finditer(text):
        said = re.split(r"^---- (.+) stdout ----\n", text[failures.start() : failures.start(1)], flags=re.M)
        outputs = dict(zip(said[1::2], said[2::2], strict=True))
        for name in map(str.strip, failures[1].splitlines()):
            shown = name if name in found else next((test for test in found if test.startswith(f"{name} - ")), name)
            found[shown] = FAILED, outputs.get(name, "").removesuffix("failures:\n")
    # A program that crashed, or has a harness of its own, counts as one test.
    if re.search(r"^error: (?:doc)?test failed", text, re.M):
        if not any(how == FAILED for how, _ in found.values()):
            found["main"] = FAILED, text
    elif not re.search(r"^running \d+ tests?$", text, re.M):
        found["main"] = None, ""
    return found


def _steady(tests: dict[str, tuple[str | None, str]]) -> dict[str, tuple[str | None, str]]:
    """A doc test is named by its line, which any edit above it moves. Number those of each item instead."""
    lines = {name: int(line[1]) for name in tests if (line := _LINE.search(name))}
    renamed, seen = {name: result for name, result in tests.items() if name not in lines}, Counter[str]()
    for name in sorted(lines, key=lines.__getitem__):
        item = re.sub(r"<.*>", "", _LINE.sub("", name)).removesuffix(" -") + " (ignored)" * (tests[name][0] == SKIPPED)
        seen[item] += 1
        renamed[f"{item} #{seen[item]}"] = tests[name]
    return renamed
