// Stops at a benchmark of any runner, and does with it what upnotch commands. `steps.mjs` explains the generators.
import { channel, describeError, wellFormed } from "./channel.mjs";
import { profile, reachedFiles } from "./profiler.mjs";
import { callRunner, peakMemoryMb, timeSlice, warmUp } from "./timer.mjs";

// A host passes the channel on as this file descriptor.
const CHANNEL_DESCRIPTOR = 4;
// A runner is told that one call takes this long, for a benchmark that was not timed.
const NOMINAL_CALL_NS = 1;
// A recorder of calls may put an object with `begin(name)` and `end(name)` under this key of `globalThis`.
const OBSERVER = Symbol.for("upnotch.benchmarkObserver");

const { send, receive } = channel(CHANNEL_DESCRIPTOR);
const countByName = new Map();

// Returns a name such as `suite > benchmark`. The second benchmark of that name in a file gets ` #2`, and so on.
function uniqueName(titles) {
  const name = wellFormed(titles.join(" > "));
  const count = (countByName.get(name) ?? 0) + 1;
  countByName.set(name, count);
  return count > 1 ? `${name} #${count}` : name;
}

// Returns those of a script's titles that it has given, without the spaces that line up its table.
export function tidyTitles(...titles) {
  const tidy = titles.map((title) => String(title ?? "").replace(/\s+/g, " ").trim()).filter(Boolean);
  return tidy.length > 0 ? tidy : ["anonymous"];
}

// Announces a benchmark to upnotch, and obeys its commands until it says `next`. Returns the nanoseconds of one call.
//
// The steps of `setUp` run only for a benchmark that upnotch wants. They return `runCalls`, as timer.mjs makes it, and
// may return the steps of a `tearDown`.
export function* serveBenchmark(titles, setUp) {
  const id = uniqueName(titles);
  let callNs = NOMINAL_CALL_NS;
  send({ event: "at", id });
  let command = receive();
  if (command.do === "next") return callNs;
  try {
    const { runCalls, tearDown } = yield* setUp();
    while (command.do !== "next") {
      if (command.do === "time") {
        const timed = yield* timeSlice(runCalls, command.calls);
        callNs = timed.ns / command.calls;
        send({ event: "timed", ...timed });
      } else if (command.do === "warm") {
        yield* warmUp(runCalls, command.calls, command.usual_ns, command.ns);
        send({ event: "warmed", peak_mem_mb: peakMemoryMb() });
      } else if (command.do === "reach") {
        send({ event: "reached", files: yield* reachedFiles(runCalls) });
      } else if (command.do === "call") {
        yield* callObserved(id, runCalls);
        send({ event: "called" });
      } else {
        send({ event: "profiled", ...(yield* profile(runCalls, command.calls)) });
      }
      command = receive();
    }
    if (tearDown) yield* tearDown();
  } catch (error) {
    send({ event: "failed", id, text: describeError(error) });
  }
  return callNs;
}

function* callObserved(name, runCalls) {
  yield globalThis[OBSERVER]?.begin(name);
  try {
    yield runCalls(1);
  } finally {
    yield globalThis[OBSERVER]?.end(name);
  }
}

// Serves a task of tinybench's, or of vitest's, which is built on it. `task` is what its functions get as `this`.
// `hooks` are the task's own, and `setup` and `teardown` are those of its bench.
export function serveTask(titles, task, fn, hooks = {}, { setup, teardown } = {}) {
  const bound = (hook) => hook?.bind(task, "run");
  function* tearDown() {
    yield bound(hooks.afterAll)?.();
    yield teardown?.(task, "run");
  }
  return serveBenchmark(titles, function* () {
    yield setup?.(task, "run");
    yield bound(hooks.beforeAll)?.();
    const aroundCalls = { beforeEach: bound(hooks.beforeEach), afterEach: bound(hooks.afterEach) };
    return { runCalls: callRunner(withThis(fn, task), aroundCalls), tearDown };
  });
}

// Returns `fn` with this `this`. A bound function is a little slower, so it is bound only if its source has that word.
export function withThis(fn, self) {
  return /\bthis\b/.test(fn) ? fn.bind(self) : fn;
}
