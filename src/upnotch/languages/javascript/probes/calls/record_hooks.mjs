// Node's module hooks for record.cjs. Outside code that imports an ES module of the project's gets a *shim* in its
// place: a module that exports the same names, with the observer's proxies for values.
import { readFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";

import { projectFile } from "./project_files.cjs";
import { findSource } from "./source_files.mjs";
import { isModuleSource } from "./values.cjs";

const SHIM = "upnotch-shim";
const DECLARED =
  /\bexport\s+(?:async\s+|abstract\s+)?(?:function\s*\*?|class\s|const\s(?!enum\b)|var\s|\*\s*as\s)\s*([\w$]+)/g;
const VARIABLE = /\bexport\s+let\s+([\w$]+)\s*(?::.*?)?=(?!>)/g;
const LISTED = /\bexport\s*\{([^}]*)\}/g;
const PASSED_ON = /\bexport\s*\*\s*from\s*["'](\.[^"']*)["']/g;

// Returns the names that `export let` sets once and for all. A shim could not follow the changes of any other.
function constantVariables(source) {
  const names = [...source.matchAll(VARIABLE)].map((match) => match[1]);
  return names.filter((name) => {
    const word = `(?<![\\w$.]|\\b(?:let|const|var)\\s+)${name.replaceAll("$", "\\$")}(?![\\w$])`;
    return !new RegExp(`${word}\\s*(\\+\\+|--|[-+*/%&|^?]*=(?![=>]))|(\\+\\+|--)${word}`).test(source);
  });
}

// Returns the names that a file seems to export. The shim passes on any that are missed here, without a proxy.
function exportedNames(file, visited = new Set()) {
  if (!file || visited.has(file)) return [];
  visited.add(file);
  const source = readFileSync(file, "utf8").replace(/^\s*(\/\/|\*|\/\*).*/gm, "");
  const listed = [...source.matchAll(LISTED)].flatMap((match) => match[1].split(","));
  const passedOn = [...source.matchAll(PASSED_ON)].flatMap((match) =>
    exportedNames(findSource(fileURLToPath(new URL(match[1], pathToFileURL(file)))), visited),
  );
  return [
    ...[...source.matchAll(DECLARED)].map((match) => match[1]),
    ...constantVariables(source),
    ...listed.filter((item) => !/^\s*type\s/.test(item)).flatMap((item) => /([\w$]+)\s*$/.exec(item)?.[1] ?? []),
    ...(/\bexport\s+default\b/.test(source) ? ["default"] : []),
    ...passedOn.filter((name) => name !== "default"),
  ];
}

export async function resolve(specifier, context, next) {
  const resolved = await next(specifier, context);
  const isFromOutside = context.parentURL && !projectFile(context.parentURL);
  if (!isFromOutside || !projectFile(resolved.url)) return resolved;
  // record.cjs deals with whatever is loaded as CommonJS.
  const isCommonJs = /^commonjs/.test(resolved.format ?? "");
  if (isCommonJs || !isModuleSource(readFileSync(fileURLToPath(resolved.url), "utf8"))) return resolved;
  const url = new URL(resolved.url);
  url.searchParams.set(SHIM, "");
  return { ...resolved, url: url.href, format: "module" };
}

export async function load(location, context, next) {
  const url = new URL(location);
  if (!url.searchParams.has(SHIM)) return next(location, context);
  url.searchParams.delete(SHIM);
  const names = [...new Set(exportedNames(fileURLToPath(url)))];
  const lines = [
    `import * as exports from ${JSON.stringify(url.href)};`,
    `export * from ${JSON.stringify(url.href)};`,
    `const observe = globalThis[Symbol.for("upnotch.observeExports")];`,
    `const observed = observe(exports, ${JSON.stringify(projectFile(url.href))});`,
    ...names.map((name, place) => `const name${place} = observed["${name}"]; export { name${place} as ${name} };`),
  ];
  return { format: "module", source: lines.join("\n"), shortCircuit: true };
}
