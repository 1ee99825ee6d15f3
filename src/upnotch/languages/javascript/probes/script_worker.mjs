// Is loaded before a benchmark script. When the script then loads one of the libraries in `ADAPTERS`, it gets the real
// library, but with upnotch's timer in place of the library's. The script runs as it always does.
import Module from "node:module";

import { adaptBenchmarkJs } from "./runners/benchmark_js.mjs";
import { adaptCronometro } from "./runners/cronometro.mjs";
import { adaptFastbench } from "./runners/fastbench.mjs";
import { isFromTests, serveFromTests } from "./runners/from_tests.mjs";
import { adaptMitata } from "./runners/mitata.mjs";
import { adaptTinybench } from "./runners/tinybench.mjs";
import { ADAPTERS_KEY, resolve, runnerNamed } from "./script_imports.mjs";

// Each adapter takes what a library exports, and returns what the script is to get.
const ADAPTERS = {
  benchmark: adaptBenchmarkJs,
  tinybench: adaptTinybench,
  mitata: adaptMitata,
  cronometro: adaptCronometro,
  fastbench: adaptFastbench,
};
const adaptedByExports = new Map();

function adapt(runner, exports) {
  if (!adaptedByExports.has(exports)) adaptedByExports.set(exports, ADAPTERS[runner](exports));
  return adaptedByExports.get(exports);
}

function interceptRequire() {
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const exports = load.call(this, request, ...rest);
    const runner = runnerNamed(request);
    return runner ? adapt(runner, exports) : exports;
  };
}

function interceptImport() {
  globalThis[Symbol.for(ADAPTERS_KEY)] = adapt;
  // Before Node 22.15, hooks need a thread of their own, which takes as long to start as Node itself.
  if (Module.registerHooks) Module.registerHooks({ resolve });
  else Module.register("./script_imports.mjs", import.meta.url);
}

// A process that the script forks inherits Node's options, but not the channel.
if (process.ppid === Number(process.env.UPNOTCH_HOST_PID)) {
  interceptRequire();
  interceptImport();
  if (isFromTests(process.argv[1])) serveFromTests();
}
