// Plays a batch of cases, and writes a line of JSON for each. `oracle/compiled/__init__.py` has the protocol.
import { openSync, writeSync } from "node:fs";
import { Worker } from "node:worker_threads";

import { callbacks, loadModules } from "./builder.mjs";
import { watchMathRandom } from "./draws.mjs";
import { play } from "./player.mjs";
import { holdStill, noteCleanPrototypes, noted, prepareFence, watchErrors } from "./surroundings.mjs";
import { makeArguments } from "./user_functions.mjs";
import { CUT } from "./views.mjs";

const { parse, stringify } = JSON;
const { cpuUsage } = process;
const now = process.hrtime.bigint;
const NS_PER_SECOND = 1e9;
const US_PER_SECOND = 1e6;
const MS_PER_SECOND = 1000;
// A case gets this long on top of its limit, since its code may be running for the first time.
const COLD_MS = 200;
// To find its pace, a case is played again and again for this long.
const PACE_NS = 4e7;
// One stall may use that time up, so a case is also played this often, unless it is slower than that every time.
const FEWEST_PACE_ROUNDS = 5;
// A cache may take an input only once it has come often. So a repeat stands for this many, as far as they fit the time.
const MOST_REPEATS = 300;
const REPEATING_SECONDS = 0.05;
const MOST_MADE = 200;
const FEWEST_MADE = 5;
const MAKING_NS = 3e9;
// A plain object has these keys before any is put in. Each has a harmless twin here, which sorts in the same place.
const TWINS = {
  ["__proto__"]: "__protn__",
  constructor: "constructoq",
  hasOwnProperty: "hasOwnPropertx",
  toString: "toStrinf",
  valueOf: "valueOe",
};

// Starts the thread that ends the process if a case hangs. Returns the function that starts a case's time.
function startWatchdog() {
  const shared = new Int32Array(new SharedArrayBuffer(12));
  new Worker(new URL("watchdog.cjs", import.meta.url), { workerData: shared, execArgv: [] }).unref();
  return (seconds) => shared.set([shared[0] + 1, seconds * MS_PER_SECOND + COLD_MS]);
}

// Returns the strings that a spec holds as data. The source of a method named `toString` is none.
function textsIn(spec) {
  if (typeof spec === "string") return [spec];
  return Array.isArray(spec) ? spec[1].flatMap(textsIn) : [];
}

// Whether the project stumbles over a key such as `constructor`: it answers otherwise than for a harmless word, though
// its source shows no care for that key. A candidate need not stumble in the same way.
async function stumbles(steps, outcomes, guardedKeys) {
  const texts = steps.flatMap((step) => step.args.flatMap(textsIn));
  const keys = Object.keys(TWINS).filter((key) => !guardedKeys.includes(key) && texts.some((text) => text.includes(key)));
  if (keys.length === 0) return false;
  const renamed = (value) => keys.reduce((json, key) => json.replaceAll(key, TWINS[key]), stringify(value));
  const twin = await play(steps.map((step) => ({ ...step, args: parse(renamed(step.args)) })));
  const essence = (each) => renamed(each.map(({ overwrites, ...rest }) => rest));
  return essence(twin.outcomes) !== essence(outcomes);
}

async function answer({ steps, is_recorded: isRecorded }, request) {
  const { outcomes } = await play(steps, { mayDraw: isRecorded });
  if (!request.is_trusted || isRecorded || !(await stumbles(steps, outcomes, request.guarded_keys)))
    return { outcomes };
  // All that is left to compare is that no prototype is polluted.
  const open = { value: CUT, arguments: CUT, printed: CUT, objects: CUT, shares: 2, overwrites: true };
  return {
    outcomes: outcomes.map(({ step, polluted, value }) =>
      value === undefined || polluted ? { step, unbuilt: "" } : { step, ...open },
    ),
  };
}

// Returns the answer with its costs. "lines" has the marks that it has passed, and "work" counts those on the clock.
async function answerWithCosts({ steps, repeats }, takeCounts) {
  takeCounts();
  let setUp = new Map();
  const seconds = steps.reduce((sum, step) => sum + (step.seconds ?? 0), 0);
  const times = repeats && Math.max(1, Math.min(MOST_REPEATS, Math.floor(REPEATING_SECONDS / seconds)));
  const started = now();
  const played = await play(steps, { repeats: times, onClock: () => (setUp = takeCounts()) });
  const whole = Number(now() - started);
  const timed = takeCounts();
  const work = [...timed.values()].reduce((sum, count) => sum + count, 0);
  return { ...played, whole_ns: whole, lines: [...new Set([...setUp.keys(), ...timed.keys()])].sort(), work };
}

// Returns the least costs of a case that is played until V8 has optimised it.
async function pace({ steps }) {
  const least = { outcomes: [], ns: Infinity, view_ns: Infinity, whole_ns: Infinity };
  // The first call may load what the others need.
  await play(steps);
  const wantsMore = (rounds) => rounds < FEWEST_PACE_ROUNDS && least.whole_ns < PACE_NS;
  for (let first = now(), rounds = 0; now() - first < PACE_NS || wantsMore(rounds); rounds++) {
    const started = now();
    const costs = { ...(await play(steps)), whole_ns: Number(now() - started) };
    for (const key of ["ns", "view_ns", "whole_ns"]) least[key] = Math.min(least[key], costs[key]);
  }
  return least;
}

// Returns copies of a case whose last step has new arguments from `oracle.inputs`.
async function made({ steps }, request) {
  const cases = new Map();
  const last = steps.at(-1);
  const sort = (spec) => (Array.isArray(spec) ? spec[0] : typeof spec);
  const started = now();
  let problem = "";
  for (let count = 0; count < MOST_MADE && (count < FEWEST_MADE || now() - started < MAKING_NS); count++) {
    const { args, problem: failure } = await makeArguments(request.inputs, request.seed + count);
    if (failure) return { problem: failure };
    // A function takes any arguments, so their types have to tell which one they are meant for.
    if (
      args.length === 0 ||
      args.some((spec, place) => place < last.args.length && sort(spec) !== sort(last.args[place]))
    ) {
      problem = `gives arguments of other types than ${last.name} gets`;
      continue;
    }
    const changed = [...steps.slice(0, -1), { ...last, args, kwargs: {}, timed: true }];
    const { outcomes, ns } = await play(changed);
    changed.at(-1).seconds = ns / NS_PER_SECOND;
    if (outcomes.at(-1).raises && !outcomes.at(-1).deliberate) problem = `gives an input on which ${last.name} fails`;
    else
      cases.set(
        stringify(args),
        changed.map((step) => ({ ...step, kwargs: {} })),
      );
  }
  return { made: [...cases.values()], problem };
}

// The request's `task` is "answer", "pace" or "make". With `costs`, the work is counted. Cases are skipped once
// `cpu_seconds` are spent on them, so a busy machine does not thin the check out.
export async function answerAll(request) {
  const out = openSync(request.out, "a");
  const startCase = startWatchdog();
  const takeCounts = request.costs && (await import("./marks.mjs")).countMarks();
  holdStill();
  watchErrors();
  watchMathRandom();
  const closeFence = prepareFence();
  await loadModules(request.files, request.cache);
  closeFence();
  noteCleanPrototypes();
  const task = takeCounts ? (each) => answerWithCosts(each, takeCounts) : { answer, pace, make: made }[request.task];
  const cpuAtStart = cpuUsage();
  for (const each of request.cases) {
    const { user, system } = cpuUsage(cpuAtStart);
    if (user + system > request.cpu_seconds * US_PER_SECOND) {
      writeSync(out, '{"skipped": true}\n');
      continue;
    }
    startCase(each.limit);
    noted.effect = "";
    callbacks.hasFailed = false;
    const reply = await task(each, request);
    const effect = noted.effect || (callbacks.hasFailed && "a callback needs a variable of its test's");
    if (effect) reply.effect = effect;
    writeSync(out, `${stringify(reply)}\n`);
  }
}
