// Node's hook for resolving the imports of a benchmark script. It may run in a thread of its own.
import { statSync } from "node:fs";

// Under the symbol of this name, `globalThis` has script_worker.mjs's function that adapts a library.
export const ADAPTERS_KEY = "upnotch.adaptRunner";
// These are the exports of each library that its adapter replaces. The others have only a default export.
const REPLACED_EXPORTS = {
  tinybench: "Bench",
  mitata: "baseline, bench, group, measure, run",
  cronometro: "cronometro",
};
const TYPESCRIPT = /\.[cm]?ts$/;

const RUNNER_BY_NAME = /^(benchmark|tinybench|mitata|cronometro|fastbench)(\/benchmark(\.js)?)?$/;
// A loader such as jiti resolves a name by itself, and asks Node for the library's main file.
const RUNNER_BY_PATH =
  /\/node_modules\/(benchmark|tinybench|mitata|cronometro)\/(\w+\/)?(benchmark|index|main|cli)\.[cm]?js$/;

// Returns the name of the benchmark library that this specifier loads, or undefined for any other.
export function runnerNamed(specifier) {
  return (RUNNER_BY_NAME.exec(specifier) ?? RUNNER_BY_PATH.exec(specifier))?.[1];
}

// Returns a module that exports what the library at this URL does, after its adapter has seen it.
function adaptedModule(runner, url) {
  const quotedUrl = JSON.stringify(url);
  const adapted = `globalThis[Symbol.for("${ADAPTERS_KEY}")]("${runner}", real)`;
  const source =
    runner in REPLACED_EXPORTS
      ? `import * as real from ${quotedUrl}; export * from ${quotedUrl};
         export const { ${REPLACED_EXPORTS[runner]} } = ${adapted};
         ${runner === "cronometro" ? "export default cronometro;" : ""}`
      : `import real from ${quotedUrl}; export default ${adapted};`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, format: "module", shortCircuit: true };
}

// TypeScript that is written for Bun or a bundler imports `a.ts` as `./a` or `./a.js`, which Node's own type stripping
// does not find. Returns the specifier of the file that is meant.
function withTypeScriptSuffix(specifier, parentURL = "") {
  if (!specifier.startsWith(".") || !TYPESCRIPT.test(parentURL)) return specifier;
  const withSuffixes = [".ts", ".js", "/index.ts", "/index.js"].map((suffix) => specifier + suffix);
  const candidates = [specifier, specifier.replace(/js$/, "ts"), ...withSuffixes];
  const isFile = (candidate) => statSync(new URL(candidate, parentURL), { throwIfNoEntry: false })?.isFile();
  return candidates.find(isFile) ?? specifier;
}

export function resolve(specifier, context, nextResolve) {
  // script_worker.mjs sees to `require` itself.
  if (![...context.conditions].includes("import")) return nextResolve(specifier, context);
  const resolved = nextResolve(withTypeScriptSuffix(specifier, context.parentURL), context);
  const runner = runnerNamed(specifier);
  // The adapted module, which is a data URL, gets the real library.
  if (!runner || context.parentURL?.startsWith("data:")) return resolved;
  // In a thread of its own, a hook gets promises.
  return resolved.then ? resolved.then(({ url }) => adaptedModule(runner, url)) : adaptedModule(runner, resolved.url);
}
