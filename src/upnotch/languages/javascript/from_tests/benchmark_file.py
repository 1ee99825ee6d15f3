"""Writes cases as a benchmark file that a person can read and edit, and that needs no library.

A *case* is a list of calls, and a *spec* describes one value. `calls/__init__.py` lists the specs.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from upnotch.languages.javascript.calls.source import Writer
from upnotch.languages.javascript.from_tests.choice import TriedCase
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec

_HEAD = """\
/* eslint-disable */
// @ts-nocheck
// Benchmarks that `upnotch init --from-tests` has made from the calls in the tests. Edit them as you like.
// Each returns its results, so that no call can be optimised away.
"""
_BENCH = """\
// upnotch supplies its own timer. This one serves when the file is run by hand.
const bench = globalThis.upnotchBench ?? (async (name, calls) => {
  let rounds = 0;
  const started = performance.now();
  for (; performance.now() - started < 500; rounds++) await calls();
  console.log(`${name}: ${((1000 * (performance.now() - started)) / rounds).toFixed(2)} µs`);
});
"""
# This stands after a file's path for its default export.
_DEFAULT = "#default"


class _ImportingWriter(Writer):
    """Writes calls, and keeps the imports that they need."""

    def __init__(self) -> None:
        super().__init__(self._import)
        self._names: dict[str, str] = {}

    def value(self, spec: Spec) -> str:
        if schema.tag(spec) == "global" and spec[2][1][:1] == ["default"]:
            file, (_, *keys) = spec[2]
            return super().value(["global", [], [file + _DEFAULT, keys]])
        return super().value(spec)

    def _import(self, source: str) -> str:
        if source not in self._names:
            words = re.findall(r"[A-Za-z][A-Za-z\d]*", PurePosixPath(source).stem) or ["own"]
            # The ending keeps the name from being a reserved word.
            name = words[0] + "".join(map(str.title, words[1:])) + ("Export" if source.endswith(_DEFAULT) else "Module")
            self._names[source] = name + (str(len(self._names)) if name in self._names.values() else "")
        return self._names[source]

    def imports(self) -> str:
        lines = []
        for source, name in self._names.items():
            binding = name if source.endswith(_DEFAULT) else f"* as {name}"
            # The file lies one folder below the repository's root.
            lines.append(f"import {binding} from {json.dumps('../' + source.removesuffix(_DEFAULT))};\n")
        return "".join(lines)


def render(benchmarks: Mapping[str, Sequence[TriedCase]]) -> str:
    """Return the file with a benchmark of each of these names, which plays all of its cases."""
    writer = _ImportingWriter()
    blocks = [_benchmark(writer, name, cases) for name, cases in benchmarks.items()]
    return "\n".join([_HEAD + writer.imports(), _BENCH, *blocks])


def code_of(case: TriedCase) -> str:
    """Return a case's calls as they would stand in the file."""
    return "\n".join(_calls(_ImportingWriter(), case))


def _benchmark(writer: Writer, name: str, cases: Sequence[TriedCase]) -> str:
    is_async = any(step.get("awaited") for case in cases for step in case.steps)
    start = f"await bench({json.dumps(name)}, {'async ' if is_async else ''}() =>"
    if all(len(case.steps) == 1 for case in cases):
        items = "".join(f"  {_calls(writer, case)[0]},\n" for case in cases)
        return f"{start} [\n{items}]);\n"
    body = "".join(_block(writer, case) for case in cases)
    return f"{start} {{\n  const results = [];\n{body}  return results;\n}});\n"


def _block(writer: Writer, case: TriedCase) -> str:
    """Write a case as statements. Its objects are made afresh each time, since a call may change them."""
    *earlier, last = _calls(writer, case)
    needed = {index for step in case.steps for index in schema.needed_steps(step)}
    lines = [f"const result{index} = {call};" if index in needed else f"{call};" for index, call in enumerate(earlier)]
    lines.append(f"results.push({last});")
    statements = "".join(f"    {line}\n" for line in lines)
    return f"  {{\n{statements}  }}\n" if earlier else f"  {lines[0]}\n"


def _calls(writer: Writer, case: TriedCase) -> list[str]:
    calls = []
    for index, step in enumerate(case.steps):
        call = f"await {writer.call(step)}" if step.get("awaited") else writer.call(step)
        calls.append(f"[...{call}]" if index in case.lazy_steps else call)
    return calls
