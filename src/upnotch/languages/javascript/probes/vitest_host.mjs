// Starts the project's own vitest once, with its config, and runs a benchmark file in a fresh process when upnotch
// asks. In that process, vitest_worker.mjs talks to upnotch over the same channel.
//
// The arguments are the project's folder, and then those of `vitest bench`.
import childProcess from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { channel, describeError } from "./channel.mjs";

const CHANNEL_DESCRIPTOR = 9;
const WORKER = fileURLToPath(new URL("vitest_worker.mjs", import.meta.url));
// This matches the scripts with which vitest starts its workers.
const VITEST_SCRIPT = /[\\/](vitest|tinypool)[\\/]dist[\\/]/;
// From this major version on, benchmarks are timed by a `benchmark.provider`. Before it, they have a `runner`.
const FIRST_VERSION_WITH_PROVIDER = 5;
// Node's timers take no longer delay. upnotch keeps the time limits itself.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

const { send, receive } = channel(CHANNEL_DESCRIPTOR);
const checkout = process.cwd();
const [projectFolder, ...benchArguments] = process.argv.slice(2);

process.chdir(projectFolder);
const vitestManifest = createRequire(path.resolve("package.json")).resolve("vitest/package.json");
const majorVersion = parseInt(JSON.parse(readFileSync(vitestManifest, "utf8")).version);
const usesRunner = majorVersion < FIRST_VERSION_WITH_PROVIDER;

// Returns the URL of one of the installed vitest's own modules.
function vitestModule(name) {
  return pathToFileURL(path.join(path.dirname(vitestManifest), "dist", name)).href;
}

// Makes the channel descriptor 4 of each worker. vitest has no option for that, so this wraps Node's `fork`.
function passChannelToWorkers() {
  const fork = childProcess.fork;
  childProcess.fork = (script, ...rest) => {
    if (!VITEST_SCRIPT.test(script)) return fork(script, ...rest);
    const options = rest.at(-1);
    const worker = fork(script, [], {
      ...options,
      // With no compiler or collector in the background, the two checkouts that are compared are optimised at the same
      // point of their work.
      execArgv: [...(options.execArgv ?? []), "--single-threaded"],
      stdio: ["ignore", "pipe", "pipe", "ipc", CHANNEL_DESCRIPTOR],
    });
    // A worker's output has to be drained, or a full pipe would stop it.
    return worker.on("spawn", () => {
      worker.stdout.resume();
      worker.stderr.resume();
    });
  };
  syncBuiltinESMExports();
}

// Returns a vitest that is set up as `vitest bench` would be, and the words of the command line that filter its files.
async function startVitest() {
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  const { createVitest, parseCLI } = await import(vitestModule("node.js"));
  const { filter, options } = parseCLI(["vitest", "bench", ...benchArguments]);
  Object.assign(options, { watch: false, run: true, api: false, bail: 0, retry: 0, coverage: { enabled: false } });
  const vitest = usesRunner
    ? await createVitest("benchmark", options)
    : await createVitest({ ...options, benchmarkOnly: true });
  vitest.reporters = [];
  return { vitest, filter };
}

// Changes a config, so that each file runs in a process of its own, in its written order, under upnotch's worker.
function useUpnotchWorker(config) {
  Object.assign(config, { pool: "forks", isolate: true, fileParallelism: false, testTimeout: LONGEST_TIMEOUT_MS });
  config.sequence.shuffle = false;
  config.env = { ...config.env, UPNOTCH_CHECKOUT: checkout };
  if (config.poolOptions?.forks) Object.assign(config.poolOptions.forks, { isolate: true, singleFork: false });
  if (usesRunner) {
    config.runner = WORKER;
    config.env.UPNOTCH_SUITE = vitestModule("suite.js");
  } else {
    // As the first setup file, the worker saves the clock functions before any of the project can replace them.
    config.setupFiles = [WORKER, ...config.setupFiles];
    Object.assign(config.benchmark, { provider: WORKER, suppressExportGetterWarnings: true });
  }
}

// Returns vitest's specification of each benchmark file that runs in Node, by its path in the checkout. A file that
// several projects share is measured in the first.
async function findSpecifications(vitest, filter) {
  // The method's name depends on vitest's version.
  const glob = vitest.globTestSpecifications ?? vitest.globTestSpecs;
  const byFile = new Map();
  for (const specification of await glob.call(vitest, filter)) {
    const file = path.relative(checkout, specification.moduleId);
    if (!byFile.has(file) && !specification.project.config.browser?.enabled) byFile.set(file, specification);
  }
  return byFile;
}

// Returns the errors of a file, a suite or a test, and of all inside it.
function errorsIn(task) {
  return [...(task.result?.errors ?? []), ...(task.tasks ?? []).flatMap(errorsIn)];
}

// Runs one benchmark file to its end, and returns its errors.
async function runFile(vitest, specification, seed) {
  specification.project.config.env.UPNOTCH_SEED = String(seed);
  // The method's name depends on vitest's version.
  const run = vitest.runTestSpecifications ?? vitest.runFiles;
  await run.call(vitest, [specification], false);
  return [...vitest.state.getFiles([specification.moduleId]).flatMap(errorsIn), ...vitest.state.getUnhandledErrors()];
}

passChannelToWorkers();
const { vitest, filter } = await startVitest();
for (const config of [vitest.config, ...vitest.projects.map((project) => project.config)]) useUpnotchWorker(config);
const specifications = await findSpecifications(vitest, filter);
send({ event: "ready", files: [...specifications.keys()].sort() });

while (true) {
  const { file, seed } = receive();
  const errors = specifications.has(file) ? await runFile(vitest, specifications.get(file), seed) : [];
  send({ event: "done", text: errors.length > 0 ? describeError(errors[0]) : "" });
}
