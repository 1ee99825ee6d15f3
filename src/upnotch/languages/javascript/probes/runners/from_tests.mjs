// Has upnotch time the file that `init --from-tests` writes, which uses no library.
import Module from "node:module";
import { tmpdir } from "node:os";
import path from "node:path";

import { serveBenchmark, tidyTitles } from "../serve.mjs";
import { runInTurn } from "../steps.mjs";
import { callRunner } from "../timer.mjs";

export function isFromTests(script = "") {
  return script.endsWith("/benchmarks/bench_from_tests.mjs");
}

export function serveFromTests() {
  // The source is loaded as it was when its calls were tried: these hooks do what the test runner did for the tests.
  Module.register("../calls/replay_hooks.mjs", import.meta.url, { data: path.join(tmpdir(), "compiled") });
  globalThis.upnotchBench = (name, calls) =>
    runInTurn(
      serveBenchmark(tidyTitles(name), function* () {
        return { runCalls: callRunner(calls) };
      }),
    );
}
