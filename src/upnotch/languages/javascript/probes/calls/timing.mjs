// Times the project's start-up, and then its calls on unseen inputs, a slice at a time when upnotch says so.
//
// A benchmark measures code that V8 has optimised, and an unseen input may be used only once. So the process warms up
// on other inputs of the same shape, and before each slice again on those that it has already seen.
import { types } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

import { channel } from "../channel.mjs";
import { runSteps } from "../steps.mjs";
import { timeSlice } from "../timer.mjs";
import { Builder, loadModules } from "./builder.mjs";
import { prepare, raised, viewResult } from "./player.mjs";
import { holdStill, noted } from "./surroundings.mjs";
import { isIterator } from "./values.cjs";
import { Viewer, drain } from "./views.mjs";

const CHANNEL_DESCRIPTOR = 9;
const { apply } = Reflect;
const { stringify } = JSON;
const { ceil, max, min } = Math;
const now = process.hrtime.bigint;
const NS_PER_SECOND = 1e9;
// The calls of all warm-ups take about this long on the baseline commit, and each job's between the next two bounds.
const WARM_UP_SECONDS = 0.15;
const SHORTEST_WARM_UP_SECONDS = 0.02;
const LONGEST_WARM_UP_SECONDS = 0.06;
// A warm-up ends early after this many times as long, as where building the arguments takes most of the time.
const OVERRUN_FACTOR = 4;
// After the other side's turn, the CPU's caches are warmed for this long.
const REWARM_SECONDS = 0.0003;
// A slice whose inputs may repeat is played again and again for this long.
const REPEATING_SECONDS = 0.001;
// Each of its quick cases is played between these numbers of times.
const FEWEST_COPIES = 8;
const MOST_COPIES = 100;

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

// A collection on the clock would have to move all that was built for the slice. After two, that is out of its way.
function emptyYoungHeap() {
  collect({ type: "minor" });
  collect({ type: "minor" });
}

// An error that a timed call has thrown.
class Thrown {
  constructor(error, isRejection) {
    Object.assign(this, { error, isRejection });
  }
}

// All calls are made here, so that V8 finds one shape in the timed loop.
function newCall(step, index, builder, late) {
  return { step, index, builder, results: builder.results, late, fn: null, holder: null, args: null, isPromise: false };
}

// Sets a case's objects up, and returns its timed calls. `late` marks one that needs the result of another of them.
async function setUp(steps) {
  const builder = new Builder();
  const calls = [];
  for (const [index, step] of steps.entries()) {
    if (!step.name) continue;
    step.needs ??= [...stringify([step.f, step.args]).matchAll(/\["ref",\[\],\[(\d+)/g)].map((match) =>
      Number(match[1]),
    );
    const late = !step.timed || step.needs.some((needed) => steps[needed].timed);
    const call = newCall(step, index, builder, late);
    if (step.timed) calls.push(call);
    else await makeCallsInTurn([call]);
  }
  return calls;
}

// Gives the calls new arguments, since a call may change its own.
function load(calls) {
  for (const call of calls) if (!call.late) prepareCall(call);
}

function prepareCall(call) {
  try {
    ({ fn: call.fn, holder: call.holder, args: call.args } = prepare(call.step, call.builder));
  } catch {
    call.fn = null;
  }
}

// This is the timed loop.
function makeCalls(calls) {
  for (let place = 0; place < calls.length; place++) {
    const call = calls[place];
    if (call.late) prepareCall(call);
    try {
      const { fn, holder, args } = call;
      const result = args.length === 1 ? fn.call(holder, args[0]) : apply(fn, holder, args);
      call.results[call.index] = call.step.lazy && result[Symbol.iterator] ? drain(result).values() : result;
    } catch (error) {
      call.results[call.index] = new Thrown(error, false);
    }
  }
}

async function makeCallsInTurn(calls) {
  for (const call of calls) {
    makeCalls([call]);
    const result = call.results[call.index];
    call.isPromise = types.isPromise(result);
    if (call.isPromise) call.results[call.index] = await result.catch((error) => new Thrown(error, true));
    else if (isIterator(result) && result[Symbol.asyncIterator]) while (!(await result.next()).done);
  }
}

// Plays the timed calls so many times, and returns the nanoseconds that they took.
async function playRounds(calls, rounds, isAwaited, beforeClock = () => {}) {
  let ns = 0;
  for (let left = rounds; left > 0; left--) {
    load(calls);
    beforeClock();
    const started = now();
    if (isAwaited) await makeCallsInTurn(calls);
    else makeCalls(calls);
    ns += Number(now() - started);
  }
  noted.printed = "";
  for (const { builder } of calls) builder.heard.length = 0;
  return ns;
}

class JobSlices {
  #job;
  #isAwaited;
  #played = 0;
  // These are the calls of each case that the process has seen, to warm up with.
  #seen = [];
  #nextSeen = 0;

  constructor(job) {
    this.#job = job;
    this.#isAwaited = job.steps.some((step) => step.timed && (step.awaited || step.lazy));
  }

  // Plays the recorded case, and returns its nanoseconds.
  async firstCall() {
    const calls = await setUp(this.#job.steps);
    this.#seen.push(calls);
    return playRounds(calls, 1, this.#isAwaited);
  }

  async warmUp(seconds) {
    for (const steps of this.#job.variants) this.#seen.push(await setUp(steps));
    await this.#playSeen(seconds);
  }

  // Both sides make the same number of calls, since V8 optimises after a number of them.
  async #playSeen(seconds) {
    const deadline = Number(now()) + OVERRUN_FACTOR * seconds * NS_PER_SECOND;
    let left = Math.floor(seconds / this.#job.call_seconds);
    for (let batch = 1; left > 0 && Number(now()) < deadline; batch = min(2 * batch, this.#seen.length)) {
      const cases = Array.from({ length: min(batch, left) }, () => this.#seen[this.#nextSeen++ % this.#seen.length]);
      left -= cases.length;
      await playRounds(cases.flat(), 1, this.#isAwaited);
    }
  }

  #copies(count) {
    const { call_seconds: seconds } = this.#job;
    return min(
      MOST_COPIES,
      max(ceil(REPEATING_SECONDS / (seconds * count)), seconds < REPEATING_SECONDS ? FEWEST_COPIES : 1),
    );
  }

  // Times the next `count` cases, or the recorded one if that is 0.
  async take(count) {
    const started = now();
    const job = this.#job;
    const first = this.#played;
    const cases = [];
    for (const steps of count > 0 ? job.cases.slice(first, first + count) : [job.steps]) cases.push(await setUp(steps));
    this.#played += count;
    const calls = cases.flat();
    emptyYoungHeap();
    await this.#playSeen(REWARM_SECONDS);
    await playRounds(calls, job.repeats, this.#isAwaited);
    // As in a benchmark, an input that may repeat comes several times in a row.
    const copies = job.repeats > 0 ? this.#copies(cases.length) : 1;
    const looped = cases.flatMap((each) =>
      Array.from({ length: copies }, (_, copy) =>
        each.map((call) => (copy ? newCall(call.step, call.index, call.builder, call.late) : call)),
      ).flat(),
    );
    const playLooped = () => playRounds(looped, 1, this.#isAwaited, copies > 1 ? emptyYoungHeap : undefined);
    const timed = await runSteps(timeSlice(playLooped, 1));
    const viewer = { readNs: 0 };
    const outcomes = cases.map((each, place) => ((first + place) % job.stride === 0 ? outcomesOf(each, viewer) : []));
    this.#seen.push(...cases);
    const whole = max(timed.whole_ns, Number(now() - started));
    return { ...timed, whole_ns: whole, read_ns: viewer.readNs * copies, text: stringify(outcomes) };
  }
}

// `total` gets the time that it has taken to read the results.
function outcomesOf(calls, total) {
  return calls.map(({ step, index, results, isPromise }) => {
    const result = results[index];
    if (result instanceof Thrown) return { step: index, ...raised(result.error, step, result.isRejection) };
    const viewer = new Viewer(step.reads);
    const value = viewResult(result, isPromise, step, viewer);
    total.readNs += viewer.readNs;
    return { step: index, value };
  });
}

export async function timeAll(request) {
  const { send, receive } = channel(CHANNEL_DESCRIPTOR);
  holdStill();
  const ns = await loadModules(request.files, request.cache);
  const jobs = request.jobs.map((job) => new JobSlices(job));
  let firstCallsNs = 0;
  for (const slices of jobs) firstCallsNs += await slices.firstCall();
  const seconds = min(LONGEST_WARM_UP_SECONDS, max(SHORTEST_WARM_UP_SECONDS, WARM_UP_SECONDS / jobs.length));
  for (const slices of jobs) await slices.warmUp(seconds);
  send({ event: "loaded", ns, whole_ns: ns + firstCallsNs });
  for (const [place, slices] of jobs.entries()) {
    send({ event: "at", id: request.jobs[place].name });
    for (let command = receive(); command.do === "time"; command = receive()) {
      send({ event: "timed", ...(await slices.take(command.calls)) });
    }
  }
  send({ event: "exit" });
}
