// Node's module hooks for a replay, which loads the project without its test runner. They take the runner's place in
// compiling TypeScript, and in finding the files that imports mean.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import Module from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { compilerSettings, findAliased, findSource } from "./source_files.mjs";
import { isModuleSource } from "./values.cjs";

// Test runners give these to every file, and Node only to CommonJS.
const COMMONJS_NAMES = {
  __dirname: "import.meta.dirname",
  __filename: "import.meta.filename",
  require: 'process.getBuiltinModule("module").createRequire(import.meta.url)',
};
// A compiler may be installed only for the use of one of these.
const COMPILER_OWNERS = ["tsx", "vite", "vitest", "tsup", "unbuild", "obuild", "tsdown"];

// Compiled files are kept in this folder, since loading a compiler takes longer than a replay.
let cacheFolder;

export function initialize(folder) {
  cacheFolder = folder;
}

function projectPath(url) {
  const file = url?.startsWith("file:") && fileURLToPath(url);
  return file && !file.includes("/node_modules/") ? file : undefined;
}

export async function resolve(specifier, context, next) {
  const importer = projectPath(context.parentURL);
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!importer) throw error;
    const beside = specifier.startsWith(".") && path.resolve(path.dirname(importer), specifier);
    const file = beside ? findSource(beside) : findAliased(specifier, importer);
    return next(pathToFileURL(file ?? Module.createRequire(importer).resolve(specifier)).href, context);
  }
}

export async function load(url, context, next) {
  const file = projectPath(url);
  // The recorder may be loaded too, and makes its own shims.
  if (!file || url.includes("?upnotch-shim")) return next(url, context);
  let source = readFileSync(file, "utf8");
  if (file.endsWith(".json")) {
    if (context.importAttributes?.type) return next(url, context);
    source = `export default JSON.parse(${JSON.stringify(source.trim())});`;
  } else if (/\.([cm]?ts|[jt]sx)$/.test(file)) {
    source = await compiledOnce(file, source);
  } else if (!isModuleSource(source)) {
    return next(url, context);
  }
  return { format: "module", source: withCommonJsNames(source), shortCircuit: true };
}

function withCommonJsNames(source) {
  const isFree = (name) =>
    source.includes(name) && !new RegExp(`(const|let|var|function|as|[{,])\\s+${name}\\b(?!\\()`).test(source);
  const missing = Object.entries(COMMONJS_NAMES).filter(([name]) => isFree(name) && !source.startsWith("#!"));
  return missing.map(([name, value]) => `var ${name} = ${value};`).join("") + source;
}

async function compiledOnce(file, source) {
  const cached = path.join(cacheFolder, createHash("sha256").update(`${file}\0${source}`).digest("hex"));
  if (!existsSync(cached)) {
    mkdirSync(cacheFolder, { recursive: true });
    writeFileSync(`${cached}.${process.pid}`, await compiled(file, source));
    renameSync(`${cached}.${process.pid}`, cached);
  }
  return readFileSync(cached, "utf8");
}

// Compiles with what the project has installed: the compiler of its test runner, or else TypeScript's own, or Node's.
async function compiled(file, source) {
  const { useDefineForClassFields, experimentalDecorators, target } = compilerSettings(file).options;
  const compilerOptions = { useDefineForClassFields, experimentalDecorators, target };
  const esbuild = await installed("esbuild", file);
  if (esbuild) {
    const loader = file.endsWith("x") ? "tsx" : "ts";
    return (await esbuild.transform(source, { loader, tsconfigRaw: { compilerOptions } })).code;
  }
  const vite = await installed("vite", file);
  if (vite?.transformWithOxc) return (await vite.transformWithOxc(source, file)).code;
  const typescript = (await installed("typescript", file))?.default;
  if (!typescript?.transpileModule) return Module.stripTypeScriptTypes(source, { mode: "transform" });
  const options = { ...compilerOptions, module: "ESNext", target: "ES2022", jsx: "react" };
  return typescript.transpileModule(source, {
    fileName: "source" + path.extname(file).replace(/[cm]/, ""),
    compilerOptions: options,
  }).outputText;
}

// Imports a package that this file can reach, directly or by way of a tool that uses it.
async function installed(name, file) {
  const find = (request, from) => {
    try {
      return Module.createRequire(from).resolve(request);
    } catch {
      return undefined;
    }
  };
  const owners = COMPILER_OWNERS.flatMap((owner) => find(`${owner}/package.json`, file) ?? []);
  const places = [file, ...owners, ...owners.flatMap((owner) => find("vite/package.json", owner) ?? [])];
  const entry = places.map((place) => find(name, place)).find(Boolean);
  return entry && import(pathToFileURL(entry));
}
