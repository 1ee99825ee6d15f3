// Has upnotch time the functions of fastbench, each of which ends by calling its argument.
import { serveBenchmark, tidyTitles } from "../serve.mjs";
import { runInTurn } from "../steps.mjs";
import { callRunner } from "../timer.mjs";

function* serveFunctions(functions) {
  for (const fn of functions) {
    yield* serveBenchmark(tidyTitles(fn.name), function* () {
      return { runCalls: callRunner(() => new Promise((resolve) => fn(() => resolve()))) };
    });
  }
}

export function adaptFastbench() {
  return function fastbench(functions) {
    // Scripts say `run(run)`, so that a first round warms the second up. upnotch does that itself, and serves one.
    let served;
    return function run(done) {
      served ??= Promise.resolve(runInTurn(serveFunctions(functions)));
      served.then(() => done?.());
    };
  };
}
