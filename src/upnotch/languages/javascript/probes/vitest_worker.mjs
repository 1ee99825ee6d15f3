// Stands in for tinybench in a worker of vitest's, and times slices of a benchmark when upnotch says so.
// It is the `runner` up to vitest 4, and the `benchmark.provider` from vitest 5.
import { existsSync, openSync, readFileSync, readSync } from "node:fs";

import { channel, explain, whole } from "./vitest_channel.mjs";
import { profile, reach } from "./vitest_profiler.mjs";

const { send, receive } = channel(4);
const [now, cpuUsage, read] = [process.hrtime.bigint, process.cpuUsage, readSync];
const [toNumber, { max, min }, { apply }] = [Number, Math, Reflect];
const { getBenchFn, getBenchOptions } = process.env.UPNOTCH_SUITE ? await import(process.env.UPNOTCH_SUITE) : {};

const SCHEDULE = "/proc/thread-self/schedstat";
const schedule = existsSync(SCHEDULE) && openSync(SCHEDULE);
const buffer = Buffer.alloc(100);

// The nanoseconds in which this thread has been waiting for a core.
function queued() {
  return schedule ? toNumber(buffer.latin1Slice(0, read(schedule, buffer, 0, 100, 0)).split(" ")[1]) : 0;
}

function cpu() {
  const { user, system } = cpuUsage();
  return 1000 * (user + system);
}

function peakMemory() {
  // On Linux, the other figure starts at that of the parent process.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "latin1") : "";
  return (/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS) / 1024;
}

function loop(fn, calls) {
  let answer;
  for (let left = calls; left > 0; left--) answer = fn();
  return answer;
}
// V8 does not inline a call that has had several targets. It could otherwise lift a benchmark's work out of the loop.
for (let round = 0; round < 20; round++) for (const fn of [() => 1, () => 2, () => 3]) loop(fn, 20);

// Gives a function that makes so many calls, and returns the nanoseconds that count.
function worker(task) {
  const { beforeEach, afterEach } = task.opts;
  const fn = /\bthis\b/.test(task.fn) ? task.fn.bind(task) : task.fn;
  let isAsync;
  return async (calls) => {
    if (isAsync === false && !beforeEach && !afterEach) {
      const started = now();
      const answer = loop(fn, calls);
      if (answer?.then) await answer;
      return toNumber(now() - started);
    }
    let ns = 0;
    for (let left = calls; left > 0; left--) {
      if (beforeEach) await apply(beforeEach, task, ["run"]);
      const started = now();
      const answer = fn();
      if (answer?.then) await answer;
      ns += toNumber(now() - started);
      isAsync ||= Boolean(answer?.then);
      if (afterEach) await apply(afterEach, task, ["run"]);
    }
    return ns;
  };
}

async function slice(work, calls) {
  const started = now();
  const [usedBefore, queuedBefore] = [cpu(), queued()];
  const ns = await work(calls);
  const [waited, used] = [queued() - queuedBefore, cpu() - usedBefore];
  const whole_ns = toNumber(now() - started);
  // Time in which the machine ran something else does not count, unless that was another thread of this process.
  const own = max(whole_ns - waited, min(whole_ns, used));
  return { ns, own_ns: ns * min(1, own / whole_ns), whole_ns, elsewhere_ns: max(0, used - whole_ns) };
}

// V8 optimises after so many calls, so both sides make as many, unless that takes too long.
async function warm(work, calls, ns) {
  for (let made = 0, step = 1, spent = 0; made < calls && spent < ns; step *= 2) {
    const next = min(step, calls - made);
    const timed = await slice(work, next);
    spent += (timed.whole_ns * timed.own_ns) / max(timed.ns, 1);
    made += next;
  }
}

const uses = new Map();

// Returns the milliseconds of one call, which for a benchmark that upnotch passes over are nominal.
async function serve(names, fn, opts, { setup, teardown } = {}) {
  const name = whole(names.join(" > "));
  uses.set(name, (uses.get(name) ?? 0) + 1);
  const id = uses.get(name) > 1 ? `${name} #${uses.get(name)}` : name;
  const task = { name: names.at(-1), fn, opts: { ...opts } };
  let milliseconds = 1e-6;
  send({ event: "at", id });
  let command = receive();
  if (command.do === "next") return milliseconds;
  try {
    await setup?.(task, "run");
    await task.opts.beforeAll?.call(task, "run");
    for (const work = worker(task); command.do !== "next"; command = receive()) {
      if (command.do === "time") {
        const timed = await slice(work, command.calls);
        milliseconds = timed.ns / command.calls / 1e6;
        send({ event: "timed", ...timed });
      } else if (command.do === "warm") {
        await warm(work, command.calls, command.ns);
        send({ event: "warmed", peak_mem_mb: peakMemory() });
      } else if (command.do === "reach") {
        send({ event: "reached", files: await reach(work) });
      } else {
        send({ event: "profiled", ...(await profile(work, command.calls)) });
      }
    }
    await task.opts.afterAll?.call(task, "run");
    await teardown?.(task, "run");
  } catch (error) {
    send({ event: "failed", id, text: explain(error) });
  }
  return milliseconds;
}

const path = (task) => [...(task.suite ? path(task.suite) : []), task.name].filter(Boolean);

function statistics(mean) {
  const centres = ["mean", "min", "max", "p50", "p75", "p99", "p995", "p999"].map((name) => [name, mean]);
  const spreads = ["aad", "critical", "df", "mad", "moe", "rme", "sd", "sem", "variance"].map((name) => [name, 0]);
  return { ...Object.fromEntries([...centres, ...spreads]), samplesCount: 1 };
}

export default class Runner {
  constructor(config) {
    this.config = config;
  }

  importFile(file) {
    return this.moduleRunner?.import(file) ?? this.__vitest_executor.executeId(file);
  }

  // In vitest's own order.
  async runSuite(suite) {
    const tasks = suite.tasks.filter((task) => task.mode === "run" || task.mode === "queued");
    for (const task of tasks) if (task.type === "suite") await this.runSuite(task);
    for (const task of tasks) if (task.meta?.benchmark) await serve(path(task), getBenchFn(task), {}, getBenchOptions(task));
  }

  static async run({ test, registrations, options }) {
    const results = [];
    for (const { name, fn, fnOpts } of registrations) {
      const period = await serve([...path(test), name], fn, fnOpts, options);
      const [latency, throughput] = [statistics(period), statistics(1000 / period)];
      results.push({ name, state: "completed", latency, throughput, period, totalTime: period });
    }
    return results;
  }
}
