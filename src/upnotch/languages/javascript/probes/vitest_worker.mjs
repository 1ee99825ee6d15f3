// Stands in for tinybench in a worker of vitest's. It stops at each benchmark of a file, and does with it what upnotch
// commands. It is vitest's `runner` up to version 4, and its `benchmark.provider` from version 5.
import { channel, describeError, wellFormed } from "./vitest_channel.mjs";
import { profile, reachedFiles } from "./vitest_profiler.mjs";
import { callRunner, peakMemoryMb, timeSlice, warmUp } from "./vitest_timer.mjs";

// vitest_host.mjs passes the channel on as this file descriptor.
const CHANNEL_DESCRIPTOR = 4;
const NS_PER_MS = 1e6;
const MS_PER_SECOND = 1000;
// vitest is told that one call takes this long, for a benchmark that was not timed.
const NOMINAL_CALL_MS = 1e-6;

const { send, receive } = channel(CHANNEL_DESCRIPTOR);
// Only under vitest 4 and earlier is UPNOTCH_SUITE set. It names the module that knows each benchmark's function and
// options.
const { getBenchFn, getBenchOptions } = process.env.UPNOTCH_SUITE ? await import(process.env.UPNOTCH_SUITE) : {};

const countByName = new Map();

// Returns a name such as `suite > benchmark`. The second benchmark of that name in a file gets ` #2`, and so on.
function uniqueName(titles) {
  const name = wellFormed(titles.join(" > "));
  const count = (countByName.get(name) ?? 0) + 1;
  countByName.set(name, count);
  return count > 1 ? `${name} #${count}` : name;
}

// Announces a benchmark to upnotch, and obeys its commands until it says `next`. Returns the milliseconds of one call.
// `hooks` are those of tinybench's task, and `setup` and `teardown` those of its bench.
async function serveBenchmark(titles, fn, hooks, { setup, teardown } = {}) {
  const id = uniqueName(titles);
  const task = { name: titles.at(-1), fn, opts: { ...hooks } };
  let callMs = NOMINAL_CALL_MS;
  send({ event: "at", id });
  let command = receive();
  if (command.do === "next") return callMs;
  try {
    await setup?.(task, "run");
    await task.opts.beforeAll?.call(task, "run");
    const runCalls = callRunner(task);
    while (command.do !== "next") {
      if (command.do === "time") {
        const timed = await timeSlice(runCalls, command.calls);
        callMs = timed.ns / command.calls / NS_PER_MS;
        send({ event: "timed", ...timed });
      } else if (command.do === "warm") {
        await warmUp(runCalls, command.calls, command.ns);
        send({ event: "warmed", peak_mem_mb: peakMemoryMb() });
      } else if (command.do === "reach") {
        send({ event: "reached", files: await reachedFiles(runCalls) });
      } else {
        send({ event: "profiled", ...(await profile(runCalls, command.calls)) });
      }
      command = receive();
    }
    await task.opts.afterAll?.call(task, "run");
    await teardown?.(task, "run");
  } catch (error) {
    send({ event: "failed", id, text: describeError(error) });
  }
  return callMs;
}

// Returns the titles of the suites around one of vitest's tasks, and then its own.
function titlesOf(task) {
  const outerTitles = task.suite ? titlesOf(task.suite) : [];
  return task.name ? [...outerTitles, task.name] : outerTitles;
}

// Returns statistics in tinybench's shape, for a single sample of this value.
function statisticsOfOneSample(value) {
  const centres = ["mean", "min", "max", "p50", "p75", "p99", "p995", "p999"].map((name) => [name, value]);
  const spreads = ["aad", "critical", "df", "mad", "moe", "rme", "sd", "sem", "variance"].map((name) => [name, 0]);
  return { ...Object.fromEntries([...centres, ...spreads]), samplesCount: 1 };
}

// vitest calls these methods by name. An instance is the runner, and the class itself is the provider.
export default class UpnotchBenchmarks {
  constructor(config) {
    this.config = config;
  }

  // vitest puts one of these two loaders on its runner, depending on its version.
  importFile(file) {
    return this.moduleRunner?.import(file) ?? this.__vitest_executor.executeId(file);
  }

  // Serves a suite in vitest's own order: first the suites inside it, and then its benchmarks.
  async runSuite(suite) {
    const tasks = suite.tasks.filter((task) => task.mode === "run" || task.mode === "queued");
    for (const task of tasks) {
      if (task.type === "suite") await this.runSuite(task);
    }
    for (const task of tasks) {
      if (task.meta?.benchmark) await serveBenchmark(titlesOf(task), getBenchFn(task), {}, getBenchOptions(task));
    }
  }

  // Serves the benchmarks that one test has registered, and returns results that the test may go on to check.
  static async run({ test, registrations, options }) {
    const results = [];
    for (const { name, fn, fnOpts } of registrations) {
      const period = await serveBenchmark([...titlesOf(test), name], fn, fnOpts, options);
      const latency = statisticsOfOneSample(period);
      const throughput = statisticsOfOneSample(MS_PER_SECOND / period);
      results.push({ name, state: "completed", latency, throughput, period, totalTime: period });
    }
    return results;
  }
}
