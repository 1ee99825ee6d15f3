// Times slices of a benchmark, each a given number of calls, inside the project's process.
//
// upnotch compares two checkouts (*sides*) by alternating their slices, so that load hits both alike.
// `runCalls` is always a function that makes a given number of calls, and returns their nanoseconds or a promise of
// them. `steps.mjs` explains the generators.
import { existsSync, openSync, readFileSync, readSync } from "node:fs";

import { runSteps } from "./steps.mjs";

// These are taken before the project is loaded, since its code or its mocks may replace them.
const now = process.hrtime.bigint;
const cpuUsage = process.cpuUsage;
const read = readSync;
const toNumber = Number;
const { ceil, max, min } = Math;

// On Linux, the second number in this file is the nanoseconds for which the thread has waited for a core.
const SCHEDULER_STATISTICS = "/proc/thread-self/schedstat";
const schedulerFile = existsSync(SCHEDULER_STATISTICS) ? openSync(SCHEDULER_STATISTICS) : null;
const SCHEDULER_BYTES = 100;
const schedulerBuffer = Buffer.alloc(SCHEDULER_BYTES);
const NS_PER_US = 1000;
const KB_PER_MB = 1024;
// `callRepeatedly` meets each of its decoys this many times, and calls it as often each time.
const DECOY_ROUNDS = 20;
// A side counts as faster if its warm-up takes under this share of the usual time.
const FASTER_SHARE = 0.8;
// Each of its further slices has one part in this many of its calls so far.
const FURTHER_PARTS = 4;

// Returns the nanoseconds for which this thread has waited for a core so far, or 0 if the system does not say.
function queuedNs() {
  if (schedulerFile === null) return 0;
  const length = read(schedulerFile, schedulerBuffer, 0, SCHEDULER_BYTES, 0);
  return toNumber(schedulerBuffer.latin1Slice(0, length).split(" ")[1]);
}

// Returns the CPU time of all threads of this process so far.
function cpuNs() {
  const { user, system } = cpuUsage();
  return NS_PER_US * (user + system);
}

export function peakMemoryMb() {
  // On Linux, `maxRSS` starts at the figure of the parent process.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "latin1") : "";
  const kilobytes = /VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS;
  return kilobytes / KB_PER_MB;
}

// This is the timed loop. It returns the last call's answer.
function callRepeatedly(fn, calls) {
  let answer;
  for (let left = calls; left > 0; left--) answer = fn();
  return answer;
}

// V8 does not inline a call that has had several targets, so the loop first runs three decoys. V8 could otherwise lift
// a benchmark's work out of it.
for (let round = 0; round < DECOY_ROUNDS; round++) {
  for (const decoy of [() => 1, () => 2, () => 3]) callRepeatedly(decoy, DECOY_ROUNDS);
}

// This is the timed loop of a benchmark that returns promises.
async function awaitRepeatedly(fn, calls) {
  for (let left = calls; left > 0; left--) await fn();
}

// Returns the `runCalls` of a benchmark. None of its hooks is timed. `beforeSlice` is given the number of calls, and
// may return a function to call in place of `fn`.
export function callRunner(fn, { beforeEach, afterEach, beforeSlice, afterSlice } = {}) {
  // This is undefined until the first call has shown whether the benchmark returns a promise.
  let isAsync;

  function* callTogether(target, calls) {
    const started = now();
    const answer = isAsync ? awaitRepeatedly(target, calls) : callRepeatedly(target, calls);
    if (answer?.then) yield answer;
    return toNumber(now() - started);
  }

  function* callOneByOne(target, calls) {
    let ns = 0;
    for (let left = calls; left > 0; left--) {
      if (beforeEach) yield beforeEach();
      const started = now();
      const answer = target();
      if (answer?.then) yield answer;
      ns += toNumber(now() - started);
      isAsync ||= Boolean(answer?.then);
      if (afterEach) yield afterEach();
    }
    return ns;
  }

  function* runSlice(calls) {
    const target = (yield beforeSlice?.(calls)) ?? fn;
    const call = isAsync === undefined || beforeEach || afterEach ? callOneByOne : callTogether;
    const ns = yield* call(target, calls);
    yield afterSlice?.();
    return ns;
  }

  return (calls) => runSteps(runSlice(calls));
}

// Returns the `runCalls` of a benchmark that has its own loop, as in `(state) => { for (const _ of state) work(); }`.
// Only that loop is timed. `members` are further members of `state`.
export function loopRunner(fn, members) {
  function* runSlice(calls) {
    let left = calls;
    let started;
    let ended;
    function next() {
      started ??= now();
      if (left-- > 0) return { done: false, value: undefined };
      ended ??= now();
      return { done: true, value: undefined };
    }
    const iterator = () => ({ next });
    yield fn({ ...members, next, [Symbol.iterator]: iterator, [Symbol.asyncIterator]: iterator });
    if (ended === undefined) throw new TypeError("The benchmark does not loop over its argument to the end.");
    return toNumber(ended - started);
  }

  return (calls) => runSteps(runSlice(calls));
}

// Times `calls` calls. `ns` is their time, and `own_ns` is that time without the waits for a core. `whole_ns` takes in
// the hooks too, and `elsewhere_ns` is the CPU time that only other threads can have used.
export function* timeSlice(runCalls, calls) {
  const started = now();
  const cpuBefore = cpuNs();
  const queuedBefore = queuedNs();
  const ns = yield runCalls(calls);
  const queued = queuedNs() - queuedBefore;
  const cpu = cpuNs() - cpuBefore;
  const whole = toNumber(now() - started);
  // Time in which the machine ran something else does not count, unless that was another thread of this process.
  const own = max(whole - queued, min(whole, cpu));
  return { ns, own_ns: ns * min(1, own / whole), whole_ns: whole, elsewhere_ns: max(0, cpu - whole) };
}

// Makes `calls` calls, in slices that double, but stops once `mostNs` are spent. V8 optimises after an amount of work,
// so sides that are alike should make the same number. A faster side does less work in those calls, and would be
// compiled on the clock. So it goes on until it has had its `usualNs` too.
export function* warmUp(runCalls, calls, usualNs, mostNs) {
  let callsMade = 0;
  let spentNs = 0;
  function* make(nextCalls) {
    const timed = yield* timeSlice(runCalls, nextCalls);
    const ownShare = timed.own_ns / max(timed.ns, 1);
    spentNs += timed.whole_ns * ownShare;
    callsMade += nextCalls;
  }
  for (let sliceCalls = 1; callsMade < calls && spentNs < mostNs; sliceCalls *= 2) {
    yield* make(min(sliceCalls, calls - callsMade));
  }
  const isFaster = callsMade > 0 && spentNs < FASTER_SHARE * usualNs;
  while (isFaster && spentNs < usualNs) yield* make(ceil(callsMade / FURTHER_PARTS));
}
