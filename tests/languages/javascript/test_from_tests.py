"""`init --from-tests` in a JavaScript project that has nothing installed."""

import json

import pytest
from npm import needs_node

_SOURCE = """
export function words(text) { return text.split(" ").filter((word) => word); }
export function each(items, visit) { for (const item of items) if (item) visit(item); }
export function* letters(text) { for (const letter of text) if (letter !== " ") yield letter; }
export async function later(items) { return items.map((item) => (item ? 1 : 0)); }
export function shout(text) { for (const letter of text) if (letter) console.log(letter); }
export class Tally {
  counts = new Map();
  add(items) { for (const item of items) this.counts.set(item, (this.counts.get(item) ?? 0) + 1); }
}
"""
_TESTS = """
import assert from "node:assert";
import test from "node:test";
import { Tally, each, later, letters, shout, words } from "./index.js";
test("all", async () => {
  const seen = [];
  words("a  b c");
  assert.throws(() => words(null));
  each([1, 0, 2], (item) => seen.push(item));
  [...letters("a b c")];
  await later([1, 0, 1]);
  shout("abc");
  new Tally().add(["a", "b", "a"]);
});
"""


@needs_node(20)
@pytest.mark.slow
def test_the_calls_of_the_tests_become_benchmarks(project):
    project.write("package.json", json.dumps({"type": "module", "scripts": {"test": "node --test"}}))
    project.write("index.js", _SOURCE)
    project.write("test.js", _TESTS)
    project.commit()
    project.run("init", "--from-tests").ok()
    text = project.read("benchmarks/bench_from_tests.mjs")
    for call in ('.words("a  b c")', '[...indexModule.letters("a b c")]', "await indexModule.later(", "result0.add("):
        assert call in text
    # These throw, need a variable of the test's, and print.
    for call in ("null", ".each(", ".shout("):
        assert call not in text
    # The oracle sees the calls of the written file.
    assert not any("not checked" in warning for warning in project.baseline()["warnings"])


def test_a_language_without_the_flag_gets_advice(project):
    project.write("go.mod", "module x\n")
    project.write("x_test.go", "")
    project.commit()
    project.run("init", "--from-tests").refused("Go project", "func Benchmark")
