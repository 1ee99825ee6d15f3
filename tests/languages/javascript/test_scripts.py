"""Scripts for benchmark.js, tinybench and mitata, with the real libraries."""

import json

import pytest
from npm import install, needs_node

pytestmark = [pytest.mark.slow, needs_node(22)]

_SUM = """
    function sum(count) {
      let total = 0;
      for (let round = 0; round < 5; round++) {
        total = 0;
        for (let n = 0; n < count; n++) total += Math.sqrt(n);
      }
      return total;
    }
"""
_BENCHMARK_JS = """
    const assert = require("assert");
    const Benchmark = require("benchmark");
    const rival = require("./rival");
    const sum = (global.sum = require(".."));

    assert.equal(sum(2), rival(2));
    console.log("validated");
    let count;
    for (count of [300, 3000]) {
      const expected = count;
      new Benchmark.Suite(`${count} roots`)
        .add("ours     ", () => { assert.equal(count, expected); sum(count); })
        .add("rival", () => rival(count))
        .add("built in", Math.random)
        .on("cycle", (event) => console.log(String(event.target), event.target.stats.rme.toFixed(2)))
        .on("complete", function () { console.log(this.filter("fastest").map("name")); })
        .run();
    }
    new Benchmark.Suite()
      .add({ name: "text", setup: "var size = 500", fn: "sum(size)" })
      .add("pasted", { setup() { const sizes = Array(this.count).fill(500); }, fn() { sum(sizes.pop().valueOf()); } })
      .add("closure", { setup() { this.size = count; }, fn() { sum(this.size.valueOf()); } })
      .add("deferred", { defer: true, fn: (done) => setImmediate(() => done.resolve(sum(count))) })
      .add("throws", () => sum(Symbol()))
      .run({ async: true });
    new Benchmark("alone", () => sum(700)).run({ async: true });
"""
_THREAD = """
    const { workerData } = require("worker_threads");
    const sum = require("..");
    require("benchmark").Suite().add("in a thread", () => sum(workerData)).run();
"""
_TINYBENCH = """
    import assert from "node:assert";
    import { Bench } from "tinybench";
    import { sum } from "lib";

    async function main() {
      let count, size;
      const bench = new Bench({ time: 60_000, setup() { count = 900; } });
      bench.add("plain", () => sum(count.valueOf())).add("rival", () => JSON.parse("[1]"));
      const hooks = { beforeEach() { size = count; }, afterEach() { size = 0; } };
      bench.add("hooked", async () => assert(sum(size) > 0), hooks);
      await bench.run();
      console.table(bench.table());
      const later = new Bench().add("later", () => sum(500));
      await (later.runSync ?? later.run).call(later);
    }
    main();
"""
_MITATA = """
    import { bench, group, run } from "mitata";
    import { sum } from "../src/index";

    group("roots", () => {
      bench("few", () => sum(400))?.gc("inner");
      bench("rival", () => JSON.parse("[1]"));
    });
    bench("loop", (state) => { for (const _ of state) sum(400); });
    bench("of $size", function* (state) {
      const size = state?.get("size") ?? 100;
      yield state ? { [0]: () => [size], bench: (sizes) => sum(sizes.pop().valueOf()) } : () => sum(size);
    })?.args("size", [100, 200]);
    run();
"""


def _write_package(project, test, **fields):
    project.write(".gitignore", "node_modules/\n")
    fields["scripts"] = {"test": "node --test", **fields.get("scripts", {})}
    project.write("package.json", json.dumps({"name": "lib", **fields}))
    project.write("test/sum.test.cjs", f'require("node:test")("sum", async () => require("assert").equal({test}, 1));')


def test_benchmark_js_from_init_to_a_keep(project, tmp_path_factory):
    _write_package(project, 'require("..")(2)', devDependencies={"benchmark": "2", "left-pad": "1"})
    project.write("index.js", f"{_SUM}    module.exports = sum;\n")
    project.write("perf/rival.js", f"{_SUM}    module.exports = sum;\n")
    project.write("perf/index.js", _BENCHMARK_JS)
    project.write("perf/stale.js", 'require("benchmark"); require("left-pad").run();')
    project.write("perf/thread.js", _THREAD)
    project.write("perf/threads.js", 'const { Worker } = require("worker_threads");\n')
    project.edit("perf/threads.js", "\n", "\nnew Worker(`${__dirname}/thread.js`, { workerData: 800 });")
    project.commit()
    project.run("init").refused("benchmark is not installed", "npm install")
    install(project, tmp_path_factory, "benchmark@2")
    found = project.run("init").ok()
    assert (found["config"]["scope"], found["config"]["measure"]["kind"]) == (["/index.js"], "node")
    assert found.warns("throws") and found.warns("perf/stale.js")
    ours = ["300 roots > ours", "3000 roots > ours", "text", "pasted", "closure", "deferred", "alone", "in a thread"]
    assert found["benchmarks"] == ours

    project.baseline()
    assert project.run("profile", "text").ok()["lines"][0]["path"] == "index.js"
    project.edit("index.js", "round < 5", "round < 1")
    assert project.run("try", "one round").kept()["score"] < 0.6


@pytest.mark.parametrize(
    ("packages", "module_type", "loader", "with_arguments"),
    [
        (("tinybench@6", "mitata@1"), "module", "--experimental-transform-types", ["of 100", "of 200"]),
        (("tinybench@2", "mitata@0.1", "tsx@4"), "commonjs", "--import=tsx", ["of $size"]),
    ],
)
def test_tinybench_and_mitata_in_typescript(project, tmp_path_factory, packages, module_type, loader, with_arguments):
    _write_package(project, "1", type=module_type, exports="./src/index.ts")
    project.write("src/index.ts", _SUM.replace("function sum(count)", "export function sum(count: number)"))
    project.write("bench/tiny.ts", _TINYBENCH)
    project.write("bench/mitata.ts", _MITATA)
    install(project, tmp_path_factory, *packages)
    project.commit()
    found = project.run("init").ok()
    assert found["config"]["measure"]["args"] == [loader, "bench/mitata.ts", "bench/tiny.ts"]
    assert found["benchmarks"] == ["roots > few", "loop", *with_arguments, "plain", "hooked", "later"]
    project.baseline()
    assert project.run("profile", "plain").ok()["lines"][0]["path"] == "src/index.ts"


def test_cronometro(project, tmp_path_factory):
    _write_package(project, "1", main="index.js")
    project.write("index.js", f"{_SUM}    module.exports = sum;\n")
    project.write(
        "bench/sum.mjs",
        """
        import race from "cronometro";
        import sum from "../index.js";

        let size;
        const results = await race({
          plain: () => sum(100),
          rival: Math.random,
          hooked: { before: async () => (size = 100), test: (done) => done(sum(size.valueOf()) < 0) },
        });
        results.plain.mean.toFixed(2);
        """,
    )
    install(project, tmp_path_factory, "cronometro@3")
    project.commit()
    assert project.run("init").ok()["benchmarks"] == ["plain", "hooked"]


def test_a_loader_that_resolves_the_library_by_itself(project, tmp_path_factory):
    _write_package(project, "1", type="module", scripts={"bench": "node --import jiti/register bench/mitata.ts"})
    project.write("src/index.ts", _SUM.replace("function sum(count)", "export function sum(count: number)"))
    project.write("bench/mitata.ts", _MITATA)
    install(project, tmp_path_factory, "mitata@1", "jiti@2")
    project.commit()
    assert project.run("init").ok()["benchmarks"] == ["roots > few", "loop", "of 100", "of 200"]
    assert not project.baseline().warns("not checked")


@pytest.mark.parametrize("module_type", ["commonjs", "module"])
def test_ts_node_compiles_what_node_alone_cannot(project, tmp_path_factory, module_type):
    _write_package(project, "1", type=module_type, scripts={"bench": "ts-node bench/sum.ts"})
    project.write("tsconfig.json", json.dumps({"compilerOptions": {"module": "node16", "target": "es2022"}}))
    library = _SUM.replace(
        "function sum(count)", "export enum Size { Few = 400 }\n    export function sum(count: Size)"
    )
    project.write("src/index.ts", library)
    imported = "../src/index.js" if module_type == "module" else "../src"
    script = 'const bench = new Bench().add("few", () => sum(Size.Few));\nbench.run();'
    project.write(
        "bench/sum.ts", f'import {{ Bench }} from "tinybench";\nimport {{ Size, sum }} from "{imported}";\n{script}'
    )
    install(project, tmp_path_factory, "tinybench@2", "ts-node@10", "typescript@5")
    project.commit()
    assert project.run("init").ok()["benchmarks"] == ["few"]
    assert not project.baseline().warns("not checked")


def test_scripts_that_cannot_be_measured(project, tmp_path_factory):
    _write_package(project, "1", main="index.js")
    project.write("index.js", "")
    install(project, tmp_path_factory, "benchmark@2")
    project.configure(scope=["index.js"], carry=["node_modules/"], measure={"kind": "node", "args": ["bench.js"]})
    for script, phrases in {
        'require("left-pad")': ("bench.js fails", "npm install --save-dev left-pad"),
        'require("assert").fail("wrong answer")': ("wrong answer", "`node bench.js`"),
        "process.exit()": ("No benchmarks were found", "--time"),
        "": ("runs any of the project's source", "--from-tests"),
    }.items():
        project.write("bench.js", f'{script}; require("."); require("benchmark")("rival", Math.random).run();')
        project.commit()
        project.run("baseline").refused(*phrases)
