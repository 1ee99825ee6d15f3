"""Lays out the benchmarks as a file."""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence

from upnotch.languages.python.from_tests import source
from upnotch.languages.python.from_tests.source import BREAK, Names, Writer
from upnotch.languages.python.from_tests.uses import Use, key
from upnotch.oracle.portable import schema

_WIDTH = 120
# Beyond this the formatter, which gives each item of a list a line, would fill pages.
_MANY_ITEMS = 8
_HEADER = '''"""Benchmarks that `upnotch init --from-tests` built from the calls that the tests make.

Edit them as you like before `upnotch baseline`, which freezes this file. Test inputs tend to be small, so the best
edit is an input of the size that you really have. Each `calls` is timed, and has to do the same work every time.
"""

# ruff: noqa
# mypy: ignore-errors
'''


def _lines(statement: str, indent: int) -> list[str]:
    margin, call = " " * indent, re.fullmatch(r"((?:\w+ = )?(?:[\w.]+\()+)(.*?)(\)+)", statement)
    if not call or len(statement) <= _WIDTH - indent or statement.count(f",{BREAK}") < _MANY_ITEMS:
        return [margin + statement.replace(BREAK, " ")]
    opening, inside, closing = call.groups()
    # Brackets that were opened further in are closed on the last of the lines.
    inside, closing = inside + closing[opening.count("(") :], closing[: opening.count("(")]
    lines: list[str] = []
    for piece in inside.split(BREAK):
        if lines and len(lines[-1]) + len(piece) < _WIDTH - 4:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"{margin}    {piece}")
    return [margin + opening, *lines, f"{margin}{closing}  # fmt: skip"]


def _block(statements: Iterable[str], indent: int) -> list[str]:
    lines = []
    for statement, same in itertools.groupby(statements):
        if (times := len(list(same))) > 2:
            lines += [" " * indent + f"for _ in range({times}):", *_lines(statement, indent + 4)]
        else:
            lines += _lines(statement, indent) * times
    return lines


def _statements(use: Use, names: Names, taken: set[str], built: dict[tuple[int, str], str]) -> list[str]:
    """One for each step, or "" where `built` has its object already."""
    writer, statements = Writer(names, use.blobs), []
    needed = {reference[2][0] for step in use.steps for reference in schema.references(step)}
    recipe = key(use.steps[: use.set_up])
    for index, step in enumerate(use.steps):
        if index < use.set_up and (index, recipe) in built:
            writer.variables[index] = built[index, recipe]
            statements.append("")
            continue
        call = writer.call(step)
        if step["lazy"] == "coroutine":
            call = f"{names.of('asyncio', 'run')}({call})"
        elif step["lazy"]:
            call = f"{names.of('itertools', 'islice')}({call}, {step['take']:d})" if "take" in step else call
            call = f"list({call})"
        if index in needed:
            word = source.snake_case(step["kind"]).lstrip("0123456789_")
            word = word if word and step.get("object") and word not in names.reserved else "result"
            writer.variables[index] = variable = source.numbered(word, taken, names.reserved)
            taken.add(variable)
            names.variables.add(variable)
            call = f"{variable} = {call}"
        if index < use.set_up:
            built[index, recipe] = writer.variables.get(index, "")
        statements.append(call)
    return statements


def function(name: str, uses: Sequence[Use], names: Names) -> str:
    taken: set[str] = set()
    built: dict[tuple[int, str], str] = {}
    written = [(use.set_up, _statements(use, names, taken, built)) for use in uses]
    before = _block((line for set_up, lines in written for line in lines[:set_up] if line), 4)
    timed = _block((line for set_up, lines in written for line in lines[set_up:]), 8)
    body = [*before, *[""] * bool(before), "    def calls():", *timed, "", "    benchmark(calls)"]
    return "\n".join([f"def {name}(benchmark):", *body, ""])


def length(use: Use) -> int:
    """About the lines that it takes."""
    text = function("test", [use], Names())
    compile(text, "", "exec")
    return sum(1 if len(line) <= _WIDTH else 3 + len(line) // 80 for line in text.split("\n") if line) - 3


def _ruff(text: str, *args: str) -> str:
    options = ["--isolated", "--no-cache", "--quiet", "--target-version=py39", f"--line-length={_WIDTH}"]
    argv = [sys.executable, "-I", "-m", "ruff", *args, *options, "-"]
    return subprocess.run(argv, input=text, capture_output=True, check=True, encoding="utf-8").stdout


def file(benchmarks: Mapping[str, Sequence[Use]]) -> str:
    names = Names()
    names.reserved.update(benchmarks)
    functions = [function(name, uses, names) for name, uses in benchmarks.items()]
    imports = _ruff("\n".join(names.statements()), "check", "--select=I", "--fix-only")
    return _ruff("\n".join([_HEADER, imports, "", *functions]), "format")
