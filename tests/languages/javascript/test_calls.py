"""The oracle's recorder for JavaScript. The corpus has its verdicts under the benchmark runners."""

import json
import os
import random
import re
import subprocess

import pytest
from npm import needs_node

from upnotch.languages.javascript import PROBES
from upnotch.languages.javascript.calls import derived, patterns, source, tape
from upnotch.oracle.recorder import Listing
from upnotch.oracle.recording import Recording

pytestmark = needs_node(20)

_LIBRARY = """
class Stack {
  #items = [];
  label = "stack";
  spare = [];
  push(item) { this.#items.push(item); return this; }
  top() { return this.#items.at(-1); }
}
const adder = (step) => (number) => number + step;
const echo = (...values) => values;
async function check(number) { if (number < 0) throw new RangeError("negative"); return new Stack(); }
"""
_CALLS = r"""
const stack = new lib.Stack().push(1);
stack.push(stack.label).top();
lib.adder(2)(3);
lib.echo(undefined, -0, NaN, 5n, "\ud83d", new Date(7), /a/g, new Map([[1, new Set([2])]]), Buffer.from("é"));
lib.echo(JSON.parse('{"__proto__": 1}'), Object.create(null), new Float32Array([1.5]), (x) => x + 1, Math.abs);
lib.check(-1).catch(() => lib.check(1)).then((made) => made.top());
"""
_NAMES = "{ Stack, adder, echo, check }"


@pytest.mark.parametrize(
    ("library", "exports", "caller", "imports"),
    [
        ("lib.cjs", f"module.exports = {_NAMES};", "test.cjs", 'const lib = require("./lib.cjs");'),
        ("lib.cjs", f"module.exports = {_NAMES};", "test.mjs", 'import lib from "./lib.cjs";'),
        ("lib.mjs", f"export {_NAMES};", "test.mjs", 'import * as lib from "./lib.mjs";'),
    ],
)
def test_calls_are_recorded_however_a_module_is_loaded_and_written_as_code(tmp_path, library, exports, caller, imports):
    root = tmp_path.resolve()
    (root / library).write_text(_LIBRARY + exports)
    (root / caller).write_text(imports + _CALLS)
    settings = {"root": str(root), "folder": str(root), "scope": [library], "tracked": [library, caller]}
    (root / "settings.json").write_text(json.dumps(settings))
    env = os.environ | {"UPNOTCH_RECORD": str(root / "settings.json")}
    subprocess.run(["node", "--require", PROBES / "calls" / "record.cjs", caller], cwd=root, env=env, check=True)

    (calls,) = tape.read([[list(map(json.loads, file.read_text().splitlines())) for file in root.glob("*.tape")]])
    assert set(calls.tests) == {"Stack", "Stack.push", "Stack.top", "adder", "adder()", "echo", "check"}
    on_stack, on_promised = calls.tests["Stack.top"]
    assert [step["name"] for step in on_stack] == ["Stack", "Stack.push", "Stack.push", "Stack.top"]
    assert on_stack[0]["reads"] == {"Stack": ["label"]}
    assert calls.tests["check"][0][0]["raised"] == "RangeError"

    cases = [on_stack, on_promised, *calls.tests["adder()"], *calls.tests["echo"]]
    blocks = ["{\n" + "\n".join(source.write_code(Listing([], steps, set(), []), False)) + "\n}" for steps in cases]
    (root / "input.mjs").write_text("\n".join(blocks))
    printed = subprocess.run(["node", "input.mjs"], cwd=root, capture_output=True, text=True, check=True).stdout
    assert " ".join(printed.split()) == (
        r"stack undefined 5 [ undefined, -0, NaN, 5n, '\ud83d', 1970-01-01T00:00:00.007Z, /a/g, "
        "Map(1) { 1 => Set(1) { 2 } }, <Buffer c3 a9> ] [ { ['__proto__']: 1 }, [Object: null prototype] {}, "
        "Float32Array(1) [ 1.5 ], [Function (anonymous)], [Function: abs] ]"
    )


def test_a_replay_reports_pollution_and_tells_a_thrown_error_from_an_accident(tmp_path):
    (tmp_path / "lib.js").write_text("""
        exports.set = (outer, inner) => void ({}[outer][inner] = 1);
        exports.has = (key) => key in {};
        exports.refuse = () => { throw new TypeError("no"); };
        exports.save = (file) => require("fs").writeFileSync(file, "");
    """)
    calls = [("set", "__proto__", "admin"), ("has", "admin"), ("set", "a", "b"), ("refuse",), ("save", "saved")]
    steps = [{"name": name, "f": ["global", [], ["lib.js", ["default", name]]], "args": args} for name, *args in calls]
    cases = [{"steps": [step], "limit": 60} for step in steps]
    request = {"task": "answer", "files": ["lib.js"], "cases": cases, "out": "out"}
    (tmp_path / "request").write_text(json.dumps(request))
    subprocess.run(["node", PROBES / "calls" / "replay.mjs", "request"], cwd=tmp_path, check=True)

    *answers, saving = map(json.loads, (tmp_path / "out").read_text().splitlines())
    polluting, afterwards, accident, refusal = (answer["outcomes"][0] for answer in answers)
    assert source.write_view(polluting["polluted"]) == '{ "Object.prototype.admin": 1 }'
    assert afterwards["value"] is False
    assert [(each["raises"][0], each["deliberate"]) for each in (accident, refusal)] == [
        ("TypeError", False),
        ("TypeError", True),
    ]
    assert saving["effect"] == "it writes files" and not (tmp_path / "saved").exists()


def test_texts_match_the_regular_expressions_in_a_source():
    code = r"""const DATE = /^\d{4}-(?:0[1-9]|1[0-2])$/; half = a / b / c; text.split(/\s*[,;\/]+(x|\u0041)?/g);"""
    (name, first), (_, second) = patterns.find(code)
    assert name == "DATE"
    rng = random.Random(0)
    for pattern in (first, second):
        assert all(
            re.fullmatch(pattern.replace(r"\s", r"[\s\ufeff]"), patterns.sample(pattern, rng)) for _ in range(50)
        )


_PAIR = """
exports.pairWithSum = function (numbers, sum) {
  const pairs = numbers.flatMap((one, place) => numbers.slice(place + 1).map((other) => [one, other]));
  return pairs.find(([one, other]) => one + other === sum) ?? null;
};
"""
_ANOTHER_PAIR = """
exports.pairWithSum = function (numbers, sum) {
  const seen = new Set();
  for (const number of numbers) {
    if (seen.has(sum - number)) return [number, sum - number];
    seen.add(number);
  }
  return null;
};
"""
_CHECKS = """
exports.isPair = (numbers, sum, pair, expected) => (pair ? pair[0] + pair[1] === sum : expected === null);
exports.make = (seed) => [Array.from({ length: 90 }, (_, place) => (seed + place * place) % 997), 300 + (seed % 900)];
"""
_SCRIPT = """
const { pairWithSum } = require("./src/pair.js");
const numbers = Array.from({ length: 90 }, (_, place) => (place * 389) % 997);
const started = performance.now();
for (let round = 0; round < 100; round++) pairWithSum(numbers, 1211);
console.log(`METRIC ms=${performance.now() - started}`);
"""


@pytest.mark.slow
def test_a_script_that_times_itself_is_judged_by_the_users_functions(project):
    project.write("src/pair.js", _PAIR)
    project.write("test/checks.js", _CHECKS)
    project.write("bench.js", _SCRIPT)
    project.configure(
        scope=["src/"],
        measure={"kind": "metric", "command": "node bench.js", "metric": "ms", "nature": "time"},
        oracle={"accept": "test/checks.js:isPair", "inputs": "test/checks.js:make"},
    )
    assert not project.baseline().warns("not checked")

    project.write("src/pair.js", _ANOTHER_PAIR.replace("sum - number]", "number]"))
    refused = project.run("try", "no pair").expect("FAIL", "output_mismatch", "`oracle.accept` rejects", "pairWithSum(")
    assert "await import(" in refused["message"]
    project.write("src/pair.js", _ANOTHER_PAIR)
    checks = {check["name"]: check["outcome"] for check in project.run("try", "another pair").kept()["checks"]}
    assert (checks["answers"], checks["unseen_inputs"]) == ("passed", "passed")


def test_export_let_is_recorded_unless_it_changes_and_symbols_and_views_are_stored(tmp_path):
    root = tmp_path.resolve()
    (root / "lib.mjs").write_text("export let count = 0;\nexport let echo = (...values) => (count++, values);")
    (root / "test.mjs").write_text(
        'import { count, echo } from "./lib.mjs";'
        'echo(Symbol("a"), new DataView(Uint8Array.of(1, 2).buffer, 1)); process.exitCode = count - 1;'
    )
    settings = {"root": str(root), "folder": str(root), "scope": ["lib.mjs"], "tracked": ["lib.mjs", "test.mjs"]}
    (root / "settings.json").write_text(json.dumps(settings))
    env = os.environ | {"UPNOTCH_RECORD": str(root / "settings.json")}
    subprocess.run(["node", "--require", PROBES / "calls" / "record.cjs", "test.mjs"], cwd=root, env=env, check=True)

    (calls,) = tape.read([[list(map(json.loads, file.read_text().splitlines())) for file in root.glob("*.tape")]])
    code = "".join(source.write_code(Listing([], calls.tests["echo"][0], set(), []), False))
    assert 'echo(Symbol.for("a"), new DataView(Uint8Array.from([2]).buffer))' in code


@pytest.mark.parametrize("seed", range(5))
def test_the_one_number_among_an_objects_fields_gets_odd_values_early(seed):
    fields = {**dict.fromkeys("abcdef", "some words"), "page": 2, "row": ["list", [1, 2], None]}
    record = ["dict", [["pair", list(field), None] for field in fields.items()], ""]
    step = {"name": "f", "f": ["global", [], ["lib.js", ["f"]]], "args": [record], "kwargs": {}, "timed": False}
    cases = derived.choose(Recording(tests={"f": [[step]]}), "", "", seed)
    assert any("['page', 1e+21]" in repr(case.steps) and case.risky and not case.is_doubtful for case in cases[:12])
    assert not any("1e+21" in repr(case.steps) and "['page', 2]" in repr(case.steps) for case in cases)


def test_a_text_is_tried_at_the_ends_of_blocks():
    step = {"name": "f", "f": ["global", [], ["lib.js", ["f"]]], "args": ["hello"], "kwargs": {}, "timed": False}
    cases = derived.choose(Recording(tests={"f": [[step]]}), "", "", 0)[:30]
    assert {33, 56, 64} <= {len(text) for case in cases for text in case.steps[0]["args"] if type(text) is str}
