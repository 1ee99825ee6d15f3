// Has upnotch time the benchmarks of benchmark.js. `../steps.mjs` explains the generators.
import { serveBenchmark, tidyTitles, withThis } from "../serve.mjs";
import { runInTurn, runSteps } from "../steps.mjs";
import { callRunner } from "../timer.mjs";

const NS_PER_SECOND = 1e9;
const PARTS = ["setup", "fn", "teardown"];

// Returns the statements of a benchmark's `setup`, `fn` or `teardown`, which is a function or a string of code.
function bodyOf(part) {
  if (typeof part !== "function") return String(part ?? "");
  const block = /^[^{]+\{([\s\S]*)\}\s*$/.exec(part);
  return block ? block[1] : String(part).replace(/^.*?=>/s, "");
}

// Returns the name by which a deferred benchmark's code knows the object whose `resolve` it calls.
function deferredName(fn) {
  const parameter = typeof fn === "function" && /^(?:async\b)?\s*(?:[\w$ ]*\(\s*)?([\w$]+)\s*(?:[,)]|=>)/.exec(fn);
  return parameter ? parameter[1] : "deferred";
}

// A *preparer* runs a benchmark's `setup`, and returns its `fn` and its `teardown` as functions.
//
// benchmark.js pastes the three into one function, so that they share their variables, and so does this preparer.
function pastedPreparer(bench) {
  const [setup, fn, teardown] = PARTS.map((part) => bodyOf(bench[part]));
  const parameter = bench.defer ? deferredName(bench.fn) : "";
  const source = `var window = global;\n${setup}\n;return [(${parameter}) => {${fn}\n}, () => {${teardown}\n}];`;
  return new Function(source).bind(bench);
}

// This preparer calls the three as they are, so each keeps the variables around it.
function plainPreparer(bench) {
  const asFunction = (part) => (typeof part === "function" ? part : new Function("deferred", bodyOf(part)));
  const [setup, fn, teardown] = PARTS.map((part) => withThis(asFunction(bench[part]), bench));
  return () => {
    setup();
    return [fn, teardown];
  };
}

// Returns the `runCalls` of a benchmark. As in benchmark.js, `setup` and `teardown` run around each loop of calls.
function runnerOf(bench, prepare) {
  let fn;
  let teardown;
  const callDeferred = () => new Promise((resolve) => fn({ benchmark: bench, resolve: () => resolve() }));
  function beforeSlice(calls) {
    bench.count = calls;
    [fn, teardown] = prepare();
    return bench.defer ? callDeferred : fn;
  }
  return callRunner(null, { beforeSlice, afterSlice: () => void teardown() });
}

// Like benchmark.js, this pastes code only for a string, a `setup` or a `teardown`, and only if a trial call works.
function* setUp(bench) {
  const defaults = bench.constructor.prototype;
  if (typeof bench.fn !== "function" || bench.setup !== defaults.setup || bench.teardown !== defaults.teardown) {
    try {
      const runCalls = runnerOf(bench, pastedPreparer(bench));
      yield runCalls(1);
      return { runCalls };
    } catch {
      // The code needs the variables around it, or else it fails again below.
    }
  }
  return { runCalls: runnerOf(bench, plainPreparer(bench)) };
}

// Serves one benchmark, and gives it the figures that the script's listeners print.
function* serve(bench, suite) {
  bench.emit("start");
  const titles = tidyTitles(suite?.name, bench.name || bench.fn?.name);
  const period = (yield* serveBenchmark(titles, () => setUp(bench))) / NS_PER_SECOND;
  Object.assign(bench, { count: 1, cycles: 1, hz: 1 / period });
  Object.assign(bench.stats, { mean: period, sample: [period] });
  Object.assign(bench.times, { cycle: period, elapsed: period, period });
  bench.emit("cycle");
}

function* serveSuite(suite) {
  suite.emit({ type: "start", target: suite[0] });
  // A listener may add benchmarks to the suite meanwhile.
  for (let index = 0; index < suite.length; index++) {
    yield* serve(suite[index], suite);
    suite[index].emit("complete");
    suite.emit({ type: "cycle", target: suite[index] });
  }
}

// Runs the steps of a suite or a benchmark, and then tells its listeners. An `async` one lets the script go on first.
function* run(subject, steps, isAsync, target) {
  subject.running = true;
  if (isAsync) yield new Promise((resolve) => setImmediate(resolve));
  yield runInTurn(steps);
  subject.running = false;
  subject.emit({ type: "complete", target });
}

export function adaptBenchmarkJs(Benchmark) {
  Benchmark.prototype.run = function (options) {
    runSteps(run(this, serve(this), options?.async ?? this.async, this));
    return this;
  };
  Benchmark.Suite.prototype.run = function (options) {
    runSteps(run(this, serveSuite(this), options?.async ?? this[0]?.async, this[this.length - 1]));
    return this;
  };
  return Benchmark;
}
