"""The oracle's recorder for JavaScript. The corpus has its verdicts under the benchmark runners."""

import json
import random
import re
import subprocess

import pytest
from node_calls import recorded, replayed
from npm import has_node, install, needs_node

from upnotch.languages.javascript.calls import patterns, source
from upnotch.oracle import compare
from upnotch.oracle.recorder import Listing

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
    calls = recorded(root, library, caller)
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


def test_a_loop_of_one_call_of_a_made_function_is_recorded_only_a_few_times(tmp_path):
    root = tmp_path.resolve()
    (root / "lib.cjs").write_text("exports.adder = (n) => (m) => n + m; exports.counter = (n) => () => n++;")
    (root / "test.cjs").write_text("""
        const lib = require("./lib.cjs"), add = lib.adder(1), next = lib.counter(0);
        for (let round = 0; round < 20; round++) add(2), next();
    """)
    calls = recorded(root, "lib.cjs", "test.cjs").tests
    assert (len(calls["adder()"]), len(calls["counter()"])) == (3, 20)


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
    *answers, saving = replayed(tmp_path, "lib.js", cases)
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
    calls = recorded(root, "lib.mjs", "test.mjs")
    code = "".join(source.write_code(Listing([], calls.tests["echo"][0], set(), []), False))
    assert 'echo(Symbol.for("a"), new DataView(Uint8Array.from([2]).buffer))' in code


_ODD_VALUES = """
const ring = { name: "ring", links: [] };
ring.links.push(ring, ring.links, new Set([ring]));
for (let count = 0; count < 20; count++) ring.links.push({ links: ring.links, all: [...ring.links] });
const form = new FormData();
form.append("a", "b");
const stats = require("fs").statSync(".");
const values = [ring, [1, , 3], { [Symbol.for("a")]: 1 }, Object.create({ up: 1 }), Object(2), new Date(NaN)];
console.log(require("./lib.cjs").describe(...values, form, stats));
"""
_DESCRIBE = """
exports.describe = (ring, sparse, keyed, heir, boxed, date, form, stats) =>
  [ring.links[0] === ring, 1 in sparse, keyed[Symbol.for("a")], heir.up, typeof boxed, +date, form.get("a")].join() +
  stats.isDirectory();
"""


def test_circles_holes_and_nodes_own_objects_are_replayed_and_written_as_code(tmp_path):
    root = tmp_path.resolve()
    (root / "lib.cjs").write_text(_DESCRIBE)
    (root / "test.cjs").write_text(_ODD_VALUES)
    ((steps,),) = recorded(root, "lib.cjs", "test.cjs").tests.values()
    (answer,) = replayed(root, "lib.cjs", [{"steps": steps, "limit": 60}])
    (root / "input.mjs").write_text("\n".join(source.write_code(Listing([], steps, set(), []), False)))
    printed = subprocess.run(["node", "input.mjs"], cwd=root, capture_output=True, text=True, check=True).stdout
    assert answer["outcomes"][0]["value"] == printed.strip() == "true,false,1,1,object,NaN,btrue"
    assert '["cut"]' not in json.dumps(answer)


@pytest.mark.slow
@pytest.mark.skipif(has_node(22), reason="the loader esm needs Node 20 or earlier")
def test_calls_are_recorded_under_the_loader_esm(project, tmp_path_factory):
    project.write("lib.js", "export function twice(number) { return 2 * number; }\nexport default (text) => text;")
    project.write("test.js", 'import echo, { twice } from "./lib";\necho(twice(2));')
    install(project, tmp_path_factory, "esm@3")
    assert set(recorded(project.root.resolve(), "lib.js", "test.js", "-r", "esm").tests) == {"twice", "lib"}


def test_undefined_is_an_answer_of_a_function_that_has_others(tmp_path):
    root = tmp_path.resolve()
    (root / "lib.cjs").write_text("exports.make = () => ({ a: 1 }); exports.get = (object, key) => object[key];")
    (root / "test.cjs").write_text('const { make, get } = require("./lib.cjs"); get(make(), "a"); get(make(), "b");')
    _, missing = recorded(root, "lib.cjs", "test.cjs").tests["get"]
    (answer,) = replayed(root, "lib.cjs", [{"steps": missing, "limit": 60}])
    assert [source.write_view(each["value"]) for each in answer["outcomes"]] == ["{ a: 1 }", "undefined"]
    assert compare.shows_something([{"value": answer["outcomes"][1]["value"]}])
