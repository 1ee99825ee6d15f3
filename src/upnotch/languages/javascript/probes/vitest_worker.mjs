// Stands in for tinybench in a worker of vitest's. It stops at each benchmark of a file, and does with it what upnotch
// commands. It is vitest's `runner` up to version 4, and its `benchmark.provider` from version 5.
import { serveTask } from "./serve.mjs";
import { runSteps } from "./steps.mjs";

const NS_PER_MS = 1e6;
const MS_PER_SECOND = 1000;

// Only under vitest 4 and earlier is UPNOTCH_SUITE set. It names the module that knows each benchmark's function and
// options.
const { getBenchFn, getBenchOptions } = process.env.UPNOTCH_SUITE ? await import(process.env.UPNOTCH_SUITE) : {};

// Returns the milliseconds of one call. `hooks` are those of tinybench's task, and `options` those of its bench.
async function serveBenchmark(titles, fn, hooks, options) {
  const task = { name: titles.at(-1), fn, opts: { ...hooks } };
  return (await runSteps(serveTask(titles, task, fn, task.opts, options))) / NS_PER_MS;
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
