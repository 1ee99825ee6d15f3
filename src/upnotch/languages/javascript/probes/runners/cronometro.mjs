// Has upnotch time the tests of cronometro.
//
// cronometro itself would run the script again in a thread for each test. Here they run in turn in the script's own.
import { serveBenchmark, tidyTitles } from "../serve.mjs";
import { runInTurn } from "../steps.mjs";
import { callRunner } from "../timer.mjs";

// A test or a hook that has a parameter ends by calling that, unless it returns a promise.
function withCallback(fn) {
  if (!fn?.length) return fn;
  return () => new Promise((resolve, reject) => fn((error) => (error ? reject(error) : resolve()))?.then?.(resolve, reject));
}

function* serveTests(tests) {
  const results = {};
  for (const [name, definition] of Object.entries(tests)) {
    const { test, before, after } = typeof definition === "function" ? { test: definition } : definition;
    function* tearDown() {
      yield withCallback(after)?.();
    }
    const ns = yield* serveBenchmark(tidyTitles(name), function* () {
      yield withCallback(before)?.();
      return { runCalls: callRunner(withCallback(test)), tearDown };
    });
    results[name] = { success: true, size: 1, min: ns, max: ns, mean: ns, stddev: 0, percentiles: {}, standardError: 0 };
  }
  return results;
}

export function adaptCronometro(library) {
  function cronometro(tests, ...rest) {
    const results = Promise.resolve().then(() => runInTurn(serveTests(tests)));
    const callback = rest.find((each) => typeof each === "function");
    if (!callback) return results;
    results.then((finished) => callback(null, finished));
  }
  // Before version 1, `require` gives the function itself.
  return Object.assign(cronometro, { ...library, cronometro, default: cronometro });
}
