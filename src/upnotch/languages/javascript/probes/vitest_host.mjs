// Starts the project's own vitest once, with its config, and runs a benchmark file in a fresh process when asked.
// Arguments: the project's folder, then those of `vitest bench`. Descriptor 9 leads to upnotch.
import childProcess from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { channel, explain } from "./vitest_channel.mjs";

const CHANNEL = 9;
const WORKER = fileURLToPath(new URL("vitest_worker.mjs", import.meta.url));
const { send, receive } = channel(CHANNEL);
const checkout = process.cwd();
const [folder, ...args] = process.argv.slice(2);

process.chdir(folder);
const manifest = createRequire(path.resolve("package.json")).resolve("vitest/package.json");
const major = parseInt(JSON.parse(readFileSync(manifest, "utf8")).version);
const built = (name) => pathToFileURL(path.join(path.dirname(manifest), "dist", name)).href;

// vitest has no option that hands a descriptor to its workers.
const fork = childProcess.fork;
childProcess.fork = (script, ...rest) => {
  if (!/[\\/](vitest|tinypool)[\\/]dist[\\/]/.test(script)) return fork(script, ...rest);
  const options = rest.at(-1);
  return fork(script, [], {
    ...options,
    // With no compiler or collector in the background, both sides are optimised at the same point of their work.
    execArgv: [...(options.execArgv ?? []), "--single-threaded"],
    stdio: ["ignore", "pipe", "pipe", "ipc", CHANNEL],
  }).on("spawn", function () {
    this.stdout.resume();
    this.stderr.resume();
  });
};
syncBuiltinESMExports();

Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
const { createVitest, parseCLI } = await import(built("node.js"));
const { filter, options } = parseCLI(["vitest", "bench", ...args]);
Object.assign(options, { watch: false, run: true, api: false, bail: 0, retry: 0, coverage: { enabled: false } });
const vitest = await (major < 5 ? createVitest("benchmark", options) : createVitest({ ...options, benchmarkOnly: true }));
vitest.reporters = [];

for (const config of [vitest.config, ...vitest.projects.map((project) => project.config)]) {
  Object.assign(config, { pool: "forks", isolate: true, fileParallelism: false, testTimeout: 2 ** 31 - 1 });
  config.sequence.shuffle = false;
  config.env = { ...config.env, UPNOTCH_CHECKOUT: checkout };
  if (config.poolOptions?.forks) Object.assign(config.poolOptions.forks, { isolate: true, singleFork: false });
  if (major < 5) {
    config.runner = WORKER;
    config.env.UPNOTCH_SUITE = built("suite.js");
  } else {
    // As the first setup file, it takes the clock before any of the project is loaded.
    config.setupFiles = [WORKER, ...config.setupFiles];
    Object.assign(config.benchmark, { provider: WORKER, suppressExportGetterWarnings: true });
  }
}

// A file that several projects share is measured in the first.
const specs = new Map();
for (const spec of await (vitest.globTestSpecifications ?? vitest.globTestSpecs).call(vitest, filter)) {
  const file = path.relative(checkout, spec.moduleId);
  if (!specs.has(file) && !spec.project.config.browser?.enabled) specs.set(file, spec);
}
send({ event: "ready", files: [...specs.keys()].sort() });

const errors = (task) => [...(task.result?.errors ?? []), ...(task.tasks ?? []).flatMap(errors)];
for (;;) {
  const { file, seed } = receive();
  const spec = specs.get(file);
  let problems = [];
  if (spec) {
    spec.project.config.env.UPNOTCH_SEED = String(seed);
    await (vitest.runTestSpecifications ?? vitest.runFiles).call(vitest, [spec], false);
    problems = [...vitest.state.getFiles([spec.moduleId]).flatMap(errors), ...vitest.state.getUnhandledErrors()];
  }
  send({ event: "done", text: problems.slice(0, 1).map(explain).join("") });
}
