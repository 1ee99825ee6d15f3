// Has upnotch time the benchmarks of mitata. `../steps.mjs` explains the generators.
import { serveBenchmark, tidyTitles } from "../serve.mjs";
import { runInTurn } from "../steps.mjs";
import { callRunner, loopRunner } from "../timer.mjs";

// Returns each combination of the values of a benchmark's arguments. `{ a: [1, 2] }` gives `{ a: 1 }` and `{ a: 2 }`.
function combinations(valuesByName = {}) {
  let all = [{}];
  for (const [name, values] of Object.entries(valuesByName)) {
    all = values.flatMap((value) => all.map((others) => ({ ...others, [name]: value })));
  }
  return all;
}

// Returns the `runCalls` of what a generator has yielded: a function, or `{ [0]() {...}, bench(first) {...} }`, whose
// numbered functions make fresh arguments for each call.
function runnerOfYielded(yielded) {
  const fn = typeof yielded === "function" ? yielded : (yielded?.bench ?? yielded?.manual);
  if (typeof fn !== "function") throw new TypeError("The benchmark's generator yields nothing to time.");
  if (fn.length === 0) return callRunner(fn);
  async function beforeSlice(calls) {
    const argumentLists = [];
    for (let call = 0; call < calls; call++) {
      const list = [];
      for (let index = 0; index < fn.length; index++) list.push(await yielded[index]());
      argumentLists.push(list);
    }
    let next = 0;
    return () => fn(...argumentLists[next++]);
  }
  return callRunner(null, { beforeSlice });
}

// A benchmark is a generator that yields what to time, a function that loops over its argument, or a plain function.
function* setUp(fn, args) {
  const state = { get: (name) => args[name] };
  if (!fn.constructor.name.includes("Generator")) {
    return { runCalls: fn.length > 0 ? loopRunner(fn, state) : callRunner(fn) };
  }
  const generator = fn(state);
  const { value } = yield generator.next();
  function* tearDown() {
    yield generator.next();
  }
  return { runCalls: runnerOfYielded(value), tearDown };
}

// Serves a benchmark, and returns statistics in mitata's shape, which the script may go on to print.
async function serve(titles, fn, args = {}) {
  const ns = await runInTurn(serveBenchmark(tidyTitles(...titles), () => setUp(fn, args)));
  const figures = ["avg", "min", "max", "p25", "p50", "p75", "p99", "p999"].map((name) => [name, ns]);
  return { ...Object.fromEntries(figures), kind: "fn", ticks: 1, samples: [ns] };
}

// Serves a benchmark with each combination of its arguments. From mitata 1 on, `trial` is what `bench` has returned,
// on which the script may have set a name and arguments.
async function serveEach({ groups, name, fn, trial }) {
  const alias = String(trial?._name ?? name);
  const runs = [];
  for (const args of combinations(trial?._args)) {
    let runName = alias;
    for (const key of Object.keys(args)) runName = runName.replaceAll(`$${key}`, () => args[key]);
    runs.push({ name: runName, args, stats: await serve([...groups, runName], fn, args) });
  }
  return { alias, name: alias, group: groups.at(-1) ?? null, runs, stats: runs[0]?.stats };
}

export function adaptMitata(mitata) {
  const registered = [];
  // These are the titles of the groups whose functions are running.
  const groups = [];

  function bench(...nameAndFn) {
    const fn = nameAndFn.find((argument) => typeof argument === "function");
    const name = nameAndFn[0] === fn ? fn.name : nameAndFn[0];
    const trial = mitata.bench(...nameAndFn);
    registered.push({ groups: [...groups], name, fn, trial });
    return trial;
  }

  function group(title, fill = title) {
    groups.push(title === fill ? "" : (title?.name ?? title));
    const filled = fill();
    if (filled?.then) return filled.then(() => void groups.pop());
    groups.pop();
  }

  async function run({ filter } = {}) {
    const benchmarks = [];
    for (const entry of registered.splice(0)) {
      if (!filter || filter.test(entry.trial?._name ?? entry.name)) benchmarks.push(await serveEach(entry));
    }
    return { benchmarks, layout: [], context: { cpu: {} } };
  }

  const measure = (fn, options) => serve([fn.name], fn, options?.args);
  return { ...mitata, baseline: bench, bench, group, measure, run };
}
