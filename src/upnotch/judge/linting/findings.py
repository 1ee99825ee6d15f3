"""Reads any linter's output for the files that it complains of, and words what became of one linter."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from upnotch.core.text import plain, some
from upnotch.languages.linting.tools import Linter
from upnotch.verdict.checks import Check, passed, unchecked

CHECK = "linters"
# eslint and its like name a file on a line of its own, and start each of its findings with a line and a column.
_BELOW_ITS_FILE = re.compile(r"\s+(?:\W+ +)?\d+:\d+\s")
_NO_FINDING = re.compile(r": note: ")


class Result(NamedTuple):
    """What became of one linter on a change."""

    linter: Linter
    # It has "failed" only for findings that are held against the change.
    outcome: Literal["passed", "failed", "missing", "unchecked"]
    # This is a clause or a sentence on the outcome. It follows the linter's name.
    why: str = ""
    # These are the linter's lines on what the change has added, quoted.
    quoted: str = ""


def by_file(output: str, files: Iterable[str], folder: str) -> dict[str, list[str]]:
    """Return the lines of some output that are findings in each of these files. The linter has run in `folder`."""
    names = {path.removeprefix(folder): path for path in files} | {path: path for path in files}
    named = re.compile(rf"(?<![\w./-])(?:\./)?({'|'.join(map(re.escape, names))})(?![\w./-])([:(]\d+)?")
    findings = defaultdict(list)
    heading = None
    for line in plain(output).splitlines():
        if _BELOW_ITS_FILE.match(line):
            if heading:
                findings[heading].append(f"{heading}:{line.strip()}")
        elif (place := named.search(line)) and place[2]:
            if not _NO_FINDING.search(line):
                findings[names[place[1]]].append(line)
        elif line.strip():
            heading = names[place[1]] if place else None
    return dict(findings)


def missing_sentences(linters: Sequence[Linter]) -> list[str]:
    """Say that these linters are not installed, in one sentence for each command that installs some."""
    by_command = defaultdict(list)
    for linter in linters:
        by_command[linter.install].append(linter.name)
    return [f"Not installed: {some(dict.fromkeys(names))}. Run `{command}`." for command, names in by_command.items()]


def quoted(results: Iterable[Result]) -> str:
    """Return the new findings below the names of their linters, to be appended to a message. It may be empty."""
    return "".join(dict.fromkeys(f"\n{each.linter.name}:{each.quoted}" for each in results if each.quoted))


def passed_names(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(f"{each.linter.name} {each.why}".strip() for each in results if each.outcome == "passed"))


def doubts(results: Iterable[Result]) -> list[str]:
    """Return a sentence for each linter that has run and has not passed."""
    doubtful = (each for each in results if each.outcome in ("failed", "unchecked"))
    return list(dict.fromkeys(f"{each.linter.name} {each.why}" for each in doubtful))


def check_of(results: Sequence[Result]) -> Check:
    """Return one check for all the linters. It has passed only if each has."""
    names = ", ".join(passed_names(results))
    missing = missing_sentences([each.linter for each in results if each.outcome == "missing"])
    if not (problems := [*doubts(results), *missing]):
        return passed(CHECK, names)
    return unchecked(CHECK, " ".join([*problems, f"Passed: {names}."] if names else problems))
